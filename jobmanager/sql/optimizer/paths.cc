#include "jobmanager/sql/optimizer/paths.h"

#include <algorithm>

#include "common/functions/bind.h"

namespace millrace::logical {
namespace {

bool StartsWith(const Path& path, const Path& prefix) {
  return path.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), path.begin());
}

Schema NarrowedUnder(const Schema& fields, const std::set<Path>& paths, Path& prefix) {
  Schema kept;
  for (int i = 0; i < std::ssize(fields); ++i) {
    prefix.push_back(i);
    if (const auto first = paths.lower_bound(prefix); first != paths.end() && StartsWith(*first, prefix)) {
      const Type& type = fields[i].type;
      const bool whole = *first == prefix;
      kept.push_back(
          {fields[i].name,
           whole ? type : Type::Row(NarrowedUnder(type.fields(), paths, prefix)).WithNullable(type.nullable())});
    }
    prefix.pop_back();
  }
  return kept;
}

}  // namespace

std::optional<Path> AsPath(const Expr& expr) {
  if (expr.IsColumn()) return Path{expr.column};
  std::optional<Path> path = expr.IsCall("FIELD") ? AsPath(*expr.args[0]) : std::nullopt;
  if (path) path->push_back(static_cast<int>(*AsInt64(*expr.args[1])));
  return path;
}

ExprPtr Follow(ExprPtr value, const Path& path, size_t from) {
  for (size_t i = from; i < path.size(); ++i) value = BindCall("FIELD", {value, Int64Literal(Type::Int(), path[i])});
  return value;
}

const Field& FieldAt(const Schema& schema, const Path& path) {
  const Field* field = &schema[path[0]];
  for (size_t i = 1; i < path.size(); ++i) field = &field->type.fields()[path[i]];
  return *field;
}

void PathSet::Add(const Path& path) {
  auto next = paths_.upper_bound(path);
  if (next != paths_.begin() && StartsWith(path, *std::prev(next))) return;
  while (next != paths_.end() && StartsWith(*next, path)) next = paths_.erase(next);
  paths_.insert(next, path);
}

void PathSet::AddReadBy(const Expr& expr) {
  if (const std::optional<Path> path = AsPath(expr)) return Add(*path);
  for (const ExprPtr& arg : expr.args) AddReadBy(*arg);
}

bool PathSet::Reads(int column) const {
  const auto first = paths_.lower_bound({column});
  return first != paths_.end() && (*first)[0] == column;
}

Schema PathSet::Narrowed(const Schema& schema) const {
  Path prefix;
  return NarrowedUnder(schema, paths_, prefix);
}

}  // namespace millrace::logical
