transom_library(store
  SOURCES disk_reserve.cc formats.cc going_marks.cc pending_work.cc run_terms.cc sqlite.cc
          state_folder.cc store.cc store_writer.cc
  PUBLIC transom_common transom_store_proto
  PRIVATE SQLite::SQLite3)
