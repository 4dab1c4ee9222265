# entries.c takes each call, and route.c decides where it goes. They use these, and each of these
# uses only those below it:
#   forward/  finds the BLAS that a caller would have reached
#   offload/  takes a product to the daemon
#   program/  reports to the program, and leaves its state as it was
#   product/  is arithmetic about one call, and is tested by itself
add_library(gemmd_blas_product STATIC
  product/cargo.c product/gemm.c product/range.c product/rule.c product/sheet.c)
target_link_libraries(gemmd_blas_product PUBLIC m)

# What is preloaded needs only the C library, so it brings no other's symbols into the program.
add_library(gemmd_blas SHARED entries.c route.c
  forward/binding.c forward/objects.c forward/scope.c
  offload/bands.c offload/depot.c offload/offload.c offload/trip.c offload/workers.c
  program/caller.c program/say.c program/tally.c)
target_link_libraries(gemmd_blas PRIVATE
  gemmd_blas_product gemmd_base Threads::Threads ${CMAKE_DL_LIBS})
# Binding its imports lazily would slow a program's first product.
target_link_options(gemmd_blas PRIVATE
  LINKER:--no-undefined LINKER:-z,nodelete,-z,now LINKER:-Bsymbolic-functions)
target_compile_definitions(gemmd_blas PRIVATE
  COURIER_FILE="gemmd/$<TARGET_FILE_NAME:gemmd_blas_courier>")

# It loads this, which holds a copy of libgemmd, when it first offloads: see offload/courier.h.
add_library(gemmd_blas_courier MODULE
  offload/courier.c offload/terms.c $<TARGET_OBJECTS:gemmd_client>)
target_include_directories(gemmd_blas_courier PRIVATE ../include)
target_link_libraries(gemmd_blas_courier PRIVATE
  gemmd_blas_product $<TARGET_PROPERTY:gemmd_client,LINK_LIBRARIES>)
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/offload/courier.map)
target_link_options(gemmd_blas_courier PRIVATE
  LINKER:--no-undefined LINKER:--version-script=${symbols} LINKER:--wrap=pthread_atfork,--wrap=mmap)
set_target_properties(gemmd_blas_courier PROPERTIES
  PREFIX "" OUTPUT_NAME blas_courier LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gemmd
  LINK_DEPENDS ${symbols})
add_dependencies(gemmd_blas gemmd_blas_courier)
