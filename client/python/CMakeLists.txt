# What pip builds: libgemmd alone, placed inside the package.
cmake_minimum_required(VERSION 3.22)
project(gemmd_python LANGUAGES C)

add_subdirectory(../.. gemmd EXCLUDE_FROM_ALL)
install(FILES $<TARGET_FILE:gemmd_client> DESTINATION gemmd RENAME libgemmd.so COMPONENT python)
