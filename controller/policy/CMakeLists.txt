transom_library(policy
  SOURCES secret.cc
  PUBLIC transom_common)
