#include "common/functions/scalar/json_path.h"

#include <algorithm>
#include <span>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/digits.h"
#include "common/values/numbers.h"

namespace millrace {
namespace {

using Text = std::string_view;
using Values = std::vector<const JsonToken*>;
using Steps = std::vector<JsonPath::Step>;

// A path from the current value or from the root, or a literal.
struct Operand {
  char anchor = 0;  // '@', '$', or 0 for a literal.
  Steps steps;
  JsonKind kind = JsonKind::kNull;
  std::string text;
};

struct Filter {
  std::string op;  // "&&", "||" or "!" over `terms`; a comparison of `operands`; or "" for the existence of one.
  std::vector<Filter> terms;
  std::vector<Operand> operands;
};

}  // namespace

struct JsonPath::Step {
  enum class Kind : uint8_t { kMembers, kIndices, kSlice, kAll, kDescend, kFilter };

  bool is_single() const {
    return (kind == Kind::kMembers || kind == Kind::kIndices) && names.size() + indices.size() == 1;
  }

  Kind kind = Kind::kMembers;
  std::vector<std::string> names;
  std::vector<int64_t> indices;  // For a slice, its start and end.
  Filter filter;
};

namespace {

using Kind = JsonPath::Step::Kind;

// Throws Error for a malformed path.
class PathParser {
 public:
  explicit PathParser(Text text) : rest_(text) {}

  Steps Whole() {
    Steps steps;
    if (!Consume(rest_, '$') && !rest_.starts_with('[')) steps.push_back(Member(".["));
    AddSteps(".[", steps);
    Require(rest_.empty());
    return steps;
  }

 private:
  static constexpr int kMostParts = 200;

  static void Require(bool holds) {
    if (!holds) Fail(Fault::kData, "malformed path");
  }
  bool Take(Text token) {
    while (Consume(rest_, ' ')) {
    }
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  Text TakeUntil(Text stops) {
    const Text taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  JsonPath::Step Member(Text stops) {
    const Text name = TakeUntil(stops);
    Require(!name.empty() && name.find(' ') == Text::npos);
    return name == "*" ? JsonPath::Step{Kind::kAll} : JsonPath::Step{Kind::kMembers, {std::string(name)}};
  }

  void AddSteps(Text stops, Steps& steps) {
    while (rest_.starts_with('.') || rest_.starts_with('[')) {
      Require(++parts_ <= kMostParts);
      if (Consume(rest_, '.') && Consume(rest_, '.')) steps.push_back({Kind::kDescend});
      steps.push_back(Consume(rest_, '[') ? Bracketed() : Member(stops));
    }
  }

  std::optional<std::string> Quoted() {
    const char quote = Take("'") ? '\'' : Take("\"") ? '"' : '\0';
    if (quote == 0) return std::nullopt;
    std::string text;
    for (; !Consume(rest_, quote); rest_.remove_prefix(1)) {
      Consume(rest_, '\\');
      Require(!rest_.empty());
      text += rest_[0];
    }
    return text;
  }

  int64_t Index(std::optional<int64_t> if_absent) {
    const Text text = Trim(TakeUntil(",:]"));
    int64_t index = if_absent.value_or(0);
    Require((text.empty() && if_absent) || (ParseInteger(text, index) && FitsInteger(index, TypeId::kInt)));
    return index;
  }

  JsonPath::Step Bracketed() {
    JsonPath::Step step{Kind::kAll};
    if (Take("?")) {
      step = {.kind = Kind::kFilter, .filter = Primary()};
    } else if (std::optional<std::string> name = Quoted()) {
      for (step.kind = Kind::kMembers; name; name = Take(",") ? Quoted() : std::nullopt) step.names.push_back(*name);
    } else if (rest_.find(':') < rest_.find(']')) {
      step = {.kind = Kind::kSlice, .indices = {Index(0)}};
      Require(Take(":"));
      step.indices.push_back(Index(INT32_MAX));
    } else if (!Take("*")) {
      for (step.kind = Kind::kIndices; step.indices.empty() || Take(",");) step.indices.push_back(Index(std::nullopt));
    }
    Require(Take("]"));
    return step;
  }

  Filter Joined(Text op) {
    Filter filter{std::string(op)};
    do {
      filter.terms.push_back(op == "||" ? Joined("&&") : Primary());
    } while (Take(op));
    return filter;
  }

  Filter Primary() {
    Require(++parts_ <= kMostParts);
    if (Take("!")) return {"!", {Primary()}};
    if (Take("(")) {
      Filter inner = Joined("||");
      Require(Take(")"));
      return inner;
    }
    Filter filter{.operands = {NextOperand()}};
    for (const Text op : {"==", "!=", "<=", ">=", "<", ">"}) {
      if (!Take(op)) continue;
      filter.op = op;
      filter.operands.push_back(NextOperand());
      return filter;
    }
    return filter;
  }

  Operand NextOperand() {
    constexpr Text kStops = ".[ )],=!<>&|";
    if (std::optional<std::string> text = Quoted()) return {.kind = JsonKind::kString, .text = *text};
    Operand operand{Take("@") ? '@' : Take("$") ? '$' : '\0'};
    if (operand.anchor != 0) {
      AddSteps(kStops, operand.steps);
      return operand;
    }
    operand.text = TakeUntil(kStops.substr(1));
    double number = 0;
    if (operand.text == "true" || operand.text == "false") operand.kind = JsonKind::kBoolean;
    if (ParseDouble(operand.text, number)) operand.kind = JsonKind::kNumber;
    Require(operand.kind != JsonKind::kNull || operand.text == "null");
    return operand;
  }

  Text rest_;
  int parts_ = 0;
};

template <typename Visit>
void ForEachChild(const JsonToken& parent, Visit visit) {
  for (const JsonToken* child = parent.first(); child != parent.next(); child = child->next()) {
    if (parent.kind == JsonKind::kObject) ++child;
    visit(*child);
  }
}

int64_t CountChildren(const JsonToken& parent) {
  int64_t count = 0;
  ForEachChild(parent, [&](const JsonToken&) { ++count; });
  return count;
}

class Walker {
 public:
  explicit Walker(const JsonToken& root) : root_(root) {}

  void Walk(const JsonToken& at, std::span<const JsonPath::Step> steps, Values& out) {
    // Each `..` multiplies the work by the document's depth.
    constexpr int64_t kMostVisits = 100'000'000;
    if (++visits_ > kMostVisits) Fail(Fault::kData, "A JSON path is too costly to follow in this document.");
    if (steps.empty()) return out.push_back(&at);
    const JsonPath::Step& step = steps[0];
    const auto go_on = [&](const JsonToken& child) { Walk(child, steps.subspan(1), out); };
    switch (step.kind) {
      case Kind::kMembers:
        for (const std::string& name : step.names) {
          if (const JsonToken* member = at.Find(name)) go_on(*member);
        }
        return;
      case Kind::kIndices:
        for (const int64_t index : step.indices) WalkRange(at, index, index == -1 ? INT32_MAX : index + 1, steps, out);
        return;
      case Kind::kSlice:
        return WalkRange(at, step.indices[0], step.indices[1], steps, out);
      case Kind::kAll:
        return ForEachChild(at, go_on);
      case Kind::kDescend:
        if (steps[1].kind != Kind::kFilter || at.kind == JsonKind::kObject) go_on(at);
        return ForEachChild(at, [&](const JsonToken& child) { Walk(child, steps, out); });
      case Kind::kFilter: {
        const auto try_one = [&](const JsonToken& candidate) {
          if (Holds(step.filter, candidate)) go_on(candidate);
        };
        return at.kind == JsonKind::kObject ? try_one(at) : ForEachChild(at, try_one);
      }
    }
  }

 private:
  void WalkRange(const JsonToken& at, int64_t from, int64_t to, std::span<const JsonPath::Step> steps, Values& out) {
    if (at.kind != JsonKind::kArray) return;
    const int64_t size = from < 0 || to < 0 ? CountChildren(at) : 0;
    int64_t index = 0;
    ForEachChild(at, [&](const JsonToken& element) {
      if (index >= (from < 0 ? from + size : from) && index < (to < 0 ? to + size : to))
        Walk(element, steps.subspan(1), out);
      ++index;
    });
  }

  std::optional<JsonToken> ValueOf(const Operand& operand, const JsonToken& current) {
    if (operand.anchor == 0) return JsonToken{operand.text, 1, operand.kind, false};
    Values found;
    Walk(operand.anchor == '@' ? current : root_, operand.steps, found);
    return found.empty() ? std::nullopt : std::optional(*found[0]);
  }

  static std::partial_ordering Order(const JsonToken& a, const JsonToken& b) {
    double numbers[2] = {};
    std::string scratch[2];
    if ((a.kind == JsonKind::kNumber || b.kind == JsonKind::kNumber) && ParseDouble(a.text, numbers[0]) &&
        ParseDouble(b.text, numbers[1])) {
      return numbers[0] <=> numbers[1];
    }
    return a.kind == b.kind ? a.Unescaped(scratch[0]) <=> b.Unescaped(scratch[1]) : std::partial_ordering::unordered;
  }

  bool Holds(const Filter& filter, const JsonToken& current) {
    const auto holds = [&](const Filter& term) { return Holds(term, current); };
    const std::string& op = filter.op;
    if (op == "&&") return std::ranges::all_of(filter.terms, holds);
    if (op == "||" || op == "!") return std::ranges::any_of(filter.terms, holds) == (op == "||");
    const std::optional<JsonToken> left = ValueOf(filter.operands[0], current);
    if (op.empty()) return left.has_value();
    const std::optional<JsonToken> right = ValueOf(filter.operands[1], current);
    const std::partial_ordering order = left && right ? Order(*left, *right) : std::partial_ordering::unordered;
    if (op == "!=") return std::is_neq(order);
    return (op[0] == '<' && std::is_lt(order)) || (op[0] == '>' && std::is_gt(order)) ||
           (op.back() == '=' && std::is_eq(order));
  }

  const JsonToken& root_;
  int64_t visits_ = 0;
};

}  // namespace

JsonPath::JsonPath(Text text) {
  text = Trim(text);
  const Text mode = text.substr(0, text.find(' '));
  is_lax_ = EqualsIgnoreCase(mode, "lax") && mode != text;
  if (is_lax_ || (EqualsIgnoreCase(mode, "strict") && mode != text)) text = Trim(text.substr(mode.size()));
  counts_ = text.ends_with(".length()") || text.ends_with(".size()");
  try {
    steps_ = PathParser(counts_ ? text.substr(0, text.rfind('.')) : text).Whole();
  } catch (const Error&) {
    is_valid_ = false;
  }
}

JsonPath::~JsonPath() = default;

const JsonPath::Selection& JsonPath::Select(const JsonToken& root) {
  const auto single = static_cast<size_t>(std::ranges::find_if_not(steps_, &Step::is_single) - steps_.begin());
  Values& values = selection_.values;
  Walker walker(root);
  values.clear();
  walker.Walk(root, std::span(steps_).first(single), values);
  selection_.kind = values.empty() ? Selection::Kind::kMissing : Selection::Kind::kOne;
  if (single < steps_.size()) {
    const JsonToken* start = values.empty() ? nullptr : values[0];
    const bool takes_any = steps_[single].kind == Kind::kAll || steps_[single].kind == Kind::kDescend;
    const bool fits = start != nullptr && (takes_any || start->kind == JsonKind::kArray ||
                                           (start->kind == JsonKind::kObject && steps_[single].indices.empty()));
    selection_.kind = fits || is_lax_ ? Selection::Kind::kList : Selection::Kind::kMissing;
    values.clear();
    if (fits) walker.Walk(*start, std::span(steps_).subspan(single), values);
  }
  if (counts_ && selection_.kind != Selection::Kind::kMissing) {
    const bool is_list = selection_.kind == Selection::Kind::kList;
    selection_.kind =
        is_list || values[0]->kind >= JsonKind::kArray ? Selection::Kind::kOne : Selection::Kind::kMissing;
    count_text_ = std::to_string(is_list ? std::ssize(values) : CountChildren(*values[0]));
    count_ = {count_text_, 1, JsonKind::kNumber, false};
    values.assign(1, &count_);
  }
  return selection_;
}

}  // namespace millrace
