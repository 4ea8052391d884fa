transom_library(export
  SOURCES exporter.cc reporter.cc source_facts.cc tree_node.cc
  PUBLIC transom_common transom_link_proto
  PRIVATE transom_gitignore)
