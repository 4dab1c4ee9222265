add_library(gemmd_log STATIC log.c)
target_link_libraries(gemmd_log PUBLIC gemmd_base)

add_subdirectory(core)
add_subdirectory(device)
add_subdirectory(store)
add_subdirectory(io)
