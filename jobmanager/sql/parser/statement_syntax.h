#pragma once

#include <variant>

#include "jobmanager/sql/parser/query_syntax.h"

// The syntax tree of statements. Expressions and queries that the catalog stores are kept as text.
namespace millrace::sql::ast {

struct Column {
  // kNameOnly orders the columns of CREATE TABLE AS.
  enum class Kind : uint8_t { kPhysical, kComputed, kMetadata, kNameOnly };

  Kind kind = Kind::kPhysical;
  Name name;
  Type type;
  std::string expression;
  std::optional<std::string> metadata_key;
  bool is_virtual = false;
  std::optional<std::string> comment;
  // Where ALTER TABLE puts it.
  bool first = false;
  std::optional<Name> after;
};

struct Watermark {
  Name column;
  std::string expression;
};

struct PrimaryKey {
  Position at;
  std::string name;
  std::vector<Name> columns;
};

// What stands between the brackets of CREATE TABLE.
struct TableElements {
  std::vector<Column> columns;
  std::optional<Watermark> watermark;
  std::optional<PrimaryKey> primary_key;
};

struct Like {
  enum class Merge : uint8_t { kIncluding, kExcluding, kOverwriting };

  ObjectName source;
  Merge constraints = Merge::kIncluding;
  Merge partitions = Merge::kIncluding;
  Merge generated = Merge::kIncluding;
  Merge metadata = Merge::kIncluding;
  Merge options = Merge::kOverwriting;
  Merge watermarks = Merge::kIncluding;
};

// What all CREATE statements share.
struct Creation {
  enum class IfExists : uint8_t { kRefuse, kKeep, kReplace };

  ObjectName name;
  bool temporary = false;
  IfExists if_exists = IfExists::kRefuse;
};

struct CreateTable : Creation {
  bool must_exist = false;  // REPLACE TABLE.
  TableElements elements;
  std::optional<std::string> comment;
  std::vector<Name> partition_keys;
  Options options;
  std::optional<Like> like;
  const Query* query = nullptr;
};

struct ViewQuery {
  const Query* query = nullptr;
  std::string text;
};

struct CreateView : Creation {
  std::vector<Name> columns;
  std::optional<std::string> comment;
  ViewQuery body;
};

struct CreateDatabase : Creation {
  std::optional<std::string> comment;
  Options options;
};

struct CreateFunction : Creation {
  std::string implementation;
  std::vector<std::string> plugins;
};

enum class ObjectKind : uint8_t { kTable, kView, kDatabase, kFunction };

struct Drop {
  ObjectKind kind = ObjectKind::kTable;
  ObjectName name;
  bool temporary = false;
  bool if_exists = false;
  bool cascade = false;
};

struct Alter {
  enum class Action : uint8_t {
    kRename,          // To `new_name`.
    kRenameColumn,    // `columns[0]` to `columns[1]`.
    kAdd,             // `elements`.
    kModify,          // `elements`.
    kDropColumns,     // `columns`.
    kDropPrimaryKey,  // Called `constraint`, unless that is "".
    kDropWatermark,
    kSetOptions,    // `options`.
    kResetOptions,  // The keys of `options`.
    kRedefine,      // A view's `body`.
  };

  ObjectKind kind = ObjectKind::kTable;
  ObjectName name;
  bool if_exists = false;
  Action action = Action::kRename;
  ObjectName new_name;
  std::vector<Name> columns;
  TableElements elements;
  std::string constraint;
  Options options;
  ViewQuery body;
};

struct Use {
  ObjectName name;
  bool catalog = false;
};

struct Show {
  enum class What : uint8_t {
    kCatalogs,
    kCurrentCatalog,
    kDatabases,
    kCurrentDatabase,
    kTables,
    kViews,
    kColumns,  // DESCRIBE too.
    kCreateTable,
    kCreateView,
    kFunctions,
    kUserFunctions,
    kModules,
    kFullModules,
    kPlugins,
    kJobs,
    kSettings,
  };
  struct Filter {
    std::string function;  // LIKE or ILIKE.
    std::string pattern;
    bool negated = false;
  };

  What what = What::kTables;
  ObjectName name;  // What is shown, or its container. The path is empty if none is named.
  std::optional<Filter> filter;
};

struct Set {
  std::string key;
  std::string value;
};

struct Reset {
  std::optional<std::string> key;
};

struct Insert {
  ObjectName table;
  bool overwrite = false;
  std::vector<Hint> hints;
  std::vector<std::pair<Name, const Expression*>> partition;  // A dynamic key has no value.
  std::vector<Name> columns;
  const Query* query = nullptr;
};

// A query, an INSERT or a statement set: what becomes one job.
struct Job {
  const Query* query = nullptr;
  std::vector<Insert> inserts;
};

struct BeginStatementSet {};
struct EndStatementSet {};

struct StopJob {
  std::string job;
  bool with_savepoint = false;
  bool with_drain = false;
};

struct AddPlugin {
  std::string path;
};

struct Statement {
  Position at;
  bool explain = false;  // Only for a Job, or a CreateTable with a query.
  std::variant<Job, CreateTable, CreateView, CreateDatabase, CreateFunction, Drop, Alter, Use, Show, Set, Reset,
               BeginStatementSet, EndStatementSet, StopJob, AddPlugin>
      body;
};

}  // namespace millrace::sql::ast
