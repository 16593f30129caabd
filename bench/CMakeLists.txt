# bench/nexmark/run compiles the generator itself. This target puts it under the project's warnings and lint.
add_executable(nexmark_generate EXCLUDE_FROM_ALL nexmark/generate.cc)
target_link_libraries(nexmark_generate PRIVATE millrace_warnings)
