execute_process(COMMAND "${Python_EXECUTABLE}" -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 CONFIG REQUIRED)

# NAME.cpp becomes the extension module driftfit._NAME.
function(add_extension name)
  pybind11_add_module(_${name} NO_EXTRAS ${name}.cpp)
  target_compile_options(_${name} PRIVATE -O1)
  target_link_libraries(_${name} PRIVATE driftfit)
  set_target_properties(_${name} PROPERTIES INSTALL_RPATH "${DRIFTFIT_ORIGIN}/lib")
  install(TARGETS _${name} LIBRARY DESTINATION .)
endfunction()

add_extension(data)
add_extension(selection)
add_extension(sfs)

# Only XLA's headers are taken from jaxlib, which is neither imported nor linked.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
    "from importlib.metadata import distribution as d; print(d('jaxlib').locate_file('jaxlib/include'))"
  OUTPUT_VARIABLE xla_headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(EXISTS "${xla_headers}/xla/ffi/api/ffi.h")
  add_extension(ffi)
  target_include_directories(_ffi SYSTEM PRIVATE "${xla_headers}")
  target_include_directories(_ffi PRIVATE ../src)
else()
  message(STATUS "jaxlib is not installed, so driftfit.jax is left out")
endif()
