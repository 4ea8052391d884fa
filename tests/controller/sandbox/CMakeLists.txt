transom_test(sandbox SOURCES lying_runner_test.cc LINK transom_sandbox)
