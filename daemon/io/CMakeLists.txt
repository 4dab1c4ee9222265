pkg_check_modules(UV REQUIRED IMPORTED_TARGET GLOBAL libuv)

add_library(gemmd_server STATIC channel.c decode.c encode.c endpoint.c ipc.c link.c pipe.c router.c
            server.c zap.c zsocket.c)
target_link_libraries(gemmd_server PUBLIC gemmd_core gemmd_log gemmd_wire PkgConfig::UV PkgConfig::ZMQ)
