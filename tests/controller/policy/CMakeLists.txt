transom_test(policy
  SOURCES keys_test.cc policy_file_test.cc secret_test.cc units_test.cc
  LINK transom_policy)
