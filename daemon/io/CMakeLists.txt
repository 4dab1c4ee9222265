pkg_check_modules(UV REQUIRED IMPORTED_TARGET GLOBAL libuv)

file(GLOB sources CONFIGURE_DEPENDS link/*.c local/*.c zmq/*.c)
add_library(gemmd_server STATIC clock.c endpoint.c ipc.c server.c tcp.c ${sources})
target_link_libraries(gemmd_server PUBLIC gemmd_core gemmd_system gemmd_wire PkgConfig::UV PkgConfig::ZMQ)
