#pragma once

#include "taskmanager/state/keyed_state.h"

namespace millrace {

// Key -> a value, and a list of rows. A snapshot holds only the new rows of a list that grew or lost its front; after
// Insert, Remove or EditRow among the older rows it holds the whole list.
class ListState final : public KeyedState {
 public:
  explicit ListState(const StateOptions& options) : KeyedState(options, sizeof(Body)) {}

  // In the order of appending. The span holds until this list next changes, apart from EditRow.
  static std::span<const StoredRow* const> Rows(const Entry* entry) {
    Body& body = BodyOf<Body>(entry);
    return {body.begin(), body.size};
  }

  // The caller fills the new row's bytes during this call.
  char* Append(Entry* entry, size_t size) {
    Touch(entry);
    const StoredRow* row = NewRow({}, size);
    Push(BodyOf<Body>(entry), row);
    return BytesOf(row);
  }
  const StoredRow* Append(Entry* entry, std::string_view row) {
    CopyBytes(Append(entry, row.size()), row.data(), row.size());
    return Rows(entry).back();
  }
  // Moves the pointers from `index` on.
  const StoredRow* Insert(Entry* entry, size_t index, std::string_view row);
  // The row's bytes, to be changed during this call. They may have moved.
  char* EditRow(Entry* entry, size_t index);
  void DropFront(Entry* entry, size_t count);
  // Keeps the order, by moving the pointers on the shorter side.
  void Remove(Entry* entry, size_t index);
  void RemoveIf(Entry* entry, const std::function<bool(const StoredRow&)>& condition);

 private:
  struct Body {
    union {
      const StoredRow* only;  // While capacity is 0.
      const StoredRow** array;
    };
    uint32_t capacity;
    uint32_t front;  // Unused places at the start of the array.
    uint32_t size;
    uint32_t saved;    // The first rows, which a snapshot holds.
    uint32_t dropped;  // Rows before those, which a snapshot holds too.

    const StoredRow** begin() { return capacity == 0 ? &only : array + front; }
  };

  void Push(Body& body, const StoredRow* row) {
    if (body.size != 0 && body.front + body.size >= body.capacity) Grow(body);
    body.begin()[body.size++] = row;
  }
  void Grow(Body& body);
  void PopFront(Body& body, size_t count);
  bool RemoveRows(Entry* entry, const std::function<bool(const StoredRow&)>& condition);

  void ListRows(const Entry* entry, std::vector<const StoredRow*>& rows) const override;
  void ListChanges(const Entry* entry, RowChanges& changes) const override;
  void ForgetChanges(Entry* entry) override;
  void AdoptRow(Entry* entry, const StoredRow* row) override;
  void ReplayRemoval(Entry* entry, uint32_t from_front, std::string_view key) override;
  void ReleaseRows(Entry* entry) override;
  void ExpireRows(Entry* entry, uint32_t written_before_second) override;
};

}  // namespace millrace
