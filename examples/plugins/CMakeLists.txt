# A project of its own, built against the installed SDK:
#   cmake -S examples/plugins -B build/examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(MillraceExamples CXX)

find_package(Millrace REQUIRED)
find_package(OpenSSL REQUIRED)

foreach(plugin aes_gcm counter functions lookup sink)
  add_library(${plugin} MODULE ${plugin}.cc)
  set_target_properties(${plugin} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
  target_compile_options(${plugin} PRIVATE -Wall -Wextra -Werror)
  target_link_libraries(${plugin} PRIVATE Millrace::sdk)
endforeach()
target_link_libraries(aes_gcm PRIVATE OpenSSL::Crypto)
