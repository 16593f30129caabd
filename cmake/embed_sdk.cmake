# Writes OUTPUT, the definition of SdkFiles(), from the files FILES below FOLDER.
set(entries "")
foreach(path ${FILES})
  file(READ ${FOLDER}/${path} content)
  string(APPEND entries "{\"${path}\", R\"embedded(${content})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"connectors/sdk_files.h\"
std::span<const millrace::SdkFile> millrace::SdkFiles() {
static constexpr SdkFile kFiles[] = {\n${entries}};
return kFiles;
}
")
