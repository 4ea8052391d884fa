transom_library(tools
  SOURCES apply_hunks.cc apply_patch.cc block_reader.cc edit_file.cc escaped_bytes.cc file_tools.cc
          list_files.cc locate_hunk.cc messages.cc read_file.cc replace.cc search.cc similar.cc
          transaction.cc tree.cc walk.cc write_file.cc
  PUBLIC transom_tools_proto
  PRIVATE transom_common transom_gitignore transom_patch)
