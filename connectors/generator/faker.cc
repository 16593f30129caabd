#include "common/base/error.h"
#include "common/base/text.h"
#include "connectors/cell_text.h"
#include "connectors/generator/fake_text.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace {

using generator::Draw;
using generator::Maker;
using sdk::Cell;
using sdk::Kind;

Maker MakeFake(sdk::Field field, std::string path, const sdk::Table& table) {
  // The expression of an ARRAY or a MULTISET is that of its elements.
  while (path.ends_with(".element") && !table.options().Has("fields." + path + ".expression"))
    path.erase(path.rfind('.'));
  const std::string option = "fields." + path + ".expression";
  if (!table.options().Has(option)) Fail(Fault::kUser, "option '{}' is missing", option);
  const std::string expression = table.options().String(option);
  try {
    const generator::OffsetMaker offset = generator::MakeFakeOffset(expression);
    if (offset && field.kind() >= Kind::kDate && field.kind() <= Kind::kTimestamp)
      return generator::MakeClock(field, table, offset);
    return [field, option, make = generator::MakeFakeText(expression), text = std::string()](Cell cell,
                                                                                             Draw& draw) mutable {
      text.clear();
      make(draw, text);
      if (!SetFromText(cell, field, text))
        Fail(Fault::kData, "option '{}' gives '{}', which does not fit the column's type", option, Excerpt(text));
    };
  } catch (const Error& error) {
    Fail(Fault::kUser, "option '{}': {}", option, error.what());
  }
}

class FakerSource final : public generator::GeneratedSource {
 public:
  explicit FakerSource(sdk::Table& table) : GeneratedSource(table) {
    const auto fake = [&](sdk::Field leaf, const std::string& path) { return MakeFake(leaf, path, table); };
    MakeColumns(
        [&](sdk::Field column) { return generator::MakeNested(column, column.name(), table.options(), 1, fake); });
    SetPace(static_cast<double>(table.options().Integer("rows-per-second")), NumberOfRows());
  }
};

}  // namespace

void RegisterFaker(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<FakerSource>(
      "faker", "Makes up each column from an expression of flink-faker's.",
      {Option::String("fields.#.expression",
                      "Text with directives, such as #{Name.firstName} or #{regexify 'GET|POST'}."),
       Option::Number("fields.#.null-rate", "The share of NULLs, from 0 to 1."),
       Option::Integer("fields.#.length", "Of a collection; 1 without it.").Range(0, 1 << 16),
       Option::Integer("rows-per-second", "The rate of the whole table.").Default("10000").Range(1),
       Option::Integer("number-of-rows", "Where the table ends.").Range(0)});
}

}  // namespace millrace
