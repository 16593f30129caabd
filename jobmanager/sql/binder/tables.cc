#include <algorithm>

#include "common/base/text.h"
#include "common/expressions/expr_proto.h"
#include "common/functions/bind.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/binder/rules.h"
#include "jobmanager/sql/parser/parser.h"

namespace millrace::sql {
namespace {

using ColumnKind = ColumnDefinition::Kind;

constexpr int kEventTimePrecision = 3;

Schema ColumnsOf(const TableDefinition& table, ColumnKind kind) {
  Schema schema;
  for (const ColumnDefinition& column : table.columns) {
    if (column.kind == kind) schema.push_back({column.name, column.type});
  }
  return schema;
}

// Binds text from a table's definition over some of its columns.
class StoredExpressions {
 public:
  StoredExpressions(const Context& context, const Schema& schema, std::string_view clause, Position at)
      : block_(context, {logical::MakeValues(schema, {}, at), Scope({}, NamesOf(schema))}) {
    block_.clause = clause;
    block_.intercept = [](const Expression& node) -> ExprPtr {
      if (IsSubquery(node)) Refuse(node.at, "there can be no subquery");
      return nullptr;
    };
  }

  ExprPtr Bind(const std::string& text, Position at) {
    try {
      return BindExpression(block_, *ParseStoredExpression(text, at, block_.context.binder.arena));
    } catch (const logical::Refusal& refusal) {
      Refuse(at, "in {}: {}", Excerpt(text), refusal.what());
    }
  }
  const Scope& scope() const { return block_.scope; }

 private:
  Block block_;
};

void CheckEventTimeType(const Type& type, const std::string& what, Position at) {
  if (!type.IsTimestamp() || type.precision() > kEventTimePrecision) {
    Refuse(at, "{} must be TIMESTAMP(3) or TIMESTAMP_LTZ(3), or less precise, but is {}", what,
           type.WithNullable(true).ToString());
  }
}

void BindWatermark(const Context& context, const TableDefinition& table, Position at, TableExpressions& bound) {
  Schema schema;
  for (size_t i = 0; i < table.columns.size(); ++i) schema.push_back({table.columns[i].name, bound.columns[i]->type});
  const std::string& name = table.watermark_column;
  bound.event_time = FindField(schema, name);
  if (bound.event_time < 0)
    Refuse(at, "the WATERMARK is for '{}', which is no column.{}", Excerpt(name), DidYouMean(name, NamesOf(schema)));
  const Type& type = schema[bound.event_time].type;
  CheckEventTimeType(type, fmt::format("the WATERMARK's column '{}'", name), at);
  if (bound.columns[bound.event_time]->IsCall("PROCTIME")) Refuse(at, "a WATERMARK cannot be for a processing time");
  bound.watermark = StoredExpressions(context, schema, "a WATERMARK", at).Bind(table.watermark, at);
  CheckEventTimeType(bound.watermark->type, "the WATERMARK's expression", at);
  if (bound.watermark->type.id() != type.id()) {
    Refuse(at, "the WATERMARK's expression is {}, but its column is {}", bound.watermark->type.ToString(),
           type.ToString());
  }
}

// Each metadata column, as a cast of what the connector gives. The scan reads each key once.
Exprs BindMetadata(const TableDefinition& table, logical::ScanOp& scan, Position at) {
  Exprs columns;
  std::optional<Schema> offered;
  for (const ColumnDefinition& column : table.columns) {
    if (column.kind != ColumnKind::kMetadata) continue;
    if (!offered) offered = DescribeTable(*scan.table, TableRole::kScan).metadata;
    const Field field = FindMetadata(*offered, column, "read", at);
    if (FindField(scan.metadata, field.name) < 0) scan.metadata.push_back(field);
    const int position = scan.table->columns_size() + FindField(scan.metadata, field.name);
    ExprPtr value = Coerce(ColumnRef(position, field.type), column.type);
    if (value->type.nullable() && !column.type.nullable()) {
      value = RequireNotNull(value, fmt::format("metadata column '{}' is NOT NULL, but has no value", column.name));
    }
    columns.push_back(std::move(value));
  }
  return columns;
}

RelPtr BindScan(Binder& binder, const ObjectId& id, const TableDefinition& table, const Options& hinted, Position at) {
  const TableExpressions bound = BindTableExpressions(binder, id, table, at);
  logical::ScanOp scan{.table = TableForConnector(binder, id, table, hinted),
                       .event_time = bound.event_time,
                       .watermark = bound.watermark};
  Exprs read = logical::RefsTo(ColumnsOf(table, ColumnKind::kPhysical));
  std::ranges::copy(At(at, [&] { return BindMetadata(table, scan, at); }), std::back_inserter(read));
  std::vector<std::string> names;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    scan.columns.push_back(RewriteExpr(
        bound.columns[i], [&](const ExprPtr& part) { return part->IsColumn() ? read[part->column] : nullptr; }));
    names.push_back(table.columns[i].name);
  }
  // As in Flink, a stream's event time has milliseconds, however it was declared.
  if (scan.event_time >= 0 && !binder.options.batch_mode) {
    ExprPtr& time = scan.columns[scan.event_time];
    time = Coerce(time, Type(time->type.id(), kEventTimePrecision));
    scan.watermark = RewriteExpr(scan.watermark, [&](const ExprPtr& part) {
      return part->IsColumn() ? ColumnRef(part->column, scan.columns[part->column]->type) : nullptr;
    });
  }
  return logical::MakeScan(std::move(scan), names, at);
}

RelPtr BindView(Binder& binder, const ObjectId& id, const ViewDefinition& view, Position at) {
  if (std::ranges::find(binder.open_views, id) != binder.open_views.end()) Refuse(at, "the view reads itself");
  binder.open_views.push_back(id);
  RelPtr rel;
  try {
    rel = WithUniqueNames(BindQuery(Context{binder, view.database}, *ParseStoredQuery(view.query, at, binder.arena)));
  } catch (const logical::Refusal& refusal) {
    binder.open_views.pop_back();
    if (std::string_view(refusal.what()).starts_with("in view")) throw;
    Refuse(at, "in view '{}': {}", id.ToString(), refusal.what());
  }
  binder.open_views.pop_back();

  const Scope scope({}, NamesOf(rel->schema));
  Exprs columns;
  for (size_t i = 0; i < view.columns.size(); ++i) {
    const std::optional<int> position = scope.columns().Find(view.query_columns[i], at);
    if (!position)
      Refuse(at, "view '{}' has lost its column '{}' since it was made", id.ToString(), view.query_columns[i]);
    columns.push_back(rel->Ref(*position));
  }
  return logical::MakeProject(rel, std::move(columns), NamesOf(view.columns), at);
}

RelPtr BindStored(Binder& binder, const ObjectId& id, const Options& hinted, Position at) {
  auto known = binder.relations.find({id, hinted});
  if (known == binder.relations.end()) {
    const DefinitionPtr definition = binder.catalog.Find(id);
    if (!definition) Refuse(at, "{}", binder.catalog.DescribeMissing(id, "table or view"));
    NamedQuery bound = BindNamedQuery(binder, [&] {
      if (const auto* table = std::get_if<TableDefinition>(definition.get()))
        return BindScan(binder, id, *table, hinted, at);
      if (!hinted.empty()) Refuse(at, "'{}' is a view, and only a table takes an OPTIONS hint", id.ToString());
      return BindView(binder, id, std::get<ViewDefinition>(*definition), at);
    });
    known = binder.relations.emplace(std::pair(id, hinted), std::move(bound)).first;
  }
  CountTableReads(binder, known->second.table_reads, at);
  return known->second.rel;
}

}  // namespace

TableExpressions BindTableExpressions(Binder& binder, const ObjectId& id, const TableDefinition& table, Position at,
                                      const std::vector<Position>& places) {
  const auto place = [&](size_t index) { return index < places.size() ? places[index] : at; };
  const Context context{binder, id.database};
  Schema read = ColumnsOf(table, ColumnKind::kPhysical);
  std::ranges::copy(ColumnsOf(table, ColumnKind::kMetadata), std::back_inserter(read));
  StoredExpressions computed(context, read, "a computed column", at);
  TableExpressions bound;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const ColumnDefinition& column = table.columns[i];
    bound.columns.push_back(column.kind == ColumnKind::kComputed
                                ? computed.Bind(column.expression, place(i))
                                : ColumnRef(*computed.scope().columns().Find(column.name, at), column.type));
  }
  if (!table.watermark_column.empty()) BindWatermark(context, table, place(table.columns.size()), bound);
  return bound;
}

std::shared_ptr<proto::Table> TableForConnector(const Binder& binder, const ObjectId& id, const TableDefinition& table,
                                                const Options& hinted) {
  auto described = std::make_shared<proto::Table>();
  described->set_name(id.ToString());
  for (const Options* options : {&table.options, &hinted}) {
    for (const auto& [key, value] : *options) (*described->mutable_options())[key] = value;
  }
  *described->mutable_columns() = ToProto(ColumnsOf(table, ColumnKind::kPhysical));
  for (const std::string& name : table.primary_key) described->add_primary_key(name);
  for (const std::string& name : table.partition_keys) described->add_partition_keys(name);
  for (const std::string& plugin : binder.catalog.plugins()) described->add_plugins(plugin);
  return described;
}

Field FindMetadata(const Schema& offered, const ColumnDefinition& column, std::string_view verb, Position at) {
  const std::string& key = column.MetadataKey();
  if (const int found = FindField(offered, key); found >= 0) return offered[found];
  Refuse(at, "column '{}' asks for the metadata '{}', which the table cannot {}. It can {} {}.{}", column.name,
         Excerpt(key), verb, verb, offered.empty() ? "none" : Join(NamesOf(offered), ", "),
         verb == "write" ? " A column that is only read is declared VIRTUAL." : DidYouMean(key, NamesOf(offered)));
}

RelPtr BindRelation(Binder& binder, const ObjectId& id, Position at) { return BindStored(binder, id, {}, at); }

Relation BindTable(const Context& context, const ast::From& table) {
  const Path& path = table.name.path;
  for (const WithScope* with = context.with; with != nullptr && path.size() == 1; with = with->outer) {
    if (const auto named = with->queries.find(path[0]); named != with->queries.end()) {
      CountTableReads(context.binder, named->second.table_reads, table.at);
      return Aliased(named->second.rel, table, path);
    }
  }
  const ObjectId id =
      At(table.at, [&] { return SessionCatalog::Identify(ObjectId::Space::kRelation, path, context.database); });
  const RelPtr rel = BindStored(context.binder, id, HintedOptions(context.binder, table.hints), table.at);
  return Aliased(rel, table, {std::string(kCatalogName), id.database, id.name});
}

}  // namespace millrace::sql
