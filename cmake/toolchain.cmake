set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS ON)  # For __int128 in the standard library's traits.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# -O2 with the full vectoriser runs as fast as -O3 here, and compiles sooner.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -ftree-vectorize -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1 ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(LINKER:--as-needed)

set(MILLRACE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize")
if(MILLRACE_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -gdwarf-4 -DNDEBUG -D_GLIBCXX_ASSERTIONS")
  # Warnings are the release build's business. The two checks left out need type information that C plugins lack.
  add_compile_options(-w -fsanitize=${MILLRACE_SANITIZE} -fno-sanitize=function,vptr -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${MILLRACE_SANITIZE})
endif()

add_library(millrace_warnings INTERFACE)
# Designated initialisers leave fields at their defaults on purpose. GCC 12's -Wrestrict misfires on std::string.
target_compile_options(millrace_warnings INTERFACE -Wall -Wextra -Werror -Wno-missing-field-initializers
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
