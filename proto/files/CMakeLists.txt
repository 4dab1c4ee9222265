pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)

# The file formats that the daemon and gemmctl share.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gemmd_files STATIC ${sources})
target_link_libraries(gemmd_files PUBLIC gemmd_base PkgConfig::JANSSON PRIVATE PkgConfig::ZIP)
