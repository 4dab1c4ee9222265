# The sm_90 build adds programmatic dependent launch; later GPUs compile its PTX.
add_library(gemmd_copy STATIC copy.cu shape.c)
target_compile_options(gemmd_copy PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_80,code=sm_80;-gencode=arch=compute_90,code=[sm_90,compute_90]>")
target_link_libraries(gemmd_copy PUBLIC gemmd_base CUDA::cudart_static)
