file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(driftfit_tests ${sources})
target_include_directories(driftfit_tests PRIVATE . "${PROJECT_SOURCE_DIR}/cpp/src")
target_compile_options(driftfit_tests PRIVATE -O0 -ffp-contract=off)
target_link_libraries(driftfit_tests PRIVATE driftfit driftfit_third_party Threads::Threads)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=undefined) # Boost
add_test(NAME cpp COMMAND driftfit_tests --report_level=short)

# The examples are built against the installed library by the Python tests. This target only puts
# them in the compilation database, for clang-tidy.
file(GLOB examples CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cpp/examples/*.cpp")
add_library(driftfit_examples OBJECT EXCLUDE_FROM_ALL ${examples})
target_compile_options(driftfit_examples PRIVATE -Wno-missing-field-initializers)
target_link_libraries(driftfit_examples PRIVATE driftfit)

# Likewise the probes.
file(GLOB probes CONFIGURE_DEPENDS ../probe/*.cpp)
add_library(driftfit_probes OBJECT EXCLUDE_FROM_ALL ${probes})
target_include_directories(driftfit_probes PRIVATE "${PROJECT_SOURCE_DIR}/cpp/src")
target_link_libraries(driftfit_probes PRIVATE driftfit)
