transom_test(gitignore SOURCES ignore_rules_test.cc LINK transom_gitignore)
