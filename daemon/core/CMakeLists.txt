pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(gemmd_core STATIC ${sources})
target_link_libraries(gemmd_core PUBLIC gemmd_planner PRIVATE PkgConfig::XXHASH)
