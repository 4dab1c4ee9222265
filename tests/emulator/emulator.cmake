# The kernels as host code, with the emulator in place of the CUDA runtime. The headers in overlay/
# hide those of the same name, which hold the PTX.
file(GLOB kernel_sources CONFIGURE_DEPENDS */kernel/*.cu copy/*.cu)
file(GLOB emulator_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
add_library(gemmd_kernels STATIC $<TARGET_OBJECTS:gemmd_dispatch> copy/shape.c ${kernel_sources}
            ${emulator_sources})
target_compile_features(gemmd_kernels PRIVATE cxx_std_17)
target_include_directories(gemmd_kernels BEFORE PRIVATE ${CMAKE_CURRENT_LIST_DIR}/overlay)
target_include_directories(gemmd_kernels SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gemmd_kernels PUBLIC gemmd_planner)

# The kernels index arrays of registers as any type, and rely on aligned loads being so.
set(flags -Wno-psabi -fno-strict-aliasing -ffp-contract=off)
set_source_files_properties(${emulator_sources} PROPERTIES COMPILE_OPTIONS "${flags};-O3")
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
  "${flags};-Og;-fsanitize=alignment;-fsanitize-undefined-trap-on-error;-include;tests/emulator/dialect.hpp")
