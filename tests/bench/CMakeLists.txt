add_executable(flag_history flag_history.cc)
target_link_libraries(flag_history PRIVATE transom_review PkgConfig::libgit2)

add_executable(stopwatch stopwatch.cc)
target_compile_options(stopwatch PRIVATE -O2)
target_link_libraries(stopwatch PRIVATE transom_common transom_v1_sandboxes PkgConfig::grpc)
