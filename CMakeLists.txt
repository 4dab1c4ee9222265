cmake_minimum_required(VERSION 3.22)
project(gemmd VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "A daemon that shares GPUs for dense and grouped matrix products")

option(GEMMD_DAEMON "Build the daemon and the tools, not only libgemmd" ${PROJECT_IS_TOP_LEVEL})
option(GEMMD_CUDA "Build the cuda device when nvcc is found" ON)
option(GEMMD_BLACKWELL "Build machine code for sm_100 and sm_120 when nvcc has them" ON)
option(GEMMD_EMULATOR "For tests: run the kernels on the cpu, as cuda:0" OFF)
option(GEMMD_TESTS "Build the tests and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GEMMD_WERROR "Treat warnings as errors" OFF)
set(GEMMD_SANITIZE "" CACHE STRING "Sanitizers for host code, as -fsanitize takes them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
# Asserts guard our own invariants and cost little, so they stay in.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

set(GEMMD_HAVE_CUDA OFF)
if(GEMMD_EMULATOR)
  enable_language(CXX)
  find_package(CUDAToolkit 13 REQUIRED)
elseif(GEMMD_DAEMON AND GEMMD_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_ARCHITECTURES OFF) # Each kernel family names its own.
    set(CMAKE_CUDA_STANDARD 17)
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
    if(CUDAToolkit_VERSION VERSION_LESS 12.4)
      message(FATAL_ERROR "gemmd needs CUDA 12.4 or later, but ${CMAKE_CUDA_COMPILER} is "
        "${CUDAToolkit_VERSION}. Name another nvcc with -DCMAKE_CUDA_COMPILER=PATH, or build for the "
        "cpu alone with -DGEMMD_CUDA=OFF.")
    endif()
    set(GEMMD_HAVE_CUDA ON)

    # The flags for code that is not Hopper's alone. A driver refuses PTX from a toolkit newer than
    # itself, so each generation gets machine code, which also runs on its later models. The PTX is
    # for generations that this nvcc does not know.
    set(generations 80 90)
    if(GEMMD_BLACKWELL AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND generations 100 120)
    endif()
    list(TRANSFORM generations REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0"
         OUTPUT_VARIABLE GEMMD_EVERY_GPU)
    list(APPEND GEMMD_EVERY_GPU -gencode=arch=compute_80,code=compute_80)
  endif()
endif()
if(GEMMD_DAEMON AND NOT GEMMD_HAVE_CUDA AND NOT GEMMD_EMULATOR)
  message(STATUS "gemmd: building without nvcc, so the daemon has the cpu device only")
endif()

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
add_compile_definitions(_GNU_SOURCE GEMMD_RELEASE="${PROJECT_VERSION}")
set(c_flags -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -ffp-contract=off)
set(cuda_flags -Xcompiler=-Wall,-Wextra)
if(GEMMD_WERROR)
  list(APPEND c_flags -Werror)
  list(APPEND cuda_flags -Werror=all-warnings -Xcompiler=-Werror)
endif()
if(GEMMD_SANITIZE)
  list(APPEND c_flags -fsanitize=${GEMMD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GEMMD_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")

# A request passes through many small functions in many files, and optimising the daemon and the
# library each as one program takes a quarter off its time. The objects are fat, so that other
# programs link them as usual.
add_link_options(-fno-lto)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT GEMMD_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  set(GEMMD_WHOLE_PROGRAM -O3 -flto -flto=auto) # Only the plain flag undoes -fno-lto.
  set(GEMMD_WHOLE_PROGRAM_PART -O3 -flto -ffat-lto-objects -fno-semantic-interposition)
endif()

add_subdirectory(proto)
add_subdirectory(client)
if(GEMMD_DAEMON)
  add_subdirectory(kernels)
  add_subdirectory(daemon)
  if(GEMMD_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
add_subdirectory(deploy)
