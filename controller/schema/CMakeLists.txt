pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)

transom_library(schema
  SOURCES alternatives.cc array_keywords.cc compiler.cc decimal.cc dialects.cc evaluation.cc
          exact_json.cc exact_values.cc formats.cc keywords.cc logic_keywords.cc mismatch.cc
          mistakes.cc object_keywords.cc pattern.cc pattern_characters.cc pattern_syntax.cc
          raw_json.cc references.cc schema.cc shapes.cc spelling.cc strict_json.cc
          unicode_properties.cc uri.cc value_keywords.cc
  PUBLIC transom_common nlohmann_json::nlohmann_json
  PRIVATE OpenSSL::Crypto PkgConfig::pcre2)
