// From the roots down, gathers the paths that are wanted of each node. From the scans up, rebuilds each node to give
// those, each as a column of its own. So a field is taken out of its ROW at the scan, and travels alone.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "common/expressions/expr_proto.h"
#include "jobmanager/sql/optimizer/paths.h"
#include "jobmanager/sql/optimizer/rewriting.h"
#include "proto/table.pb.h"

namespace millrace::logical {
namespace {

// Where the paths of an old row are in a new one.
struct Placement {
  std::map<Path, ExprPtr> columns;

  ExprPtr Read(const Path& path) const {
    const auto& [holder, column] = *std::prev(columns.upper_bound(path));
    return Follow(column, path, holder.size());
  }
  ExprPtr Rewrite(const ExprPtr& expr) const {
    return RewriteExpr(expr, [&](const ExprPtr& part) {
      const std::optional<Path> path = AsPath(*part);
      return path ? Read(*path) : nullptr;
    });
  }
  void Apply(Rel::Op& op) const {
    ForEachExpr(op, [&](ExprPtr& expr) { expr = Rewrite(expr); });
    ForEachPosition(op, [&](int& position) { position = columns.at({position})->column; });
  }
};

struct Pruned {
  RelPtr rel;
  Placement placement;
};

Path WithColumn(Path path, int column) {
  path[0] = column;
  return path;
}

// `paths` has one for each column of `rel`.
Pruned Laid(RelPtr rel, const std::vector<Path>& paths) {
  Pruned pruned{std::move(rel), {}};
  for (int i = 0; i < std::ssize(paths); ++i) pruned.placement.columns[paths[i]] = pruned.rel->Ref(i);
  return pruned;
}

std::vector<Path> Listed(const PathSet& paths) { return {paths.begin(), paths.end()}; }

// Exactly these paths of `original`, in their order.
Pruned Narrow(const Pruned& pruned, const PathSet& paths, const Rel& original) {
  Rel project{.inputs = {pruned.rel}, .at = original.at};
  Exprs columns;
  bool is_identity = std::ssize(paths.paths()) == pruned.rel->width();
  for (const Path& path : paths) {
    const ExprPtr column = pruned.placement.Read(path);
    is_identity = is_identity && column->IsColumn() && column->column == std::ssize(columns);
    columns.push_back(column);
    project.schema.push_back(FieldAt(original.schema, path));
  }
  project.op = ProjectOp{std::move(columns)};
  return Laid(is_identity ? pruned.rel : Build(std::move(project)), Listed(paths));
}

// One node with the output that is wanted of it, still over its old inputs.
struct Trimmed {
  Rel::Op op;
  std::vector<Path> output;  // Of a node that passes its input on, only what it adds.
  PathSet carried;           // What such a node passes on.
  bool passes_input = false;
};

// Picks from `columns`, which compute a node's output. A field that is no field of the input needs its whole ROW.
Exprs PickComputed(const Exprs& columns, const PathSet& wanted, std::vector<Path>& output) {
  PathSet given;
  for (const Path& path : wanted) given.Add(AsPath(*columns[path[0]]) ? path : Path{path[0]});
  output = Listed(given);
  Exprs picked;
  for (const Path& path : given) picked.push_back(Follow(columns[path[0]], path, 1));
  return picked;
}

// Keeps the wanted ones of `items`, which give the columns from `first` on.
template <typename Item>
void KeepWanted(std::vector<Item>& items, int first, const PathSet& wanted, std::vector<Path>& output) {
  std::vector<Item> kept;
  for (int i = 0; i < std::ssize(items); ++i) {
    if (!wanted.Reads(first + i)) continue;
    kept.push_back(items[i]);
    output.push_back({first + i});
  }
  items = std::move(kept);
}

void KeepWantedCells(std::vector<Exprs>& rows, int width, const PathSet& wanted, std::vector<Path>& output) {
  std::vector<int> columns = FirstPositions(width);
  KeepWanted(columns, 0, wanted, output);
  for (Exprs& row : rows) {
    for (size_t i = 0; i < columns.size(); ++i) row[i] = row[columns[i]];
    row.resize(columns.size());
  }
}

Trimmed Trim(const Rel& rel, PathSet wanted) {
  Trimmed trimmed{.op = rel.op};
  std::vector<Path>& output = trimmed.output;
  const auto give = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) output.push_back({static_cast<int>(i)});
  };
  const auto pass_input = [&] {
    trimmed.passes_input = true;
    for (const Path& path : wanted) {
      if (path[0] < rel.inputs[0]->width()) trimmed.carried.Add(path);
    }
    return rel.inputs[0]->width();
  };
  const auto group = [&](auto& aggregate) {
    give(0, aggregate.keys.size());
    KeepWanted(aggregate.calls, static_cast<int>(aggregate.keys.size()), wanted, output);
  };
  std::visit(Overloaded{
                 [&](ScanOp& scan) {
                   if (scan.watermark) wanted.Add({scan.event_time});
                   if (scan.watermark) wanted.AddReadBy(*scan.watermark);
                   scan.columns = PickComputed(scan.columns, wanted, output);
                 },
                 [&](ProjectOp& project) { project.columns = PickComputed(project.columns, wanted, output); },
                 [&](ValuesOp& values) { KeepWantedCells(values.rows, rel.width(), wanted, output); },
                 [&](ExpandOp& expand) { KeepWantedCells(expand.projections, rel.width(), wanted, output); },
                 [&](AggregateOp& aggregate) {
                   if (aggregate.keys.empty() && wanted.paths().empty()) wanted.Add({0});
                   group(aggregate);
                 },
                 [&](WindowAggregateOp& aggregate) {
                   group(aggregate);
                   give(rel.width() - 3, rel.width());
                 },
                 [&](MatchOp&) {
                   give(0, rel.width());
                   for (int i = 0; i < rel.inputs[0]->width(); ++i) trimmed.carried.Add({i});
                 },
                 [&](KeyedJoinOp& join) {
                   output = Listed(wanted);
                   for (const Path& path : wanted) trimmed.carried.Add(WithColumn(path, join.output[path[0]]));
                   join.output.clear();
                 },
                 [&](OverOp& over) { KeepWanted(over.calls, pass_input(), wanted, output); },
                 [&](TopNOp& top) {
                   const int rank = pass_input();
                   top.ranked = wanted.Reads(rank);
                   if (top.ranked) output.push_back({rank});
                 },
                 [&](auto&) { give(pass_input(), rel.width()); },
             },
             trimmed.op);
  return trimmed;
}

bool IsUseless(const Trimmed& trimmed) {
  const auto* over = std::get_if<OverOp>(&trimmed.op);
  return over && over->calls.empty();
}

// For each input, the paths that the node reads or passes on.
std::vector<PathSet> InputPaths(const Rel& rel, Trimmed& trimmed) {
  PathSet read = trimmed.carried;
  if (!IsUseless(trimmed)) {
    ForEachExpr(trimmed.op, [&](const ExprPtr& expr) { read.AddReadBy(*expr); });
    ForEachPosition(trimmed.op, [&](const int& position) { read.Add({position}); });
  }
  if (!rel.As<KeyedJoinOp>()) return std::vector<PathSet>(rel.inputs.size(), read);
  std::vector<PathSet> sides(2);
  const int left_width = rel.inputs[0]->width();
  for (const Path& path : read) {
    if (path[0] < left_width) {
      sides[0].Add(path);
    } else if (path[0] < left_width + rel.inputs[1]->width()) {
      sides[1].Add(WithColumn(path, path[0] - left_width));
    }
  }
  return sides;
}

// Has the scan decode only the columns and fields that its own columns read.
void NarrowScan(ScanOp& scan) {
  Schema declared = FromProto(scan.table->columns());
  const int physical = static_cast<int>(declared.size());
  declared.insert(declared.end(), scan.metadata.begin(), scan.metadata.end());
  PathSet read;
  for (const ExprPtr& column : scan.columns) read.AddReadBy(*column);
  // Metadata comes as its connector declared it.
  for (int i = physical; i < std::ssize(declared); ++i) {
    if (read.Reads(i)) read.Add({i});
  }
  const Schema narrowed = read.Narrowed(declared);

  Placement placement;
  int column = -1;
  int physical_kept = 0;
  int previous = -1;
  for (const Path& path : read) {
    if (std::exchange(previous, path[0]) != path[0]) ++column;
    if (path[0] < physical) physical_kept = column + 1;
    ExprPtr value = ColumnRef(column, narrowed[column].type);
    const Field* field = &declared[path[0]];
    for (size_t i = 1; i < path.size(); ++i) {
      field = &field->type.fields()[path[i]];
      value = Follow(value, {FindField(value->type.fields(), field->name)}, 0);
    }
    placement.columns[path] = std::move(value);
  }
  for (ExprPtr& computed : scan.columns) computed = placement.Rewrite(computed);
  scan.pruned = Schema(narrowed.begin(), narrowed.begin() + physical_kept);
  scan.metadata = Schema(narrowed.begin() + physical_kept, narrowed.end());
}

Pruned RebuildScan(const Rel& rel, Rel rebuilt, const std::vector<Path>& output) {
  auto& scan = std::get<ScanOp>(rebuilt.op);
  NarrowScan(scan);
  if (scan.watermark) {
    Placement own;
    for (int i = 0; i < std::ssize(output); ++i) own.columns[output[i]] = ColumnRef(i, scan.columns[i]->type);
    scan.watermark = own.Rewrite(scan.watermark);
    scan.event_time = own.Read({rel.As<ScanOp>()->event_time})->column;
  }
  return Laid(Build(std::move(rebuilt)), output);
}

Pruned RebuildJoin(const Rel& rel, Rel rebuilt, const std::vector<Pruned>& inputs, const std::vector<Path>& wanted) {
  const int old_left = rel.inputs[0]->width();
  const int new_left = inputs[0].rel->width();
  Placement joined = inputs[0].placement;
  for (const auto& [path, column] : inputs[1].placement.columns) {
    joined.columns[WithColumn(path, old_left + path[0])] = ShiftColumns(column, new_left);
  }
  joined.columns[{old_left + rel.inputs[1]->width()}] = ColumnRef(new_left + inputs[1].rel->width(), Type::Boolean());
  joined.Apply(rebuilt.op);

  // The join gives the column that holds a wanted path, which may be more than that path.
  std::vector<Path> output;
  for (const Path& path : wanted) {
    const Path in_joined = WithColumn(path, rel.As<KeyedJoinOp>()->output[path[0]]);
    const auto& [holder, column] = *std::prev(joined.columns.upper_bound(in_joined));
    const Path given = WithColumn(holder, path[0]);
    if (!output.empty() && output.back() == given) continue;
    output.push_back(given);
    std::get<KeyedJoinOp>(rebuilt.op).output.push_back(column->column);
  }
  return Laid(Build(std::move(rebuilt)), output);
}

class Pruner {
 public:
  Rels Run(const Rels& roots) {
    for (const RelPtr& root : roots) nodes_[root.get()].wanted = AllColumns(*root);
    const Rels order = BottomUp(roots);
    for (auto rel = order.rbegin(); rel != order.rend(); ++rel) {
      Node& node = nodes_[rel->get()];
      node.trimmed = Trim(**rel, node.wanted);
      node.input_paths = InputPaths(**rel, node.trimmed);
      for (size_t i = 0; i < node.input_paths.size(); ++i) {
        for (const Path& path : node.input_paths[i]) nodes_[(*rel)->inputs[i].get()].wanted.Add(path);
      }
    }
    for (const RelPtr& rel : order) nodes_[rel.get()].pruned = Rebuild(*rel, nodes_[rel.get()]);
    Rels pruned;
    for (const RelPtr& root : roots) pruned.push_back(Narrow(nodes_[root.get()].pruned, AllColumns(*root), *root).rel);
    return pruned;
  }

 private:
  struct Node {
    PathSet wanted;
    Trimmed trimmed;
    std::vector<PathSet> input_paths;
    Pruned pruned;
  };

  static PathSet AllColumns(const Rel& rel) {
    PathSet all;
    for (int i = 0; i < rel.width(); ++i) all.Add({i});
    return all;
  }

  Pruned Rebuild(const Rel& rel, Node& node) {
    // Any other operator would store or shuffle the columns that only another reader of its input wants.
    const bool is_calc = rel.As<ProjectOp>() || rel.As<FilterOp>();
    std::vector<Pruned> inputs;
    for (size_t i = 0; i < rel.inputs.size(); ++i) {
      const Rel& old = *rel.inputs[i];
      const Pruned& input = nodes_[&old].pruned;
      const auto* scan = old.As<ScanOp>();
      inputs.push_back(is_calc || (scan && scan->looked_up) ? input : Narrow(input, node.input_paths[i], old));
    }
    if (IsUseless(node.trimmed)) return inputs[0];

    Rel rebuilt{.op = std::move(node.trimmed.op), .at = rel.at};
    std::vector<Path>& output = node.trimmed.output;
    for (const Pruned& input : inputs) rebuilt.inputs.push_back(input.rel);
    if (rel.As<KeyedJoinOp>()) return RebuildJoin(rel, std::move(rebuilt), inputs, output);
    for (const Path& path : output) rebuilt.schema.push_back(FieldAt(rel.schema, path));
    if (rel.As<ScanOp>()) return RebuildScan(rel, std::move(rebuilt), output);

    if (!inputs.empty()) inputs[0].placement.Apply(rebuilt.op);
    if (rel.As<FilterOp>()) return Narrow({Build(std::move(rebuilt)), inputs[0].placement}, node.wanted, rel);
    if (node.trimmed.passes_input)
      output.insert(output.begin(), node.input_paths[0].begin(), node.input_paths[0].end());
    return Laid(Build(std::move(rebuilt)), output);
  }

  std::unordered_map<const Rel*, Node> nodes_;
};

}  // namespace

Rels Prune(const Rels& roots) { return Pruner().Run(roots); }

}  // namespace millrace::logical
