#include "common/functions/external.h"

#include "common/functions/registry.h"

namespace millrace {
namespace {

// The function sees only the rows that are wanted, with a value for each.
ColumnPtr CallOnWantedRows(const ExternalKernel& function, const Arguments& args) {
  std::vector<ColumnPtr> columns;
  for (const ColumnPtr& column : args.columns.subspan(1)) columns.push_back(Expand(column, args.rows));
  if (args.skipped == nullptr) return function(columns, args.rows);
  std::vector<RowIndex> wanted;
  std::vector<RowIndex> places(args.rows, kNullRow);
  for (RowIndex row = 0; row < args.rows; ++row) {
    if (args.skipped[row] != 0) continue;
    places[row] = static_cast<RowIndex>(wanted.size());
    wanted.push_back(row);
  }
  for (ColumnPtr& column : columns) column = Gather(*column, wanted);
  return GatherOrNull(*function(columns, wanted.size()), places);
}

KernelPtr CompileExternal(const CallSite& site) {
  if (!site.context.resolve_external) Fail(Fault::kUser, "The function {} cannot be called here.", site.keyword(0));
  std::vector<Type> types;
  for (size_t i = 1; i < site.call.args.size(); ++i) types.push_back(site.type(i));
  return PerBatch([function = site.context.resolve_external(site.keyword(0), types, site.result())](
                      const Arguments& args) { return CallOnWantedRows(function, args); });
}

constexpr Function kFunctions[] = {
    {.doc = {"EXTERNAL(id KEYWORD, argument ANY...) -> any"},
     .compile = CompileExternal,
     .can_fail = Always,
     .is_volatile = true},
};

}  // namespace

ExprPtr ExternalCall(std::string_view id, const Type& result, std::vector<ExprPtr> args) {
  args.insert(args.begin(), TextLiteral(id));
  return RawCall("EXTERNAL", result, std::move(args));
}

Family ExternalFunctions() { return {"Plugins", kFunctions}; }

}  // namespace millrace
