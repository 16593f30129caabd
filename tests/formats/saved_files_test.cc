#include <gtest/gtest.h>

#include "common/base/text.h"
#include "tests/formats/format_table.h"

namespace millrace::formats {
namespace {

using namespace std::string_literals;

const Schema kOrders = {
    {"order_id", Type::Int()}, {"name", Type::String()}, {"price", Type::Decimal(8, 2)}, {"at", Type::Timestamp(0)}};
const Rows kTwoOrders = {"1|Zoë|1234.50|2024-02-03 16:05:00", "2|Bo|NULL|2024-12-31 00:00:00"};

struct Saved {
  std::string text;
  sdk::Options::Values options;
};

void ExpectTwoOrders(const std::string& format, const std::vector<Saved>& files) {
  for (const Saved& file : files) {
    const FormatTable table{format, kOrders, file.options};
    ASSERT_EQ(table.Refusal(file.text), "") << file.text;
    EXPECT_EQ(table.Read(file.text), kTwoOrders) << file.text;
    EXPECT_EQ(table.Read(file.text, 1), kTwoOrders) << file.text;
  }
}

TEST(SavedFiles, CsvGivesTheRowsOfACleanFile) {
  ExpectTwoOrders(
      "csv",
      {{"1,Zoë,1234.5,2024-02-03 16:05:00\n2,Bo,,2024-12-31 00:00:00\n"},
       {"\xEF\xBB\xBF\r\n1,Zoë,1234.5,2024-02-03T16:05:00Z\r\n  \r\n 2.0 ,Bo, ,2024-12-31T08:00:00+08:00"},
       {"1,Zoë,1.2345e3,2024/02/03 16:05,\r2,\"Bo\",\"\",31 Dec 2024,\r"},
       {"order_id,name,price,at\n1,Zoë,1234.5,2024-02-03 16:05:00\n2,Bo,,2024-12-31\n"},
       {"Orders, all of them\n\nExported;today;;;\nAT;Note;\"Order ID\";Price ;Name;\n2024-02-03 "
        "16:05:00;x;1;1234.5;Zoë;\n"
        ";;;;;\n2024-12-31;;2;;Bo;\n;;;;;\n"},
       {"sep=|\norder_id|name|price|at\n1|Zoë|1234.5|2024-02-03 16:05:00\n2|Bo||2024-12-31\n"},
       {"Orders,,,\norder_id, name, price, at\n1, Zoë, 1234.5, 2024-02-03 16:05:00\n2, \"Bo\", , 2024-12-31\n"},
       {"\nNo,Who,Sum,When\n1,Zoë,1234.5,2024-02-03 16:05:00\n2,Bo,,2024-12-31\n", {{"header", "true"}}},
       {"order_id;name;price;at\n1;Zo\xEB;1.234,5;03.02.2024 16:05\n2;Bo;;31.12.2024\n",
        {{"charset", "windows-1252"}, {"decimal-separator", ","}, {"thousands-separator", "."}, {"date-order", "DMY"}}},
       {"1,Zoë,\"1,234.5\",2/3/2024 4:05 PM\n2,Bo, n/a,12/31/2024 12:00:00 AM\n",
        {{"thousands-separator", ","}, {"date-order", "MDY"}, {"null-literal", "n/a"}}},
       {"1,Zoë,1\u00A0234.5,1706976300.5\n2,Bo,,1735603200\n",
        {{"thousands-separator", " "}, {"epoch-unit", "seconds"}}}});
}

TEST(SavedFiles, JsonGivesTheRowsOfACleanFile) {
  ExpectTwoOrders(
      "json",
      {{"{\"order_id\":1,\"name\":\"Zoë\",\"price\":1234.5,\"at\":\"2024-02-03 16:05:00\"}\n"
        "{\"order_id\":2,\"name\":\"Bo\",\"at\":\"2024-12-31 00:00:00\"}\n"},
       {"\xEF\xBB\xBF \r\n{\"AT\":\"2024-02-03T17:05:00+01:00\",\"Name\":\"Zo\\u00eb\",\"price\":\" "
        "1234.5\",\"ORDER_ID\":1.0}"
        "{\"name\":\"Bo\",\"NAME\":\"no\",\"order_id\":\"2\",\"price\":\"\",\"at\":\"2024-12-31T00:00:00Z\"}"},
       {"[\n  {\n    \"order_id\": 1,\n    \"name\": \"Zoë\",\n    \"price\": 1234.5,\n    \"at\": 1706976300000\n  "
        "},\n"
        "  {\n    \"order_id\": 2,\n    \"NAME\": \"no\",\n    \"name\": \"Bo\",\n    \"at\": 1735603200000\n  }\n]",
        {{"epoch-unit", "millis"}}}});
}

TEST(SavedFiles, DataIsNotTakenForAHeaderOrATitle) {
  const Schema words = {{"key", Type::String()}, {"value", Type::String()}};
  EXPECT_EQ((FormatTable{"csv", words}.Read("a,b\nvalue,key\n")), (Rows{"a|b", "value|key"}));
  EXPECT_EQ((FormatTable{"csv", words}.Read("a,\n,\nkey,b\n")), (Rows{"a|", "|", "key|b"}));
  EXPECT_EQ((FormatTable{"csv", words, {{"header", "false"}}}.Read("key,value\n")), (Rows{"key|value"}));
  EXPECT_EQ((FormatTable{"csv", {words[0]}}.Read("a\n\nkey\n")), (Rows{"a", "", "key"}));
}

TEST(BadRecords, TheMessageNamesThePlaceTheCauseAndTheOption) {
  const struct {
    std::string format;
    std::string text;
    std::string parts;
  } cases[] = {
      {"csv", "1,a,,\n\n2x,b,,\n",
       "table t, 3: column `order_id`: '2x' is not a valid INT|2x,b,,|'csv.ignore-parse-errors'"},
      {"csv", "1,a,\"12,5\",\n", "`price`|If it means 12.5, set 'csv.decimal-separator' = ','."},
      {"csv", "1,a,\"1,234\",\n",
       "means 1234, set 'csv.thousands-separator' = ','|means 1.234, set 'csv.decimal-separator'"},
      {"csv", "1,a,\"1.234,5\",\n", "'csv.decimal-separator' = ',' and 'csv.thousands-separator' = '.'"},
      {"csv", "1.000,a,,\n", "means 1000, set|'csv.thousands-separator' = '.'"},
      {"csv", "1,a,,01/02/2024\n",
       "means 2024-02-01, set 'csv.date-order' = 'DMY'|2024-01-02, set 'csv.date-order' = 'MDY'"},
      {"csv", "1,a,,2024-02-30 00:00:00\n", "`at`|a time that exists"},
      {"csv", "1,a,,1706976300\n", "'csv.epoch-unit'"},
      {"csv", "1,a,n/a,\n", "'csv.null-literal'"},
      {"csv", "1,a,,\n2,Zo\xEB,,\n", "t, 2:|not UTF-8|'csv.charset' = 'windows-1252'"},
      {"csv",
       "\xFF\xFE"
       "1\0,\0"s,
       "'csv.charset' = 'UTF-16'"},
      {"csv", "1;a;;\n", "1 field, but the table has 4|'csv.field-delimiter' = ';'"},
      {"csv", "1,a\n", "before column `price`"},
      {"csv", "1,a,,\n2,\"b,,\n3,c,,\n", "t, 2:|never closed|'csv.disable-quote-character'"},
      {"csv", "No,Who,Sum,When\n", "'csv.header' = 'true'"},
      {"csv", "order_id,name,at\n", "looks like a header, but lacks `price`"},
      {"json", "{}\n{\"order_id\":1.9}\n", "t, 2: column `order_id`: '1.9' is not a valid INT. It has a fraction."},
      {"json", "{\"price\":1e6}", "'1e6' is not a valid DECIMAL(8, 2). It is out of range."},
      {"json", "{\"at\":[1]}", "`at`: '[1]'"},
      {"json", "{}\n{\"other\":[1,}\n{}\n", "t, 2: malformed JSON at '}': expected a value"},
      {"json", "[\n{\n  \"name\": \"a\"\n  \"at\": null\n}]", "t, 4: malformed JSON|expected ',' or '}'"},
      {"json", "[{},\n{}\n", "ends inside an array"},
      {"json", "{\"other\":" + std::string(100'000, '['), "nested more than 1000 deep"},
      {"debezium-json", R"({"schema":{},"payload":{"op":"c"}})", "'debezium-json.schema-include' = 'true'"},
      {"debezium-json", R"({"op":"u","before":null,"after":{}})", "REPLICA IDENTITY"},
  };
  for (const auto& bad : cases) {
    const std::string message = FormatTable{bad.format, kOrders}.Refusal(bad.text);
    for (const std::string& part : Split(bad.parts, '|')) {
      EXPECT_NE(message.find(part), std::string::npos) << part << " is not in: " << message;
    }
  }
}

TEST(BadRecords, ADeadLetterTakesOnlyItsOwnRecord) {
  FormatTable table{"json", {kOrders[0]}};
  table.keeps_dead_letters = true;
  EXPECT_EQ(table.Read("{\"order_id\":1}\n{\"order_id\":\n{\"order_id\":\"x\"}\n{\n  \"a\": ?,\n  \"b\":\n  "
                       "{\"order_id\":0}\n}\n{\"order_id\":2}"),
            (Rows{"dead 2: {\"order_id\":", "dead 3: {\"order_id\":\"x\"}",
                  "dead 5: {\n  \"a\": ?,\n  \"b\":\n  {\"order_id\":0}\n}", "1", "2"}));
  table.format = "csv";
  EXPECT_EQ(table.Read("1\nx\n\"2\n3\n"), (Rows{"dead 2: x", "dead 3: \"2", "1", "3"}));
}

TEST(BadRecords, AFileWithoutQuotesCanBeCutAndALongQuotedFieldCannot) {
  const FormatTable table{"csv", {kOrders[1]}};
  const std::string line = std::string(999, 'x') + '\n';
  std::string lines;
  for (int i = 0; i < 3000; ++i) lines += line;
  size_t cuts = 0;
  EXPECT_EQ(table.ReadRanges(lines + lines, {100}, cuts).size(), 6000);
  EXPECT_EQ(table.ReadRanges('"' + lines + "\"\n", {100}, cuts).size(), 1);
  EXPECT_EQ(cuts, 1);
  EXPECT_NE(table.Refusal('"' + lines + lines + '"').find("not closed within 4 MiB"), std::string::npos);
}

TEST(ChangelogFormats, MetadataComesFromTheMessage) {
  const struct {
    std::string format;
    std::string message;
    Rows rows;
  } cases[] = {
      {"debezium-json",
       R"({"before":{"order_id":1},"op":"d","ts_ms":1000,"source":{"db":"d","schema":"s","table":"t","ts_ms":5}} null)",
       {"-D 1|1970-01-01 00:00:01.000|1970-01-01 00:00:00.005|d|s|t|{db=d, schema=s, table=t, ts_ms=5}|NULL"}},
      {"canal-json",
       R"({"data":[{"order_id":"1"}],"old":[{"order_id":null}],"type":"UPDATE","database":"d","sqlType":{"order_id":4},)"
       R"("pkNames":["order_id"],"ts":2,"es":1})",
       {"-U NULL|d|NULL|{order_id=4}|[order_id]|1970-01-01 00:00:00.002|1970-01-01 00:00:00.001",
        "+U 1|d|NULL|{order_id=4}|[order_id]|1970-01-01 00:00:00.002|1970-01-01 00:00:00.001"}},
      {"maxwell-json",
       R"({"data":{"order_id":1},"type":"insert","database":"d","table":"t","primary_key_columns":["k"],"ts":60})",
       {"1|d|t|[k]|1970-01-01 00:01:00.000"}},
  };
  for (const auto& known : cases) {
    FormatTable table{known.format, {kOrders[0]}};
    table.metadata = FindFormat(known.format)->metadata;
    EXPECT_EQ(table.ReadMessages({known.message, ""}), known.rows);
  }
}

}  // namespace
}  // namespace millrace::formats
