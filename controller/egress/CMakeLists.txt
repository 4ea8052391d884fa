transom_library(egress
  SOURCES address_rules.cc agent_gateway.cc agent_reply.cc agent_request.cc inside_peer.cc
          port_server.cc proxy_settings.cc relay.cc stage_authority.cc stage_proxy.cc
  PUBLIC transom_agent transom_audit transom_gateway
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::SSL)
