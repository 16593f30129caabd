#pragma once

#include "taskmanager/state/arena.h"
#include "taskmanager/state/entry.h"

namespace millrace {

// Rows in the order of their keys' bytes: a B+ tree in an arena. A small one is a single sorted array. All zeros is an
// empty tree. It does not own the rows.
class RowTree {
  struct Slot {
    uint64_t prefix;  // The key's first 8 bytes, which decide most comparisons without a visit to the row.
    const void* item;
  };
  struct Node {
    uint16_t size;
    uint16_t capacity;
    uint32_t height;  // 0 for a leaf.
    Node* previous;   // Leaves are linked.
    Node* next;

    Slot* slots() { return reinterpret_cast<Slot*>(this + 1); }
  };

 public:
  // A position, or the end, which is false. It holds until a row is added to the tree or removed from it.
  class Cursor {
   public:
    Cursor() = default;
    explicit operator bool() const { return leaf_ != nullptr; }
    const StoredRow* row() const { return static_cast<const StoredRow*>(leaf_->slots()[index_].item); }
    const StoredRow* operator->() const { return row(); }
    // PrefixOf the row's key.
    uint64_t prefix() const { return leaf_->slots()[index_].prefix; }
    void Next() {
      if (++index_ == leaf_->size) *this = {leaf_->next, 0};
    }
    void Previous() {
      if (index_-- == 0) *this = EndOf(leaf_->previous);
    }

   private:
    friend class RowTree;
    Cursor(Node* leaf, size_t index) : leaf_(leaf), index_(index) {}
    static Cursor EndOf(Node* leaf) { return {leaf, leaf == nullptr ? size_t{0} : leaf->size - size_t{1}}; }

    Node* leaf_ = nullptr;
    size_t index_ = 0;
  };

  // Orders keys as their bytes do, except that it may be equal for different keys.
  static uint64_t PrefixOf(std::string_view key) {
    if (key.size() >= 8) return __builtin_bswap64(Load<uint64_t>(key.data()));
    uint64_t prefix = 0;
    for (size_t i = 0; i < key.size(); ++i) prefix |= uint64_t{static_cast<uint8_t>(key[i])} << (56 - 8 * i);
    return prefix;
  }

  size_t size() const { return size_; }
  Cursor First() const;
  Cursor Last() const;
  Cursor LowerBound(std::string_view key) const;
  Cursor Floor(std::string_view key) const;
  Cursor Find(std::string_view key) const;
  void Prefetch() const;

  // Gives the row with the same key that it replaces, or nullptr.
  const StoredRow* Put(const StoredRow* row, Arena& arena);
  static void Replace(Cursor at, const StoredRow* row) { at.leaf_->slots()[at.index_].item = row; }
  // Gives the row, or nullptr.
  const StoredRow* Remove(std::string_view key, Arena& arena);
  void Clear(Arena& arena);

 private:
  class Editor;

  Node* root_;
  size_t size_;
};

}  // namespace millrace
