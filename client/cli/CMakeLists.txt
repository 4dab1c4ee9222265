# Apart from the program, for the unit tests and the fuzzer.
file(GLOB sources CONFIGURE_DEPENDS text/*.c)
add_library(gemmctl_text STATIC ${sources})
target_link_libraries(gemmctl_text PUBLIC gemmd_files)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(gemmctl ${sources})
target_link_libraries(gemmctl PRIVATE gemmctl_text gemmd_client PkgConfig::ZMQ)

file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(gemmctl PROPERTIES INSTALL_RPATH "$ORIGIN/${to_libraries}")
install(TARGETS gemmctl COMPONENT client)
install(FILES ${PROJECT_SOURCE_DIR}/docs/man/gemmctl.1
        DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT client)
