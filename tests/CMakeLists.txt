pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

add_library(test_main STATIC support/main.c)
target_link_libraries(test_main PUBLIC PkgConfig::CHECK)

# One program for each test_*.c of the calling folder, named PREFIX_*, in build/tests.
function(gemmd_add_tests prefix)
  file(GLOB sources CONFIGURE_DEPENDS test_*.c)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test" ${prefix} name ${name})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_main ${ARGN})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  endforeach()
endfunction()

add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(integration)
add_subdirectory(wire)
add_subdirectory(fuzz)
add_subdirectory(bench)
add_subdirectory(self_test)
