find_package(GTest REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
# Tests compile three times faster unoptimised.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

# Makes the test program `<name>_test` of one folder.
function(transom_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LINK} transom_common GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
endfunction()

add_subdirectory(common)
foreach(folder gitignore patch)
  add_subdirectory(common/${folder})
endforeach()
foreach(folder commands policy schema gateway gate agent egress extract limits sandbox workspace
               review store doctor audit receipt access broker daemon http)
  add_subdirectory(controller/${folder})
endforeach()
foreach(folder confine limits tools)
  add_subdirectory(runner/${folder})
endforeach()
add_subdirectory(bench)
