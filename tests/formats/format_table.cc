#include "tests/formats/format_table.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/base/error.h"
#include "common/columns/column_builder.h"
#include "common/values/decimal.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "common/values/value_text.h"
#include "connectors/host/option_check.h"

namespace millrace::formats {
namespace {

sdk::Options CheckedOptions(const FormatTable& table) {
  OptionCheck check(table.options);
  sdk::Options options = check.Take(FindFormat(table.format)->options);
  check.Finish("t");
  return options;
}

struct Reading final : HostContext {
  explicit Reading(const FormatTable& table) : table(table), options(CheckedOptions(table)) { Restart(); }

  const SubtaskInfo& info() const override { return subtask; }
  bool keeps_dead_letters() const override { return table.keeps_dead_letters; }
  void AddDeadLetter(std::string_view /*reason*/, std::string_view origin, std::string_view record) override {
    rows.push_back(fmt::format("dead {}: {}", origin, record));
  }

  void Restart() {
    decoder =
        FindFormat(table.format)
            ->make_decoder({"t", table.format + ".", table.columns, table.projection, table.metadata, this}, options);
  }
  void Collect() {
    for (std::string& row : table.Print(decoder->TakeBatch())) rows.push_back(std::move(row));
  }

  const FormatTable& table;
  sdk::Options options;
  SubtaskInfo subtask;
  std::unique_ptr<Decoder> decoder;
  Rows rows;
};

std::vector<size_t> Encode(const FormatTable& table, const Batch& batch, bool as_stream, std::string& bytes) {
  const auto encoder = FindFormat(table.format)
                           ->make_encoder({"t", table.format + ".", table.columns, as_stream}, CheckedOptions(table));
  if (as_stream) bytes = encoder->FileHeader();
  std::vector<size_t> ends;
  encoder->Encode(batch, bytes, ends);
  return ends;
}

void AppendRandom(RandomRows& source, const Type& type, ColumnBuilder& builder) {
  std::mt19937_64& random = source.random;
  const auto any_size = [&] { return static_cast<int64_t>(random()) >> random() % 64; };
  const bool may_be_null = type.nullable() && (source.has_null_strings || type.layout() != Layout::kString);
  if (may_be_null && random() % 6 == 0) return builder.AppendNull();
  if (type.id() == TypeId::kBoolean) return builder.Append<uint8_t>(random() % 2);
  if (type.IsInteger()) return builder.Append(WrapInteger(any_size(), SpareBits(type.id())));
  if (type.IsFloating()) {
    const double value = random() % 2 == 0 ? std::bit_cast<double>(random()) : static_cast<double>(any_size()) / 100;
    const double odd[] = {NAN, -INFINITY, -0.0, std::isnan(value) ? 0 : value};
    const double chosen = odd[std::min<size_t>(random() % 32, 3)];
    return builder.Append<double>(type.id() == TypeId::kFloat ? static_cast<float>(chosen) : chosen);
  }
  if (type.id() == TypeId::kDecimal) {
    return builder.Append<Int128>(any_size() * kPowersOfTen[random() % 19] % kPowersOfTen[type.precision()]);
  }
  if (type.layout() == Layout::kString) {
    std::string text;
    for (size_t pieces = random() % 4 == 0 ? random() % 60 : random() % 4; pieces > 0; --pieces) {
      text += type.IsText() ? source.alphabet[random() % source.alphabet.size()]
                            : std::string(1, static_cast<char>(random()));
    }
    return builder.AppendText(text);
  }
  if (type.id() == TypeId::kDate) return builder.Append<int64_t>(any_size() % 700'000);
  if (type.id() == TypeId::kTime)
    return builder.Append(TruncateTime(static_cast<int64_t>(random() % kNanosPerDay), type.precision()));
  if (type.IsTimestamp()) {
    // Most lie within one minute, as a stream's do.
    const int64_t millis = random() % 8 == 0 ? any_size() % (700'000 * kMillisPerDay)
                                             : 1'700'000'040'000 + static_cast<int64_t>(random() % 60'000);
    return builder.Append(
        TruncateTimestamp(MakeTimestamp(millis, static_cast<int64_t>(random() % kNanosPerMilli)), type.precision()));
  }
  if (type.id() == TypeId::kRow) {
    for (size_t i = 0; i < type.fields().size(); ++i) AppendRandom(source, type.fields()[i].type, builder.child(i));
    return builder.CloseStruct();
  }
  ColumnBuilder& elements = builder.child(0);
  const size_t first = elements.size();
  for (size_t count = random() % 4; count > 0; --count) {
    if (type.id() == TypeId::kArray) {
      AppendRandom(source, type.element(), elements);
      continue;
    }
    elements.child(0).AppendText(std::to_string(count) + source.alphabet[random() % source.alphabet.size()]);
    AppendRandom(source, type.value(), elements.child(1));
    elements.CloseStruct();
  }
  builder.CloseList(first);
}

}  // namespace

std::string FormatTable::Write(const Batch& batch) const {
  std::string bytes;
  Encode(*this, batch, true, bytes);
  return bytes;
}

std::vector<std::string> FormatTable::WriteMessages(const Batch& batch) const {
  std::string bytes;
  std::vector<std::string> messages;
  size_t begin = 0;
  for (const size_t end : Encode(*this, batch, false, bytes)) {
    messages.push_back(bytes.substr(begin, end - begin));
    begin = end;
  }
  return messages;
}

Rows FormatTable::Read(std::string_view bytes, size_t step, std::string_view state) const {
  Reading reading(*this);
  reading.decoder->RestoreState(state);
  for (size_t done = 0, arrived = step == 0 ? bytes.size() : 0;;) {
    Chunk chunk = CopyToChunk(bytes.substr(done, arrived - done));
    chunk.locate = [&](size_t offset) {
      return std::to_string(1 + std::ranges::count(bytes.substr(0, done + offset), '\n'));
    };
    const size_t consumed = reading.decoder->DecodeStream(chunk, arrived == bytes.size());
    reading.Collect();
    done += consumed;
    if (done == bytes.size()) return reading.rows;
    Check(consumed > 0 || arrived < bytes.size(), "a decoder consumes something at the end");
    if (consumed == 0) arrived = std::min(arrived + step, bytes.size());
    if (step == 0 || consumed == 0) continue;
    const std::string saved = reading.decoder->SaveState();
    reading.Restart();
    reading.decoder->RestoreState(saved);
  }
}

Rows FormatTable::ReadMessages(const std::vector<std::string>& messages) const {
  Reading reading(*this);
  for (const std::string& message : messages) reading.decoder->DecodeMessage(CopyToChunk(message));
  reading.Collect();
  return reading.rows;
}

Rows FormatTable::ReadRanges(std::string_view bytes, const std::vector<int64_t>& near, size_t& cuts) const {
  const FileBytes file{std::ssize(bytes),
                       [&](int64_t offset, std::span<char> into) { bytes.copy(into.data(), into.size(), offset); }};
  std::vector<Cut> ends = Reading(*this).decoder->CutFile(file, near);
  cuts += ends.size();
  ends.push_back({.offset = file.size});
  Rows rows;
  Cut start;
  for (const Cut& end : ends) {
    for (std::string& row : Read(bytes.substr(start.offset, end.offset - start.offset), 0, start.state))
      rows.push_back(std::move(row));
    start = end;
  }
  return rows;
}

std::string FormatTable::Refusal(std::string_view bytes) const {
  try {
    Read(bytes);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

Rows FormatTable::Print(const Batch& batch) const {
  ValuePrinter printer({}, ValuePrinter::Bytes::kAsHex);
  Rows rows(batch.rows);
  for (size_t row = 0; row < batch.rows; ++row) {
    if (batch.change(row) != Change::kInsert) rows[row] = fmt::format("{} ", ShortName(batch.change(row)));
    for (size_t i = 0; i < batch.columns.size(); ++i) {
      if (i > 0) rows[row] += '|';
      const Field& field = i < projection.size() ? projection[i] : metadata[i - projection.size()];
      printer.Append(field.type, *batch.columns[i], row, rows[row]);
    }
  }
  return rows;
}

Batch RandomRows::Make(const Schema& columns, size_t rows) {
  const Type row_type = Type::Row(columns).NotNull();
  ColumnBuilder builder(row_type);
  for (size_t row = 0; row < rows; ++row) AppendRandom(*this, row_type, builder);
  return {.rows = rows, .columns = builder.Finish()->children()};
}

Schema SimpleColumns() {
  return {{"flag", Type::Boolean()},
          {"tiny", Type(TypeId::kTinyInt)},
          {"small", Type(TypeId::kSmallInt)},
          {"whole", Type::Int()},
          {"big", Type::BigInt()},
          {"single", Type(TypeId::kFloat)},
          {"real", Type::Double()},
          {"money", Type::Decimal(10, 2)},
          {"exact", Type::Decimal(38, 18)},
          {"text", Type::String()},
          {"bytes", Type::Bytes()},
          {"day", Type::Date()},
          {"clock", Type(TypeId::kTime, 3)},
          {"second", Type::Timestamp(0)},
          {"milli", Type::Timestamp(3)},
          {"micro", Type::Timestamp(6)},
          {"instant", Type::TimestampLtz(3)}};
}

}  // namespace millrace::formats
