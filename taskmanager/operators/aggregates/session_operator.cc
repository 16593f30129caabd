#include "taskmanager/operators/aggregates/session_operator.h"

#include <algorithm>

namespace millrace::aggregates {
namespace {

class StartKey {
 public:
  explicit StartKey(int64_t start) : bytes_(ToSortable(start)) {}
  operator std::string_view() const { return {reinterpret_cast<const char*>(&bytes_), sizeof bytes_}; }

 private:
  uint64_t bytes_;
};

}  // namespace

SessionOperator::SessionOperator(const WindowPlan& window, size_t payload_size, OperatorContext& context)
    : context_(context),
      window_(window),
      clock_(window, context),
      session_size_(sizeof(Session) + payload_size),
      state_(context.state().Declare<MapState>("sessions", {.value_size = sizeof(int64_t) + session_size_})),
      timers_(context.state().DeclareTimers("session ends")) {}

RowIndices SessionOperator::Admit(const Batch& batch, const Keys& keys) {
  closed_ = window_.in_processing_time() ? kNoWatermark : context_.watermark();
  clock_.ReadInstants(batch, times_);
  state_.FindOrInsert(keys, entries_);
  admitted_.clear();
  late_.clear();
  for (RowIndex row = 0; row < batch.rows; ++row) {
    Entry* entry = entries_[row];
    const int64_t time = times_[row];
    state_.Edit(entry);
    Session& newest = NewestOf(entry);
    if (HasSessions(entry) && time >= newest.start && time <= newest.end) [[likely]] {
      newest.end = std::max(newest.end, time + window_.size);
      admitted_.push_back(row);
      continue;
    }
    if (time != WindowClock::kNoTime) {
      const bool has_session = HasSessions(entry) && time < newest.start ? AdmitEarly(entry, time) : Open(entry, time);
      (has_session ? admitted_ : late_).push_back(row);
    }
    if (!HasSessions(entry)) state_.Erase(entry);
  }
  if (!late_.empty()) context_.DropLate(0, batch, late_);
  if (window_.in_processing_time()) context_.WakeAt(timers_.earliest());
  return admitted_;
}

// For a time after all of the key's sessions.
bool SessionOperator::Open(Entry* entry, int64_t time) {
  const int64_t end = time + window_.size;
  if (end <= closed_) return false;
  Session& newest = NewestOf(entry);
  HasSessions(entry) ? void(PutOlder(entry, newest, newest.start)) : SetTimer(entry, end);
  std::fill(newest.payload(), reinterpret_cast<char*>(&newest) + session_size_, 0);
  newest = {time, end};
  return true;
}

// For a time before the key's newest session. It may stretch a session either way, or join two.
bool SessionOperator::AdmitEarly(Entry* entry, int64_t time) {
  const int64_t end = time + window_.size;
  const auto session_at = [](MapCursor at) { return reinterpret_cast<const Session*>(at->data()); };
  const MapCursor earlier = OlderAt(entry, time);
  const Session* before = earlier && session_at(earlier)->end >= time ? session_at(earlier) : nullptr;
  const MapCursor later = MapState::LowerBound(entry, StartKey(time + 1));
  const Session* after = later ? session_at(later) : &NewestOf(entry);

  if (after->start <= end) {
    const int64_t start = before == nullptr ? time : before->start;
    if (later) state_.Remove(entry, StartKey(after->start));
    if (before != nullptr) state_.Remove(entry, StartKey(start));
    Session& joined = later ? PutOlder(entry, *after, start) : NewestOf(entry);
    joined.start = start;
    if (before != nullptr) MergePayloads(joined.payload(), before->payload());
  } else if (before != nullptr) {
    if (end > before->end) reinterpret_cast<Session*>(state_.EditItem(entry, earlier))->end = end;
  } else {
    if (end <= closed_) return false;
    *reinterpret_cast<Session*>(state_.EditItem(entry, StartKey(time), session_size_)) = {time, end};
    if (end < TimerOf(entry)) {
      timers_.Cancel(TimerOf(entry), entry->key());
      SetTimer(entry, end);
    }
  }
  return true;
}

MapCursor SessionOperator::OlderAt(const Entry* entry, int64_t time) { return MapState::Floor(entry, StartKey(time)); }

SessionOperator::Session& SessionOperator::PutOlder(Entry* entry, const Session& model, int64_t start) {
  return *static_cast<Session*>(std::memcpy(state_.Put(entry, StartKey(start), session_size_), &model, session_size_));
}

// A key has one timer, and it stays when its session grows: moving it for each row would cost more than waking early.
void SessionOperator::SetTimer(Entry* entry, int64_t time) {
  state_.Edit(entry);
  TimerOf(entry) = time;
  timers_.Set(time, entry->key());
}

void SessionOperator::OnWatermark(int64_t watermark) {
  if (!window_.in_processing_time() || watermark == kEndOfTime) Close(watermark);
}

void SessionOperator::OnProcessingTime(int64_t /*wall_millis*/) {
  if (!window_.in_processing_time()) return;
  Close(clock_.Now());
  if (timers_.earliest() != kEndOfTime) context_.WakeAt(timers_.earliest());
}

void SessionOperator::Close(int64_t time) {
  std::vector<Timer> due;
  std::vector<Key> keys;
  std::vector<ClosedSession> closed;
  while (timers_.PopDue(time, due)) {
    keys.resize(due.size());
    std::ranges::transform(due, keys.begin(), &Timer::key);
    state_.Find(keys, entries_);
    closed.clear();
    for (size_t i = 0; i < keys.size(); ++i) {
      Entry* entry = entries_[i];
      const Session* first = nullptr;
      while (const MapCursor at = MapState::First(entry)) {
        first = reinterpret_cast<const Session*>(at->data());
        if (first->end > time) break;
        closed.push_back({keys[i], std::exchange(first, nullptr)});
        state_.Remove(entry, at->key());
      }
      if (first == nullptr) first = &NewestOf(entry);
      first->end > time ? SetTimer(entry, first->end) : closed.push_back({keys[i], first});
    }
    for (size_t begin = 0; begin < closed.size(); begin += kBatchRows) {
      EmitSessions(std::span(closed).subspan(begin, std::min(kBatchRows, closed.size() - begin)));
    }
    for (Entry* entry : entries_) {
      if (NewestOf(entry).end <= time) state_.Erase(entry);
    }
    context_.state().ReleasePointers();
  }
}

void SessionOperator::AppendWindow(const Session& session, size_t rows) {
  TimeZone& zone = clock_.zone();
  window_columns_.Append(zone.ToLocal(session.start), zone.ToLocal(session.end), session.end - 1, rows);
}

}  // namespace millrace::aggregates
