#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/formats/json/json_reader.h"
#include "connectors/formats/records/line_block.h"

namespace millrace::formats {

// What the lines of a JSON stream look like, learnt from some of them: which bytes lead from each value to the next.
//
// Those bytes are keys, punctuation, white space and ROWs that are null. They came from valid lines, so a line that
// follows any path through the shape, with a valid value at each stop, is valid too. All paths have their keys in one
// order, so none has a key twice.
class LineShape {
 public:
  struct Edge {
    static constexpr size_t kPadding = 32;

    std::string literal;  // With kPadding more bytes.
    size_t size = 0;
    size_t target = 0;
    // The wanted ROWs whose objects the literal opens.
    std::vector<SlotColumn*> opened;
    // A guess, from the value that it was learnt with.
    bool has_short_values = false;
    uint64_t hits = 0;
  };
  // A key of one object.
  struct Member {
    // nullptr if the value is only checked.
    JsonReader* reader = nullptr;
    // From the end of its value, the busiest first.
    std::vector<Edge> edges;
    // The members that have come right after it.
    std::vector<size_t> followers;
    // During Match.
    LineCursors* arrived = nullptr;
  };
  static constexpr size_t kLineStart = 0;
  static constexpr size_t kLineEnd = 1;

  // Adds a line, with its '\n', that holds only `object`. Returns false, and changes nothing, if its keys come in
  // another order than the others' or the shape is full.
  bool Learn(std::string_view line, const JsonToken& object, JsonReader& row_reader);

  // Takes out of `lines`, whose cursors are at their starts, those that have this shape, and fills their slots.
  void Match(const LineBlock& block, size_t first_slot, LineCursors& lines, LineFlags& matched, JsonTape& tape);

 private:
  struct Walk;

  void LearnObject(const JsonToken& object, JsonReader& reader, size_t owner, Walk& walk);
  void Visit(size_t member, Walk& walk);
  void AddEdge(size_t member, std::string_view value, Walk& walk);
  bool SortMembers();

  std::vector<Member> members_{2};
  // By the member that holds the object, and the declared field or else the key.
  std::map<std::tuple<size_t, const JsonReader*, std::string>, size_t> member_index_;
  // Each member before its followers.
  std::vector<size_t> order_;
  size_t edge_count_ = 0;
};

// The shapes of one stream. Each order of keys needs one, and a line is tried on each in turn.
class LineShapes {
 public:
  // Gives the lines that have none of them.
  LineCursors Match(const LineBlock& block, size_t first_slot, LineFlags& matched, JsonTape& tape);
  // Learning a line takes as long as reading many. It is paid for by the lines read, so input with no shape loses
  // little.
  bool may_learn() const { return credit_ >= kLessonPrice; }
  // `line` is without its '\n'.
  void Learn(std::string_view line, const JsonToken& object, JsonReader& row_reader);

 private:
  static constexpr size_t kMostShapes = 4;
  static constexpr int64_t kLessonPrice = 2048;
  static constexpr int64_t kMostCredit = 32 * kLessonPrice;

  std::vector<LineShape> shapes_;
  int64_t credit_ = kMostCredit;
};

// The line's object, if it holds one and nothing else; or nullptr.
const JsonToken* ParseObjectLine(std::string_view line, JsonTape& tape);

// Moves the lines that have the edge's literal and then a valid value from `from` to `to`. The quick way knows only
// the usual spellings of the usual types.
struct EdgeWalker {
  void FollowQuickly(const LineShape::Edge& edge, JsonReader* reader, LineCursors& from, LineCursors& to) const;
  void FollowSlowly(const LineShape::Edge& edge, JsonReader* reader, LineCursors& from, LineCursors& to) const;

  const LineBlock& block;
  size_t first_slot;
  JsonTape& tape;
};

}  // namespace millrace::formats
