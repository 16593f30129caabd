#pragma once

#include <span>
#include <unordered_map>

#include "jobmanager/sql/parser/query_syntax.h"

namespace millrace::sql {

// The names that a FROM clause gives to the columns of its rows.
class Scope {
 public:
  struct Column {
    std::string name;
    int position = 0;
  };

  class Columns {
   public:
    void Add(const Column& column);
    const std::vector<Column>& list() const { return list_; }
    std::vector<std::string> Names() const;
    // Refuses a name that several have.
    std::optional<int> Find(const std::string& name, Position at) const;
    void RequireUnique(Position at) const;

   private:
    std::vector<Column> list_;
    std::unordered_map<std::string, int> positions_;
  };

  struct Table {
    Path name;  // An alias, a full name, or nothing.
    Columns columns;
  };

  Scope() = default;
  Scope(Path table, const std::vector<std::string>& names);

  // Adds the right side of a join, whose columns start at `offset`.
  void Append(const Scope& right, int offset, Position at);
  // Puts the columns of USING first, in place of the others of their names.
  void Share(const std::vector<Column>& shared);

  // What * and names without a table stand for.
  const Columns& columns() const { return columns_; }
  const std::vector<Table>& tables() const { return tables_; }
  // The table whose name ends in `qualifier`, or nullptr.
  const Table* FindTable(std::span<const std::string> qualifier) const;

 private:
  Columns columns_;
  std::vector<Table> tables_;
};

// Makes names unique as Flink does: id, id0, id1.
class UniqueNames {
 public:
  void Reserve(const std::string& name) { attempts_.emplace(name, 0); }
  std::string Take(const std::string& name);

 private:
  std::unordered_map<std::string, int> attempts_;
};

// The columns under the names that a list gives them, unless it is empty.
Schema RenamedColumns(Schema columns, const std::vector<ast::Name>& names);

}  // namespace millrace::sql
