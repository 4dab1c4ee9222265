add_library(test_scratch STATIC scratch.c)
target_link_libraries(test_scratch PUBLIC gemmd_files test_main)

gemmd_add_tests(files test_scratch gemmctl_text gemmd_store)
