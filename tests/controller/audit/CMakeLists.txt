transom_test(audit SOURCES audit_log_test.cc json_fields_test.cc redactor_test.cc
  LINK transom_audit nlohmann_json::nlohmann_json)
