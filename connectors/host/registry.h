#pragma once

#include <functional>
#include <string>
#include <vector>

#include "connectors/sdk/abi.h"
#include "connectors/sdk/options.h"

namespace millrace {

// A connector, format or function, built in or a plugin's. It lives as long as the process.
struct Extension {
  std::string name;
  std::string description;
  std::vector<sdk::Option> options;
  std::vector<std::string> signature;
  MrExtension calls{};  // Only its numbers and functions.
  std::string plugin;   // The SHA-256 of its file; empty if built in.
  std::string file;     // For messages.
  std::string path;
  bool in_library = false;

  bool Offers(int role) const { return (calls.roles >> role & 1U) != 0; }
  // Such as "connector 'ticker'".
  std::string Title() const;
};

// The built-in extensions of a kind, then those of `plugins`.
std::vector<const Extension*> Extensions(int kind, const std::vector<std::string>& plugins);
// nullptr if there is none. Throws Error(kUser) if there are two.
const Extension* FindExtension(int kind, std::string_view name, const std::vector<std::string>& plugins);

// The secret options of every connector of this name in the process, and of every plugin's format, with its prefix.
std::vector<sdk::Option> SecretsDeclaredFor(std::string_view connector);

// Adds what `declare` registers, with the plugin and file of `origin`, unless that plugin is known. Returns all it has.
std::vector<const Extension*> AddPlugin(const Extension& origin, const std::function<void(MrRegistrar*)>& declare);

}  // namespace millrace
