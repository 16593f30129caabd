#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/columns/batch.h"
#include "common/functions/external.h"

namespace millrace {

struct PluginFunction {
  std::string id;  // For ExternalCall and MakePluginTableFunction. It names the plugin's content too.
  std::string name;
  std::vector<Type> parameters;  // The caller casts the arguments to these.
  Type result;                   // For a table function, a ROW of its columns.
  bool gives_table = false;
};

// The functions of these loaded plugins, given as in proto::Table.
std::vector<PluginFunction> PluginFunctions(const std::vector<std::string>& plugins);

// An ExternalResolver.
ExternalKernel ResolvePluginFunction(std::string_view id, const std::vector<Type>& args, const Type& result);

// Gives the rows of `count` calls, ordered by call, and sets `calls[i]` to the call that row i belongs to.
// For one thread.
using TableFunctionKernel =
    std::function<Batch(std::span<const ColumnPtr> args, size_t count, std::vector<RowIndex>& calls)>;
TableFunctionKernel MakePluginTableFunction(std::string_view id);

}  // namespace millrace
