# The planning half is plain C, and builds and links without CUDA.
file(GLOB sources CONFIGURE_DEPENDS */planner.c */planner/*.c)
add_library(gemmd_planner STATIC family.c layout.c planner.c common/annex.c common/task.c
            ${sources})
target_link_libraries(gemmd_planner PUBLIC gemmd_base)

# The dispatching half needs only CUDA's headers, so that its tests can link it to a mock, even in
# a build that has no kernels.
if(GEMMD_TESTS AND NOT GEMMD_HAVE_CUDA)
  find_package(CUDAToolkit 12.4 QUIET)
endif()
if(NOT CUDAToolkit_FOUND)
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS */dispatch.c */dispatch/*.c)
add_library(gemmd_dispatch OBJECT kernels.c ${sources})
target_include_directories(gemmd_dispatch SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gemmd_dispatch PUBLIC gemmd_planner)

if(GEMMD_EMULATOR)
  include(${PROJECT_SOURCE_DIR}/tests/emulator/emulator.cmake)
endif()
if(NOT GEMMD_HAVE_CUDA)
  return()
endif()
file(GLOB common_sources CONFIGURE_DEPENDS common/kernel/*.cu copy/*.cu portable/kernel/*.cu)
file(GLOB sm90_sources CONFIGURE_DEPENDS sm90/kernel/*.cu)
add_library(gemmd_kernels STATIC $<TARGET_OBJECTS:gemmd_dispatch> copy/shape.c ${common_sources}
            ${sm90_sources})
target_link_libraries(gemmd_kernels PUBLIC gemmd_planner CUDA::cudart_static)
target_compile_options(gemmd_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>)

set_source_files_properties(${common_sources} PROPERTIES COMPILE_OPTIONS "${GEMMD_EVERY_GPU}")
set_source_files_properties(${sm90_sources} PROPERTIES COMPILE_OPTIONS
  "-gencode=arch=compute_90a,code=sm_90a")
