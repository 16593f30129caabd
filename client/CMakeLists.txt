millrace_library(millrace_client millrace_jobmanager millrace_taskmanager yaml-cpp)
target_compile_definitions(millrace_client PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")

add_executable(millrace main.cc)
if(NOT MILLRACE_SANITIZE)
  # First on the line, so that it replaces malloc for every library.
  target_link_libraries(millrace PRIVATE -Wl,--push-state,--no-as-needed ${MIMALLOC} -Wl,--pop-state)
endif()
target_link_libraries(millrace PRIVATE millrace_client millrace_warnings)
install(TARGETS millrace)
