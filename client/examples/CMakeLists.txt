foreach(name event_loop expert_layer ragged search shared_weight)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE gemmd::gemmd)
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
target_link_libraries(example_event_loop PRIVATE PkgConfig::UV)
