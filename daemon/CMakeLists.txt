pkg_check_modules(INIH REQUIRED IMPORTED_TARGET GLOBAL inih)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

file(GLOB sources CONFIGURE_DEPENDS system/*.c)
add_library(gemmd_system STATIC ${sources})
target_link_libraries(gemmd_system PUBLIC gemmd_base)

add_subdirectory(core)
add_subdirectory(device)
add_subdirectory(store)
add_subdirectory(io)

# What the operator says, and what the operator is told.
file(GLOB sources CONFIGURE_DEPENDS config/*.c)
add_library(gemmd_config STATIC ${sources})
target_link_libraries(gemmd_config PUBLIC gemmd_core gemmd_system gemmd_wire PRIVATE PkgConfig::INIH)
add_library(gemmd_report STATIC report/figures.c report/metrics_page.c report/report.c)
target_link_libraries(gemmd_report PUBLIC gemmd_base PkgConfig::JANSSON)

file(GLOB sources CONFIGURE_DEPENDS start/*.c)
add_executable(gemmd main.c service.c ${sources} io/systemd.c report/metrics.c)
target_link_libraries(gemmd PRIVATE gemmd_config gemmd_device gemmd_report gemmd_server gemmd_store
                      PkgConfig::MICROHTTPD PkgConfig::SYSTEMD PkgConfig::UV)
target_link_options(gemmd PRIVATE ${GEMMD_WHOLE_PROGRAM})
set_property(TARGET gemmd_planner gemmd_core gemmd_server APPEND PROPERTY
             COMPILE_OPTIONS ${GEMMD_WHOLE_PROGRAM_PART})
