# The choice between the daemon and the local BLAS is arithmetic, and is tested by itself.
add_library(gemmd_blas_rule STATIC rule.c gemm.c)

add_library(gemmd_blas SHARED entries.c next.c offload.c route.c)
target_link_libraries(gemmd_blas PRIVATE
  gemmd_blas_rule gemmd_base gemmd_client Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(gemmd_blas PRIVATE -Wl,--no-undefined -Wl,-z,nodelete)
