#include <algorithm>

#include "common/base/text.h"
#include "common/expressions/expr_proto.h"
#include "common/functions/analysis.h"
#include "common/functions/bind.h"
#include "common/values/value_text.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/binder/constraints.h"
#include "jobmanager/sql/binder/rules.h"
#include "jobmanager/sql/parser/statement_syntax.h"
#include "jobmanager/sql/physical/planner.h"

namespace millrace::sql {
namespace {

struct Target {
  ObjectId id;
  DefinitionPtr definition;

  const TableDefinition& table() const { return std::get<TableDefinition>(*definition); }
};

Target FindTarget(const Binder& binder, const ast::ObjectName& name) {
  Target target{At(name.at, [&] { return binder.catalog.Identify(ObjectId::Space::kRelation, name.path); })};
  target.definition = binder.catalog.Find(target.id);
  if (!target.definition) Refuse(name.at, "{}", binder.catalog.DescribeMissing(target.id, "table"));
  if (!std::holds_alternative<TableDefinition>(*target.definition)) {
    Refuse(name.at, "'{}' is a view, and only a table can be written", target.id.ToString());
  }
  return target;
}

std::string Describe(const Schema& schema) {
  std::vector<std::string> parts;
  for (const Field& field : schema) parts.push_back(field.name + " " + field.type.WithNullable(true).ToString());
  return Excerpt(Join(parts, ", "), 600);
}

// Gives each column of a table its value.
class InsertBinder {
 public:
  InsertBinder(Binder& binder, const ObjectId& id, const TableDefinition& table, const Options& hinted, Position at)
      : binder_(binder), table_(table), at_(at), values_(table.columns.size()) {
    *write_->mutable_table() = std::move(*TableForConnector(binder, id, table, hinted));
    for (size_t i = 0; i < table.columns.size(); ++i) columns_.Add({table.columns[i].name, static_cast<int>(i)});
  }

  const std::shared_ptr<proto::Write>& write() const { return write_; }

  void SetPartition(const ast::Name& key, const Expression* value) {
    if (std::ranges::find(table_.partition_keys, key.text) == table_.partition_keys.end()) {
      Refuse(key.at, "'{}' is not a partition key of '{}'.{}", Excerpt(key.text), name(),
             DidYouMean(key.text, table_.partition_keys));
    }
    if (value == nullptr) return;
    const int column = FindUnset(key);
    const Type& type = table_.columns[column].type;
    Block block({binder_, binder_.catalog.database()}, {SingleRow(at_)});
    const ExprPtr cast = At(value->at, [&] { return BindCast(BindExpression(block, *value), type); });
    const ExprPtr constant = values_[column] = FoldConstants(cast, binder_.options.time_zone);
    if (!constant->IsLiteral())
      Refuse(value->at, "this is not a value of '{}', which is {}", key.text, type.ToString());
    if (constant->IsNullLiteral()) return;
    (*write_->mutable_static_partition())[key.text] =
        ValuePrinter(TimeZone::Named(binder_.options.time_zone)).Print(type, *constant->literal, 0);
  }

  // `names` lists the columns that the query gives; or is empty, for all that have no value yet.
  PlanTarget Bind(RelPtr query, const std::vector<ast::Name>& names) {
    std::vector<int> targets;
    for (const ast::Name& listed : names) values_[targets.emplace_back(FindUnset(listed))] = NullLiteral();
    for (size_t i = 0; names.empty() && i < values_.size(); ++i) {
      if (table_.columns[i].IsWritten() && !values_[i]) targets.push_back(static_cast<int>(i));
    }
    CheckFit(query->schema, targets);
    for (int i = 0; i < query->width(); ++i) values_[targets[i]] = query->Ref(i);

    Exprs columns;
    Exprs required;
    for (const ColumnDefinition::Kind kind : {ColumnDefinition::Kind::kPhysical, ColumnDefinition::Kind::kMetadata}) {
      for (size_t i = 0; i < values_.size(); ++i) {
        const ColumnDefinition& column = table_.columns[i];
        if (column.kind == kind && column.IsWritten())
          columns.push_back(At(at_, [&] { return Written(column, values_[i], required); }));
      }
    }
    query = logical::Filtered(query, std::move(required), at_);
    return {logical::MakeProject(query, std::move(columns), names_, at_), write_, at_};
  }

 private:
  const std::string& name() const { return write_->table().name(); }

  int FindUnset(const ast::Name& listed) const {
    const std::optional<int> column = columns_.Find(listed.text, listed.at);
    if (!column)
      Refuse(listed.at, "'{}' has no column '{}'.{}", name(), Excerpt(listed.text),
             DidYouMean(listed.text, columns_.Names()));
    if (!table_.columns[*column].IsWritten())
      Refuse(listed.at, "'{}' is computed or VIRTUAL, so it cannot be written", listed.text);
    if (values_[*column]) Refuse(listed.at, "'{}' is given a value twice", listed.text);
    return *column;
  }

  void CheckFit(const Schema& given, const std::vector<int>& targets) const {
    Schema wanted;
    for (const int target : targets) wanted.push_back({table_.columns[target].name, table_.columns[target].type});
    if (given.size() != wanted.size()) {
      Refuse(at_, "the query gives {} columns, but '{}' takes {}.\n  query: {}\n  table: {}", given.size(), name(),
             wanted.size(), Describe(given), Describe(wanted));
    }
    for (size_t i = 0; i < given.size(); ++i) {
      if (CanAssign(given[i].type, wanted[i].type)) continue;
      Refuse(at_,
             "column {} of the query, {}, does not fit the column {} of '{}'. Columns match by position; CAST converts "
             "one",
             i + 1, Describe({given[i]}), Describe({wanted[i]}), name());
    }
  }

  // `required` gains a condition without which the row is dropped.
  ExprPtr Written(const ColumnDefinition& column, ExprPtr value, Exprs& required) {
    const std::string subject = fmt::format("column '{}' of '{}'", column.name, name());
    if (!value && !column.type.nullable()) Refuse(at_, "{} is NOT NULL, so it needs a value", subject);
    value = FitToColumn(value ? value : NullLiteral(), column.type, subject, binder_.options, required);
    names_.push_back(column.name);
    if (column.kind != ColumnDefinition::Kind::kMetadata) return value;
    const Field field = FindMetadata(DescribeTable(write_->table(), TableRole::kSink).metadata, column, "write", at_);
    write_->mutable_metadata()->MergeFrom(ToProto(Schema{field}));
    return Coerce(value, field.type);
  }

  Binder& binder_;
  const TableDefinition& table_;
  const Position at_;
  const std::shared_ptr<proto::Write> write_ = std::make_shared<proto::Write>();
  Scope::Columns columns_;
  Exprs values_;  // For each of the table's columns, or nullptr.
  std::vector<std::string> names_;
};

}  // namespace

PlanTarget BindInsert(Binder& binder, const ast::Insert& insert) {
  const Target target = FindTarget(binder, insert.table);
  if (insert.overwrite && !binder.options.batch_mode) {
    Refuse(insert.table.at, "INSERT OVERWRITE needs batch mode: SET 'execution.runtime-mode' = 'batch'");
  }
  InsertBinder writer(binder, target.id, target.table(), HintedOptions(binder, insert.hints), insert.table.at);
  writer.write()->set_overwrite(insert.overwrite);
  for (const auto& [key, value] : insert.partition) writer.SetPartition(key, value);
  return writer.Bind(BindQuery(binder, *insert.query), insert.columns);
}

PlanTarget BindInsertByName(Binder& binder, const ObjectId& id, const TableDefinition& table, RelPtr query,
                            Position at) {
  std::vector<ast::Name> names;
  for (const Field& field : query->schema) names.push_back({field.name, at});
  return InsertBinder(binder, id, table, {}, at).Bind(std::move(query), names);
}

std::shared_ptr<proto::Write> BindWholeWrite(Binder& binder, const ast::ObjectName& table) {
  const Target target = FindTarget(binder, table);
  return InsertBinder(binder, target.id, target.table(), {}, table.at).write();
}

}  // namespace millrace::sql
