# Apart from the program, for the unit tests and the fuzzer.
file(GLOB sources CONFIGURE_DEPENDS text/*.c)
add_library(gemmctl_text STATIC ${sources})
target_link_libraries(gemmctl_text PUBLIC gemmd_files)

file(GLOB sources CONFIGURE_DEPENDS main.c calls/*.c commands/*.c files/*.c terminal/*.c)
add_executable(gemmctl ${sources})
target_link_libraries(gemmctl PRIVATE gemmctl_text gemmd_client PkgConfig::ZMQ)
