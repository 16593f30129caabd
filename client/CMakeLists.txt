millrace_library(millrace_client millrace_jobmanager millrace_taskmanager yaml-cpp edit)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(commands/command_line.cc PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS MILLRACE_VERSION="${PROJECT_VERSION}")

add_executable(millrace main.cc)
if(NOT MILLRACE_SANITIZE)
  # First on the line, so that it replaces malloc for every library.
  target_link_libraries(millrace PRIVATE ${MIMALLOC})
  target_sources(millrace PRIVATE operator_new.cc)
endif()
target_link_libraries(millrace PRIVATE millrace_client millrace_warnings)
install(TARGETS millrace)
