gemmd_add_tests(unit gemmd_device test_products Threads::Threads)
