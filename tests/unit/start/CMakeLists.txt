# The choice of devices, on a mock of the CUDA runtime. It needs only CUDA's headers.
if(GEMMD_HAVE_CUDA)
  gemmd_add_tests(unit_start gemmd_config)
  target_sources(unit_start_devices PRIVATE mock_cuda.c ${PROJECT_SOURCE_DIR}/daemon/start/devices.c
                 ${PROJECT_SOURCE_DIR}/daemon/device/cuda/gpu.c)
  target_include_directories(unit_start_devices SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
