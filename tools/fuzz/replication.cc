// What PostgreSQL and MySQL send to a reader of their changes.
#include "connectors/mysql_cdc/binlog_decoder.h"
#include "connectors/postgres_cdc/pgoutput.h"
#include "tools/fuzz/target.h"

namespace millrace::fuzz {
namespace {

using std::string_literals::operator""s;

// So that the sanitizer sees a value that points outside its message.
void Touch(std::span<const databases::Text> values) {
  std::string copy;
  for (const databases::Text value : values) copy += value;
}

void ReadPgOutput(std::string_view input) {
  postgres_cdc::Message message;
  Decode(input, message);
  Touch(message.before);
  Touch(message.after);
}

Inputs PgOutputSeeds() {
  const std::string data = 'w' + std::string(24, '\0');
  return {'k' + std::string(17, '\1'),        data + 'B' + std::string(20, '\1'),
          data + 'C' + std::string(25, '\1'), data + "R\0\0\0\7public\0t\0d\0\1\1id\0\0\0\0\x17\xff\xff\xff\xff"s,
          data + "I\0\0\0\7N\0\1t\0\0\0\1x"s, data + "U\0\0\0\7O\0\2t\0\0\0\2xynN\0\2ut\0\0\0\0"s,
          data + "D\0\0\0\7K\0\1n"s,          data + "T\0\0\0\1\0\0\0\0\7"s};
}

class NearlyEverything final : public mysql_cdc::Selection {
  bool Captures(const databases::TableName& table) override { return table.name != "u"; }
  bool Reads(std::string_view column) override { return column != "u"; }
  bool IsUtf8(uint64_t collation) override { return collation % 2 == 1; }
  void AppendAsUtf8(uint64_t /*collation*/, std::string_view bytes, std::string& text) override { text += bytes; }
  std::string TypeOf(const databases::TableName& /*table*/, const std::string& column) override { return column; }
};

// Its parts are events.
void ReadBinlog(std::string_view input) {
  NearlyEverything selection;
  mysql_cdc::BinlogDecoder decoder(selection, false);
  while (!input.empty()) {
    const std::string_view part = TakePart(input);
    const std::vector<char> alone(part.begin(), part.end());
    decoder.Feed({alone.data(), alone.size()});
    while (const databases::LogEvent* event = decoder.Next()) {
      if (event->kind != databases::LogEvent::Kind::kChange) continue;
      Touch(event->before);
      Touch(event->after);
    }
  }
}

std::string Event(char type, const std::string& body) {
  return "\0\0\0\0"s + type + std::string(14, '\0') + body + std::string(kSeparator);
}

std::string Sized(const std::string& bytes) { return static_cast<char>(bytes.size()) + bytes; }

// A transaction that inserts one value into a table of one column.
std::string Insert(char type, const std::string& sizes, const std::string& value, const std::string& details = "") {
  const std::string table = "\1\0\0\0\0\0\0\0"s;
  return Event(19, table + "\1d\0\1t\0\1"s + type + Sized(sizes) + "\1\4\5\4uuid" + details) +
         Event(23, table + "\1\1\0"s + value) + Event(16, "");
}

Inputs BinlogSeeds() {
  const std::string labels = Sized("\2\1x\1y");
  Inputs seeds = {Event(4, "\4\0\0\0\0\0\0\0binlog.000007"s),
                  Insert(3, "", "\1\2\3\4"),
                  Insert(5, "\x08", "12345678"),
                  Insert(10, "", "\x21\xd0\x0f"),
                  Insert(15, "\x10\0"s, Sized("text"), "\2\1\x08"),
                  Insert(16, "\1\1", "\1\2"),
                  Insert(17, "\3", "\x65\0\0\0\1\2"s),
                  Insert(18, "\0"s, "\x99\xb2\x42\0\0"s),
                  Insert(19, "\6", "\x80\x10\0\0\0\1"s),
                  Insert('\xf5', "\1", Sized("\2\1\0\7\0\4\1\0"s)),
                  Insert('\xf5', "\1", Sized("\0\1\0\x0e\0\x0b\0\1\0\x0c\x0c\0k\1v"s)),
                  Insert('\xf6', "\4\2", "\x7e\xcd"),
                  Insert('\xfc', "\1", Sized("blob")),
                  Insert('\xfe', "\xfe\x10", Sized("0123456789")),
                  Insert('\xfe', "\xf7\1", "\2", '\6' + labels),
                  Insert('\xfe', "\xf8\1", "\3", '\5' + labels)};
  for (const char* sql : {"BEGIN", "/* c */ TRUNCATE TABLE `e`.t", "DROP TABLE IF EXISTS a, b", "ROLLBACK TO s",
                          "ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", "LOAD DATA INFILE 'f' INTO TABLE t"}) {
    seeds.push_back(Event(2, std::string(8, '\0') + "\1\0\0\0\0d\0"s + sql));
  }
  return seeds;
}

}  // namespace

Target PgOutputTarget() { return {"pgoutput", ReadPgOutput, PgOutputSeeds}; }
Target BinlogTarget() { return {"binlog", ReadBinlog, BinlogSeeds}; }

}  // namespace millrace::fuzz
