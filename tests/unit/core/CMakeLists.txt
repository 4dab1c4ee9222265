# The core on a fake clock, fake workers and a fake device.
add_library(test_rig STATIC fake_device.c rig.c)
target_link_libraries(test_rig PUBLIC gemmd_core gemmd_device)
add_library(test_caller STATIC caller.c)
target_link_libraries(test_caller PUBLIC test_rig test_main)

gemmd_add_tests(unit_core test_caller)
target_link_libraries(unit_core_allocation PRIVATE gemmd_server)
target_link_options(unit_core_allocation PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
