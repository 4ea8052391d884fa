transom_library(policy
  SOURCES destination.cc field.cc keys.cc names.cc policy_file.cc
          prepare_readers.cc readers.cc secret.cc setting.cc
          check_readers.cc starter_policy.cc tool_readers.cc units.cc
  PUBLIC transom_commands transom_common
  PRIVATE transom_schema nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
