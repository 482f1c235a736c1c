# The kernels as a C library, and the same source on the CPU under sanitizers. See docs/kernels.md.
cmake_minimum_required(VERSION 3.18)
project(hullspot_kernels LANGUAGES CXX)

option(HULLSPOT_SIMULATE "Build the CPU tests, which need GCC 12 or later" ON)
set(HULLSPOT_PYTHON python3 CACHE STRING "A Python that imports hullspot, for the twins")
set(CMAKE_CUDA_ARCHITECTURES 75 87 90 CACHE STRING "Turing, Orin and Hopper")
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
enable_testing()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_library(hullspot_kernels SHARED kernels/library/hullspot_kernels.cu)
  target_include_directories(hullspot_kernels PUBLIC kernels/library)
  set_target_properties(hullspot_kernels PROPERTIES PUBLIC_HEADER kernels/library/hullspot_kernels.h)
  install(TARGETS hullspot_kernels)
else()
  message(NOTICE "Skipped: the CUDA library, because nvcc was not found. The kernels are still tested on the CPU.")
endif()

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("int main() { _Float16 value = 0; return value; }" HULLSPOT_HAS_FLOAT16)
if(HULLSPOT_SIMULATE AND NOT HULLSPOT_HAS_FLOAT16)
  message(NOTICE "Skipped: the kernels' CPU tests, because this C++ compiler has no _Float16.")
elseif(HULLSPOT_SIMULATE)
  find_package(Threads REQUIRED)
  # The alignment check finds the vector loads that a GPU would refuse.
  set(thread_flags -fsanitize=thread)
  set(address_flags -fsanitize=address,alignment,bounds -fno-sanitize-recover=all)
  foreach(sanitizer thread address)
    add_executable(runner_${sanitizer} tests/kernels/runner.cpp)
    target_compile_options(runner_${sanitizer} PRIVATE -g1 -fno-strict-aliasing ${${sanitizer}_flags})
    target_link_options(runner_${sanitizer} PRIVATE ${${sanitizer}_flags})
    target_link_libraries(runner_${sanitizer} Threads::Threads)
    add_test(NAME planted_fault_${sanitizer} COMMAND runner_${sanitizer} ${sanitizer})
    set_tests_properties(
      planted_fault_${sanitizer} PROPERTIES PASS_REGULAR_EXPRESSION "data race;out of bounds;buffer-overflow")
    foreach(kernel correlate correlate_with_head assign_vertices)
      add_test(
        NAME ${kernel}_${sanitizer}
        COMMAND ${HULLSPOT_PYTHON} -m tests.kernels.compare $<TARGET_FILE:runner_${sanitizer}> ${kernel}
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endforeach()
  endforeach()
endif()
