#pragma once

#include "jobmanager/catalog/session_catalog.h"
#include "jobmanager/sql/logical/rel.h"
#include "jobmanager/sql/parser/query_syntax.h"

// From syntax to the relational algebra. Everything here throws logical::Refusal.
namespace millrace {
struct PlanTarget;
namespace proto {
class Write;
}
}  // namespace millrace

namespace millrace::sql {

namespace ast {
struct Insert;
}

// The settings that change what a statement means.
struct BindOptions {
  enum class Lengths : uint8_t { kIgnore, kTrimAndPad, kError };

  bool batch_mode = false;
  std::string time_zone = "UTC";
  bool options_hints = true;
  // What an INSERT does with a NULL for a NOT NULL column, and with a string of the wrong length.
  bool drop_nulls = false;
  Lengths lengths = Lengths::kIgnore;
};

// A query that is bound once and read wherever it is named.
struct NamedQuery {
  logical::RelPtr rel;
  size_t table_reads = 0;
};

// What the queries of one job share, so that a table or view which they all read is one node.
struct Binder {
  // Counts one level of recursion while it lives.
  class Level {
   public:
    Level(Binder& binder, Position at);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --binder_.depth; }

   private:
    Binder& binder_;
  };

  const SessionCatalog& catalog;
  BindOptions options;

  ast::Arena arena;
  std::map<std::pair<ObjectId, Options>, NamedQuery> relations;  // By name and hinted options.
  std::vector<ObjectId> open_views;
  size_t table_reads = 0;
  size_t steps = 0;
  int depth = 0;
  int blocks = 0;
};

// The names of its columns may repeat.
logical::RelPtr BindQuery(Binder& binder, const ast::Query& query);
logical::RelPtr WithUniqueNames(const logical::RelPtr& rel);
// What a statement would read from a table or view of the catalog.
logical::RelPtr BindRelation(Binder& binder, const ObjectId& id, Position at);

// A table's computed columns and watermark, over the columns that are read.
struct TableExpressions {
  std::vector<ExprPtr> columns;  // Over the physical columns, then the metadata columns.
  int event_time = -1;
  ExprPtr watermark;  // Over `columns`.
};
// `places` says where each column, and then the watermark, was written. What it lacks is placed at `at`.
TableExpressions BindTableExpressions(Binder& binder, const ObjectId& id, const TableDefinition& table, Position at,
                                      const std::vector<Position>& places = {});

PlanTarget BindInsert(Binder& binder, const ast::Insert& insert);
// For CREATE TABLE AS: each column of `query` goes to the table's column of its name.
PlanTarget BindInsertByName(Binder& binder, const ObjectId& id, const TableDefinition& table, logical::RelPtr query,
                            Position at);
std::shared_ptr<proto::Write> BindWholeWrite(Binder& binder, const ast::ObjectName& table);

// The built-in functions, and those of the session's plugins and of `database`. Unsorted.
std::vector<std::string> BuiltInFunctionNames();
std::vector<std::string> UserFunctionNames(const SessionCatalog& catalog, const std::string& database);

// Calls `action`, and places at `at` a user's error that has no position yet.
template <typename Action>
auto At(Position at, const Action& action) {
  try {
    return action();
  } catch (const logical::Refusal&) {
    throw;
  } catch (const Error& error) {
    if (error.fault() != Fault::kUser) throw;
    throw logical::Refusal(at, error.what());
  }
}

}  // namespace millrace::sql
