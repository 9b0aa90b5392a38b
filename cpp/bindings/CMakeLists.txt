execute_process(COMMAND "${Python_EXECUTABLE}" -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 CONFIG REQUIRED)

# NAME.cpp becomes the extension module driftfit._NAME.
file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS bindings)
  cmake_path(GET source STEM name)
  pybind11_add_module(_${name} NO_EXTRAS ${source})
  target_compile_options(_${name} PRIVATE -O1)
  target_link_libraries(_${name} PRIVATE driftfit)
  set_target_properties(_${name} PROPERTIES INSTALL_RPATH "${DRIFTFIT_ORIGIN}/lib")
  install(TARGETS _${name} LIBRARY DESTINATION .)
endforeach()
