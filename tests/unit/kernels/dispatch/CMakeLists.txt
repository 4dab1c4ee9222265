add_library(mock_gpu OBJECT lists.c mock_runtime.c mock_stream.c)
target_link_libraries(mock_gpu PUBLIC gemmd_dispatch PkgConfig::CHECK)
gemmd_add_tests(unit_dispatch mock_gpu gemmd_dispatch)
