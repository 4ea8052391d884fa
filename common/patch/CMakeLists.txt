transom_library(patch
  SOURCES diff_names.cc envelope.cc lines.cc patch.cc patch_reader.cc unified_diff.cc
  PUBLIC transom_common)
