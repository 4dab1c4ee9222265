# What `cmake --install` and `cpack` deliver, in two components: client and daemon.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gemmd)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Nothing installed holds the prefix, so `cmake --install --prefix` works and the tree can move.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pkgconfig_to_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE prefix_to_include)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE prefix_to_lib)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
           OUTPUT_VARIABLE bin_to_lib)
configure_file(gemmd.pc.in gemmd.pc @ONLY)
write_basic_package_version_file(gemmd-config-version.cmake COMPATIBILITY SameMajorVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME client)
install(TARGETS gemmd_client EXPORT gemmd INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT gemmd NAMESPACE gemmd:: FILE gemmd-targets.cmake DESTINATION ${package_dir})
install(FILES gemmd-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/gemmd-config-version.cmake
        DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gemmd.pc DESTINATION ${pkgconfig_dir})
install(FILES ../client/include/gemmd.h TYPE INCLUDE)
if(NOT GEMMD_DAEMON)
  return()
endif()

set_target_properties(gemmctl PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS gemmctl gemmd_blas)
install(TARGETS gemmd_blas_courier LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/gemmd)
install(FILES ../docs/man/gemmctl.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME daemon)
install(TARGETS gemmd)
install(FILES gemmd.service gemmd.socket DESTINATION lib/systemd/system)
install(FILES gemmd.sysusers DESTINATION lib/sysusers.d RENAME gemmd.conf)
install(FILES gemmd.conf haproxy.cfg DESTINATION ${CMAKE_INSTALL_DATADIR}/gemmd)
install(FILES ../docs/man/gemmd.conf.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES ../docs/man/gemmd.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(SCRIPT install-config.cmake)

if(PROJECT_IS_TOP_LEVEL)
  include(debian/packages.cmake)
endif()
