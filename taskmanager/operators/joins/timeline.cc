#include "taskmanager/operators/joins/timeline.h"

namespace millrace::joins {
namespace {

// An entry's value is its serial number, then its alarm: the distance to the end of time, so that 0 is no alarm.
constexpr size_t kAlarmOffset = sizeof(int64_t);

int64_t AlarmOf(const Entry* entry) {
  return static_cast<int64_t>(kEndOfTime - Load<uint64_t>(entry->data() + kAlarmOffset));
}

void SetAlarm(KeyedState& state, Entry* entry, int64_t time) {
  Store(state.Edit(entry) + kAlarmOffset, kEndOfTime - static_cast<uint64_t>(time));
}

constexpr auto kGroupBytes = [] {
  std::array<char, kKeyGroups> bytes{};
  for (int group = 0; group < kKeyGroups; ++group) bytes[group] = static_cast<char>(group);
  return bytes;
}();

}  // namespace

Key GroupEntries::KeyOf(int key_group) {
  const auto group = static_cast<uint64_t>(key_group);
  return {{&kGroupBytes[key_group], 1}, ExtendHash(group << (64 - kKeyGroupBits), group)};
}

Timeline::Timeline(StateSpace& space, const std::string& name, int64_t ttl_ms, bool rows_expire)
    : space_(space),
      items_(space.Declare<MapState>(
          name, {.value_size = kAlarmOffset + sizeof(int64_t), .ttl_ms = ttl_ms, .rows_expire = rows_expire})),
      alarms_(space.DeclareTimers(name + "-alarms")) {}

void Timeline::RingBy(Entry* entry, int64_t time) {
  const int64_t alarm = AlarmOf(entry);
  if (alarm <= time) return;
  if (alarm != kEndOfTime) alarms_.Cancel(alarm, entry->key());
  alarms_.Set(time, entry->key());
  SetAlarm(items_, entry, time);
}

void Timeline::Ring(int64_t now, const std::function<void(std::span<Entry* const>)>& visit) {
  while (alarms_.PopDue(now, due_)) {
    keys_.clear();
    for (const Timer& timer : due_) keys_.push_back(timer.key);
    items_.Find(keys_, entries_);
    std::erase(entries_, nullptr);
    for (Entry* entry : entries_) SetAlarm(items_, entry, kEndOfTime);
    visit(entries_);
    for (Entry* entry : entries_) {
      if (MapState::Size(entry) == 0) items_.Erase(entry);
    }
    space_.ReleasePointers();
  }
}

}  // namespace millrace::joins
