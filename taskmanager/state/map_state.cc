#include "taskmanager/state/map_state.h"

#include <algorithm>

namespace millrace {

// What happened to a map since the last snapshot. Rows that have left the map are retired only when it is forgotten.
struct MapState::Journal {
  struct Line {
    const StoredRow* row;
    Step step;
  };

  static size_t SizeOf(size_t capacity) { return sizeof(Journal) + capacity * sizeof(Line); }
  std::span<Line> lines() { return {reinterpret_cast<Line*>(this + 1), size}; }

  size_t size;
  size_t capacity;
};

void MapState::Record(Entry* entry, Step step, const StoredRow* row) {
  Body& body = BodyOf<Body>(entry);
  Journal*& journal = body.journal;
  const size_t size = journal == nullptr ? 0 : journal->size;
  if (!IsRewritten(entry) && size + 1 >= body.tree.size()) {
    ForgetChanges(entry);
    Rewrite(entry);
  }
  if (IsRewritten(entry)) {
    if (step != Step::kPut) RetireRow(row);
    return;
  }
  if (journal == nullptr || size == journal->capacity) {
    const size_t capacity = 2 * size + 3;
    auto* larger = new (arena().Allocate(Journal::SizeOf(capacity))) Journal{size, capacity};
    if (journal != nullptr) {
      std::ranges::copy(journal->lines(), larger->lines().begin());
      arena().Retire(journal, Journal::SizeOf(journal->capacity));
    }
    journal = larger;
  }
  ++journal->size;
  journal->lines().back() = {row, step};
}

void MapState::ForgetChanges(Entry* entry) {
  Journal* journal = std::exchange(BodyOf<Body>(entry).journal, nullptr);
  if (journal == nullptr) return;
  for (const auto& [row, step] : journal->lines()) {
    if (step != Step::kPut) RetireRow(row);
  }
  arena().Retire(journal, Journal::SizeOf(journal->capacity));
}

const StoredRow* MapState::PutRow(Entry* entry, const StoredRow* row) {
  Touch(entry);
  if (const StoredRow* old = TreeOf(entry).Put(row, arena())) Record(entry, Step::kReplaced, old);
  if (!IsRewritten(entry)) Record(entry, Step::kPut, row);
  return row;
}

const StoredRow* MapState::Put(Entry* entry, std::string_view key, std::string_view value) {
  const StoredRow* row = NewRow(key, value.size());
  if (!value.empty()) CopyBytes(BytesOf(row), value.data(), value.size());
  return PutRow(entry, row);
}

char* MapState::EditItem(Entry* entry, MapCursor at) {
  Touch(entry);
  const StoredRow* row = at.row();
  if (IsFrozen(row)) {
    const StoredRow* old = std::exchange(row, CopyRow(*row));
    RowTree::Replace(at, row);
    Record(entry, Step::kReplaced, old);
    Record(entry, Step::kPut, row);
  }
  Renew(row);
  return BytesOf(row);
}

char* MapState::EditItem(Entry* entry, std::string_view key, size_t size) {
  if (const MapCursor at = TreeOf(entry).Find(key)) return EditItem(entry, at);
  return static_cast<char*>(std::memset(Put(entry, key, size), 0, size));
}

const StoredRow* MapState::RemoveRow(Entry* entry, std::string_view key) {
  const StoredRow* row = TreeOf(entry).Remove(key, arena());
  if (row != nullptr) Record(entry, Step::kRemoved, row);
  return row;
}

const StoredRow* MapState::Remove(Entry* entry, std::string_view key) {
  const StoredRow* row = RemoveRow(entry, key);
  if (row != nullptr) Touch(entry);
  return row;
}

void MapState::ListRows(const Entry* entry, std::vector<const StoredRow*>& rows) const {
  for (MapCursor at = First(entry); at; at.Next()) rows.push_back(at.row());
}

void MapState::ListChanges(const Entry* entry, RowChanges& changes) const {
  Journal* journal = BodyOf<Body>(entry).journal;
  if (journal == nullptr) return;
  for (const auto& [row, step] : journal->lines()) {
    if (step != Step::kReplaced) changes.steps.push_back({row, step == Step::kRemoved});
  }
}

void MapState::AdoptRow(Entry* entry, const StoredRow* row) {
  if (const StoredRow* old = TreeOf(entry).Put(row, arena())) RetireRow(old);
}

void MapState::ReplayRemoval(Entry* entry, uint32_t, std::string_view key) {
  if (const StoredRow* row = TreeOf(entry).Remove(key, arena())) RetireRow(row);
}

void MapState::ReleaseRows(Entry* entry) {
  ForgetChanges(entry);
  for (MapCursor at = First(entry); at; at.Next()) RetireRow(at.row());
  TreeOf(entry).Clear(arena());
}

void MapState::ExpireRows(Entry* entry, uint32_t written_before_second) {
  uint32_t& oldest = BodyOf<Body>(entry).oldest_second;
  if (oldest >= written_before_second) return;
  oldest = now_second();
  std::vector<const StoredRow*> rows;
  ListRows(entry, rows);
  for (const StoredRow* row : rows) {
    if (row->written_second() >= written_before_second) {
      oldest = std::min(oldest, row->written_second());
    } else {
      TouchQuietly(entry);
      RemoveRow(entry, row->key());
    }
  }
}

}  // namespace millrace
