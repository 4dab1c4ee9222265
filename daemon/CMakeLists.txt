pkg_check_modules(INIH REQUIRED IMPORTED_TARGET GLOBAL inih)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

add_library(gemmd_log STATIC log.c)
target_link_libraries(gemmd_log PUBLIC gemmd_base)

add_subdirectory(core)
add_subdirectory(device)
add_subdirectory(store)
add_subdirectory(io)

# What the operator says, and what the operator is told.
add_library(gemmd_config STATIC config.c config_file.c config_keys.c config_values.c identity.c
            options.c quantity.c)
target_link_libraries(gemmd_config PUBLIC gemmd_core gemmd_log gemmd_wire PRIVATE PkgConfig::INIH)
add_library(gemmd_report STATIC io/figures.c io/metrics_page.c io/report.c)
target_link_libraries(gemmd_report PUBLIC gemmd_base PkgConfig::JANSSON)

add_executable(gemmd main.c descriptors.c devices.c listeners.c preload.c service.c io/address.c
               io/metrics.c io/systemd.c)
target_link_libraries(gemmd PRIVATE gemmd_config gemmd_device gemmd_report gemmd_server gemmd_store
                      PkgConfig::MICROHTTPD PkgConfig::SYSTEMD PkgConfig::UV)

# A request passes through many small functions in many files, and optimising them as one program
# takes a quarter off its time. The objects are fat, so that other programs link them as usual.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT GEMMD_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  set_property(TARGET gemmd_base gemmd_wire gemmd_planner gemmd_core gemmd_server APPEND PROPERTY
               COMPILE_OPTIONS -O3 -flto -ffat-lto-objects -fno-semantic-interposition)
  target_link_options(gemmd PRIVATE -O3 -flto=auto)
endif()
