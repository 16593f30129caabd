#pragma once

#include "taskmanager/operators/operator.h"
#include "taskmanager/state/state_space.h"

namespace millrace::joins {

// What each left row found, for a join whose right side changes or forgets, so that a retraction finds the same.
// An item's key is the left row and then whatever tells its copies apart, and its value is a run of right rows.
inline MapState& DeclareRememberedMatches(OperatorContext& context) {
  return context.state().Declare<MapState>(
      "remembered", {.value_size = sizeof(int64_t), .ttl_ms = context.state_ttl_ms(0), .rows_expire = true});
}

// Removes the first item whose key starts with `prefix` and gives it, or else nullptr. Erases a key left with none.
inline const StoredRow* TakeRemembered(MapState& remembered, Entry* entry, std::string_view prefix) {
  const MapCursor at = MapState::LowerBound(entry, prefix);
  const StoredRow* taken = at && at->key().starts_with(prefix) ? remembered.Remove(entry, at->key()) : nullptr;
  if (MapState::Size(entry) == 0) remembered.Erase(entry);
  return taken;
}

}  // namespace millrace::joins
