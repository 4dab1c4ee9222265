file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gemmd_planner STATIC ${sources})
target_link_libraries(gemmd_planner PUBLIC gemmd_base)
