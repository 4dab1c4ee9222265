pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas)

file(GLOB sources CONFIGURE_DEPENDS cpu/*.c)
add_library(gemmd_device STATIC ${sources} launcher.c)
target_link_libraries(gemmd_device PUBLIC gemmd_planner PRIVATE gemmd_system PkgConfig::OPENBLAS Threads::Threads)
include(cuda.cmake)
