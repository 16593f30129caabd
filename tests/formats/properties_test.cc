#include <gtest/gtest.h>

#include <algorithm>

#include "common/base/text.h"
#include "tests/formats/format_table.h"

namespace millrace::formats {
namespace {

const Type kPlace = Type::Row({{"city", Type::String()}, {"zip", Type::Int()}, {"seen", Type::Timestamp(3)}});

Schema JsonColumns() {
  Schema columns = SimpleColumns();
  columns.insert(columns.end(), {{"nano", Type::TimestampLtz(9)},
                                 {"a \"quoted\" name that is longer than one vector", Type::String()},
                                 {"place", kPlace},
                                 {"outer", Type::Row({{"inner", kPlace}, {"n", Type::Int()}})},
                                 {"places", Type::Array(kPlace)},
                                 {"grid", Type::Array(Type::Array(Type::Double()))},
                                 {"map", Type::Map(Type::String(), Type::Array(Type::String()))},
                                 {"bag", Type::Multiset(Type::String())}});
  return columns;
}

void ExpectRoundTrip(const FormatTable& table, const Batch& batch) {
  SCOPED_TRACE(table.format + " with " + testing::PrintToString(table.options));
  const Rows rows = table.Print(batch);
  const std::string bytes = table.Write(batch);
  EXPECT_EQ(table.Read(bytes), rows);
  EXPECT_EQ(table.Read(bytes, 997), rows);
  EXPECT_EQ(table.ReadMessages(table.WriteMessages(batch)), rows);
}

TEST(FormatProperties, JsonReadsWhatItWrote) {
  const Batch batch = RandomRows{}.Make(JsonColumns(), 600);
  for (const sdk::Options::Values& options : std::vector<sdk::Options::Values>{
           {},
           {{"encode.ignore-null-fields", "true"}, {"encode.decimal-as-plain-number", "true"}},
           {{"timestamp-format.standard", "ISO-8601"}, {"charset", "GB18030"}},
           {{"charset", "UTF-16"}, {"fail-on-missing-field", "true"}}}) {
    ExpectRoundTrip({"json", JsonColumns(), options}, batch);
  }
}

TEST(FormatProperties, ChangelogsReadWhatTheyWrote) {
  Batch batch = RandomRows{}.Make(JsonColumns(), 100);
  std::vector<Change> changes(batch.rows);
  for (size_t row = 0; row < batch.rows; row += 3) changes[row] = Change::kDelete;
  batch.changes = ChangeColumn(changes);
  for (const char* format : {"debezium-json", "canal-json", "maxwell-json"})
    ExpectRoundTrip({format, JsonColumns()}, batch);
}

TEST(FormatProperties, CsvReadsWhatItWrote) {
  Schema columns = SimpleColumns();
  ExpectRoundTrip({"csv", columns}, RandomRows{.has_null_strings = false}.Make(columns, 600));
  columns.insert(columns.end(), {{"place", kPlace}, {"numbers", Type::Array(Type::Decimal(8, 3).NotNull())}});
  const Batch batch = RandomRows{}.Make(columns, 400);
  for (sdk::Options::Values options : std::vector<sdk::Options::Values>{
           {{"header", "true"}, {"write-bigdecimal-in-scientific-notation", "false"}},
           {{"field-delimiter", "\\t"}, {"quote-character", "'"}, {"escape-character", "\\"}},
           {{"field-delimiter", "§"}, {"decimal-separator", ","}},
           {{"field-delimiter", " "}, {"charset", "UTF-16LE"}},
           {{"field-delimiter", "-"}},
           {{"disable-quote-character", "true"}, {"escape-character", "\\"}}}) {
    options["null-literal"] = "(none)";
    ExpectRoundTrip({"csv", columns, options}, batch);
  }
}

TEST(FormatProperties, AvroReadsWhatItWrote) {
  Schema columns = JsonColumns();
  std::erase_if(columns, [](const Field& column) { return column.name == "nano" || column.name.starts_with("a "); });
  const Batch batch = RandomRows{}.Make(columns, 400);
  for (const char* codec : {"null", "deflate", "snappy", "bzip2", "xz", "zstandard"}) {
    ExpectRoundTrip({"avro", columns, {{"codec", codec}}}, batch);
  }
  const FormatTable table{"avro", columns, {{"encoding", "json"}, {"timestamp_mapping.legacy", "false"}}};
  ExpectRoundTrip(table, batch);
  size_t cuts = 0;
  EXPECT_EQ(table.ReadRanges(table.Write(batch), {1, 2, 5000}, cuts), table.Print(batch));
  EXPECT_EQ(cuts, 2);
}

TEST(FormatProperties, RawReadsWhatItWrote) {
  for (const Field& column : SimpleColumns()) {
    if (column.type.id() == TypeId::kDecimal || column.type.id() >= TypeId::kDate) continue;
    for (const char* endianness : {"big-endian", "little-endian"}) {
      const FormatTable table{"raw", {{"value", column.type.NotNull()}}, {{"endianness", endianness}}};
      const Batch batch = RandomRows{}.Make(table.columns, 100);
      EXPECT_EQ(table.ReadMessages(table.WriteMessages(batch)), table.Print(batch)) << column.name;
    }
  }
}

// Changes a few bytes, most of them near punctuation.
std::string Damage(std::string text, std::string_view bytes, size_t faults, std::mt19937_64& random) {
  for (; faults > 0; --faults) {
    const size_t at = std::min(text.find_first_of(",:\"", random() % text.size()) + random() % 3, text.size() - 1);
    if (text[at] != '\n') text.replace(at, random() % 2, random() % 2, bytes[random() % bytes.size()]);
  }
  return text;
}

// Every other field, at every depth.
Schema Thin(const Schema& columns, size_t first) {
  Schema thin;
  for (size_t i = first; i < columns.size(); i += 2) {
    const Type& type = columns[i].type;
    thin.push_back({columns[i].name, type.id() == TypeId::kRow ? Type::Row(Thin(type.fields(), first)) : type});
  }
  return thin;
}

// A message never takes the fast path.
TEST(FormatProperties, JsonFastPathAgreesWithGeneralPath) {
  RandomRows source{.alphabet = {"a", "bc", "é", "plain text", "plain", "text", "\""}};
  for (const char* omits_nulls : {"false", "true"}) {
    FormatTable table{
        "json", JsonColumns(), {{"ignore-parse-errors", "true"}, {"encode.ignore-null-fields", omits_nulls}}};
    const std::string text =
        Damage(table.Write(source.Make(table.columns, 3000)), "\"\\,:0-.eN \t\xFF", 600, source.random);
    for (const Schema& projection : {table.columns, Thin(table.columns, 0), Thin(table.columns, 1), Schema{}}) {
      table.projection = projection;
      const Rows rows = table.Read(text);
      EXPECT_EQ(rows, table.ReadMessages(Split(text, '\n')));
      EXPECT_GT(rows.size(), 2000);
      EXPECT_LT(rows.size(), 2900);
    }
  }
}

TEST(FormatProperties, DebeziumFastPathAgreesWithGeneralPath) {
  RandomRows source{.alphabet = {"a", "bc", "é", "plain text", "plain", "text", "\""}};
  for (const bool includes_schema : {false, true}) {
    const FormatTable plain{"json", JsonColumns()};
    const std::vector<std::string> rows = Split(Trim(plain.Write(source.Make(plain.columns, 300))), '\n');
    const auto any_row = [&] { return source.random() % 20 == 0 ? "null" : rows[source.random() % rows.size()]; };
    std::string text;
    for (int line = 0; line < 8000; ++line) {
      const std::string event = R"({"before":)" + any_row() + R"(,"after":)" + any_row() + R"(,"source":{"db":"a"},)" +
                                (source.random() % 50 == 0 ? R"("OP":")" : R"("op":")") +
                                "ccruuudddx"[source.random() % 10] + "\"}";
      text += (includes_schema ? R"({"schema":{},"payload":)" + event + "}" : event) + '\n';
    }
    text = Damage(text, "\"\\,:0-.eN \t\xFF", 600, source.random);
    FormatTable table{"debezium-json",
                      JsonColumns(),
                      {{"ignore-parse-errors", "true"}, {"schema-include", includes_schema ? "true" : "false"}}};
    for (const Schema& projection : {table.columns, Thin(table.columns, 1), Schema{}}) {
      table.projection = projection;
      const Rows changes = table.Read(text);
      EXPECT_EQ(changes, table.ReadMessages(Split(text, '\n')));
      EXPECT_GT(changes.size(), 7000);
    }
  }
}

// Lines that end in a carriage return never take the fast path.
TEST(FormatProperties, CsvFastPathAgreesWithGeneralPath) {
  RandomRows source{.alphabet = {"a", "bc", "é", "plain text", ",", "\""}};
  FormatTable table{"csv", SimpleColumns(), {{"ignore-parse-errors", "true"}, {"null-literal", "a"}}};
  const std::string text = Damage(table.Write(source.Make(table.columns, 3000)), "\",0-. Z", 600, source.random);
  const auto with_returns = [](std::string lines) {
    std::ranges::replace(lines, '\n', '\r');
    return lines;
  };
  for (const Schema& projection : {table.columns, Thin(table.columns, 0), Thin(table.columns, 1)}) {
    table.projection = projection;
    Rows rows = table.Read(text);
    std::ranges::transform(rows, rows.begin(), with_returns);
    EXPECT_EQ(rows, table.Read(with_returns(text)));
    EXPECT_GT(rows.size(), 2000);
  }
}

// Of files that are random sequences of `pieces`.
void ExpectAnyRangesAndChunksAgree(const FormatTable& table, const std::string& start,
                                   const std::vector<std::string>& pieces) {
  std::mt19937_64 random;
  size_t cuts = 0;
  for (int round = 0; round < 150; ++round) {
    std::string text = start;
    for (int i = 0; i < 120; ++i) text += pieces[random() % pieces.size()];
    std::vector<int64_t> near(6);
    for (int64_t& offset : near) offset = static_cast<int64_t>(random() % text.size());
    std::ranges::sort(near);
    const Rows rows = table.Read(text);
    ASSERT_EQ(table.ReadRanges(text, near, cuts), rows) << text;
    ASSERT_EQ(table.Read(text, 1 + random() % 9), rows) << text;
  }
  EXPECT_GT(cuts, 300);
}

TEST(FormatProperties, AnyRangesOrChunksOfCsvGiveTheSameRows) {
  FormatTable table{"csv", {{"left", Type::String()}, {"right", Type::String()}}, {{"ignore-parse-errors", "true"}}};
  const std::vector<std::string> pieces = {"a",  "b",    ",",        ";", "\n", "\n", "\r\n",
                                           "\"", "\"\"", "\"x\ny\"", " ", "\\", "#",  "a,b\n"};
  ExpectAnyRangesAndChunksAgree(table, "", pieces);
  ExpectAnyRangesAndChunksAgree(table, "\xEF\xBB\xBFTitle\n\nRight;Left\r\n", pieces);
  table.options.insert({{"escape-character", "\\"}, {"allow-comments", "true"}});
  ExpectAnyRangesAndChunksAgree(table, "", pieces);
}

TEST(FormatProperties, AnyRangesOrChunksOfJsonGiveTheSameRows) {
  const FormatTable table{"json", {{"n", Type::Int()}}, {{"ignore-parse-errors", "true"}}};
  ExpectAnyRangesAndChunksAgree(
      table, "\xEF\xBB\xBF",
      {"{\"n\":1}\n", "{\"n\":2}\r\n", "{\"n\":3}", "\n", "{\n\"x\":\n{\"n\":0}\n,\"n\":4\n}\n",
       "[\n{\"n\":5},\n{\"n\":6}\n]\n", "[{\"n\":7},{}]\n", "{\"n\":\n", "{\"n\":\"cut\n", "junk }\n",
       "{\n  \"x\": [\n    {\"n\":0}\n  ] ?\n}\n"});
}

TEST(FormatProperties, AnyRangesOrChunksOfLinesGiveTheSameRows) {
  const std::vector<std::string> pieces = {"a", "1", "é", "\"", " ", "\n", "\r\n"};
  ExpectAnyRangesAndChunksAgree({"raw", {{"line", Type::String()}}}, "\xEF\xBB\xBF", pieces);
  ExpectAnyRangesAndChunksAgree(
      {"regex", {{"n", Type::Int()}}, {{"pattern", "(?<n>\\d+)"}, {"ignore-parse-errors", "true"}}}, "", pieces);
}

}  // namespace
}  // namespace millrace::formats
