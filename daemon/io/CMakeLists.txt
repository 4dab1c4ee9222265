pkg_check_modules(UV REQUIRED IMPORTED_TARGET GLOBAL libuv)
