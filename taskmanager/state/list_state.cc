#include "taskmanager/state/list_state.h"

#include <algorithm>

#include "common/base/error.h"

namespace millrace {
namespace {

constexpr size_t kPointerSize = sizeof(void*);

}  // namespace

void ListState::Grow(Body& body) {
  if (body.size >= uint32_t{1} << 31) Fail(Fault::kData, "one key of the state has over two billion rows");
  const uint32_t capacity = std::max<uint32_t>(8, body.size * 2);
  auto** array = reinterpret_cast<const StoredRow**>(arena().Allocate(capacity * kPointerSize));
  std::copy_n(body.begin(), body.size, array);
  if (body.capacity != 0) arena().Retire(body.array, body.capacity * kPointerSize);
  body.array = array;
  body.capacity = capacity;
  body.front = 0;
}

void ListState::PopFront(Body& body, size_t count) {
  for (size_t i = 0; i < count; ++i) RetireRow(body.begin()[i]);
  const auto were_saved = static_cast<uint32_t>(std::min<size_t>(count, body.saved));
  body.saved -= were_saved;
  body.dropped += were_saved;
  body.size -= count;
  body.front = body.size == 0 ? 0 : body.front + count;
}

const StoredRow* ListState::Insert(Entry* entry, size_t index, std::string_view row) {
  const StoredRow* added = Append(entry, row);
  Body& body = BodyOf<Body>(entry);
  if (index < body.saved) Rewrite(entry);
  const StoredRow** rows = body.begin();
  const StoredRow* carried = added;
  for (size_t i = index; i < body.size; ++i) std::swap(carried, rows[i]);
  return added;
}

char* ListState::EditRow(Entry* entry, size_t index) {
  Touch(entry);
  Body& body = BodyOf<Body>(entry);
  const StoredRow*& row = body.begin()[index];
  if (index < body.saved) Rewrite(entry);
  if (IsFrozen(row)) RetireRow(std::exchange(row, CopyRow(*row)));
  Renew(row);
  return BytesOf(row);
}

void ListState::DropFront(Entry* entry, size_t count) {
  if (count == 0) return;
  Touch(entry);
  PopFront(BodyOf<Body>(entry), count);
}

void ListState::Remove(Entry* entry, size_t index) {
  if (index == 0) return DropFront(entry, 1);
  Touch(entry);
  Body& body = BodyOf<Body>(entry);
  const StoredRow** rows = body.begin();
  RetireRow(rows[index]);
  if (index < body.saved) Rewrite(entry);
  if (index < body.size / 2) {
    std::copy_backward(rows, rows + index, rows + index + 1);
    ++body.front;
  } else {
    std::copy(rows + index + 1, rows + body.size, rows + index);
  }
  if (--body.size == 0) body.front = 0;
}

bool ListState::RemoveRows(Entry* entry, const std::function<bool(const StoredRow&)>& condition) {
  Body& body = BodyOf<Body>(entry);
  const size_t old_size = body.size;
  while (body.size != 0 && condition(**body.begin())) PopFront(body, 1);
  const StoredRow** rows = body.begin();
  uint32_t kept = std::min<uint32_t>(body.size, 1);
  for (uint32_t i = kept; i < body.size; ++i) {
    if (condition(*rows[i])) {
      RetireRow(rows[i]);
      if (i < body.saved) Rewrite(entry);
    } else {
      rows[kept++] = rows[i];
    }
  }
  body.size = kept;
  return kept != old_size;
}

void ListState::RemoveIf(Entry* entry, const std::function<bool(const StoredRow&)>& condition) {
  if (RemoveRows(entry, condition)) Touch(entry);
}

void ListState::ListRows(const Entry* entry, std::vector<const StoredRow*>& rows) const {
  rows.insert(rows.end(), Rows(entry).begin(), Rows(entry).end());
}

void ListState::ListChanges(const Entry* entry, RowChanges& changes) const {
  const Body& body = BodyOf<Body>(entry);
  changes.dropped_from_front = body.dropped;
  for (const StoredRow* row : Rows(entry).subspan(body.saved)) changes.steps.push_back({row, false});
}

void ListState::ForgetChanges(Entry* entry) {
  Body& body = BodyOf<Body>(entry);
  body.saved = body.size;
  body.dropped = 0;
}

void ListState::AdoptRow(Entry* entry, const StoredRow* row) { Push(BodyOf<Body>(entry), row); }

void ListState::ReplayRemoval(Entry* entry, uint32_t from_front, std::string_view) {
  Body& body = BodyOf<Body>(entry);
  if (from_front > body.size) Fail(Fault::kData, "it removes rows that no earlier file added");
  PopFront(body, from_front);
}

void ListState::ReleaseRows(Entry* entry) {
  Body& body = BodyOf<Body>(entry);
  PopFront(body, body.size);
  if (body.capacity != 0) arena().Retire(body.array, body.capacity * kPointerSize);
}

void ListState::ExpireRows(Entry* entry, uint32_t written_before_second) {
  if (RemoveRows(entry, [&](const StoredRow& row) { return row.written_second() < written_before_second; })) {
    TouchQuietly(entry);
  }
}

}  // namespace millrace
