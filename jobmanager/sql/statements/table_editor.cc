#include "jobmanager/sql/statements/table_editor.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/base/text.h"
#include "common/functions/bind.h"
#include "jobmanager/sql/parser/limits.h"

namespace millrace::sql {
namespace {

using Action = ast::Alter::Action;
using Kind = ColumnDefinition::Kind;
using Merge = ast::Like::Merge;

bool IsNameOnly(const ast::Column& column) { return column.kind == ast::Column::Kind::kNameOnly; }

ColumnDefinition DefinitionOf(const ast::Column& column) {
  if (IsNameOnly(column)) Refuse(column.name.at, "column '{}' needs a type", column.name.text);
  return {static_cast<Kind>(column.kind),
          column.name.text,
          column.type,
          column.expression,
          column.metadata_key,
          column.is_virtual,
          column.comment};
}

// A table's definition while it changes, and where its parts were written.
class TableEditor {
 public:
  TableEditor(TableDefinition table, Position at)
      : table_(std::move(table)), at_(at), watermark_at_(at), key_at_(at), partitions_at_(at) {
    Index();
  }

  TableDefinition& table() { return table_; }

  ColumnDefinition* Find(const std::string& name) {
    const auto found = positions_.find(name);
    return found == positions_.end() ? nullptr : &table_.columns[found->second];
  }

  ColumnDefinition& Require(const ast::Name& name, std::string_view user = "the statement") {
    if (ColumnDefinition* column = Find(name.text)) return *column;
    std::vector<std::string> names;
    for (const ColumnDefinition& column : table_.columns) names.push_back(column.name);
    Refuse(name.at, "{} names '{}', which is no column of the table.{}", user, Excerpt(name.text),
           DidYouMean(name.text, names));
  }

  void Add(const ast::Column& column) {
    RequireUnused(column.name);
    positions_.emplace(column.name.text, table_.columns.size());
    table_.columns.emplace_back().name = column.name.text;
    Replace(column);
  }

  void Replace(const ast::Column& column) {
    if (!places_.emplace(column.name.text, column.name.at).second) RefuseRepeated(column.name);
    ColumnDefinition& replaced = Require(column.name);
    const std::optional<std::string> comment = column.comment ? column.comment : replaced.comment;
    replaced = DefinitionOf(column);
    replaced.comment = comment;
    if (!column.first && !column.after) return;
    if (column.after && column.after->text == column.name.text)
      Refuse(column.after->at, "a column cannot come after itself");
    ColumnDefinition moved = Remove(column.name);
    const ptrdiff_t position = column.first ? 0 : &Require(*column.after, "AFTER") - table_.columns.data() + 1;
    table_.columns.insert(table_.columns.begin() + position, std::move(moved));
    Index();
  }

  ColumnDefinition Remove(const ast::Name& name) {
    const auto column = table_.columns.begin() + (&Require(name) - table_.columns.data());
    ColumnDefinition removed = std::move(*column);
    table_.columns.erase(column);
    Index();
    return removed;
  }

  void Rename(const ast::Name& from, const ast::Name& to) {
    RequireUnused(to);
    Require(from).name = to.text;
    std::ranges::replace(table_.primary_key, from.text, to.text);
    Index();
  }

  void SetWatermarkAndKey(const ast::TableElements& elements) {
    if (const std::optional<ast::Watermark>& watermark = elements.watermark) {
      table_.watermark_column = watermark->column.text;
      table_.watermark = watermark->expression;
      watermark_at_ = watermark->column.at;
    }
    if (const std::optional<ast::PrimaryKey>& key = elements.primary_key) {
      table_.primary_key = TextsOf(key->columns);
      table_.primary_key_name = key->name.empty() ? "PK_" + Join(table_.primary_key, "_") : key->name;
      key_at_ = key->at;
    }
  }

  void SetPartitionKeys(const std::vector<ast::Name>& keys) {
    if (keys.empty()) return;
    table_.partition_keys = TextsOf(keys);
    partitions_at_ = keys[0].at;
  }

  // Checks the whole, and derives the types of computed columns.
  TableDefinition Finish(Binder& binder, const ObjectId& id) {
    if (table_.columns.size() > kMaxColumns) Refuse(at_, "the table has more than {} columns", kMaxColumns);
    CheckKeys(table_.primary_key, "PRIMARY KEY", key_at_);
    CheckKeys(table_.partition_keys, "PARTITIONED BY", partitions_at_);
    for (const std::string& name : table_.primary_key) Find(name)->type = Find(name)->type.NotNull();
    std::vector<Position> places;
    std::unordered_set<std::string> metadata_keys;
    for (const ColumnDefinition& column : table_.columns) {
      places.push_back(places_.contains(column.name) ? places_.at(column.name) : at_);
      if (column.kind == Kind::kMetadata && !metadata_keys.insert(column.MetadataKey()).second) {
        Refuse(places.back(), "two columns have the metadata '{}': make one a computed column",
               Excerpt(column.MetadataKey()));
      }
    }
    places.push_back(watermark_at_);
    const TableExpressions bound = BindTableExpressions(binder, id, table_, at_, places);
    for (size_t i = 0; i < table_.columns.size(); ++i) {
      ColumnDefinition& column = table_.columns[i];
      column.type = bound.columns[i]->type;
      if (column.type.id() == TypeId::kNull)
        Refuse(places[i], "column '{}' has no type: write CAST(NULL AS type)", column.name);
    }
    return std::move(table_);
  }

 private:
  static std::vector<std::string> TextsOf(const std::vector<ast::Name>& names) {
    std::vector<std::string> texts;
    for (const ast::Name& name : names) texts.push_back(name.text);
    return texts;
  }

  [[noreturn]] static void RefuseRepeated(const ast::Name& name) {
    Refuse(name.at, "the table already has a column '{}'", name.text);
  }

  void RequireUnused(const ast::Name& name) {
    if (Find(name.text) != nullptr) RefuseRepeated(name);
  }

  void Index() {
    positions_.clear();
    for (size_t i = 0; i < table_.columns.size(); ++i) positions_.emplace(table_.columns[i].name, i);
  }

  void CheckKeys(const std::vector<std::string>& names, std::string_view clause, Position at) {
    std::unordered_set<std::string> seen;
    for (const std::string& name : names) {
      if (Require({name, at}, clause).kind != Kind::kPhysical)
        Refuse(at, "{} names '{}', which is computed or metadata", clause, name);
      if (!seen.insert(name).second) Refuse(at, "{} names '{}' twice", clause, name);
    }
  }

  TableDefinition table_;
  std::unordered_map<std::string, size_t> positions_;
  std::unordered_map<std::string, Position> places_;  // Of the columns that this statement defines.
  Position at_;
  Position watermark_at_;
  Position key_at_;
  Position partitions_at_;
};

// What LIKE takes from the other table.
TableDefinition Inherited(const Execution& run, const ast::Like& like) {
  const ObjectId id = run.Identify(ObjectId::Space::kRelation, like.source);
  const DefinitionPtr source = FindExisting(run, id, "table", like.source.at);
  if (!std::holds_alternative<TableDefinition>(*source))
    Refuse(like.source.at, "'{}' is a view, and LIKE needs a table", id.ToString());
  TableDefinition table = std::get<TableDefinition>(*source);
  std::erase_if(table.columns, [&](const ColumnDefinition& column) {
    return column.kind != Kind::kPhysical &&
           (column.kind == Kind::kComputed ? like.generated : like.metadata) == Merge::kExcluding;
  });
  if (like.watermarks == Merge::kExcluding) table.watermark_column = table.watermark = "";
  if (like.constraints == Merge::kExcluding) {
    table.primary_key.clear();
    table.primary_key_name.clear();
  }
  if (like.options == Merge::kExcluding) table.options.clear();
  return table;
}

void MergeWithInherited(TableEditor& editor, const ast::CreateTable& create) {
  const ast::Like& like = *create.like;
  const TableDefinition& base = editor.table();
  const auto refuse_clash = [&](bool clashes, const std::string& what, std::string_view remedy) {
    if (clashes) Refuse(like.source.at, "both tables have {}. To keep the new one, write ({})", what, remedy);
  };
  refuse_clash(create.elements.primary_key && !base.primary_key.empty(), "a PRIMARY KEY", "EXCLUDING CONSTRAINTS");
  // As in Flink, excluded partition keys give way only to others.
  refuse_clash(like.partitions != Merge::kExcluding && !create.partition_keys.empty() && !base.partition_keys.empty(),
               "partition keys", "EXCLUDING PARTITIONS");
  refuse_clash(
      create.elements.watermark && !base.watermark.empty() &&
          (like.watermarks == Merge::kIncluding || create.elements.watermark->column.text != base.watermark_column),
      "a WATERMARK", "EXCLUDING WATERMARKS");
  for (const auto& [key, value] : create.options) {
    refuse_clash(like.options == Merge::kIncluding && base.options.contains(key), fmt::format("the option '{}'", key),
                 "OVERWRITING OPTIONS");
  }
  for (const ast::Column& column : create.elements.columns) {
    const ColumnDefinition* inherited = editor.Find(column.name.text);
    const bool overwrites =
        inherited != nullptr && inherited->kind != Kind::kPhysical && inherited->kind == DefinitionOf(column).kind &&
        (inherited->kind == Kind::kComputed ? like.generated : like.metadata) == Merge::kOverwriting;
    refuse_clash(
        !overwrites && inherited != nullptr && inherited->kind != Kind::kPhysical,
        fmt::format("a column '{}'", column.name.text),
        inherited != nullptr && inherited->kind == Kind::kComputed ? "EXCLUDING GENERATED" : "EXCLUDING METADATA");
    overwrites ? editor.Replace(column) : editor.Add(column);
  }
}

// The columns of CREATE TABLE AS: those that the query lacks, then the query's; or the query's in a listed order.
TableEditor EditorForQuery(const ast::CreateTable& create, const Schema& query) {
  TableDefinition selected;
  for (const Field& field : query) selected.columns.push_back({.name = field.name, .type = field.type});
  TableEditor from_query(std::move(selected), create.name.at);
  const std::vector<ast::Column>& listed = create.elements.columns;
  const bool reorders = !listed.empty() && std::ranges::all_of(listed, IsNameOnly);
  if (reorders && listed.size() != query.size()) {
    Refuse(listed[0].name.at, "the list names {} columns, but the query has {}", listed.size(), query.size());
  }

  TableEditor editor({}, create.name.at);
  for (const ast::Column& column : listed) {
    if (reorders) {
      editor.Add({.name = column.name, .type = from_query.Require(column.name, "the list").type});
    } else if (from_query.Find(column.name.text) == nullptr) {
      editor.Add(column);
    } else {
      from_query.Replace(column);
    }
  }
  if (reorders) return editor;
  TableDefinition table = std::move(editor.table());
  std::ranges::move(from_query.table().columns, std::back_inserter(table.columns));
  return {std::move(table), create.name.at};
}

// A key makes the columns that its statement declares NOT NULL, but not those of another table or of a query.
void RequireKeyNotNull(TableEditor& editor, const ast::TableElements& elements) {
  if (!elements.primary_key) return;
  std::unordered_set<std::string> declared;
  for (const ast::Column& column : elements.columns) declared.insert(column.name.text);
  for (const ast::Name& key : elements.primary_key->columns) {
    if (editor.Require(key, "PRIMARY KEY").type.nullable() && !declared.contains(key.text)) {
      Refuse(key.at,
             "column '{}' may be NULL, so it cannot be in the PRIMARY KEY. ALTER TABLE can add the key afterwards",
             key.text);
    }
  }
}

void AddOrModify(TableEditor& editor, const ast::Alter& alter) {
  const bool adds = alter.action == Action::kAdd;
  const auto check = [&](bool given, bool present, std::string_view what) {
    if (given && present == adds) {
      Refuse(alter.name.at, "the table {} {}: use {}", present ? "already has a" : "has no", what,
             adds ? "MODIFY" : "ADD");
    }
  };
  check(alter.elements.watermark.has_value(), !editor.table().watermark.empty(), "WATERMARK");
  check(alter.elements.primary_key.has_value(), !editor.table().primary_key.empty(), "PRIMARY KEY");
  for (const ast::Column& column : alter.elements.columns) adds ? editor.Add(column) : editor.Replace(column);
  editor.SetWatermarkAndKey(alter.elements);
}

void DropPrimaryKey(TableDefinition& table, const ast::Alter& alter) {
  if (table.primary_key.empty()) Refuse(alter.name.at, "the table has no PRIMARY KEY");
  if (!alter.constraint.empty() && alter.constraint != table.primary_key_name) {
    Refuse(alter.name.at, "the table's constraint is called '{}', not '{}'", table.primary_key_name,
           Excerpt(alter.constraint));
  }
  table.primary_key.clear();
  table.primary_key_name.clear();
}

}  // namespace

TableDefinition DefineTable(Execution& run, const ObjectId& id, const ast::CreateTable& create, const Schema* query) {
  TableEditor editor =
      query != nullptr ? EditorForQuery(create, *query)
                       : TableEditor(create.like ? Inherited(run, *create.like) : TableDefinition{}, create.name.at);
  if (create.like) {
    MergeWithInherited(editor, create);
  } else if (query == nullptr) {
    for (const ast::Column& column : create.elements.columns) editor.Add(column);
  }
  RequireKeyNotNull(editor, create.elements);
  editor.SetWatermarkAndKey(create.elements);
  editor.SetPartitionKeys(create.partition_keys);
  editor.table().comment = create.comment;
  for (const auto& [key, value] : create.options) editor.table().options[key] = value;
  return editor.Finish(run.binder, id);
}

TableDefinition AlterTable(Execution& run, const ObjectId& id, TableDefinition table, const ast::Alter& alter) {
  TableEditor editor(std::move(table), alter.name.at);
  switch (alter.action) {
    case Action::kAdd:
    case Action::kModify:
      AddOrModify(editor, alter);
      break;
    case Action::kRenameColumn:
      editor.Rename(alter.columns[0], alter.columns[1]);
      break;
    case Action::kDropColumns:
      for (const ast::Name& name : alter.columns) editor.Remove(name);
      break;
    case Action::kDropPrimaryKey:
      DropPrimaryKey(editor.table(), alter);
      break;
    case Action::kDropWatermark:
      if (editor.table().watermark.empty()) Refuse(alter.name.at, "the table has no WATERMARK");
      editor.table().watermark_column = editor.table().watermark = "";
      break;
    case Action::kSetOptions:
      for (const auto& [key, value] : alter.options) editor.table().options[key] = value;
      break;
    case Action::kResetOptions:
      if (alter.options.contains("connector")) Refuse(alter.name.at, "'connector' cannot be reset");
      for (const auto& [key, value] : alter.options) editor.table().options.erase(key);
      break;
    case Action::kRename:
    case Action::kRedefine:
      break;
  }
  return editor.Finish(run.binder, id);
}

}  // namespace millrace::sql
