cmake_minimum_required(VERSION 3.24)
project(driftfit_examples LANGUAGES CXX)

find_package(driftfit 0.1 REQUIRED)

foreach(name spectrum time_series)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE driftfit::driftfit)
endforeach()
