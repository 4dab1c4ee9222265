# The self-test's cases and reference suit any device, so that they can be tested without a GPU.
file(GLOB self_test_sources CONFIGURE_DEPENDS self_test/*.c)
target_sources(gemmd_device PRIVATE ${self_test_sources})

if(NOT TARGET gemmd_kernels)
  target_sources(gemmd_device PRIVATE cuda/absent.c)
  return()
endif()

target_sources(gemmd_device PRIVATE cuda/device.c cuda/engine.c cuda/gpu.c cuda/lane.c cuda/pager.c cuda/self_test.c)
if(GEMMD_HAVE_CUDA)
  target_sources(gemmd_device PRIVATE cuda/fault.cu)
  set_source_files_properties(cuda/fault.cu PROPERTIES COMPILE_OPTIONS "${GEMMD_EVERY_GPU}")
endif()
target_link_libraries(gemmd_device PRIVATE gemmd_kernels)
