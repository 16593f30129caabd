#include "connectors/host/plugins.h"

#include <absl/strings/str_replace.h>
#include <dlfcn.h>
#include <elf.h>

#include <filesystem>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/secrets.h"
#include "common/types/values.h"
#include "connectors/executable/executable_plugin.h"
#include "connectors/host/registry.h"

namespace millrace {
namespace {

// Of a file that starts as ELF files do. One that is cut short would crash the loader.
bool IsLibrary(std::string_view content, const std::string& file) {
  const auto require = [&](uint64_t offset, uint64_t size) {
    if (offset > content.size() || size > content.size() - offset)
      Fail(Fault::kUser, "plugin {} is cut short or damaged", file);
  };
  require(0, sizeof(Elf64_Ehdr));
  const auto header = Load<Elf64_Ehdr>(content.data());
  if (header.e_ident[EI_CLASS] != ELFCLASS64) Fail(Fault::kUser, "plugin {} is not built for a 64-bit machine", file);
  if (header.e_type == ET_REL) Fail(Fault::kUser, "plugin {} is an object file. Build it with -shared -fPIC", file);
  require(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  bool is_library = header.e_type == ET_DYN;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = Load<Elf64_Phdr>(content.data() + header.e_phoff + i * sizeof(Elf64_Phdr));
    require(segment.p_offset, segment.p_filesz);
    is_library &= segment.p_type != PT_INTERP;
  }
  return is_library;
}

void RegisterLibrary(const std::string& path, const std::string& file, MrRegistrar* registrar) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    Fail(Fault::kUser, "plugin {} cannot be loaded: {}", file, absl::StrReplaceAll(dlerror(), {{path + ": ", ""}}));
  const auto find = [&](const char* symbol) {
    void* address = dlsym(library, symbol);
    if (address == nullptr)
      Fail(Fault::kUser, "plugin {} lacks the symbol {}, which MILLRACE_PLUGIN(registry) {{ ... }} defines", file,
           symbol);
    return address;
  };
  const int32_t version = reinterpret_cast<MrVersionFunction>(find("millrace_plugin_version"))();
  if (version != MILLRACE_ABI_VERSION) {
    Fail(Fault::kUser,
         "plugin {} was built with version {} of the SDK, and this Millrace has version {}. Build it again", file,
         version, MILLRACE_ABI_VERSION);
  }
  reinterpret_cast<MrRegisterFunction>(find("millrace_plugin_register"))(registrar);
}

}  // namespace

std::vector<std::string> LoadPlugin(const std::string& relative_path, const std::string& shown_as) {
  const std::string path = std::filesystem::absolute(relative_path);
  const std::string content = ReadFile(path);
  Extension origin{.plugin = Sha256Hex(content), .file = shown_as.empty() ? relative_path : shown_as, .path = path};
  if (content.starts_with("PK\3\4") || origin.file.ends_with(".jar")) {
    Fail(Fault::kUser,
         "{} is a Java archive, and Millrace runs no Java. Flink's usual connectors and formats are built in and need "
         "no jar: `millrace connector list` shows them. "
         "For one of your own, `millrace connector new NAME` starts a plugin in C++ or Python",
         origin.file);
  }
  const bool is_binary = content.starts_with(ELFMAG);
  origin.in_library = is_binary && IsLibrary(content, origin.file);
  const auto declare = [&](MrRegistrar* registrar) {
    if (origin.in_library) return RegisterLibrary(path, origin.file, registrar);
    sdk::Registry registry(registrar);
    executable::Register(
        is_binary ? executable::Program{origin.file, {path}} : executable::ScriptProgram(origin.file, path, content),
        registry);
  };
  std::vector<std::string> titles;
  for (const Extension* extension : AddPlugin(origin, declare)) titles.push_back(extension->Title());
  CheckPluginsAgree({origin.plugin});
  return titles;
}

}  // namespace millrace
