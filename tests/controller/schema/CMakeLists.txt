transom_test(schema SOURCES schema_test.cc strict_json_test.cc LINK transom_schema)
