# These suites are Python. They are copied into the build with the package, so that a bundle has both.
set(modules ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gemmd-bench)
configure_file(launcher.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gemmd-bench-python COPYONLY)
add_custom_target(gemmd-bench-modules
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR} ${modules}/suites
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/client/python/src/gemmd
          ${modules}/gemmd)
add_dependencies(gemmd-bench gemmd-bench-modules)
