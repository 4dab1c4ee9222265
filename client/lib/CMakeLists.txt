# Each folder uses only those listed after it.
file(GLOB sources CONFIGURE_DEPENDS api/*.c session/*.c link/*.c memory/*.c)
add_library(gemmd_client SHARED ${sources})
add_library(gemmd::gemmd ALIAS gemmd_client)

get_filename_component(public_headers ../include ABSOLUTE)
target_include_directories(gemmd_client PUBLIC
  $<BUILD_INTERFACE:${public_headers}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(gemmd_client PRIVATE gemmd_wire Threads::Threads)
target_compile_options(gemmd_client PRIVATE ${GEMMD_WHOLE_PROGRAM_PART})
target_link_options(gemmd_client PRIVATE ${GEMMD_WHOLE_PROGRAM})

# nodelete: its threads may outlive a dlclose.
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/gemmd.map)
target_link_options(gemmd_client PRIVATE LINKER:--version-script=${symbols} LINKER:-z,nodelete)
set_target_properties(gemmd_client PROPERTIES
  OUTPUT_NAME gemmd EXPORT_NAME gemmd VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS ${symbols})
