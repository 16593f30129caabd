#include <algorithm>

#include "common/base/text.h"
#include "common/values/value_text.h"
#include "jobmanager/sql/binder/rules.h"
#include "jobmanager/sql/parser/limits.h"

namespace millrace::sql {
namespace {

using Kind = Expression::Kind;

constexpr size_t kLongestQualifier = 3;

const Expression& ColumnNode(Binder& binder, const Scope::Column& column, int level, Position at) {
  return NewNode(binder,
                 {.kind = Kind::kColumn, .at = at, .name = column.name, .column = column.position, .level = level});
}

const Expression& FieldNode(Binder& binder, const Expression& row, const std::string& field) {
  return NewNode(binder, {.kind = Kind::kField, .at = row.at, .name = field, .args = {&row}});
}

// The column that the start of a path names, and how many parts that takes.
std::optional<std::pair<int, size_t>> FindInScope(const Scope& scope, const Path& path, Position at) {
  for (size_t parts = std::min(path.size() - 1, kLongestQualifier); parts > 0; --parts) {
    const Scope::Table* table = scope.FindTable({path.data(), parts});
    if (table == nullptr) continue;
    if (const std::optional<int> position = table->columns.Find(path[parts], at)) return {{*position, parts + 1}};
  }
  if (const std::optional<int> position = scope.columns().Find(path[0], at)) return {{*position, 1}};
  return std::nullopt;
}

// As in Flink, a field of a ROW column may be named without the column, if no other that is as near has its name.
const Expression* FindNestedField(Block& block, const Expression& name) {
  Binder& binder = block.context.binder;
  const Scope::Table* table = name.path.size() > 1 ? block.scope.FindTable({name.path.data(), 1}) : nullptr;
  const std::span<const std::string> path = std::span(name.path).subspan(table != nullptr ? 1 : 0);
  const Schema& schema = (block.ungrouped ? block.ungrouped : block.rel)->schema;
  std::vector<std::pair<const Expression*, const Type*>> rows;
  for (const Scope::Column& column : (table != nullptr ? table->columns : block.scope.columns()).list()) {
    const Type& type = schema[column.position].type;
    if (type.id() == TypeId::kRow) rows.emplace_back(&ColumnNode(binder, column, 0, name.at), &type);
  }
  const Expression* found = nullptr;
  while (found == nullptr && !rows.empty()) {
    for (const auto& [row, type] : std::exchange(rows, {})) {
      for (const Field& field : type->fields()) {
        if (field.type.id() == TypeId::kRow) rows.emplace_back(&FieldNode(binder, *row, field.name), &field.type);
        if (field.name != path[0]) continue;
        if (found != nullptr) Refuse(name.at, "'{}' is ambiguous: several ROW columns have such a field", path[0]);
        found = &FieldNode(binder, *row, field.name);
      }
    }
  }
  for (size_t i = 1; found != nullptr && i < path.size(); ++i) found = &FieldNode(binder, *found, path[i]);
  return found;
}

[[noreturn]] void RefuseUnknownName(const Block& innermost, const Path& path, Position at) {
  std::vector<std::string> candidates;
  for (const Block* block = &innermost; block != nullptr; block = block->context.outer) {
    for (size_t parts = std::min(path.size() - 1, kLongestQualifier); parts > 0; --parts) {
      if (const Scope::Table* table = block->scope.FindTable({path.data(), parts})) {
        Refuse(at, "'{}' has no column '{}'.{}", path[parts - 1], Excerpt(path[parts]),
               DidYouMean(path[parts], table->columns.Names()));
      }
    }
    for (const Scope::Column& column : block->scope.columns().list()) candidates.push_back(column.name);
    for (const Scope::Table& table : block->scope.tables()) {
      if (path.size() > 1 && !table.name.empty()) candidates.push_back(table.name.back());
    }
  }
  Refuse(at, "there is no {} '{}'.{}", path.size() > 1 ? "table or column" : "column", Excerpt(path[0]),
         DidYouMean(path[0], candidates));
}

int Intern(Block& block, const std::string& key) {
  return block.identities.emplace(key, static_cast<int>(block.identities.size())).first->second;
}

void AppendIdentity(Block& block, const Expression* node, std::string& key) {
  key += node == nullptr ? "," : fmt::format("{},", Identify(block, *node));
}

std::string IdentityKey(Block& block, const Expression& node) {
  if (node.kind == Kind::kColumn) return fmt::format("column {} {}", node.level, node.column);
  if (node.kind == Kind::kLiteral) {
    const Expr& literal = *node.literal;
    return fmt::format("literal {} {}", literal.type.ToString(),
                       ValuePrinter({}, ValuePrinter::Bytes::kAsHex).Print(literal.type, *literal.literal, 0));
  }
  std::string key = fmt::format("{} {} {} ", static_cast<int>(node.kind), node.name.size(), node.name);
  for (const Expression* arg : node.args) AppendIdentity(block, arg, key);
  if (node.query != nullptr) key += fmt::format("{}", static_cast<const void*>(node.query));
  if (node.kind == Kind::kCast) key += node.type.ToString();
  if (node.kind == Kind::kFunction && node.path.size() > 1) key += Join(node.path, ".");
  if (const ast::CallClauses* clauses = node.clauses) {
    key += fmt::format(";{}{}", clauses->distinct, clauses->keep_nulls ? static_cast<int>(*clauses->keep_nulls) : -1);
    AppendIdentity(block, clauses->filter, key += ' ');
    if (clauses->over) key += std::to_string(IdentifyWindow(block, ResolveWindow(block, *clauses->over)));
  }
  return key;
}

}  // namespace

Binder::Level::Level(Binder& binder, Position at) : binder_(binder) {
  if (binder.depth >= kMaxBindingDepth) {
    Refuse(at, "the statement nests or chains more than {} operations, counting those of its views", kMaxBindingDepth);
  }
  if (++binder.steps > kMaxBindingSteps)
    Refuse(at, "the statement takes more than {} steps to check", kMaxBindingSteps);
  ++binder.depth;
}

Expression& NewNode(Binder& binder, Expression node) { return binder.arena.expressions.emplace_back(std::move(node)); }

const Expression& ResolveName(Block& block, const Expression& name) {
  Binder& binder = block.context.binder;
  const Path& path = name.path;
  int level = 0;
  for (const Block* owner = &block; owner != nullptr; owner = owner->context.outer, ++level) {
    const auto found = FindInScope(owner->scope, path, name.at);
    if (!found) {
      // A table hides those of its name further out.
      if (path.size() > 1 && owner->scope.FindTable({path.data(), 1}) != nullptr) break;
      continue;
    }
    const auto [position, parts] = *found;
    const Expression* node = &ColumnNode(binder, {path[parts - 1], position}, level, name.at);
    for (size_t i = parts; i < path.size(); ++i) node = &FieldNode(binder, *node, path[i]);
    return *node;
  }
  if (path.size() == 1 && EqualsIgnoreCase(path[0], "PI")) {
    return NewNode(binder, {.kind = Kind::kOperator, .at = name.at, .name = "PI"});
  }
  if (const Expression* field = FindNestedField(block, name)) return *field;
  RefuseUnknownName(block, path, name.at);
}

std::vector<ast::SelectItem> ExpandStar(Block& block, const Expression& star) {
  Binder& binder = block.context.binder;
  std::vector<ast::SelectItem> items;
  const Scope::Table* table = star.path.empty() ? nullptr : block.scope.FindTable(star.path);
  if (star.path.empty() || table != nullptr) {
    if (block.scope.tables().empty()) Refuse(star.at, "SELECT * needs a FROM clause");
    for (const Scope::Table& read : block.scope.tables()) {
      if (table == nullptr || table == &read) read.columns.RequireUnique(star.at);
    }
    for (const Scope::Column& column : (table ? table->columns : block.scope.columns()).list()) {
      items.push_back({&ColumnNode(binder, column, 0, star.at), column.name});
    }
    return items;
  }
  const Expression& row = ResolveName(block, star);
  const Type type = BindExpression(block, row)->type;
  if (type.id() != TypeId::kRow) Refuse(star.at, "'{}' is {}, which has no fields", star.path.back(), type.ToString());
  for (const Field& field : type.fields()) items.push_back({&FieldNode(binder, row, field.name), field.name});
  return items;
}

int Identify(Block& block, const Expression& node) {
  if (const auto known = block.known_identities.find(&node); known != block.known_identities.end())
    return known->second;
  const Binder::Level level(block.context.binder, node.at);
  const int identity =
      node.kind == Kind::kName ? Identify(block, ResolveName(block, node)) : Intern(block, IdentityKey(block, node));
  block.known_identities.emplace(&node, identity);
  return identity;
}

ast::Window ResolveWindow(const Block& block, const ast::Window& window) {
  if (window.base.empty()) return window;
  const Binder::Level level(block.context.binder, window.at);
  std::vector<std::string> names;
  for (size_t i = 0; block.windows != nullptr && i < block.windows->size(); ++i) {
    const auto& [name, named] = (*block.windows)[i];
    names.push_back(name.text);
    if (name.text != window.base || &named == &window) continue;
    ast::Window resolved = ResolveWindow(block, named);
    if (!window.partition.empty() || (!window.order.empty() && !resolved.order.empty()) ||
        (window.frame && resolved.frame)) {
      Refuse(window.at, "a window may add ORDER BY and a frame to '{}', but cannot change it", window.base);
    }
    if (!window.order.empty()) resolved.order = window.order;
    if (window.frame) resolved.frame = window.frame;
    resolved.at = window.at;
    return resolved;
  }
  Refuse(window.at, "there is no window '{}'.{}", Excerpt(window.base), DidYouMean(window.base, names));
}

int IdentifyWindow(Block& block, const ast::Window& resolved) {
  std::string key = "window ";
  for (const Expression* value : resolved.partition) AppendIdentity(block, value, key);
  for (const ast::OrderItem& item : resolved.order) {
    AppendIdentity(block, item.value, key += fmt::format(";{}{}", item.descending, item.nulls_first));
  }
  if (const std::optional<ast::Frame>& frame = resolved.frame) {
    for (const ast::FrameBound& bound : {frame->lower, frame->upper}) {
      AppendIdentity(block, bound.offset, key += fmt::format("|{}{} ", frame->rows, static_cast<int>(bound.kind)));
    }
  }
  return Intern(block, key);
}

void Walk(Block& block, const Expression& node, const std::function<bool(const Expression&)>& visit) {
  const Binder::Level level(block.context.binder, node.at);
  if (!visit(node)) return;
  for (const Expression* arg : node.args) Walk(block, *arg, visit);
  if (node.clauses == nullptr) return;
  if (node.clauses->filter != nullptr) Walk(block, *node.clauses->filter, visit);
  if (!node.clauses->over) return;
  const ast::Window window = ResolveWindow(block, *node.clauses->over);
  for (const Expression* key : window.partition) Walk(block, *key, visit);
  for (const ast::OrderItem& item : window.order) Walk(block, *item.value, visit);
}

bool Holds(Block& block, const Expression& node, bool (*is_sought)(const Expression&)) {
  bool found = false;
  Walk(block, node, [&](const Expression& part) {
    found |= is_sought(part);
    return !found;
  });
  return found;
}

}  // namespace millrace::sql
