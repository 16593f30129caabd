#pragma once

#include "taskmanager/operators/aggregates/plans.h"

namespace millrace::aggregates {

// Finds the sessions of each key, and closes them. A subclass says what they hold: each has a payload of fixed size,
// zeros at first. Sessions lie on instants, so a change of daylight-saving time neither splits nor joins them.
class SessionOperator : public Operator {
 public:
  void OnWatermark(int64_t watermark) final;
  void OnProcessingTime(int64_t wall_millis) final;
  // A row at the very end of a session still joins it, so a session closes only when the watermark reaches its end.
  int64_t watermark_delay() const final { return 1; }

 protected:
  struct Session {
    int64_t start;
    int64_t end;

    char* payload() const { return const_cast<char*>(reinterpret_cast<const char*>(this + 1)); }
  };
  struct ClosedSession {
    Key key;
    const Session* session;
  };

  SessionOperator(const WindowPlan& window, size_t payload_size, OperatorContext& context);

  // Gives the rows that have a session now. The others are late, or have no time.
  RowIndices Admit(const Batch& batch, const Keys& keys);
  // For such a row.
  int64_t TimeOf(RowIndex row) const { return times_[row]; }
  char* PayloadFor(RowIndex row) {
    const Session& newest = NewestOf(entries_[row]);
    if (times_[row] >= newest.start) return newest.payload();
    return reinterpret_cast<Session*>(state_.EditItem(entries_[row], OlderAt(entries_[row], times_[row])))->payload();
  }
  void AppendWindow(const Session& session, size_t rows = 1);

  virtual void MergePayloads(char* /*into*/, char* /*from*/) {}
  // A key's sessions come in their order.
  virtual void EmitSessions(std::span<const ClosedSession> sessions) = 0;

  OperatorContext& context_;
  WindowColumns window_columns_;

 private:
  // A key's value is the time of its timer, then its newest session. Any older ones are its items, under their starts.
  static int64_t& TimerOf(const Entry* entry) { return *reinterpret_cast<int64_t*>(const_cast<char*>(entry->data())); }
  static Session& NewestOf(const Entry* entry) { return *reinterpret_cast<Session*>(&TimerOf(entry) + 1); }
  static bool HasSessions(const Entry* entry) { return NewestOf(entry).start != NewestOf(entry).end; }
  static MapCursor OlderAt(const Entry* entry, int64_t time);

  bool Open(Entry* entry, int64_t time);
  bool AdmitEarly(Entry* entry, int64_t time);
  Session& PutOlder(Entry* entry, const Session& model, int64_t start);
  void SetTimer(Entry* entry, int64_t time);
  void Close(int64_t time);

  WindowPlan window_;
  WindowClock clock_;
  size_t session_size_;
  MapState& state_;
  Timers& timers_;
  int64_t closed_ = kNoWatermark;

  std::vector<int64_t> times_;
  std::vector<Entry*> entries_;
  std::vector<RowIndex> admitted_;
  std::vector<RowIndex> late_;
};

}  // namespace millrace::aggregates
