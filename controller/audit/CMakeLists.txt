transom_library(audit
  SOURCES audit_log.cc credential_shapes.cc json_fields.cc policy_digest.cc redactor.cc
          run_journal.cc unescaped_text.cc verify.cc
          evidence_digest.cc
          evidence_seal.cc release_records.cc
  PUBLIC transom_gateway transom_policy transom_store
  PRIVATE transom_gate transom_workspace nlohmann_json::nlohmann_json)
