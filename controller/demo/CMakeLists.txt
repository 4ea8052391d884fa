# The project is compiled in, so that an installed program needs no files beside it.
set(project_files "")
foreach(name README.md minutes.sh test.sh)
  file(READ project/${name} content)
  string(APPEND project_files "      {\"${name}\", R\"file(${content})file\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS project/${name})
endforeach()
configure_file(project_files.cc.in project_files.cc @ONLY)

transom_library(demo
  SOURCES demo_stage.cc loopback.cc script.cc scripted_model.cc
          "${CMAKE_CURRENT_BINARY_DIR}/project_files.cc"
  PUBLIC transom_common
  PRIVATE transom_gateway nlohmann_json::nlohmann_json Threads::Threads)
