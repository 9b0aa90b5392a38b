# Built outside the tree by __init__.py, on the installed library and the source's own headers.
cmake_minimum_required(VERSION 3.24)
project(driftfit_probes LANGUAGES CXX)
find_package(driftfit REQUIRED)

foreach(name errors factors)
  add_executable(${name} ${name}.cpp)
  target_include_directories(${name} PRIVATE ../../cpp/src)
  target_link_libraries(${name} PRIVATE driftfit::driftfit)
endforeach()
