if(TARGET test_harness)
  gemmd_add_tests(integration test_harness gemmd_files PkgConfig::ZMQ Threads::Threads)
endif()
