transom_test(patch SOURCES patch_test.cc LINK transom_patch)
