transom_library(process
  SOURCES command.cc descriptors.cc process_tree.cc supervisor.cc worker.cc
  PUBLIC transom_common transom_link_proto
  PRIVATE transom_tools)
