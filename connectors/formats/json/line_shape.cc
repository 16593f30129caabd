#include "connectors/formats/json/line_shape.h"

#include <algorithm>
#include <deque>

namespace millrace::formats {
namespace {

// Lends lists of cursors, so that a shape of many members needs few.
class CursorPool {
 public:
  LineCursors* Borrow() {
    if (free_.empty()) return &lists_.emplace_back();
    LineCursors* list = free_.back();
    free_.pop_back();
    list->size = 0;
    return list;
  }
  void Return(LineCursors* list) { free_.push_back(list); }

 private:
  std::deque<LineCursors> lists_;
  std::vector<LineCursors*> free_;
};

}  // namespace

struct LineShape::Walk {
  const char* literal_start;
  size_t last_value = kLineStart;
  size_t last_member = kLineStart;
  std::vector<SlotColumn*> opened;
  std::string scratch;
};

bool LineShape::Learn(std::string_view line, const JsonToken& object, JsonReader& row_reader) {
  constexpr size_t kMostEdges = 4096;
  if (object.span > 2 * kMostEdges) return false;
  LineShape larger = *this;
  Walk walk{.literal_start = line.data()};
  larger.LearnObject(object, row_reader, kLineStart, walk);
  larger.Visit(kLineEnd, walk);
  larger.AddEdge(kLineEnd, line.substr(line.size()), walk);
  if (larger.edge_count_ > kMostEdges || !larger.SortMembers()) return false;
  *this = std::move(larger);
  return true;
}

void LineShape::LearnObject(const JsonToken& object, JsonReader& reader, size_t owner, Walk& walk) {
  if (reader.column() != nullptr && owner != kLineStart) walk.opened.push_back(reader.column());
  for (const JsonToken* key = object.first(); key != object.next(); key = key->next_key()) {
    const std::string_view name = key->Unescaped(walk.scratch);
    JsonReader* field = reader.FindField(JsonReader::Key(name));
    const auto [entry, is_new] =
        member_index_.try_emplace({owner, field, std::string(field == nullptr ? name : "")}, members_.size());
    if (is_new) members_.push_back({.reader = field != nullptr && field->column() != nullptr ? field : nullptr});
    const size_t member = entry->second;
    Visit(member, walk);

    const JsonToken& value = key->value();
    const bool is_row = field != nullptr && field->is_row();
    if (is_row && value.kind == JsonKind::kObject) {
      LearnObject(value, *field, member, walk);
    } else if (!is_row || value.kind != JsonKind::kNull) {
      const size_t quote = value.kind == JsonKind::kString ? 1 : 0;
      AddEdge(member, {value.text.data() - quote, value.text.size() + 2 * quote}, walk);
      walk.literal_start = value.text.data() + value.text.size() + quote;
    }
  }
}

void LineShape::Visit(size_t member, Walk& walk) {
  std::vector<size_t>& followers = members_[walk.last_member].followers;
  if (std::ranges::find(followers, member) == followers.end()) followers.push_back(member);
  walk.last_member = member;
}

void LineShape::AddEdge(size_t member, std::string_view value, Walk& walk) {
  const size_t size = value.data() - walk.literal_start;
  const std::string literal = std::string(walk.literal_start, size) + std::string(Edge::kPadding, '\0');
  std::vector<Edge>& edges = members_[walk.last_value].edges;
  if (std::ranges::find(edges, literal, &Edge::literal) == edges.end()) {
    edges.push_back({.literal = literal,
                     .size = size,
                     .target = member,
                     .opened = walk.opened,
                     .has_short_values = value.size() <= LineBlock::kShortValue});
    ++edge_count_;
  }
  walk.opened.clear();
  walk.last_value = member;
}

bool LineShape::SortMembers() {
  std::vector<size_t> leaders(members_.size());
  for (const Member& member : members_) {
    for (const size_t follower : member.followers) ++leaders[follower];
  }
  order_.assign(1, kLineStart);
  for (size_t done = 0; done < order_.size(); ++done) {
    for (const size_t follower : members_[order_[done]].followers) {
      if (--leaders[follower] == 0) order_.push_back(follower);
    }
  }
  return order_.size() == members_.size();
}

void LineShape::Match(const LineBlock& block, size_t first_slot, LineCursors& lines, LineFlags& matched,
                      JsonTape& tape) {
  thread_local CursorPool pool;
  const EdgeWalker walker{block, first_slot, tape};
  for (Member& member : members_) member.arrived = nullptr;
  members_[kLineStart].arrived = &(*pool.Borrow() = lines);

  for (const size_t index : order_) {
    Member& member = members_[index];
    if (member.arrived == nullptr) continue;
    LineCursors& waiting = *member.arrived;
    const auto follow = [&](Edge& edge, bool quickly) {
      Member& target = members_[edge.target];
      if (target.arrived == nullptr) target.arrived = pool.Borrow();
      LineCursors& moved = *target.arrived;
      const size_t before = moved.size;
      quickly ? walker.FollowQuickly(edge, target.reader, waiting, moved)
              : walker.FollowSlowly(edge, target.reader, waiting, moved);
      edge.hits += moved.size - before;
      for (SlotColumn* row : edge.opened) {
        uint8_t* nulls = row->nulls() + first_slot;
        for (const LineCursor cursor : std::span(moved.begin() + before, moved.end())) nulls[cursor.line] = 0;
      }
    };
    std::vector<Edge>& edges = member.edges;
    for (size_t i = 0; i < edges.size() && waiting.size > 0; ++i) {
      follow(edges[i], true);
      if (i > 0 && edges[i].hits > edges[i - 1].hits) std::swap(edges[i], edges[i - 1]);
    }
    for (size_t i = 0; i < edges.size() && waiting.size > 0; ++i) follow(edges[i], false);
    if (index == kLineEnd) {
      if (waiting.size == block.size) {
        std::fill_n(matched.begin(), block.size, 1);
      } else {
        for (const LineCursor cursor : waiting) matched[cursor.line] = 1;
      }
      const auto is_matched = [&](LineCursor cursor) { return matched[cursor.line] != 0; };
      lines.size =
          waiting.size == lines.size ? 0 : std::remove_if(lines.begin(), lines.end(), is_matched) - lines.begin();
    }
    pool.Return(&waiting);
  }
}

LineCursors LineShapes::Match(const LineBlock& block, size_t first_slot, LineFlags& matched, JsonTape& tape) {
  LineCursors lines;
  lines.size = block.size;
  for (uint32_t line = 0; line < block.size; ++line) lines.items[line] = {block.starts[line], line};
  for (size_t i = 0; i < shapes_.size() && lines.size > 0; ++i)
    shapes_[i].Match(block, first_slot, lines, matched, tape);
  credit_ = std::min<int64_t>(credit_ + static_cast<int64_t>(block.size), kMostCredit);
  return lines;
}

void LineShapes::Learn(std::string_view line, const JsonToken& object, JsonReader& row_reader) {
  const std::string_view whole_line(line.data(), line.size() + 1);
  credit_ -= kLessonPrice;
  for (LineShape& shape : shapes_) {
    if (shape.Learn(whole_line, object, row_reader)) return;
  }
  LineShape shape;
  if (!shape.Learn(whole_line, object, row_reader)) return;
  if (shapes_.size() == kMostShapes) shapes_.pop_back();
  shapes_.push_back(std::move(shape));
}

const JsonToken* ParseObjectLine(std::string_view line, JsonTape& tape) {
  const JsonParse parse = tape.Parse(line);
  const bool is_object = parse.status == JsonParse::Status::kOk && tape.root().kind == JsonKind::kObject &&
                         std::all_of(parse.stop, line.data() + line.size(), IsJsonSpace);
  return is_object ? &tape.root() : nullptr;
}

}  // namespace millrace::formats
