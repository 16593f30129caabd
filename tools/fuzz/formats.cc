// The first byte chooses a table, and the rest is its file or message.
#include "common/base/error.h"
#include "common/base/files.h"
#include "connectors/host/type_text.h"
#include "tests/formats/format_table.h"
#include "tests/support/paths.h"
#include "tools/fuzz/target.h"

namespace millrace::fuzz {
namespace {

using formats::FormatTable;
using formats::Rows;

struct Variant {
  FormatTable table;
  bool is_message = false;
  std::string sample;  // For a seed, in place of random rows.
};
using Variants = std::vector<Variant>;

Schema Columns(const std::string& text) { return ParseTypeText("ROW<" + text + ">").fields(); }
Schema FewColumns() { return Columns("id BIGINT, name STRING, price DECIMAL(8, 2), seen TIMESTAMP(3)"); }
Schema NestedColumns() {
  return Columns("id INT, tags ARRAY<STRING>, who ROW<name STRING, seen ARRAY<ROW<day DATE>>>, m MAP<STRING, DOUBLE>");
}

// A file that can be read gives the same rows when it arrives in pieces, and when it is cut into ranges.
void Read(const Variant& variant, std::string_view bytes) {
  const FormatTable& table = variant.table;
  if (variant.is_message) return void(table.ReadMessages({std::string(bytes)}));
  const Rows whole = table.Read(bytes);
  Rows pieces;
  Rows ranges;
  const auto third = std::ssize(bytes) / 3 + 1;
  size_t cuts = 0;
  const bool accepted = Accepts([&] {
    pieces = table.Read(bytes, bytes.size() / 5 + 1);
    ranges = table.ReadRanges(bytes, {third, 2 * third}, cuts);
  });
  if (table.keeps_dead_letters || table.options.contains("ignore-parse-errors")) return;
  Check(accepted, "a file is refused only if it is refused whole");
  Check(pieces == whole, "a file gives the same rows in pieces");
  Check(ranges == whole, "a file gives the same rows in ranges");
}

Inputs Seeds(const Variants& variants) {
  Inputs seeds;
  formats::RandomRows random;
  for (size_t choice = 0; choice < variants.size(); ++choice) {
    const Variant& variant = variants[choice];
    if (!variant.sample.empty()) {
      seeds.push_back(WithChoice(choice, variant.sample));
      continue;
    }
    for (const size_t rows : {1, 2, 5, 12}) {
      const Batch batch = random.Make(variant.table.columns, rows);
      Accepts([&] {
        const FormatTable& table = variant.table;
        seeds.push_back(WithChoice(choice, variant.is_message ? table.WriteMessages(batch)[0] : table.Write(batch)));
      });
    }
  }
  return seeds;
}

Target TargetOf(const std::string& name, const Variants& variants) {
  const auto read = [variants](std::string_view input) {
    const Variant& variant = variants[TakeChoice(input, variants.size())];
    Read(variant, input);
  };
  return {name, read, [variants] { return Seeds(variants); }};
}

// As a file, a message, a file with bad records in it, and a file of which one column is wanted.
Variants UsualWays(const FormatTable& table) {
  Variants ways = {{table}, {table, true}, {table}, {table}, {table}};
  ways[2].table.options["ignore-parse-errors"] = "true";
  ways[3].table.keeps_dead_letters = true;
  ways[4].table.projection = {table.columns[1]};
  return ways;
}

Variants operator+(Variants some, const Variants& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

Variants Csv() {
  const Schema few = FewColumns();
  return UsualWays({"csv", few}) + UsualWays({"csv", formats::SimpleColumns()}) +
         Variants{{{"csv", few, {{"header", "true"}, {"field-delimiter", ";"}, {"decimal-separator", ","}}}},
                  {{"csv", few, {{"escape-character", "\\"}, {"null-literal", "N"}, {"allow-comments", "true"}}}},
                  {{"csv", few, {{"charset", "UTF-16"}}}},
                  {{"csv", few, {{"field-delimiter", "§"}, {"disable-quote-character", "true"}}}, false, "1§a§2§\n"},
                  {{"csv", few, {{"date-order", "DMY"}, {"thousands-separator", ","}, {"epoch-unit", "seconds"}}},
                   false,
                   "Title\n\nID,Name,Price,Seen\n\"1,000\",a,2,01/02/2024 1:05 PM\n2,b,1e2,1700000000\n"},
                  {{"csv", Columns("text STRING")}},
                  {{"csv", Columns("sizes ARRAY<INT>, pair ROW<a DATE, b DOUBLE>")}, false, "1;2,2024-01-01;0.5\n"}};
}

Variants Json() {
  return UsualWays({"json", FewColumns()}) + UsualWays({"json", formats::SimpleColumns()}) +
         UsualWays({"json", NestedColumns()}) +
         Variants{{{"json", FewColumns(), {{"fail-on-missing-field", "true"}, {"epoch-unit", "millis"}}},
                   false,
                   R"([{"id": "1", "name": {"a": [1]}, "price": 1e2, "seen": 5}])"}};
}

Variants ChangeEvents() {
  return UsualWays({"debezium-json", FewColumns()}) + UsualWays({"canal-json", FewColumns()}) +
         UsualWays({"maxwell-json", FewColumns()});
}

Variants Avro() {
  const Schema simple = formats::SimpleColumns();
  Variants variants = UsualWays({"avro", simple, {{"codec", "null"}}}) +
                      UsualWays({"avro", NestedColumns(), {{"codec", "null"}}}) +
                      Variants{{{"avro", simple, {{"encoding", "json"}}}, true},
                               {{"avro", NestedColumns(), {{"encoding", "json"}}}, true}};
  for (const char* codec : {"snappy", "deflate", "bzip2", "xz", "zstandard"}) {
    variants.push_back({{"avro", FewColumns(), {{"codec", codec}}}});
  }
  return variants;
}

Variants Protobuf() {
  const Schema columns = Columns(
      "id BIGINT, lines ARRAY<ROW<sku STRING, count INT>>, sizes ARRAY<INT>, card STRING, voucher INT, "
      "at TIMESTAMP_LTZ(9), total DOUBLE, weight FLOAT, gift BOOLEAN, digest BYTES, balance BIGINT");
  const std::string schema = ReadFile(testing::SourcePath("tests/formats/fixtures/order.proto"));
  return UsualWays({"protobuf", columns, {{"message-class-name", "shop.Order"}, {"schema", schema}}});
}

}  // namespace

std::vector<Target> FormatTargets() {
  return {TargetOf("csv", Csv()), TargetOf("json", Json()), TargetOf("change_events", ChangeEvents()),
          TargetOf("avro", Avro()), TargetOf("protobuf", Protobuf())};
}

}  // namespace millrace::fuzz
