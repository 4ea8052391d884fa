transom_test(store SOURCES store_test.cc LINK transom_store)
