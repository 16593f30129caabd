# bench/nexmark/run compiles the generator itself. This target puts it under the project's warnings and lint.
add_executable(nexmark_generate EXCLUDE_FROM_ALL nexmark/generate.cc)
target_link_libraries(nexmark_generate PRIVATE millrace_warnings)

# For bench/plugins/run: the example source, both linked into a program as a built-in connector is, and as a plugin.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/connectors/sdk ${CMAKE_CURRENT_BINARY_DIR}/include/millrace SYMBOLIC)
add_library(counter MODULE EXCLUDE_FROM_ALL ../examples/plugins/counter.cc)
add_executable(source_speed EXCLUDE_FROM_ALL plugins/source_speed.cc ../examples/plugins/counter.cc)
foreach(target counter source_speed)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
endforeach()
target_link_libraries(source_speed PRIVATE ${MIMALLOC} millrace_connectors millrace_warnings)
add_executable(udp_load EXCLUDE_FROM_ALL plugins/udp_load.cc)
target_link_libraries(udp_load PRIVATE Threads::Threads millrace_warnings)
