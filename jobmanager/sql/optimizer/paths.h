#pragma once

#include <set>

#include "jobmanager/sql/logical/expressions.h"

// Columns and the fields inside them, as pruning names them.
namespace millrace::logical {

// A column, then a field of it, then a field of that.
using Path = std::vector<int>;

std::optional<Path> AsPath(const Expr& expr);
// The field of `value` that `path` names from its position `from` on.
ExprPtr Follow(ExprPtr value, const Path& path, size_t from);
// The column or field of `schema` that `path` names.
const Field& FieldAt(const Schema& schema, const Path& path);

// Paths in order. One that lies inside another is left out.
class PathSet {
 public:
  void Add(const Path& path);
  void AddReadBy(const Expr& expr);
  bool Reads(int column) const;
  // `schema` with only these columns and fields.
  Schema Narrowed(const Schema& schema) const;

  const std::set<Path>& paths() const { return paths_; }
  auto begin() const { return paths_.begin(); }
  auto end() const { return paths_.end(); }

 private:
  std::set<Path> paths_;
};

}  // namespace millrace::logical
