# The test suite runs the same targets, on their seeds and on past findings.
file(GLOB targets CONFIGURE_DEPENDS *.cc)
list(FILTER targets EXCLUDE REGEX "/main\\.cc$")
add_library(millrace_fuzz_targets OBJECT EXCLUDE_FROM_ALL ${targets})
target_compile_options(millrace_fuzz_targets PRIVATE -O0)
target_link_libraries(millrace_fuzz_targets PUBLIC millrace_client PRIVATE millrace_warnings)
target_link_libraries(millrace_tests PRIVATE millrace_fuzz_targets)

# It links only in the asan preset.
set(helpers formats/format_table.cc sql/slt_file.cc support/disturbed_source.cc support/paths.cc support/sql.cc)
list(TRANSFORM helpers PREPEND ${PROJECT_SOURCE_DIR}/tests/)
add_executable(millrace_fuzz EXCLUDE_FROM_ALL main.cc ${helpers})
target_compile_options(millrace_fuzz PRIVATE -O0)
target_compile_definitions(millrace_fuzz PRIVATE
  MILLRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" MILLRACE_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(millrace_fuzz PRIVATE millrace_fuzz_targets)
target_link_options(millrace_fuzz PRIVATE -fsanitize=fuzzer)
