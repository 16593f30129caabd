#include "connectors/host/registry.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "common/base/error.h"
#include "common/base/text.h"
#include "connectors/built_in.h"
#include "connectors/formats/format.h"
#include "connectors/host/plugins.h"

namespace millrace {
namespace {

using sdk::View;
using sdk::internal::Strings;

sdk::Option FromAbi(const MrOption& abi) {
  return {.type = static_cast<sdk::OptionType>(abi.type),
          .name = std::string(View(abi.name)),
          .description = std::string(View(abi.description)),
          .required = abi.required != 0,
          .has_default = abi.default_value.data != nullptr,
          .default_value = std::string(View(abi.default_value)),
          .min = abi.min,
          .max = abi.max,
          .choices = Strings(abi.choices),
          .aliases = Strings(abi.aliases)};
}

struct Gathered {
  const Extension& origin;
  std::vector<Extension> extensions;
  std::string failure;
};

std::vector<Extension> Gather(const Extension& origin, const std::function<void(MrRegistrar*)>& declare) {
  Gathered gathered{origin};
  MrRegistrar registrar{.engine = &gathered};
  registrar.add = [](MrRegistrar* self, const MrExtension* abi) {
    auto& into = *static_cast<Gathered*>(self->engine);
    Extension& extension = into.extensions.emplace_back(into.origin);
    extension.name = View(abi->name);
    extension.description = View(abi->description);
    for (size_t i = 0; i < abi->option_count; ++i) extension.options.push_back(FromAbi(abi->options[i]));
    extension.signature = Strings(abi->signature);
    extension.calls = *abi;
  };
  registrar.fail = [](MrRegistrar* self, MrText message) {
    static_cast<Gathered*>(self->engine)->failure = View(message);
  };
  declare(&registrar);
  if (!gathered.failure.empty()) Fail(Fault::kUser, "plugin {} failed to start: {}", origin.file, gathered.failure);
  if (gathered.extensions.empty()) Fail(Fault::kUser, "plugin {} offers no connector, format or function", origin.file);
  return std::move(gathered.extensions);
}

const std::vector<Extension>& BuiltIns() {
  static const auto* const built_ins = new std::vector(Gather({.file = "Millrace itself"}, [](MrRegistrar* registrar) {
    sdk::Registry registry(registrar);
    RegisterBuiltInConnectors(registry);
  }));
  return *built_ins;
}

// Never destroyed, since a reader that ignores its cancel may run until the process ends.
struct Loaded {
  std::mutex mutex;
  std::map<std::string, std::vector<Extension>> by_plugin;
  std::vector<std::vector<Extension>> replaced;  // Jobs may still use these.
};
Loaded& LoadedPlugins() {
  static auto* const loaded = new Loaded();
  return *loaded;
}

std::vector<const Extension*> Visible(std::vector<std::string> plugins) {
  std::vector<const Extension*> visible;
  for (const Extension& extension : BuiltIns()) visible.push_back(&extension);
  std::ranges::sort(plugins);
  plugins.erase(std::unique(plugins.begin(), plugins.end()), plugins.end());
  Loaded& loaded = LoadedPlugins();
  const std::lock_guard lock(loaded.mutex);
  for (const std::string& plugin : plugins) {
    const auto found = loaded.by_plugin.find(plugin);
    if (found == loaded.by_plugin.end()) continue;
    for (const Extension& extension : found->second) visible.push_back(&extension);
  }
  return visible;
}

// Functions of both kinds share their names.
bool Matches(const Extension& extension, int kind, std::string_view name) {
  return std::min<int>(extension.calls.kind, MR_FUNCTION) == std::min<int>(kind, MR_FUNCTION) &&
         EqualsIgnoreCase(extension.name, name);
}

[[noreturn]] void FailOnTwo(const Extension& extension, std::string_view other_file) {
  Fail(Fault::kUser, "{} is offered twice: by {} and by {}", extension.Title(), other_file, extension.file);
}

}  // namespace

std::string Extension::Title() const {
  constexpr const char* kKinds[] = {"connector", "format", "function", "table function"};
  return fmt::format("{} '{}'", kKinds[calls.kind], name);
}

std::vector<const Extension*> Extensions(int kind, const std::vector<std::string>& plugins) {
  std::vector<const Extension*> extensions = Visible(plugins);
  std::erase_if(extensions, [&](const Extension* extension) { return extension->calls.kind != kind; });
  return extensions;
}

const Extension* FindExtension(int kind, std::string_view name, const std::vector<std::string>& plugins) {
  const Extension* found = nullptr;
  for (const Extension* extension : Visible(plugins)) {
    if (!Matches(*extension, kind, name)) continue;
    if (found != nullptr) FailOnTwo(*extension, found->file);
    found = extension;
  }
  if (found != nullptr && kind == MR_FORMAT && formats::FindFormat(name) != nullptr)
    FailOnTwo(*found, "Millrace itself");
  return found;
}

std::vector<sdk::Option> SecretsDeclaredFor(std::string_view connector) {
  std::vector<std::string> plugins;
  {
    const std::lock_guard lock(LoadedPlugins().mutex);
    for (const auto& [plugin, extensions] : LoadedPlugins().by_plugin) plugins.push_back(plugin);
  }
  std::vector<sdk::Option> secrets;
  for (const Extension* extension : Visible(plugins)) {
    for (sdk::Option option : extension->options) {
      if (option.type != sdk::OptionType::kSecret) continue;
      if (Matches(*extension, MR_CONNECTOR, Trim(connector))) secrets.push_back(option);
      if (extension->calls.kind != MR_FORMAT) continue;
      option.name = extension->name + '.' + option.name;
      option.aliases = {"key." + option.name, "value." + option.name};
      secrets.push_back(option);
    }
  }
  return secrets;
}

void CheckPluginsAgree(const std::vector<std::string>& plugins) {
  for (const Extension* extension : Visible(plugins)) {
    if (!extension->plugin.empty()) FindExtension(extension->calls.kind, extension->name, plugins);
  }
}

std::vector<const Extension*> AddPlugin(const Extension& origin, const std::function<void(MrRegistrar*)>& declare) {
  Loaded& loaded = LoadedPlugins();
  std::unique_lock lock(loaded.mutex);
  const auto known = loaded.by_plugin.find(origin.plugin);
  // A program is run from its file, and the copy that was loaded before may be gone.
  if (known == loaded.by_plugin.end() || (!origin.in_library && known->second[0].path != origin.path)) {
    lock.unlock();
    std::vector<Extension> extensions = Gather(origin, declare);
    lock.lock();
    loaded.replaced.push_back(std::exchange(loaded.by_plugin[origin.plugin], std::move(extensions)));
  }
  std::vector<const Extension*> offered;
  for (const Extension& extension : loaded.by_plugin.at(origin.plugin)) offered.push_back(&extension);
  return offered;
}

}  // namespace millrace
