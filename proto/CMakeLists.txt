pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
# CMake sorts libzmq's -isystem flags in one way when it asks pkg-config, and in another when it
# reads its cache. Asking every time keeps a second configure from rebuilding half of the project.
unset(ZMQ_FOUND CACHE)
pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET GLOBAL libzmq)

# Types, layouts and names, with no dependency.
file(GLOB sources CONFIGURE_DEPENDS base/*.c problem/*.c)
add_library(gemmd_base STATIC ${sources})
target_link_libraries(gemmd_base PUBLIC m)

add_subdirectory(wire)
set_property(TARGET gemmd_base gemmd_wire APPEND PROPERTY
             COMPILE_OPTIONS ${GEMMD_WHOLE_PROGRAM_PART})
if(GEMMD_DAEMON)
  add_subdirectory(files)
endif()
