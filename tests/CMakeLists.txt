# One binary, because linking and starting many costs more than it saves.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/fixtures/")
add_executable(millrace_tests EXCLUDE_FROM_ALL ${sources})
target_compile_options(millrace_tests PRIVATE -O0)
target_link_libraries(millrace_tests PRIVATE millrace_client GTest::gmock GTest::gtest_main PkgConfig::sqlite)
set_source_files_properties(support/paths.cc PROPERTIES COMPILE_DEFINITIONS
  "MILLRACE_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";MILLRACE_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
