#include "connectors/host/plugin_functions.h"

#include <algorithm>
#include <numeric>

#include "common/base/error.h"
#include "connectors/host/abi_rows.h"
#include "connectors/host/row_assembler.h"
#include "connectors/host/type_text.h"

namespace millrace {
namespace {

PluginFunction Describe(const Extension& extension) {
  PluginFunction function{.id = extension.name + '@' + extension.plugin, .name = extension.name};
  for (const std::string& type : extension.signature) function.parameters.push_back(ParseTypeText(type));
  function.result = function.parameters.back();
  function.parameters.pop_back();
  function.gives_table = extension.calls.kind == MR_TABLE_FUNCTION;
  return function;
}

// To its plugin, a function is a table whose keys "1", "2", ... are the arguments, and whose other columns the result.
class FunctionCalls {
 public:
  explicit FunctionCalls(std::string_view id) : FunctionCalls(Find(id), Describe(Find(id))) {}

  // Gives a RowWriter's batch.
  Batch Call(std::span<const ColumnPtr> args, size_t count) {
    const Batch arguments{count, {args.begin(), args.end()}};
    try {
      instance_.Call(&MrExtension::map, viewer_.View(arguments), writer_.Start());
    } catch (const Error& error) {
      // The same arguments would fail again.
      throw Error(Fault::kData, error.what());
    }
    return writer_.Finish();
  }

  RowAssembler& assembler() { return assembler_; }

 private:
  FunctionCalls(const Extension& extension, const PluginFunction& function)
      : instance_(TableOf(extension, function),
                  {.role = function.gives_table ? MR_LOOKUP : MR_CALL, .columns = ResultOf(function)},
                  DetachedContext()),
        viewer_(instance_, ArgumentSources(instance_)),
        writer_(instance_),
        assembler_(instance_, ResultOf(function), {}, DetachedContext()) {}

  static const Extension& Find(std::string_view id) {
    const size_t at = id.rfind('@');
    const Extension* extension = FindExtension(MR_FUNCTION, id.substr(0, at), {std::string(id.substr(at + 1))});
    if (extension == nullptr) Fail(Fault::kUser, "the plugin of function '{}' is not loaded", id.substr(0, at));
    return *extension;
  }

  static Schema ResultOf(const PluginFunction& function) {
    return function.gives_table ? function.result.fields() : Schema{{"result", function.result}};
  }

  static std::shared_ptr<const CheckedTable> TableOf(const Extension& extension, const PluginFunction& function) {
    CheckedTable table{.name = extension.name, .connector = &extension};
    for (const Type& type : function.parameters)
      table.columns.push_back({std::to_string(table.columns.size() + 1), type});
    for (const Field& field : ResultOf(function)) table.columns.push_back(field);
    return std::make_shared<const CheckedTable>(std::move(table));
  }

  static std::vector<int> ArgumentSources(const Instance& instance) {
    std::vector<int> sources;
    for (const Binding& binding : instance.bindings()) {
      sources.push_back(binding.what == MR_BIND_KEY ? FindField(instance.table().columns, binding.name) : -1);
    }
    return sources;
  }

  Instance instance_;
  RowViewer viewer_;
  RowWriter writer_;
  RowAssembler assembler_;
};

}  // namespace

std::vector<PluginFunction> PluginFunctions(const std::vector<std::string>& plugins) {
  std::vector<PluginFunction> functions;
  for (const int kind : {MR_FUNCTION, MR_TABLE_FUNCTION}) {
    for (const Extension* extension : Extensions(kind, plugins)) functions.push_back(Describe(*extension));
  }
  return functions;
}

ExternalKernel ResolvePluginFunction(std::string_view id, const std::vector<Type>& /*args*/, const Type& /*result*/) {
  return [function = std::make_shared<FunctionCalls>(id)](std::span<const ColumnPtr> args, size_t rows) {
    return function->Call(args, rows).columns.back();
  };
}

TableFunctionKernel MakePluginTableFunction(std::string_view id) {
  return [function = std::make_shared<FunctionCalls>(id), name = std::string(id.substr(0, id.rfind('@')))](
             std::span<const ColumnPtr> args, size_t count, std::vector<RowIndex>& calls) {
    const Batch slots = function->Call(args, count);
    const Batch rows = function->assembler().FromSlots(slots, name);
    const std::span answers(slots.columns[MR_SLOT_ANSWERS]->values<uint64_t>(), slots.rows);
    if (std::ranges::any_of(answers, [&](uint64_t call) { return call >= count; })) {
      Fail(Fault::kUser, "table function '{}' answers a call that was not made", name);
    }
    calls.assign(answers.begin(), answers.end());
    if (std::ranges::is_sorted(calls)) return rows;
    std::vector<RowIndex> order(calls.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](RowIndex row) { return answers[row]; });
    std::ranges::sort(calls);
    return Gather(rows, order);
  };
}

}  // namespace millrace
