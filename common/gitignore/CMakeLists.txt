transom_library(gitignore SOURCES glob.cc ignore_rules.cc PUBLIC transom_common)
