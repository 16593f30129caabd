#include "taskmanager/state/row_tree.h"

#include <algorithm>
#include <utility>

namespace millrace {

// One search for a key, and the change made where it ends.
//
// An inner node keeps no keys, since rows come and go. Its slot has a prefix that is at most those of the child's keys
// and at least those of the keys before them; a tie is settled by the child's first row. Nodes go only when empty.
class RowTree::Editor {
 public:
  Editor(Node* root, std::string_view key) : key_(key), prefix_(PrefixOf(key)) {
    Node* node = root;
    for (; node->height != 0; node = ChildOf(node, path_[depth_++].index)) {
      path_[depth_] = {node, CountBefore(node, 1, true) - 1};
    }
    const size_t index = CountBefore(node, 0, false);
    path_[depth_] = {node, index};
    found_ = index < node->size && node->slots()[index].prefix == prefix_ && KeyAt(node, index) == key;
  }

  bool found() const { return found_; }
  // The key's place in its leaf, which may be just past the last row.
  Cursor place() const { return {path_[depth_].node, path_[depth_].index}; }

  void Insert(const StoredRow* row, Node*& root, Arena& arena) {
    Slot slot{prefix_, row};
    for (int level = depth_; level >= 0; --level) {
      Node* node = path_[level].node;
      const size_t index = path_[level].index + (level == depth_ ? 0 : 1);
      if (node->size == node->capacity && node->capacity < kFanOut) node = root = Enlarge(node, arena);
      if (node->size < node->capacity) return InsertSlot(node, index, slot);
      Node* right = Split(node, index, slot, arena);
      slot = {right->slots()[0].prefix, right};
    }
    Node* left = std::exchange(root, NewNode(kFanOut, root->height + 1, arena));
    InsertSlot(root, 0, {0, left});
    InsertSlot(root, 1, slot);
  }

  void Erase(Node*& root, Arena& arena) {
    for (int level = depth_; level >= 0; --level) {
      const auto [node, index] = path_[level];
      std::copy(node->slots() + index + 1, node->slots() + node->size, node->slots() + index);
      if (--node->size != 0) break;
      if (node->previous != nullptr) node->previous->next = node->next;
      if (node->next != nullptr) node->next->previous = node->previous;
      RetireNode(node, arena);
      if (level == 0) root = nullptr;
    }
    while (root != nullptr && root->height != 0 && root->size == 1) {
      RetireNode(std::exchange(root, ChildOf(root, 0)), arena);
    }
  }

  static Node* NewNode(size_t capacity, uint32_t height, Arena& arena) {
    return new (arena.Allocate(SizeOf(capacity))) Node{0, static_cast<uint16_t>(capacity), height, nullptr, nullptr};
  }
  static Node* ChildOf(Node* node, size_t index) {
    return static_cast<Node*>(const_cast<void*>(node->slots()[index].item));
  }
  static void RetireAll(Node* node, Arena& arena) {
    for (size_t i = 0; node->height != 0 && i < node->size; ++i) RetireAll(ChildOf(node, i), arena);
    RetireNode(node, arena);
  }

 private:
  static constexpr size_t kFanOut = 32;
  // A level is added only after 16 splits of the one below.
  static constexpr size_t kMostLevels = 17;

  struct Place {
    Node* node;
    size_t index;
  };

  static size_t SizeOf(size_t capacity) { return sizeof(Node) + capacity * sizeof(Slot); }
  static void RetireNode(Node* node, Arena& arena) { arena.Retire(node, SizeOf(node->capacity)); }

  static std::string_view KeyAt(Node* node, size_t index) {
    for (; node->height != 0; index = 0) node = ChildOf(node, index);
    return static_cast<const StoredRow*>(node->slots()[index].item)->key();
  }

  // The first slot from `low` on whose prefix is at least this. It counts whole cache lines, which fetches them all at
  // once, and then within one. Neither needs a branch on the data.
  static size_t CountBelow(const Slot* slots, size_t low, size_t high, uint64_t prefix) {
    size_t line = low;
    for (size_t last = low + 3; last < high; last += 4) line += 4 * static_cast<size_t>(slots[last].prefix < prefix);
    size_t below = line;
    for (size_t i = 0; i < 3; ++i) below += static_cast<size_t>(slots[std::min(line + i, high - 1)].prefix < prefix);
    return std::min(below, high);
  }

  // The first slot from `low` on whose key is above the one sought, or equal to it unless `or_equal`.
  size_t CountBefore(Node* node, size_t low, bool or_equal) const {
    const Slot* slots = node->slots();
    size_t high = node->size;
    if (low == high || slots[high - 1].prefix < prefix_) return high;
    low = CountBelow(slots, low, high, prefix_);
    if (slots[low].prefix != prefix_) return low;
    if (prefix_ != UINT64_MAX) high = CountBelow(slots, low, high, prefix_ + 1);
    while (low < high) {
      const size_t middle = (low + high) / 2;
      const int order = KeyAt(node, middle).compare(key_);
      if (order < 0 || (order == 0 && or_equal)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  static void InsertSlot(Node* node, size_t index, Slot slot) {
    std::copy_backward(node->slots() + index, node->slots() + node->size, node->slots() + node->size + 1);
    node->slots()[index] = slot;
    ++node->size;
  }

  // Only a leaf that is the whole tree is ever small.
  static Node* Enlarge(Node* leaf, Arena& arena) {
    Node* larger = NewNode(std::min(leaf->capacity * size_t{3} + 1, kFanOut), 0, arena);
    std::copy_n(leaf->slots(), leaf->size, larger->slots());
    larger->size = leaf->size;
    RetireNode(leaf, arena);
    return larger;
  }

  static Node* Split(Node* left, size_t index, Slot slot, Arena& arena) {
    Node* right = NewNode(kFanOut, left->height, arena);
    // Keys that come in order leave full leaves behind.
    const bool appends = left->height == 0 && left->next == nullptr && index == kFanOut;
    const size_t kept = appends ? kFanOut : kFanOut / 2;
    std::copy(left->slots() + kept, left->slots() + kFanOut, right->slots());
    left->size = kept;
    right->size = kFanOut - kept;
    if (index < kept) {
      InsertSlot(left, index, slot);
    } else {
      InsertSlot(right, index - kept, slot);
    }
    if (left->height == 0) {
      right->previous = left;
      right->next = std::exchange(left->next, right);
      if (right->next != nullptr) right->next->previous = right;
    }
    return right;
  }

  std::string_view key_;
  uint64_t prefix_;
  Place path_[kMostLevels];
  int depth_ = 0;
  bool found_;
};

RowTree::Cursor RowTree::First() const {
  Node* node = root_;
  while (node != nullptr && node->height != 0) node = Editor::ChildOf(node, 0);
  return {node, 0};
}

RowTree::Cursor RowTree::Last() const {
  Node* node = root_;
  while (node != nullptr && node->height != 0) node = Editor::ChildOf(node, node->size - 1);
  return Cursor::EndOf(node);
}

RowTree::Cursor RowTree::LowerBound(std::string_view key) const {
  if (root_ == nullptr) return {};
  const Cursor at = Editor(root_, key).place();
  return at.index_ == at.leaf_->size ? Cursor(at.leaf_->next, 0) : at;
}

RowTree::Cursor RowTree::Floor(std::string_view key) const {
  if (root_ == nullptr) return {};
  const Editor search(root_, key);
  Cursor at = search.place();
  if (!search.found()) at.Previous();
  return at;
}

RowTree::Cursor RowTree::Find(std::string_view key) const {
  if (root_ == nullptr) return {};
  const Editor search(root_, key);
  return search.found() ? search.place() : Cursor();
}

void RowTree::Prefetch() const {
  if (root_ == nullptr) return;
  const size_t bytes = sizeof(Node) + std::min<size_t>(size_, 16) * sizeof(Slot);
  for (size_t at = 0; at < bytes + 48; at += 64) __builtin_prefetch(reinterpret_cast<const char*>(root_) + at);
}

const StoredRow* RowTree::Put(const StoredRow* row, Arena& arena) {
  if (root_ == nullptr) {
    root_ = Editor::NewNode(1, 0, arena);
    root_->slots()[root_->size++] = {PrefixOf(row->key()), row};
  } else if (Editor editor(root_, row->key()); editor.found()) {
    const StoredRow* old = editor.place().row();
    Replace(editor.place(), row);
    return old;
  } else {
    editor.Insert(row, root_, arena);
  }
  ++size_;
  return nullptr;
}

const StoredRow* RowTree::Remove(std::string_view key, Arena& arena) {
  if (root_ == nullptr) return nullptr;
  Editor editor(root_, key);
  if (!editor.found()) return nullptr;
  const StoredRow* row = editor.place().row();
  editor.Erase(root_, arena);
  --size_;
  return row;
}

void RowTree::Clear(Arena& arena) {
  if (root_ != nullptr) Editor::RetireAll(root_, arena);
  root_ = nullptr;
  size_ = 0;
}

}  // namespace millrace
