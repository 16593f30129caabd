#include "connectors/mysql_cdc/binlog_decoder.h"

#include <zlib.h>

#include <utility>

#include "common/base/text.h"
#include "connectors/mysql_cdc/logged_statement.h"

namespace millrace::mysql_cdc {
namespace {

using databases::LogEvent;
using databases::TakeLittleEndian;

constexpr size_t kHeaderSize = 19;
constexpr size_t kChecksumSize = 4;
constexpr uint64_t kFirstOffset = 4;

// clang-format off
enum EventType : uint8_t {
  kQuery = 2, kRotate = 4, kFormat = 15, kXid = 16, kLoadQuery = 18, kTableMap = 19,
  kInsertV1 = 23, kUpdateV1, kDeleteV1, kIncident, kHeartbeat, kInsertV2 = 30, kUpdateV2, kDeleteV2,
  kXaPrepare = 38, kPartialUpdate, kCompressedTransaction, kHeartbeatV2,
  kMariadbGtid = 162, kCompressedQuery = 165, kFirstCompressedRows, kLastCompressedRows = 171
};
// clang-format on

[[noreturn]] void FailForSetting(std::string_view problem, std::string_view setting) {
  Fail(Fault::kData, "the binary log has {}. Run the job anew after: SET GLOBAL {};", problem, setting);
}

std::string TakeName(ByteCursor& bytes) {
  std::string name(bytes.Take(bytes.Fixed<uint8_t>()));
  bytes.Take(1);
  return name;
}

}  // namespace

LogPosition PositionIn(std::string_view file, uint64_t offset) {
  const int64_t number = ParseWholeNumber(file.substr(file.rfind('.') + 1)).value_or(-1);
  if (number < 0 || number > UINT32_MAX || offset > UINT32_MAX)
    Fail(Fault::kData, "{} in '{}' is no place in a binary log", offset, Excerpt(file));
  return static_cast<uint64_t>(number) << 32 | offset;
}

std::string_view BinlogDecoder::WithoutChecksum(std::string_view event, uint8_t type) {
  if (type != kFormat && !has_checksums_) return event;
  if (event.size() < kHeaderSize + kChecksumSize + (type == kFormat ? 1 : 0))
    Fail(Fault::kData, "an event of the binary log is too short");
  const size_t size = event.size() - kChecksumSize;
  if (type == kFormat) {
    has_checksums_ = event[size - 1] == 1;
  } else if (crc32_z(0, reinterpret_cast<const Bytef*>(event.data()), size) != Load<uint32_t>(event.data() + size)) {
    Fail(Fault::kData, "the event after offset {} of the binary log's file {} is damaged", offset_, file_ >> 32);
  }
  return event.substr(0, size);
}

void BinlogDecoder::Feed(std::string_view event) {
  constexpr uint16_t kMadeUp = 0x20;
  ByteCursor header(event);
  event_.time_ms = int64_t{header.Fixed<uint32_t>()} * 1000;
  const auto type = header.Fixed<uint8_t>();
  header.Take(4 + 4);
  const auto end = header.Fixed<uint32_t>();
  const auto flags = header.Fixed<uint16_t>();
  if (type == kHeartbeat || type == kHeartbeatV2) return;

  // Offsets wrap in a file of over 4 GiB. The events that describe a file come also to a reader that starts past them.
  const auto step = static_cast<int32_t>(end - static_cast<uint32_t>(offset_));
  if (end != 0 && (flags & kMadeUp) == 0 && step > 0 && (type != kFormat || offset_ == kFirstOffset)) offset_ += step;
  rows_ = ByteCursor(std::string_view());
  Dispatch(type, ByteCursor(WithoutChecksum(event, type).substr(kHeaderSize)));
  has_boundary_ = !is_in_transaction_ && offset_ <= UINT32_MAX;
}

void BinlogDecoder::Dispatch(uint8_t type, ByteCursor body) {
  constexpr uint8_t kStandsAlone = 1;
  constexpr uint8_t kPreparedXa = 64;
  constexpr size_t kLoadHeader = 13;
  switch (type) {
    case kFormat:
      is_mariadb_ = body.Take(2 + 50).find("MariaDB") != std::string_view::npos;
      return;
    case kRotate:
      offset_ = body.Fixed<uint64_t>();
      file_ = PositionIn(databases::TakeRest(body), offset_) - offset_;
      tables_.clear();
      is_in_transaction_ = false;
      return;
    case kMariadbGtid: {
      const auto flags = static_cast<uint8_t>(body.Take(8 + 4 + 1).back());
      if ((flags & kStandsAlone) == 0) Begin((flags & kPreparedXa) != 0);
      return;
    }
    case kXid:
    case kXaPrepare:
      is_in_transaction_ = false;
      return;
    case kQuery:
    case kLoadQuery:
      return HandleStatement(body, type == kQuery ? 0 : kLoadHeader);
    case kTableMap:
      return HandleTableMap(body);
    case kInsertV1:
    case kUpdateV1:
    case kDeleteV1:
    case kInsertV2:
    case kUpdateV2:
    case kDeleteV2:
      return HandleRows(type, body);
    case kIncident:
      return ReportMissingRows("an incident that the server could not log");
    case kPartialUpdate:
      if (TakeTable(body) != nullptr) FailForSetting("a part of a JSON value", "binlog_row_value_options = ''");
      return;
    case kCompressedTransaction:
      FailForSetting("a compressed transaction", "binlog_transaction_compression = OFF");
    default:
      if (type == kCompressedQuery ||
          (type >= kFirstCompressedRows && type <= kLastCompressedRows && TakeTable(body) != nullptr))
        FailForSetting("a compressed event", "log_bin_compress = OFF");
  }
}

void BinlogDecoder::Begin(bool is_xa) {
  constexpr size_t kMostTables = 10'000;
  if (is_in_transaction_) return;
  is_in_transaction_ = true;
  is_xa_ = is_xa;
  has_given_rows_ = false;
  if (tables_.size() > kMostTables) tables_.clear();
}

void BinlogDecoder::ReportMissingRows(std::string cause) {
  has_missing_rows_ = true;
  event_.cause = std::move(cause);
}

void BinlogDecoder::HandleStatement(ByteCursor body, size_t more_header) {
  using enum LoggedStatement::Kind;
  body.Take(4 + 4);
  const auto database_size = body.Fixed<uint8_t>();
  body.Take(2);
  body.Take(body.Fixed<uint16_t>() + more_header);
  const std::string_view database = body.Take(database_size);
  body.Take(1);
  const std::string_view sql = databases::TakeRest(body);
  const LoggedStatement statement = ParseLoggedStatement(sql, database);
  if (statement.kind == kBegin || statement.kind == kBeginXa) Begin(statement.kind == kBeginXa);
  if ((statement.kind == kRollback || statement.kind == kRollbackToSavepoint) && is_in_transaction_ && has_given_rows_)
    ReportMissingRows("a rollback in a transaction that also wrote a table without transactions");
  if (statement.kind == kCommit || statement.kind == kRollback) is_in_transaction_ = false;
  for (const databases::TableName& table : statement.changes) {
    if (selection_.Captures(table)) ReportMissingRows(fmt::format("the statement '{}'", Excerpt(sql, 80)));
  }
}

// Each transaction repeats the maps of its tables.
void BinlogDecoder::HandleTableMap(ByteCursor body) {
  Begin(false);
  const uint64_t id = TakeLittleEndian(body, 6);
  body.Take(2);
  const std::string_view bytes(body.at(), body.left());
  if (const auto known = tables_.find(id); known != tables_.end() && known->second.bytes == bytes) return;
  const databases::TableName name{TakeName(body), TakeName(body)};
  tables_.erase(id);
  Table table{std::string(bytes)};
  if (!name.name.empty() && selection_.Captures(name)) table.map.emplace(name, body, is_mariadb_, selection_);
  tables_.emplace(id, std::move(table));
}

const TableMap* BinlogDecoder::TakeTable(ByteCursor& body) {
  constexpr uint64_t kNoTable = 0xFFFFFF;  // Such an event only ends a statement.
  const uint64_t id = TakeLittleEndian(body, 6);
  const auto table = tables_.find(id);
  if (table != tables_.end()) return table->second.map ? &*table->second.map : nullptr;
  if ((id & kNoTable) == kNoTable) return nullptr;
  Fail(Fault::kData, "the binary log has rows without their table, so it was entered in the middle of a transaction");
}

void BinlogDecoder::HandleRows(uint8_t type, ByteCursor body) {
  rows_table_ = TakeTable(body);
  if (rows_table_ == nullptr) return;
  if (is_xa_) {
    Fail(Fault::kData, "{} was changed in an XA transaction, which is logged before it commits and cannot be captured",
         rows_table_->layout()->title());
  }
  body.Take(2);
  if (type >= kInsertV2) body.Take(body.Fixed<uint16_t>() - uint64_t{2});
  const uint64_t bitmap_size = (TakePacked(body) + 7) / 8;
  before_columns_ = after_columns_ = std::nullopt;
  if (type != kInsertV1 && type != kInsertV2) before_columns_ = body.Take(bitmap_size);
  if (type != kDeleteV1 && type != kDeleteV2) after_columns_ = body.Take(bitmap_size);
  if (event_.table != rows_table_->layout()) event_.table = rows_table_->layout();
  has_given_rows_ = true;
  rows_ = body;
}

const LogEvent* BinlogDecoder::Next() {
  if (!rows_.empty()) {
    if (before_columns_) rows_table_->DecodeRow(rows_, *before_columns_, before_);
    if (after_columns_) rows_table_->DecodeRow(rows_, *after_columns_, after_);
    event_.kind = LogEvent::Kind::kChange;
    event_.before = before_columns_ ? std::span(before_.values) : std::span<Text>();
    event_.after = after_columns_ ? std::span(after_.values) : std::span<Text>();
    event_.is_update = before_columns_ && after_columns_;
  } else if (std::exchange(has_missing_rows_, false)) {
    event_.kind = LogEvent::Kind::kRowsMissing;
  } else if (std::exchange(has_boundary_, false)) {
    event_.kind = LogEvent::Kind::kBoundary;
    event_.position = file_ | offset_;
  } else {
    return nullptr;
  }
  return &event_;
}

}  // namespace millrace::mysql_cdc
