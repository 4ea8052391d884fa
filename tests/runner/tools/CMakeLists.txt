transom_test(tools SOURCES apply_patch_test.cc editing_test.cc reading_test.cc LINK transom_tools)
