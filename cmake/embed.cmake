# Writes OUTPUT, the definition of FUNCTION from HEADER. It lists FILES by name, or by their paths below FOLDER.
set(entries "")
foreach(path ${FILES})
  file(READ ${path} content)
  cmake_path(GET path FILENAME name)
  if(FOLDER)
    file(RELATIVE_PATH name ${FOLDER} ${path})
  endif()
  string(APPEND entries "{\"${name}\", R\"embedded(${content})embedded\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"${HEADER}\"
using namespace std::literals;
std::span<const millrace::EmbeddedFile> millrace::${FUNCTION}() {
static constexpr EmbeddedFile kFiles[] = {\n${entries}};
return kFiles;
}
")
