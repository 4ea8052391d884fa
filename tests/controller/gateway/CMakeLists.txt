transom_test(gateway
  SOURCES endpoint_test.cc failure_test.cc fake_gateway.cc model_client_test.cc reply_test.cc
          request_test.cc
  LINK transom_gateway transom_demo)
