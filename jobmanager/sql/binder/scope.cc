#include "jobmanager/sql/binder/scope.h"

#include <algorithm>
#include <unordered_set>

#include "jobmanager/sql/parser/limits.h"

namespace millrace::sql {
namespace {

constexpr int kAmbiguous = -1;

}  // namespace

void Scope::Columns::Add(const Column& column) {
  list_.push_back(column);
  const auto [entry, added] = positions_.emplace(column.name, column.position);
  if (!added) entry->second = kAmbiguous;
}

std::vector<std::string> Scope::Columns::Names() const {
  std::vector<std::string> names;
  for (const Column& column : list_) names.push_back(column.name);
  return names;
}

std::optional<int> Scope::Columns::Find(const std::string& name, Position at) const {
  const auto found = positions_.find(name);
  if (found == positions_.end()) return std::nullopt;
  if (found->second == kAmbiguous) Refuse(at, "column '{}' is ambiguous: several columns have this name", name);
  return found->second;
}

void Scope::Columns::RequireUnique(Position at) const {
  for (const Column& column : list_) Find(column.name, at);
}

Scope::Scope(Path table, const std::vector<std::string>& names) {
  for (size_t i = 0; i < names.size(); ++i) columns_.Add({names[i], static_cast<int>(i)});
  tables_.push_back({std::move(table), columns_});
}

void Scope::Append(const Scope& right, int offset, Position at) {
  if (columns_.list().size() + right.columns_.list().size() > kMaxColumns) {
    Refuse(at, "the join has more than {} columns", kMaxColumns);
  }
  const auto add = [offset](const Columns& from, Columns& to) {
    for (const Column& column : from.list()) to.Add({column.name, column.position + offset});
  };
  add(right.columns_, columns_);
  for (const Table& table : right.tables_) {
    if (!table.name.empty() && FindTable({&table.name.back(), 1}) != nullptr) {
      Refuse(at, "FROM has two tables called '{}': give one an alias", table.name.back());
    }
    add(table.columns, tables_.emplace_back(Table{table.name}).columns);
  }
}

void Scope::Share(const std::vector<Column>& shared) {
  Columns merged;
  std::unordered_set<std::string> names;
  for (const Column& column : shared) {
    merged.Add(column);
    names.insert(column.name);
  }
  for (const Column& column : columns_.list()) {
    if (!names.contains(column.name)) merged.Add(column);
  }
  columns_ = std::move(merged);
}

const Scope::Table* Scope::FindTable(std::span<const std::string> qualifier) const {
  const auto found = std::ranges::find_if(tables_, [&](const Table& table) {
    return table.name.size() >= qualifier.size() &&
           std::equal(qualifier.rbegin(), qualifier.rend(), table.name.rbegin());
  });
  return found == tables_.end() ? nullptr : &*found;
}

std::string UniqueNames::Take(const std::string& name) {
  std::string unique = name;
  while (!attempts_.emplace(unique, 0).second) unique = name + std::to_string(attempts_[name]++);
  return unique;
}

Schema RenamedColumns(Schema columns, const std::vector<ast::Name>& names) {
  if (!names.empty() && names.size() != columns.size()) {
    Refuse(names[0].at, "the list names {} columns, but there are {}", names.size(), columns.size());
  }
  UniqueNames taken;
  for (size_t i = 0; i < names.size(); ++i) {
    columns[i].name = taken.Take(names[i].text);
    if (columns[i].name != names[i].text) Refuse(names[i].at, "the list names '{}' twice", names[i].text);
  }
  return columns;
}

}  // namespace millrace::sql
