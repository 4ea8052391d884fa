transom_library(gateway
  SOURCES anthropic_dialect.cc anthropic_reply.cc api_key.cc base_url.cc chat_calls.cc
          chat_dialect.cc chat_reply.cc chat_request.cc connection.cc conversation.cc diagnosis.cc
          endpoint.cc exact_arguments.cc fault.cc http_transport.cc json.cc model_client.cc
          model_pool.cc model_request.cc model_settings.cc
          name_lookup.cc proxy.cc redaction.cc refused_echoes.cc reply_reader.cc request_parts.cc
          response_parser.cc responses_dialect.cc responses_reply.cc retry.cc sse_parser.cc tls.cc
          tunnel.cc turn_assembler.cc turn_layout.cc
  PUBLIC transom_async transom_common transom_policy
  PRIVATE transom_schema nlohmann_json::nlohmann_json)
set_source_files_properties(model_request.cc
  PROPERTIES COMPILE_DEFINITIONS TRANSOM_VERSION="${PROJECT_VERSION}")
