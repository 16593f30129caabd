#include "common/base/error.h"
#include "common/values/numbers.h"
#include "connectors/generator/generator.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace {

using generator::Draw;
using generator::Maker;
using sdk::Cell;

class DatagenSource final : public generator::GeneratedSource {
 public:
  explicit DatagenSource(sdk::Table& table) : GeneratedSource(table), rows_(NumberOfRows()) {
    const sdk::Options& options = table.options();
    MakeColumns([&](sdk::Field column) {
      const sdk::Options own = options.WithPrefix("fields." + column.name() + '.');
      if (own.String("kind") == "sequence") return MakeSequence(column, own);
      if (own.Has("start") || own.Has("end")) {
        Fail(Fault::kUser, "column '{0}' has a start or an end, so it needs 'fields.{0}.kind' = 'sequence'",
             column.name());
      }
      return generator::MakeNested(column, column.name(), options, 3, [&](sdk::Field leaf, const std::string& path) {
        if (options.String("fields." + path + ".kind") == "sequence")
          Fail(Fault::kUser, "'{}' is part of a column, so it cannot be a sequence", path);
        return generator::MakeRandom(leaf, path, table);
      });
    });
    SetPace(static_cast<double>(options.Integer("rows-per-second")), rows_);
  }

 private:
  // The table ends with its shortest sequence.
  Maker MakeSequence(sdk::Field column, const sdk::Options& own) {
    const auto refuse = [&](std::string_view fault) {
      Fail(Fault::kUser, "the sequence of column '{}' {}", column.name(), fault);
    };
    if (!own.Has("start") || !own.Has("end"))
      refuse(fmt::format("needs 'fields.{0}.start' and 'fields.{0}.end'", column.name()));
    if (own.values().size() > 3) refuse("takes no options but 'kind', 'start' and 'end'");
    const int64_t start = own.Integer("start");
    const int64_t end = own.Integer("end");
    if (start > end) refuse("starts after its end");
    const auto type = static_cast<TypeId>(column.type());
    if (!FitsInteger(start, type) || !FitsInteger(end, type)) refuse("does not fit the column's type");
    rows_ = static_cast<int64_t>(std::min<sdk::Int128>(rows_.value_or(INT64_MAX), sdk::Int128{end} - start + 1));

    switch (column.kind()) {
      case sdk::Kind::kInteger:
        return [start](Cell cell, Draw& draw) { cell.Set(start + draw.row()); };
      case sdk::Kind::kFloat:
        return [start](Cell cell, Draw& draw) { cell.Set(static_cast<double>(start + draw.row())); };
      case sdk::Kind::kDecimal:
        return [start](Cell cell, Draw& draw) { cell.Set(sdk::Decimal{start + draw.row(), 0}); };
      case sdk::Kind::kString:
        if (column.type() <= sdk::TypeId::kVarchar)
          return [start](Cell cell, Draw& draw) { cell.Set(std::to_string(start + draw.row())); };
        return [start](Cell cell, Draw& draw) {
          const uint64_t big_endian = __builtin_bswap64(start + draw.row());
          cell.Set(std::string_view(reinterpret_cast<const char*>(&big_endian), sizeof big_endian));
        };
      default:
        Fail(Fault::kUser, "column '{}' cannot be a sequence: only numbers, text and bytes can", column.name());
    }
  }

  std::optional<int64_t> rows_;
};

}  // namespace

void RegisterDatagen(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<DatagenSource>(
      "datagen", "Makes up random values and sequences, for any columns.",
      {Option::Integer("rows-per-second", "The rate of the whole table.").Default("10000").Range(1),
       Option::Integer("number-of-rows", "Where the table ends.").Range(0),
       Option::Enum("fields.#.kind", {"random", "sequence"}, "The table ends with its shortest sequence."),
       Option::Integer("fields.#.start", "A sequence's first value."),
       Option::Integer("fields.#.end", "A sequence's last value."),
       Option::Number("fields.#.min", "The lowest random number."),
       Option::Number("fields.#.max", "The highest random number."),
       Option::Duration("fields.#.max-past", "How far before now a timestamp may lie."),
       Option::Integer("fields.#.length", "Of text and bytes, 100 unless the type has one; of a collection, 3.")
           .Range(0, 1 << 16),
       Option::Boolean("fields.#.var-len", "Whether text and bytes have any length from 1 up to that."),
       Option::Number("fields.#.null-rate", "The share of NULLs, from 0 to 1.")});
}

}  // namespace millrace
