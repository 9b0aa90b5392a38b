file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS backend/cpu/*.cpp)
list(REMOVE_ITEM sources ${kernel_sources})
add_library(driftfit SHARED ${sources})
add_library(driftfit::driftfit ALIAS driftfit)
target_compile_features(driftfit PUBLIC cxx_std_20)
target_include_directories(driftfit
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>" PRIVATE .)
target_link_libraries(driftfit PRIVATE driftfit_third_party Threads::Threads ${CMAKE_DL_LIBS})
# A fused multiply-add breaks the error-free sums that double-double arithmetic rests on.
target_compile_options(driftfit PRIVATE -ffp-contract=off -fno-math-errno
  $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)

# The kernels are built once for each instruction set, each into a module that exports one C
# function. In a single library the linker would merge their inline functions, and an older CPU
# could end up in code built for a newer one.
function(add_kernel_module isa)
  set(target driftfit_${isa})
  set(entry driftfit_kernels_${isa})
  add_library(${target} SHARED ${kernel_sources})
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE driftfit_third_party)
  target_compile_definitions(${target} PRIVATE DRIFTFIT_ISA="${isa}" DRIFTFIT_ENTRY=${entry})
  target_compile_options(${target} PRIVATE -ffp-contract=fast -fno-math-errno -fopenmp-simd ${ARGN})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  if(APPLE)
    target_link_options(${target} PRIVATE "LINKER:-exported_symbol,_${entry}")
  else()
    target_link_options(${target} PRIVATE
      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/backend/cpu/exports.map")
  endif()
  target_link_libraries(driftfit PRIVATE ${target})
  install(TARGETS ${target} EXPORT driftfit LIBRARY DESTINATION lib)
endfunction()

add_kernel_module(baseline) # SSE2 on x86-64, NEON on aarch64
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernel_module(avx2 -mavx2 -mfma)
  add_kernel_module(avx512 -mavx512f -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
endif()

install(TARGETS driftfit EXPORT driftfit LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY ../include/ DESTINATION include)
install(EXPORT driftfit NAMESPACE driftfit:: FILE driftfitConfig.cmake
  DESTINATION lib/cmake/driftfit)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(driftfitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/driftfitConfigVersion.cmake"
  DESTINATION lib/cmake/driftfit)
