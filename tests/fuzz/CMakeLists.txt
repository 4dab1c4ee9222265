# Each fuzz_NAME.c is a libFuzzer target, which ./run builds as fuzz/fuzz_NAME. Other builds only
# compile them, so that the warnings and clang-tidy cover them.
add_library(fuzz_support STATIC support.c)
target_link_libraries(fuzz_support PUBLIC gemmd_files)
add_library(fuzz_conversation STATIC conversation.c)
target_link_libraries(fuzz_conversation PUBLIC gemmd_server test_rig)

# What each target links.
set(libraries_config gemmd_config)
set(libraries_envelope fuzz_conversation)
set(libraries_record fuzz_conversation)
set(libraries_ring fuzz_conversation)
set(libraries_npy fuzz_support)
set(libraries_safetensors fuzz_support)
set(libraries_text fuzz_support gemmctl_text)

file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${sources})
  get_filename_component(target ${source} NAME_WE)
  if(GEMMD_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(${target} ${source})
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  else()
    add_library(${target} OBJECT ${source})
  endif()
  string(REPLACE fuzz_ libraries_ libraries ${target})
  target_link_libraries(${target} PRIVATE ${${libraries}})
endforeach()
