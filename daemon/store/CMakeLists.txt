file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gemmd_store STATIC ${sources})
target_link_libraries(gemmd_store PUBLIC gemmd_core gemmd_files PRIVATE gemmd_system PkgConfig::XXHASH)
