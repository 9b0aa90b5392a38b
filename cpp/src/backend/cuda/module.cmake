# libdriftfit_cuda.so, which the library loads when a GPU is first asked for. It holds CUDA's
# runtime, and so needs only the driver.

if(NOT DRIFTFIT_CUDA)
  return()
endif()

if(DRIFTFIT_CUDA STREQUAL "AUTO")
  # An nvcc that is too old, or that rejects the C++ compiler, must not stop the build.
  include(CheckLanguage)
  check_language(CUDA)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --version OUTPUT_VARIABLE about ERROR_QUIET)
  if(NOT about MATCHES "release (1[2-9]|[2-9][0-9])" OR CMAKE_VERSION VERSION_LESS 3.25.2)
    message(STATUS "The CUDA module is left out: it needs nvcc 12 and CMake 3.25.2, or later")
    return()
  endif()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90) # with PTX for later GPUs
endif()
enable_language(CUDA)

add_library(driftfit_cuda MODULE "${CMAKE_CURRENT_LIST_DIR}/gpu_queue.cu")
target_include_directories(driftfit_cuda PRIVATE cpp/src cpp/include)
set_target_properties(driftfit_cuda PROPERTIES
  CUDA_STANDARD 20
  CUDA_RUNTIME_LIBRARY Static
  CUDA_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/cpp/src")
target_compile_options(driftfit_cuda PRIVATE
  --expt-relaxed-constexpr -Werror=cross-execution-space-call -Xptxas=--warn-on-spills)
target_link_options(driftfit_cuda PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cpp/src/backend/cpu/exports.map")
install(TARGETS driftfit_cuda LIBRARY DESTINATION lib)
