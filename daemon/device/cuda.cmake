# The self-test's cases and reference suit any device, so that they can be tested without a GPU.
file(GLOB self_test_sources CONFIGURE_DEPENDS self_test/*.c)
target_sources(gemmd_device PRIVATE ${self_test_sources})

if(NOT GEMMD_HAVE_CUDA)
  target_sources(gemmd_device PRIVATE cuda_absent.c)
  return()
endif()

target_sources(gemmd_device PRIVATE cuda_device.c cuda_fault.cu cuda_gpu.c cuda_lane.c cuda_self_test.c)
set_source_files_properties(cuda_fault.cu PROPERTIES COMPILE_OPTIONS
  "-gencode=arch=compute_80,code=[sm_80,compute_80];-gencode=arch=compute_90,code=sm_90")
target_link_libraries(gemmd_device PRIVATE gemmd_kernels)
