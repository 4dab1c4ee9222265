add_library(gemmd_store STATIC store.c set_file.c)
target_link_libraries(gemmd_store PUBLIC gemmd_files PRIVATE PkgConfig::XXHASH)
