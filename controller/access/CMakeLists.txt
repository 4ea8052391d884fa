transom_library(access
  SOURCES certificate.cc grant.cc token_desk.cc token_file.cc tokens.cc
  PUBLIC transom_common
  PRIVATE transom_audit transom_workspace nlohmann_json::nlohmann_json OpenSSL::Crypto)
