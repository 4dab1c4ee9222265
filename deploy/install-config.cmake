# Only a system-wide install gets the system's config, and it never replaces the operator's.
if(CMAKE_INSTALL_PREFIX MATCHES "^/usr(/local)?/?$" AND NOT EXISTS "$ENV{DESTDIR}/etc/gemmd/gemmd.conf")
  file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/gemmd.conf" DESTINATION /etc/gemmd)
endif()
