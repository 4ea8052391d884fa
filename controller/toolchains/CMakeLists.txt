transom_library(toolchains
  SOURCES credential_search.cc host_paths.cc layouts.cc outward_links.cc
          private_places.cc rules.cc settings.cc
          toolchains.cc
  PUBLIC transom_common transom_link_proto
  PRIVATE transom_gitignore transom_workspace tomlplusplus::tomlplusplus)
