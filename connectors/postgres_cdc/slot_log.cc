#include "connectors/postgres_cdc/slot_log.h"

#include "common/base/clock.h"
#include "common/base/error.h"

namespace millrace::postgres_cdc {
namespace {

using databases::DbTable;
using databases::LogEvent;
using enum Message::Kind;

[[noreturn]] void FailForIdentity(const DbTable& table, std::string_view problem) {
  Fail(Fault::kData, "{}. Run the job anew after: ALTER TABLE {} REPLICA IDENTITY FULL;", problem, table.quoted);
}

}  // namespace

void SlotLog::Upkeep() {
  constexpr int64_t kStatusIntervalMs = 1000;
  const int64_t now = SteadyMillis();
  const bool has_moved = setup_.committed != nullptr && *setup_.committed != reported_;
  if (has_moved || now - reported_at_ms_ >= kStatusIntervalMs) {
    reported_ = setup_.committed != nullptr ? setup_.committed->load() : received_;
    reported_at_ms_ = now;
    // The reply tells how far other tables' writes have taken the log, so that an idle slot can follow.
    setup_.stream->SendCopyData(EncodeStatus(received_, reported_, WallMillis(), true));
  }
  if (now - checked_at_ms_ < setup_.check_interval_ms) return;
  checked_at_ms_ = now;
  setup_.check();
}

const LogEvent* SlotLog::Next(bool may_wait) {
  constexpr int64_t kPatienceMs = 100;
  do {
    const std::string_view bytes = setup_.stream->ReceiveCopyData(may_wait ? kPatienceMs : 0);
    if (bytes.empty()) return nullptr;
    Decode(bytes, message_);
  } while (!Handle());
  return &event_;
}

bool SlotLog::Handle() {
  switch (message_.kind) {
    case kKeepalive:
      if (!is_in_transaction_) received_ = std::max(received_, message_.position);
      // A server that is shutting down waits until all is flushed, or where nothing is said to be, received.
      if (message_.wants_reply) setup_.stream->SendCopyData(EncodeStatus(message_.position, 0, WallMillis(), false));
      if (is_in_transaction_) return false;
      break;
    case kBegin:  // Reading from the start of its commit gives this transaction first.
    case kCommit:
      is_in_transaction_ = message_.kind == kBegin;
      event_.time_ms = message_.commit_time_ms;
      received_ = std::max(received_, message_.position);
      break;
    case kRelation:
      Describe();
      return false;
    case kTruncate:
      for (const uint32_t id : message_.truncated) {
        if (!layouts_.contains(id)) continue;
        event_.kind = LogEvent::Kind::kRowsMissing;
        event_.cause = "a TRUNCATE of " + layouts_.at(id)->title();
        return true;
      }
      return false;
    case kOther:
      return false;
    default:
      return HandleChange();
  }
  event_.kind = LogEvent::Kind::kBoundary;
  event_.position = message_.position;
  return true;
}

void SlotLog::Describe() {
  const databases::TableName* captured = setup_.find_captured(message_.table);
  if (captured == nullptr) return;
  const auto& [schema, name] = message_.relation.name;
  DbTable layout{captured->schema, captured->name, setup_.catalog.Quote(schema) + '.' + setup_.catalog.Quote(name)};
  if (const char identity = message_.relation.identity; identity != 'f' && identity != 'd' && !setup_.needs_old_rows)
    FailForIdentity(layout, layout.title() + " was changed while its primary key was not logged");
  for (const Relation::Column& column : message_.relation.columns)
    layout.columns.emplace_back(setup_.catalog.ColumnOfType(column.type, column.modifier)).name = column.name;
  layouts_[message_.table] = std::make_shared<const DbTable>(std::move(layout));
}

bool SlotLog::HandleChange() {
  const auto found = layouts_.find(message_.table);
  if (found == layouts_.end()) return false;
  const DbTable& layout = *found->second;
  std::vector<Text>& before = message_.before;
  std::vector<Text>& after = message_.after;
  for (const std::vector<Text>* row : {&before, &after}) {
    if (!row->empty() && row->size() != layout.columns.size())
      Fail(Fault::kData, "a replicated row of {} has other columns than the table", layout.title());
  }
  if (setup_.needs_old_rows && message_.kind != kInsert && message_.before_is_key)
    FailForIdentity(layout, layout.title() + " was changed while its old rows were not logged");
  for (size_t i = 0; i < after.size(); ++i) {
    if (!IsUnchanged(after[i])) continue;
    after[i] = before.empty() ? Text() : before[i];
    if (databases::IsNull(after[i]) && setup_.needs_column(layout.columns[i].name)) {
      FailForIdentity(layout, fmt::format("an update of {} left the long value in '{}' as it was, so the log lacks it",
                                          layout.title(), layout.columns[i].name));
    }
  }
  event_.kind = LogEvent::Kind::kChange;
  if (event_.table != found->second) event_.table = found->second;
  event_.before = before;
  event_.after = after;
  event_.is_update = message_.kind == kUpdate;
  return true;
}

}  // namespace millrace::postgres_cdc
