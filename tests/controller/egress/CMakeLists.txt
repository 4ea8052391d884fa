transom_test(egress SOURCES address_rules_test.cc agent_request_test.cc stage_proxy_test.cc
  LINK transom_egress)
