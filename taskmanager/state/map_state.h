#pragma once

#include "taskmanager/state/keyed_state.h"
#include "taskmanager/state/row_tree.h"

namespace millrace {

// for (MapCursor at = MapState::First(entry); at; at.Next()) Use(at->key(), at->value());
using MapCursor = RowTree::Cursor;

// Key -> a value, and a map from bytes to bytes, sorted as by memcmp. Each operation takes O(log n), and a snapshot of
// a large map holds only its changes.
class MapState final : public KeyedState {
 public:
  explicit MapState(const StateOptions& options) : KeyedState(options, sizeof(Body)) {}

  static size_t Size(const Entry* entry) { return TreeOf(entry).size(); }
  static MapCursor First(const Entry* entry) { return TreeOf(entry).First(); }
  static MapCursor Last(const Entry* entry) { return TreeOf(entry).Last(); }
  // The first item at or after `key`; and the last one at or before it.
  static MapCursor LowerBound(const Entry* entry, std::string_view key) { return TreeOf(entry).LowerBound(key); }
  static MapCursor Floor(const Entry* entry, std::string_view key) { return TreeOf(entry).Floor(key); }
  // Or nullptr.
  static const StoredRow* Get(const Entry* entry, std::string_view key) {
    const MapCursor at = TreeOf(entry).Find(key);
    return at ? at.row() : nullptr;
  }
  // Worth calling a few entries ahead.
  static void PrefetchItems(const Entry* entry) { TreeOf(entry).Prefetch(); }

  // Adds or replaces an item. The caller fills its value during this call.
  char* Put(Entry* entry, std::string_view key, size_t size) { return BytesOf(PutRow(entry, NewRow(key, size))); }
  const StoredRow* Put(Entry* entry, std::string_view key, std::string_view value);
  // The item's value, to be changed during this call. It may have moved; cursors hold.
  char* EditItem(Entry* entry, MapCursor at);
  // The same, after adding an item of `size` zeros if there is none.
  char* EditItem(Entry* entry, std::string_view key, size_t size);
  // Gives the item, or nullptr if there was none.
  const StoredRow* Remove(Entry* entry, std::string_view key);

 private:
  struct Journal;
  struct Body {
    RowTree tree;
    Journal* journal;
    uint32_t oldest_second;  // No item was written before it.
  };
  enum class Step : uint8_t { kPut, kReplaced, kRemoved };

  static RowTree& TreeOf(const Entry* entry) { return BodyOf<Body>(entry).tree; }
  const StoredRow* PutRow(Entry* entry, const StoredRow* row);
  const StoredRow* RemoveRow(Entry* entry, std::string_view key);
  void Record(Entry* entry, Step step, const StoredRow* row);

  void ListRows(const Entry* entry, std::vector<const StoredRow*>& rows) const override;
  void ListChanges(const Entry* entry, RowChanges& changes) const override;
  void ForgetChanges(Entry* entry) override;
  void AdoptRow(Entry* entry, const StoredRow* row) override;
  void ReplayRemoval(Entry* entry, uint32_t from_front, std::string_view key) override;
  void ReleaseRows(Entry* entry) override;
  void ExpireRows(Entry* entry, uint32_t written_before_second) override;
};

}  // namespace millrace
