# What pip builds: libgemmd alone, placed inside the package.
cmake_minimum_required(VERSION 3.22)
project(gemmd_python LANGUAGES C)

# An sdist carries its own copy of the library's sources.
if(EXISTS ${PROJECT_SOURCE_DIR}/PKG-INFO)
  add_subdirectory(libgemmd EXCLUDE_FROM_ALL)
else()
  add_subdirectory(../.. libgemmd EXCLUDE_FROM_ALL)
endif()

# The BLAS drop-in may bring the system's libgemmd into the same process, and neither may stand in
# for the other.
set_target_properties(gemmd_client PROPERTIES NO_SONAME ON)
target_link_options(gemmd_client PRIVATE LINKER:-Bsymbolic)
install(FILES $<TARGET_FILE:gemmd_client> DESTINATION gemmd RENAME libgemmd.so COMPONENT python)
