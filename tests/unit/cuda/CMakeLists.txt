gemmd_add_tests(unit_cuda gemmd_device Threads::Threads)
