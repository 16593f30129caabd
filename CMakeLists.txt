cmake_minimum_required(VERSION 3.25)
project(Millrace VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/toolchain.cmake)
include(cmake/libraries.cmake)
include(GNUInstallDirs)

# A static library of every source below the current folder. Libraries mirror the folders, and link one way.
function(millrace_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/(main|operator_new)\\.cc$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN} PRIVATE millrace_warnings)
endfunction()

# Copies the files that follow into the library, as the function that the header declares. `folder` may be "".
function(millrace_embed library header function folder)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(OUTPUT ${function}.cc DEPENDS ${ARGN} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DHEADER=${header} -DFUNCTION=${function} -DFOLDER=${folder} "-DFILES=${ARGN}"
            -DOUTPUT=${function}.cc -P ${script})
  target_sources(${library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
endfunction()

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(connectors)
add_subdirectory(jobmanager)
add_subdirectory(taskmanager)
add_subdirectory(client)
add_subdirectory(tests)
add_subdirectory(tools/fuzz)
add_subdirectory(bench)
add_subdirectory(deploy)
