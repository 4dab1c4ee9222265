# `cpack` makes gemmd-client and gemmd. A host that only runs clients needs only the first.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL client daemon)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gemmd developers <maintainers@gemmd.invalid>")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/documents.cmake)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "matrix products on shared GPUs")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_CLIENT_PACKAGE_NAME gemmd-client)
set(CPACK_DEBIAN_CLIENT_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_CLIENT_DESCRIPTION "\
This package is for programs that use a gemmd, on this host or another. It
holds libgemmd and its header, the BLAS drop-in, and gemmctl.")
set(control ${CMAKE_CURRENT_BINARY_DIR}/client-control)
file(WRITE ${control}/shlibs "libgemmd 0 gemmd-client (>= ${PROJECT_VERSION})\n")
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_CLIENT_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)

set(CPACK_DEBIAN_DAEMON_PACKAGE_NAME gemmd)
set(CPACK_DEBIAN_DAEMON_PACKAGE_SECTION misc)
set(CPACK_DEBIAN_DAEMON_DESCRIPTION "\
This package holds the daemon, its systemd units and its config. The daemon
batches the requests of many programs, and keeps their weights resident.")
set(CPACK_DEBIAN_DAEMON_PACKAGE_DEPENDS "procps, systemd | systemd-sysusers")
set(CPACK_DEBIAN_DAEMON_PACKAGE_RECOMMENDS gemmd-client)
foreach(file conffiles postinst postrm prerm)
  list(APPEND CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/${file})
endforeach()

include(CPack)
