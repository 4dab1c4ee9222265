# Somebody else's project, for test_package.sh. It finds gemmd, or fetches it from GEMMD_URL.
cmake_minimum_required(VERSION 3.22)
project(outside C)

if(GEMMD_URL)
  include(FetchContent)
  FetchContent_Declare(gemmd GIT_REPOSITORY ${GEMMD_URL} GIT_TAG main)
  FetchContent_MakeAvailable(gemmd)
else()
  find_package(gemmd 0.1 REQUIRED)
endif()

add_executable(outside main.c)
target_link_libraries(outside PRIVATE gemmd::gemmd)
