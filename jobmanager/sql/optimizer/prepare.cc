#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <unordered_map>

#include "common/base/clock.h"
#include "common/expressions/expr_proto.h"
#include "common/functions/analysis.h"
#include "common/functions/bind.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/optimizer/rewriting.h"

namespace millrace::logical {
namespace {

bool IsLookup(const Rel& rel) {
  const auto* join = rel.As<JoinOp>();
  if (!join || !join->as_of) return false;
  if (!join->as_of->IsColumn()) return join->as_of->IsCall("PROCTIME");
  return rel.inputs[0]->times[join->as_of->column] == TimeRole::kProcessingTime;
}

// A source can hold only literals. For any other cell it holds a number, by which a projection picks the expression.
RelPtr WithLiteralRows(const RelPtr& rel) {
  ValuesOp values = *rel->As<ValuesOp>();
  Schema schema = rel->schema;
  Exprs columns = RefsTo(schema);
  for (int column = 0; column < rel->width(); ++column) {
    if (std::ranges::all_of(values.rows, [&](const Exprs& row) { return row[column]->IsLiteral(); })) continue;
    Exprs computed;
    for (Exprs& row : values.rows) {
      const bool literal = row[column]->IsLiteral();
      row.push_back(Int64Literal(Type::Int(), literal ? -1 : FindOrAdd(computed, row[column])));
      if (!literal) row[column] = NullLiteral(schema[column].type.WithNullable(true));
    }
    schema[column].type = schema[column].type.WithNullable(true);
    const ExprPtr choice = ColumnRef(static_cast<int>(schema.size()), Type::Int().NotNull());
    schema.push_back({"choice", choice->type});
    Exprs branches;
    for (int i = 0; i < std::ssize(computed); ++i) {
      branches.push_back(BindCall("=", {choice, Int64Literal(Type::Int(), i)}));
      branches.push_back(computed[i]);
    }
    branches.push_back(ColumnRef(column, schema[column].type));
    columns[column] = RawCall("CASE", rel->schema[column].type, std::move(branches));
  }
  return Projected(Build({.op = std::move(values), .schema = std::move(schema), .at = rel->at}), std::move(columns),
                   rel->at);
}

RelPtr MergeValues(const RelPtr& united) {
  ValuesOp merged;
  for (const RelPtr& branch : united->inputs) {
    const auto* values = branch->As<ValuesOp>();
    if (!values) return united;
    merged.rows.insert(merged.rows.end(), values->rows.begin(), values->rows.end());
  }
  constexpr size_t kMostRows = 100'000;
  if (merged.rows.size() > kMostRows) return united;
  return Build({.op = std::move(merged), .schema = united->schema, .at = united->at});
}

// The operator takes its collection as a column.
RelPtr WithCollectionColumn(const RelPtr& rel) {
  LateralOp lateral = *rel->As<LateralOp>();
  if (lateral.function != "UNNEST" && lateral.with_ordinality) Refuse(rel->at, "only UNNEST takes WITH ORDINALITY");
  if (lateral.function != "UNNEST") return rel;
  if (lateral.args.size() != 1) Refuse(rel->at, "UNNEST takes one collection");
  const RelPtr& input = rel->inputs[0];
  Exprs columns = RefsTo(input->schema);
  lateral.args[0] = ColumnRef(FindOrAdd(columns, lateral.args[0]), lateral.args[0]->type);
  std::vector<int> output = FirstPositions(input->width());
  for (size_t i = 0; i < lateral.produced.size(); ++i) output.push_back(static_cast<int>(columns.size() + i));
  return Picked(Build(std::move(lateral), {Projected(input, std::move(columns), rel->at)}, rel->at), output, rel->at);
}

class Preparer {
 public:
  explicit Preparer(const OptimizerOptions& options) : options_(options) {}

  RelPtr Prepare(const RelPtr& rel) {
    if (const auto known = prepared_.find(rel.get()); known != prepared_.end()) return known->second;
    RelPtr result = rel->As<ScanOp>() ? PrepareScan(*rel)
                    : IsLookup(*rel)  ? PrepareLookup(*rel)
                                      : PrepareOperator(*rel);
    return prepared_[rel.get()] = std::move(result);
  }

 private:
  struct KnownTable {
    std::shared_ptr<const proto::Table> table;
    TableRole role;
    std::shared_ptr<const TableDescription> description;
  };

  ExprPtr Fold(const ExprPtr& expr) const {
    return FoldConstants(options_.batch_mode ? FreezeClocks(expr, now_, options_.time_zone) : expr, options_.time_zone);
  }

  void FoldAll(Rel::Op& op) const {
    // The planner needs the equalities of NOT IN as they are.
    auto* join = std::get_if<JoinOp>(&op);
    const ExprPtr not_in = join ? join->not_in : nullptr;
    ForEachExpr(op, [&](ExprPtr& expr) { expr = Fold(expr); });
    if (join) join->not_in = not_in;
  }

  RelPtr PrepareOperator(const Rel& original) {
    Rel copy = original;
    for (RelPtr& input : copy.inputs) input = Prepare(input);
    FoldAll(copy.op);
    RelPtr rel = Build(std::move(copy));
    if (rel->As<ValuesOp>()) return WithLiteralRows(rel);
    if (rel->As<UnionOp>()) return MergeValues(rel);
    if (rel->As<LateralOp>()) return WithCollectionColumn(rel);
    return rel->As<ProjectOp>() ? FoldOneRow(rel) : rel;
  }

  // A SELECT without FROM becomes VALUES, so that a UNION ALL of many is one source.
  RelPtr FoldOneRow(const RelPtr& project) const {
    const auto* values = project->inputs[0]->As<ValuesOp>();
    if (!values || values->rows.size() != 1) return project;
    Exprs row = project->As<ProjectOp>()->columns;
    for (ExprPtr& cell : row) {
      cell = Fold(Substitute(cell, values->rows[0]));
      if (!cell->IsLiteral()) return project;
    }
    return Build({.op = ValuesOp{{std::move(row)}}, .schema = project->schema, .at = project->at});
  }

  // Equal tables get one address.
  void Describe(ScanOp& scan, TableRole role, Position at) {
    std::vector<KnownTable>& namesakes = tables_[scan.table->name()];
    auto known = std::ranges::find_if(namesakes, [&](const KnownTable& other) {
      return other.role == role && google::protobuf::util::MessageDifferencer::Equals(*other.table, *scan.table);
    });
    if (known == namesakes.end()) {
      known = namesakes.insert(
          known, {scan.table, role, std::make_shared<TableDescription>(DescribeTableAt(*scan.table, role, at))});
    }
    scan.table = known->table;
    scan.description = known->description;
  }

  // The scan keeps only what the watermark needs. Other columns are computed later, perhaps after a filter.
  RelPtr PrepareScan(const Rel& rel) {
    ScanOp scan = *rel.As<ScanOp>();
    Describe(scan, TableRole::kScan, rel.at);
    scan.updates = scan.description->change_mode != proto::INSERT_ONLY;
    if (options_.batch_mode && !scan.description->bounded) {
      Refuse(rel.at, "the table '{}' has no end, so it cannot be read in batch mode", scan.table->name());
    }
    Exprs computed = std::move(scan.columns);
    for (ExprPtr& column : computed) column = Fold(column);
    Schema schema = FromProto(scan.table->columns());
    schema.insert(schema.end(), scan.metadata.begin(), scan.metadata.end());
    scan.columns = RefsTo(schema);
    if (const int declared = scan.event_time; declared >= 0) {
      scan.event_time = FindOrAdd(scan.columns, computed[declared]);
      if (scan.event_time == std::ssize(schema)) schema.push_back(rel.schema[declared]);
      computed[declared] = ColumnRef(scan.event_time, computed[declared]->type);
      scan.watermark = Fold(Substitute(scan.watermark, computed));
    }

    const std::vector<int> key = PrimaryKey(scan);
    const bool upserts = scan.description->change_mode == proto::UPSERT;
    RelPtr read = Build({.op = std::move(scan), .schema = std::move(schema), .at = rel.at});
    if (upserts || (read->updates && options_.changelogs_repeat && !key.empty()))
      read = Build(NormalizeOp{key}, {read}, rel.at);
    if (read->updates && options_.batch_mode) read = Build(NetChangesOp{}, {read}, rel.at);
    return Build({.op = ProjectOp{std::move(computed)}, .inputs = {read}, .schema = rel.schema, .at = rel.at});
  }

  // The right input becomes one scan, which is never run as a source.
  RelPtr PrepareLookup(const Rel& rel) {
    Flattened right = Flatten(rel.inputs[1]);
    if (!right.base->As<ScanOp>()) {
      Refuse(rel.at,
             "FOR SYSTEM_TIME AS OF a processing time looks rows up in a table, or in a view that only filters "
             "and projects one. To join a changing view, give it an event time");
    }
    Rel::Op join = rel.op;
    right.MoveTermsInto(std::get<JoinOp>(join), rel.inputs[0]->width());
    FoldAll(join);

    ScanOp scan = *right.base->As<ScanOp>();
    Describe(scan, TableRole::kLookup, right.base->at);
    for (ExprPtr& column : right.columns) column = Fold(Substitute(column, scan.columns));
    scan.columns = std::move(right.columns);
    scan.looked_up = true;
    scan.event_time = -1;
    scan.watermark = nullptr;
    RelPtr table = Build({.op = std::move(scan), .schema = rel.inputs[1]->schema, .at = right.base->at});
    return Picked(Build(std::move(join), {Prepare(rel.inputs[0]), std::move(table)}, rel.at),
                  FirstPositions(rel.width()), rel.at);
  }

  const OptimizerOptions& options_;
  const int64_t now_ = WallMillis();
  std::unordered_map<const Rel*, RelPtr> prepared_;
  std::unordered_map<std::string, std::vector<KnownTable>> tables_;
};

}  // namespace

TableDescription DescribeTableAt(const proto::Table& table, TableRole role, Position at) {
  try {
    return DescribeTable(table, role);
  } catch (const Error& error) {
    if (error.fault() != Fault::kUser) throw;
    throw Refusal(at, error.what());
  }
}

Rels Prepare(const Rels& roots, const OptimizerOptions& options) {
  Preparer preparer(options);
  Rels prepared;
  for (const RelPtr& root : roots) prepared.push_back(preparer.Prepare(root));
  return prepared;
}

}  // namespace millrace::logical
