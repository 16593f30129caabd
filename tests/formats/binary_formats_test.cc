#include <gtest/gtest.h>
#include <httplib.h>

#include <cstdlib>
#include <thread>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "tests/formats/format_table.h"
#include "tests/support/paths.h"

namespace millrace::formats {
namespace {

using namespace std::string_literals;

const std::string kFixtures = testing::SourcePath("tests/formats/fixtures");

class BinaryFormats : public ::testing::Test {
 protected:
  // Runs a shell command on `input`, which is also in the file "in", and returns its output.
  std::string Run(const std::string& command, std::string_view input = "") const {
    WriteFile(folder_.path() + "/in", input);
    EXPECT_EQ(std::system(fmt::format("cd '{}' && ({}) <in >out", folder_.path(), command).c_str()), 0) << command;
    return ReadFile(folder_.path() + "/out");
  }
  // Debian's Python, which has the library.
  std::string AvroPeer(const std::string& arguments, std::string_view input = "") const {
    return Run(fmt::format("/usr/bin/python3 '{}/avro_peer.py' {}", kFixtures, arguments), input);
  }
  std::string Protoc(const std::string& arguments, std::string_view input = "") const {
    return Run(fmt::format("protoc -I '{}' order.proto {}", kFixtures, arguments), input);
  }

  TemporaryFolder folder_;
};

Batch FromJson(const Schema& columns, std::string_view json) {
  const auto decoder = FindFormat("json")->make_decoder({"t", "json.", columns, columns}, {});
  decoder->DecodeMessage(CopyToChunk(json));
  return decoder->TakeBatch();
}

// Whatever a damaged message holds, it gives a row or is skipped.
void ExpectDamageIsSurvived(FormatTable table, const std::string& message) {
  table.options["ignore-parse-errors"] = "true";
  std::mt19937_64 random;
  std::vector<std::string> damaged(3000, message);
  for (std::string& bytes : damaged) bytes[random() % bytes.size()] = static_cast<char>(random());
  const size_t rows = table.ReadMessages(damaged).size();
  EXPECT_GT(rows, 0);
  EXPECT_LT(rows, damaged.size());
}

TEST_F(BinaryFormats, AvroReadsApachesFiles) {
  const FormatTable table{"avro",
                          {{"tags", Type::Map(Type::String(), Type::Array(Type::String()))},
                           {"id", Type::BigInt()},
                           {"state", Type::String()},
                           {"price", Type::Decimal(10, 3)},
                           {"either", Type::Double()},
                           {"day", Type::Date()},
                           {"clock", Type(TypeId::kTime, 3)},
                           {"at", Type::TimestampLtz(6)},
                           {"added_later", Type::Int()}}};
  std::string file;
  for (const std::string codec : {"deflate", "snappy", "bzip2", "null"}) {
    file = AvroPeer(fmt::format("write file {} && cat file", codec));
    EXPECT_EQ(table.Read(file), Rows{"{é=[OPEN, PAID], none=[]}|-7|PAID|-12.340|1.5|1969-12-31|01:02:03.004|"
                                     "2024-02-29 12:00:00.123456|NULL"});
  }
  const auto refuses = [](const FormatTable& reader, std::string_view bytes, std::string_view cause) {
    EXPECT_NE(reader.Refusal(bytes).find(cause), std::string::npos) << reader.Refusal(bytes);
  };
  refuses(table, file.substr(0, file.size() - 1), "damaged");
  refuses({"avro", {{"state", Type::Int()}}}, file,
          "column `state`: a value of the Avro type shop.State does not fit INT");
  refuses({"avro", {{"other", Type::Int().NotNull()}}}, file, "`other` is NOT NULL");
}

TEST_F(BinaryFormats, ApacheReadsAvroAndWritesTheSameBytes) {
  FormatTable table{"avro",
                    {{"id", Type::BigInt().NotNull()},
                     {"price", Type::Decimal(10, 2)},
                     {"at", Type::Timestamp(3)},
                     {"day", Type::Date()},
                     {"place", Type::Row({{"city", Type::String()}, {"lat", Type(TypeId::kFloat)}})},
                     {"flags", Type::Map(Type::String(), Type::Array(Type::Boolean()))}}};
  const Batch batch =
      FromJson(table.columns, R"({"id":-1,"price":-327.69,"at":"1969-12-31 23:59:59.5","day":"2024-02-29",
      "place":{"city":"Köln","lat":0.5},"flags":{"k":[true,null]}} {"id":9007199254740993})");
  for (const char* codec : {"deflate", "snappy", "bzip2", "null"}) {
    table.options["codec"] = codec;
    EXPECT_EQ(AvroPeer("print in", table.Write(batch)),
              R"({"id": -1, "price": "-327.69", "at": "1969-12-31 23:59:59.500000+00:00", "day": "2024-02-29", )"
              R"("place": {"city": "K\u00f6ln", "lat": 0.5}, "flags": {"k": [true, null]}})"
              "\n"
              R"({"id": 9007199254740993, "price": null, "at": null, "day": null, "place": null, "flags": null})"
              "\n");
  }
  EXPECT_EQ(AvroPeer("datums in", table.Write(batch)), Join(table.WriteMessages(batch), ""));
  ExpectDamageIsSurvived(table, table.WriteMessages(batch)[0]);
}

TEST_F(BinaryFormats, ConfluentAvroUsesTheRegistry) {
  httplib::Server registry;
  std::string registered;
  registry.Post("/base/subjects/a b/versions", [&](const httplib::Request& request, httplib::Response& response) {
    EXPECT_EQ(request.get_header_value("Authorization"), "Basic bWU6c2VjcmV0");
    registered = request.body;
    response.body = R"({"id":258})";
  });
  registry.Get(R"(/base/schemas/ids/(\d+))", [&](const httplib::Request& request, httplib::Response& response) {
    response.status = request.matches[1] == "258" ? 200 : request.matches[1] == "1" ? 404 : 503;
    response.body = response.status == 404 ? R"({"error_code":40403})" : registered;
  });
  const std::string url = fmt::format("http://me:secret@127.0.0.1:{}/base/", registry.bind_to_any_port("127.0.0.1"));
  std::thread serving([&] { registry.listen_after_bind(); });

  const FormatTable writer{
      "avro-confluent", {{"id", Type::Int()}, {"name", Type::String()}}, {{"url", url}, {"subject", "a b"}}};
  const std::vector<std::string> messages = writer.WriteMessages(FromJson(writer.columns, R"({"id":3,"name":"x"})"));
  EXPECT_EQ(messages, Rows{"\0\0\0\1\2\2\6\2\2x"s});
  const FormatTable reader{"avro-confluent",
                           {{"name", Type::String()}, {"later", Type::Int()}},
                           {{"url", url}, {"ignore-parse-errors", "true"}}};
  EXPECT_EQ(reader.ReadMessages({"\0\0\0\0\1"s, "{}", messages[0]}), Rows{"x|NULL"});
  try {
    reader.ReadMessages({"\0\0\0\0\2"s});
    ADD_FAILURE() << "an outage was taken for a bad record";
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::kExternal);
    EXPECT_EQ(std::string(error.what()).find("secret"), std::string::npos);
  }
  registry.stop();
  serving.join();
}

const Schema kOrderColumns = {{"balance", Type::BigInt()},
                              {"id", Type::BigInt()},
                              {"state", Type::String()},
                              {"lines", Type::Array(Type::Row({{"sku", Type::String()}, {"count", Type::Int()}}))},
                              {"sizes", Type::Array(Type::Int())},
                              {"notes", Type::Map(Type::Int(), Type::String())},
                              {"card", Type::String()},
                              {"voucher", Type::BigInt()},
                              {"at", Type::TimestampLtz(9)},
                              {"total", Type::Double()},
                              {"weight", Type(TypeId::kFloat)},
                              {"gift", Type::Boolean()},
                              {"digest", Type::Bytes()},
                              {"points", Type::Int()}};

TEST_F(BinaryFormats, ProtobufAgreesWithProtoc) {
  const std::string sku(200, 's');
  const std::string message =
      Protoc("--encode shop.Order",
             "id: -1 state: PAID lines { sku: '" + sku +
                 "' count: -2 } lines { count: 0 } lines {} sizes: [-1, 300] notes { key: 0 value: 'é' } "
                 "voucher: 4000000000 at { seconds: -1 nanos: 5 } total: 0.25 weight: 1.5 gift: true digest: '\\377' "
                 "points: 4294967295 balance: -9");
  Protoc("-o order.desc");
  for (const sdk::Options::Values& options : std::vector<sdk::Options::Values>{
           {{"message-class-name", "shop.Order"}, {"schema-file", kFixtures + "/order.proto"}},
           {{"message-class-name", "com.example.Shop$Order"}, {"schema-file", folder_.path() + "/order.desc"}},
           {{"message-class-name", "com.example.Order"}, {"schema", ReadFile(kFixtures + "/order.proto")}}}) {
    const FormatTable table{"protobuf", kOrderColumns, options};
    const Rows rows = {"-9|-1|PAID|[(" + sku +
                           ", -2), (, 0), (, NULL)]|[-1, 300]|{0=é}|NULL|4000000000|1969-12-31 "
                           "23:59:59.000000005|0.25|1.5|TRUE|x'ff'|-1",
                       "0|0|OPEN|NULL|NULL|NULL|NULL|NULL|NULL|0.0|0.0|FALSE|x''|0"};
    const auto decoder =
        FindFormat("protobuf")->make_decoder({"t", "", kOrderColumns, kOrderColumns}, sdk::Options(options));
    decoder->DecodeMessage(CopyToChunk(message));
    decoder->DecodeMessage(CopyToChunk(""));
    const Batch decoded = decoder->TakeBatch();
    EXPECT_EQ(table.Print(decoded), rows);
    EXPECT_EQ(table.WriteMessages(decoded), (Rows{message, ""}));
    EXPECT_EQ(table.Read(table.Write(decoded), 7), rows);
  }
}

TEST_F(BinaryFormats, ProtobufMergesAndFillsDefaults) {
  FormatTable table{"protobuf",
                    {kOrderColumns.begin() + 4, kOrderColumns.begin() + 8},
                    {{"message-class-name", "shop.Order"}, {"schema-file", kFixtures + "/order.proto"}}};
  const std::string message = Protoc("--encode shop.Order", "id: 1 sizes: 1 notes { key: 1 value: 'old' } card: 'c'") +
                              Protoc("--encode shop.Order", "sizes: 2 notes { key: 1 value: 'new' } voucher: 7") +
                              "\x20\x03";
  EXPECT_EQ(table.ReadMessages({message}), Rows{"[1, 2, 3]|{1=new}|NULL|7"});
  ExpectDamageIsSurvived({"protobuf", kOrderColumns, table.options}, message);
  table.options["read-default-values"] = "true";
  EXPECT_EQ(table.ReadMessages({""}), Rows{"[]|{}||0"});
  table.columns = table.projection = {{"sizes", Type::Int()}};
  EXPECT_NE(table.Refusal("").find("`sizes` is INT, but the Protobuf field is: repeated int32 sizes"),
            std::string::npos);
}

}  // namespace
}  // namespace millrace::formats
