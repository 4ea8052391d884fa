transom_library(gate
  SOURCES approval.cc arguments.cc built_in_tools.cc custom_tool.cc gate.cc
  PUBLIC transom_async transom_common transom_policy transom_schema transom_tools_proto
  PRIVATE transom_patch)
