#pragma once

#include <string>
#include <vector>

#include "connectors/sdk/table.h"

// How a table lies in folders.
namespace millrace::filesystem {

// The table's absolute path, with no slash at its end. Throws if SQL may not use it.
std::string RootOf(const sdk::Table& table);

// Readers skip these, so a writer's unfinished files and its markers have such names.
inline bool IsHidden(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

// The names in a folder, sorted; none if it is gone.
std::vector<std::string> NamesIn(const std::string& folder);

// A partition's column or value as part of a folder's name, in Hive's way.
void AppendEscaped(std::string_view text, std::string& out);
// The columns and values of the folders named column=value in `path`.
sdk::Options::Values PartitionOf(std::string_view path);

}  // namespace millrace::filesystem
