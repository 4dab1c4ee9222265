find_program(PROTOC_C protoc-c REQUIRED)
add_custom_command(
  OUTPUT gemmd.pb-c.c gemmd.pb-c.h
  COMMAND ${PROTOC_C} -I ${CMAKE_CURRENT_SOURCE_DIR} --c_out=. gemmd.proto
  DEPENDS gemmd.proto)

# The messages and their framing. Include "proto/wire/gemmd.pb-c.h".
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gemmd_wire STATIC ${sources} gemmd.pb-c.c)
target_link_libraries(gemmd_wire PUBLIC gemmd_base PkgConfig::PROTOBUF_C PkgConfig::ZMQ)
