#pragma once

#include <map>
#include <optional>
#include <variant>

#include "common/types/type.h"

// What the catalog holds. Expressions and queries are SQL text, which is bound anew at each use.
namespace millrace {

inline constexpr std::string_view kCatalogName = "default_catalog";
inline constexpr std::string_view kDefaultDatabase = "default_database";

struct DatabaseDefinition {
  std::optional<std::string> comment;
  std::map<std::string, std::string> options;
  bool operator==(const DatabaseDefinition&) const = default;
};

struct ColumnDefinition {
  // The numbers are a stored format.
  enum class Kind : uint8_t { kPhysical = 0, kComputed = 1, kMetadata = 2 };

  Kind kind = Kind::kPhysical;
  std::string name;
  Type type;
  std::string expression;
  std::optional<std::string> metadata_key;
  bool is_virtual = false;
  std::optional<std::string> comment;

  const std::string& MetadataKey() const { return metadata_key ? *metadata_key : name; }
  // Whether an INSERT gives it a value.
  bool IsWritten() const { return kind != Kind::kComputed && !is_virtual; }
  bool operator==(const ColumnDefinition&) const = default;
};

struct TableDefinition {
  std::vector<ColumnDefinition> columns;
  std::string watermark_column;  // Or "".
  std::string watermark;
  std::string primary_key_name;
  std::vector<std::string> primary_key;
  std::vector<std::string> partition_keys;
  std::optional<std::string> comment;
  std::map<std::string, std::string> options;
  bool operator==(const TableDefinition&) const = default;
};

struct ViewDefinition {
  Schema columns;
  std::string query;
  // What the query called its columns when the view was made, so that a * does not grow with its table.
  std::vector<std::string> query_columns;
  std::string database;  // The one in which the query's names are looked up.
  std::optional<std::string> comment;
  bool operator==(const ViewDefinition&) const = default;
};

struct FunctionDefinition {
  std::string implementation;  // The name of a plugin's function.
  bool operator==(const FunctionDefinition&) const = default;
};

using Definition = std::variant<DatabaseDefinition, TableDefinition, ViewDefinition, FunctionDefinition>;
using DefinitionPtr = std::shared_ptr<const Definition>;

struct ObjectId {
  // Tables and views share their names.
  enum class Space : uint8_t { kDatabase, kRelation, kFunction };

  Space space = Space::kRelation;
  std::string database;
  std::string name;  // Empty for a database, and in lower case for a function.

  static ObjectId Database(std::string name) { return {Space::kDatabase, std::move(name), ""}; }
  // For messages: the database is left out where it is the default one.
  std::string ToString() const {
    if (space == Space::kDatabase) return database;
    return database == kDefaultDatabase ? name : database + "." + name;
  }
  auto operator<=>(const ObjectId&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

}  // namespace millrace
