transom_library(schema
  SOURCES keywords.cc schema.cc strict_json.cc
  PUBLIC transom_common nlohmann_json::nlohmann_json)
