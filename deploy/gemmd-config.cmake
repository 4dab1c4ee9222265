# find_package(gemmd) gives the target gemmd::gemmd.
include("${CMAKE_CURRENT_LIST_DIR}/gemmd-targets.cmake")
