# The planner is plain C, and is built and tested without CUDA.
file(GLOB sources CONFIGURE_DEPENDS *.c portable/*.c sm90/*.c)
add_library(gemmd_planner STATIC ${sources})
target_link_libraries(gemmd_planner PUBLIC gemmd_base)

if(NOT GEMMD_HAVE_CUDA)
  return()
endif()

file(GLOB host_sources CONFIGURE_DEPENDS dispatch/*.c copy/*.c)
file(GLOB common_sources CONFIGURE_DEPENDS common/*.cu copy/*.cu portable/*.cu)
file(GLOB sm90_sources CONFIGURE_DEPENDS sm90/*.cu)
add_library(gemmd_kernels STATIC ${host_sources} ${common_sources} ${sm90_sources})
target_link_libraries(gemmd_kernels PUBLIC gemmd_planner CUDA::cudart_static)
target_compile_options(gemmd_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>)

# Hopper gets machine code too, so that it never waits for the driver to compile PTX.
set_source_files_properties(${common_sources} PROPERTIES COMPILE_OPTIONS
  "-gencode=arch=compute_80,code=[sm_80,compute_80];-gencode=arch=compute_90,code=sm_90")
set_source_files_properties(${sm90_sources} PROPERTIES COMPILE_OPTIONS
  "-gencode=arch=compute_90a,code=sm_90a")
