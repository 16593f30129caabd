// Two sources of plausible users and their actions, which choose each column's values by its name and type.
#include "common/base/text.h"
#include "common/values/decimal.h"
#include "connectors/generator/generator.h"
#include "connectors/generator/words.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace {

using generator::Draw;
using generator::Maker;
using sdk::Cell;

constexpr int64_t kUsers = 100;

Maker PlausibleText(const std::string& name, bool users_have_first_names) {
  static constexpr std::string_view kActions[] = {"click", "buy", "addCart"};
  if (name == "id") return [](Cell cell, Draw& draw) { cell.Set("user_" + std::to_string(draw.row())); };
  if (name == "action") return [](Cell cell, Draw& draw) { cell.Set(draw.OneOf(kActions)); };
  if (name == "name" && users_have_first_names)
    return [](Cell cell, Draw& draw) { cell.Set(draw.OneOf(generator::kFirstNames)); };
  return [prefix = (name == "name" ? "user" : name) + '_'](Cell cell, Draw& draw) {
    cell.Set(prefix + std::to_string(draw.Between(0, kUsers - 1)));
  };
}

Maker PlausibleInteger(sdk::Field field, const std::string& name) {
  const bool is_time = name == "ts" || name.ends_with("_ts") || name.ends_with("time") || name.ends_with("timestamp") ||
                       name.ends_with("_at");
  if (is_time && field.type() == sdk::TypeId::kBigInt)
    return [](Cell cell, Draw& draw) { cell.Set(draw.now_millis()); };
  if (name == "id" && field.type() == sdk::TypeId::kBigInt) return [](Cell cell, Draw& draw) { cell.Set(draw.row()); };
  if (name == "id" && field.type() == sdk::TypeId::kInt)
    return [](Cell cell, Draw& draw) { cell.Set(draw.row() & INT32_MAX); };
  return [](Cell cell, Draw& draw) { cell.Set(draw.Between(0, kUsers - 1)); };
}

class SimulatedSource : public generator::GeneratedSource {
 protected:
  SimulatedSource(sdk::Table& table, bool users_have_first_names) : GeneratedSource(table) {
    const auto plausible = [&](sdk::Field field, const std::string& path) -> Maker {
      const std::string name = AsciiLower(path.substr(path.rfind('.') + 1));
      if (field.type() == sdk::TypeId::kVarchar) return PlausibleText(name, users_have_first_names);
      if (field.kind() == sdk::Kind::kInteger) return PlausibleInteger(field, name);
      if (field.kind() == sdk::Kind::kFloat)
        return [](Cell cell, Draw& draw) { cell.Set(static_cast<double>(draw.Between(0, 9999)) / 100); };
      if (field.kind() != sdk::Kind::kDecimal) return generator::MakeRandom(field, path, table);
      const int scale = std::min(field.scale(), 2);
      const auto most = static_cast<int64_t>(kPowersOfTen[std::min(field.precision() - field.scale(), 2) + scale] - 1);
      return [scale, most](Cell cell, Draw& draw) { cell.Set(sdk::Decimal{draw.Between(0, most), scale}); };
    };
    MakeColumns([&](sdk::Field column) { return generator::MakeNested(column, column.name(), {}, 3, plausible); });
  }
};

class MockSource final : public SimulatedSource {
 public:
  explicit MockSource(sdk::Table& table) : SimulatedSource(table, true) {
    SetPace(1000 / static_cast<double>(table.options().Integer("interval")), NumberOfRows());
  }
};

class CustomSource final : public SimulatedSource {
 public:
  explicit CustomSource(sdk::Table& table)
      : SimulatedSource(table, false), partitions_(table.options().Integer("num.partitions")) {
    constexpr int64_t kRowsOfPartition = 10;
    const sdk::Options& options = table.options();
    const bool loops = options.Boolean("loop");
    if (!loops) partitions_ = std::max<int64_t>(partitions_, 1);
    table.traits().summary = "topic " + options.String("topic") + ", ";
    table.traits().simulates_format = true;
    SetPace(static_cast<double>(options.Integer("records-per-second")),
            loops ? std::nullopt : std::optional(kRowsOfPartition * partitions_));
  }

  std::vector<sdk::Split> ListSplits(int parallelism) override {
    return sdk::Split::Numbered(partitions_ > 0 ? partitions_ : parallelism);
  }

 private:
  int64_t partitions_;
};

}  // namespace

void RegisterSimulations(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<MockSource>(
      "mock-source",
      "Makes up one user for each interval. A column 'id' never repeats, 'name' is a first name, amounts are below "
      "100, and times follow the clock.",
      {Option::Duration("interval", "The time between two rows of the whole table.").Default("1s").Range(1),
       Option::Integer("number-of-rows", "Where the table ends.").Range(0)});
  registry.AddConnector<CustomSource>(
      "custom",
      "Simulates a topic of users' actions. A column 'action' is click, buy or addCart, 'name' is user_N, and times "
      "follow the clock.",
      {Option::String("topic", "The topic's name.").Required(),
       Option::Integer("num.partitions",
                       "Without it there is one for each subtask, or one in all if the table does not loop.")
           .Range(1, 1024),
       Option::Integer("records-per-second", "The rate of the whole table.").Default("10").Range(1),
       Option::Boolean("loop", "With 'false', each partition ends after 10 rows.").Default("true"),
       Option::String("format", "Rows are encoded with it and decoded again, as through a real topic.")});
}

}  // namespace millrace
