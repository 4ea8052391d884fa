transom_library(gate
  SOURCES arguments.cc built_in_tools.cc gate.cc
  PUBLIC transom_common transom_policy transom_tools_proto
  PRIVATE transom_patch transom_schema)
