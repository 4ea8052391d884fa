transom_test(review SOURCES patch_test.cc LINK transom_review)
