#include "jobmanager/sql/physical/graph_builder.h"

#include <algorithm>

#include "common/expressions/expr_proto.h"
#include "common/types/dead_letters.h"
#include "jobmanager/sql/physical/details.h"
#include "proto/operators/calc.pb.h"

namespace millrace::physical {
namespace {

// Each branch of a union gets its own copy of what follows, so past this many they are merged.
constexpr size_t kMostBranches = 32;

bool IsSingle(const proto::Vertex& vertex) { return vertex.parallelism() == 1 || vertex.max_parallelism() == 1; }

bool SameParallelism(const proto::Vertex& a, const proto::Vertex& b) {
  return (IsSingle(a) && IsSingle(b)) ||
         (a.parallelism() == b.parallelism() && a.max_parallelism() == b.max_parallelism());
}

bool IsFree(const ExprPtr& expr) { return expr->IsColumn() || expr->IsLiteral(); }

std::vector<int> CopiedBy(const Exprs& columns) {
  std::vector<int> copies;
  for (const ExprPtr& column : columns) copies.push_back(column->IsColumn() ? column->column : -1);
  return copies;
}

// Whether the call gives the very bytes of its first argument, which then hash as before.
bool KeepsBytes(const Expr& call) {
  if (!call.IsCall("CAST")) return call.IsCall("REQUIRE NOT NULL");
  const Type& from = call.args[0]->type;
  const Type& to = call.type;
  return (from.IsInteger() && to.IsInteger() && to.id() >= from.id()) ||
         (from.IsText() && to.id() == TypeId::kVarchar && to.length() >= from.length());
}

std::vector<int> HashedLike(Exprs columns) {
  for (ExprPtr& column : columns) {
    while (KeepsBytes(*column)) column = ExprPtr(column->args[0]);
  }
  return CopiedBy(columns);
}

// The expressions over the branch's node, or nullopt if they cannot be merged into it.
std::optional<Exprs> Merged(Exprs exprs, const Branch& branch) {
  for (ExprPtr& expr : exprs) {
    expr = logical::Inline(expr, branch.columns);
    if (!expr) return std::nullopt;
  }
  return exprs;
}

proto::Node CalcNode(const Exprs& terms, const Exprs& columns, const Schema& input, const Schema& output) {
  proto::Calc calc;
  if (!terms.empty()) *calc.mutable_filter() = ToProto(*logical::AllOf(terms));
  *calc.mutable_columns() = ToProto(columns);
  proto::Node node;
  node.set_name("Calc");
  node.set_details(Details(input).Condition("where", logical::AllOf(terms)).Computed("select", columns, output).text());
  node.mutable_operation()->PackFrom(calc);
  return node;
}

}  // namespace

KeyParts LeadingKeys(size_t count) { return logical::FirstPositions(static_cast<int>(count)); }

KeyParts KeysAt(const Keys& keys) {
  KeyParts parts(keys.empty() ? 0 : std::ranges::max(keys) + 1, -1);
  for (int i = 0; i < std::ssize(keys); ++i) parts[keys[i]] = i;
  return parts;
}

Stream GraphBuilder::StreamOf(int node) const {
  const Schema& schema = facts_[node].schema;
  return {{Branch{node, {}, logical::RefsTo(schema)}}, schema};
}

int GraphBuilder::AddVertex(const proto::Vertex& vertex) {
  *graph_.add_vertices() = vertex;
  return graph_.vertices_size() - 1;
}

int GraphBuilder::AddNode(proto::Node node, Facts facts, const Fingerprint& fingerprint) {
  const int repeats = fingerprints_[fingerprint.exact]++;
  node.set_fingerprint(repeats == 0 ? fingerprint.exact : DigestOf({fingerprint.exact, std::to_string(repeats)}));
  node.set_unfiltered_fingerprint(fingerprint.unfiltered);
  *node.mutable_output() = ToProto(facts.schema);
  facts.key_parts.resize(facts.schema.size(), -1);
  facts_.push_back(std::move(facts));
  *graph_.add_nodes() = std::move(node);
  return graph_.nodes_size() - 1;
}

Stream GraphBuilder::AddSource(proto::Node node, const Schema& output, const Lineage& lineage,
                               const proto::Vertex& vertex) {
  node.set_vertex(AddVertex(vertex));
  return StreamOf(AddNode(std::move(node), {output, lineage}, lineage.rows));
}

GraphBuilder::Facts GraphBuilder::Copied(int node, const std::vector<int>& copies) const {
  Facts facts{.key_count = facts_[node].key_count};
  for (const int column : copies) facts.key_parts.push_back(column < 0 ? -1 : facts_[node].key_parts[column]);
  return facts;
}

int GraphBuilder::AddCalc(const Branch& branch, const Schema& schema) {
  proto::Node node = CalcNode(branch.terms, branch.columns, facts_[branch.node].schema, schema);
  node.set_vertex(graph_.nodes(branch.node).vertex());
  node.set_output_mode(graph_.nodes(branch.node).output_mode());
  node.add_inputs()->set_node(branch.node);
  Facts facts = Copied(branch.node, HashedLike(branch.columns));
  facts.schema = schema;
  facts.lineage = facts_[branch.node]
                      .lineage.Filtered(branch.terms, node.output_mode() != proto::INSERT_ONLY)
                      .Projected(branch.columns);
  const Fingerprint fingerprint = facts.lineage.AsInput(schema);
  return AddNode(std::move(node), std::move(facts), fingerprint);
}

int GraphBuilder::Materialize(const Branch& branch, const Schema& schema) {
  const Schema& given = facts_[branch.node].schema;
  const bool is_identity = branch.terms.empty() && TypesOf(given) == TypesOf(schema) &&
                           CopiedBy(branch.columns) == logical::FirstPositions(static_cast<int>(given.size()));
  return is_identity ? branch.node : AddCalc(branch, schema);
}

Stream GraphBuilder::Materialize(Stream stream) {
  for (Branch& branch : stream.branches) branch = StreamOf(Materialize(branch, stream.schema)).branches[0];
  return stream;
}

Stream GraphBuilder::Share(Stream stream) {
  const auto is_free = [](const Branch& branch) {
    return branch.terms.empty() && std::ranges::all_of(branch.columns, IsFree);
  };
  return std::ranges::all_of(stream.branches, is_free) ? stream : Materialize(std::move(stream));
}

Stream GraphBuilder::Filter(Stream stream, const Exprs& terms) {
  for (Branch& branch : stream.branches) {
    if (const std::optional<Exprs> merged = Merged(terms, branch)) {
      branch.terms.insert(branch.terms.end(), merged->begin(), merged->end());
    } else {
      branch = {Materialize(branch, stream.schema), terms, logical::RefsTo(stream.schema)};
    }
  }
  return stream;
}

Stream GraphBuilder::Project(Stream stream, const Exprs& columns, const Schema& schema) {
  for (Branch& branch : stream.branches) {
    if (std::optional<Exprs> merged = Merged(columns, branch)) {
      branch.columns = std::move(*merged);
    } else {
      branch = {Materialize(branch, stream.schema), {}, columns};
    }
  }
  stream.schema = schema;
  return stream;
}

Stream GraphBuilder::Unite(const std::vector<Stream>& streams, const Schema& schema) {
  Stream united{{}, schema};
  for (const Stream& stream : streams)
    united.branches.insert(united.branches.end(), stream.branches.begin(), stream.branches.end());
  if (united.branches.size() <= kMostBranches) return united;
  proto::Node node = CalcNode({}, logical::RefsTo(schema), schema, schema);
  node.set_output_mode(Updates(united) ? proto::RETRACT : proto::INSERT_ONLY);
  const Lineage lineage = Connect(node, {{united}})[0];
  return StreamOf(AddNode(std::move(node), {schema, lineage}, lineage.AsInput(schema)));
}

bool GraphBuilder::Updates(const Stream& stream) const {
  return std::ranges::any_of(stream.branches, [&](const Branch& branch) {
    return graph_.nodes(branch.node).output_mode() != proto::INSERT_ONLY;
  });
}

std::optional<Keys> GraphBuilder::SpreadBy(const Stream& stream) const {
  if (stream.branches.size() != 1) return std::nullopt;
  const Branch& branch = stream.branches[0];
  if (IsSingle(VertexOf(branch.node))) return Keys();
  const Facts facts = Copied(branch.node, HashedLike(branch.columns));
  Keys keys;
  for (const int part : LeadingKeys(facts.key_count)) {
    const auto column = std::ranges::find(facts.key_parts, part);
    if (column == facts.key_parts.end()) return std::nullopt;
    keys.push_back(static_cast<int>(column - facts.key_parts.begin()));
  }
  return keys.empty() ? std::nullopt : std::optional(keys);
}

bool GraphBuilder::IsPlaced(const Stream& stream, const Keys& keys) const {
  if (keys.empty()) return SpreadBy(stream) == Keys();
  // State is spread by the key groups of an operator's own keys, so rows hashed by only some of them would not do.
  return std::ranges::all_of(stream.branches, [&](const Branch& branch) {
    const Facts facts = Copied(branch.node, HashedLike(branch.columns));
    return std::ranges::equal(keys, LeadingKeys(facts.key_count), {}, [&](int key) { return facts.key_parts[key]; });
  });
}

void GraphBuilder::Route(proto::Input& input, const std::optional<Keys>& keys, const proto::Vertex& to) const {
  const Stream from = StreamOf(input.node());
  const bool aligned = SameParallelism(VertexOf(input.node()), to);
  if (keys ? aligned && IsPlaced(from, *keys) : aligned || IsSingle(to) || !Updates(from)) return;
  // Changes that were dealt out in turn could overtake each other.
  const Keys hashed = keys.value_or(LeadingKeys(from.schema.size()));
  input.set_routing(proto::Input::HASH);
  input.mutable_keys()->Add(hashed.begin(), hashed.end());
}

std::vector<Lineage> GraphBuilder::Connect(proto::Node& node, const std::vector<Port>& ports,
                                           const proto::Vertex& limits) {
  std::vector<Lineage> lineages;
  for (const Port& port : ports) {
    std::vector<Lineage> branches;
    for (const Branch& branch : Materialize(port.stream).branches) {
      proto::Input& input = *node.add_inputs();
      input.set_node(branch.node);
      input.set_port(static_cast<int>(lineages.size()));
      branches.push_back(facts_[branch.node].lineage);
    }
    lineages.push_back(Lineage::OfUnion(branches));
    node.add_state_ttl_ms(port.ttl_ms);
  }

  const std::optional<Keys>& keys = ports[0].keys;
  const int first = node.inputs(0).node();
  const bool inputs_single =
      std::ranges::all_of(node.inputs(), [&](const proto::Input& input) { return IsSingle(VertexOf(input.node())); });
  proto::Vertex vertex = limits;
  if (keys ? keys->empty() : inputs_single && limits.parallelism() == 0) {
    vertex.set_parallelism(1);
  } else if (!keys && node.inputs_size() == 1 && SameParallelism(limits, {})) {
    vertex = VertexOf(first);
  }
  for (proto::Input& input : *node.mutable_inputs()) Route(input, ports[input.port()].keys, vertex);
  const bool chains = node.inputs_size() == 1 && node.inputs(0).routing() == proto::Input::FORWARD &&
                      SameParallelism(VertexOf(first), vertex);
  node.set_vertex(chains ? graph_.nodes(first).vertex() : AddVertex(vertex));
  return lineages;
}

int GraphBuilder::AddOperationNode(const Operation& operation, const std::vector<Port>& ports,
                                   const google::protobuf::Message& message) {
  proto::Node node;
  node.set_name(operation.name);
  node.set_details(operation.details);
  node.mutable_operation()->PackFrom(message);
  const std::vector<Lineage> inputs = Connect(node, ports);
  Fingerprint digest =
      Fingerprint::Of({node.operation().type_url(), operation.identity.value_or(node.operation().value())});
  for (size_t i = 0; i < ports.size(); ++i) digest = digest.With(inputs[i].AsInput(ports[i].stream.schema));

  const int input = node.inputs(0).node();
  const std::optional<Keys>& keys = ports[0].keys;
  node.set_keeps_state(keys.has_value());
  node.set_output_mode(keys ? operation.mode : graph_.nodes(input).output_mode());
  Facts facts =
      keys ? Facts{.key_count = keys->size(), .key_parts = operation.key_parts} : Copied(input, operation.copies);
  facts.schema = operation.output;
  facts.lineage = operation.is_local_phase ? inputs[0] : Lineage::OfOperator(digest, operation.output.size());
  return AddNode(std::move(node), std::move(facts), digest);
}

Stream GraphBuilder::AddOperation(const Operation& operation, const google::protobuf::Message& message) {
  const Port& first = operation.ports[0];
  if (first.keys) return StreamOf(AddOperationNode(operation, operation.ports, message));
  Stream result{{}, operation.output};
  for (const Branch& branch : first.stream.branches) {
    const int node = AddOperationNode(operation, {Port{{{branch}, first.stream.schema}}}, message);
    result.branches.push_back(StreamOf(node).branches[0]);
  }
  return result;
}

void GraphBuilder::AddTerminal(proto::Node node, const Port& port, const Fingerprint& identity,
                               const proto::Vertex& limits) {
  Connect(node, {port}, limits);
  AddNode(std::move(node), {port.stream.schema}, identity);
}

Stream GraphBuilder::GatherDeadLetters() {
  const Schema& schema = DeadLetterSchema();
  proto::Node node = CalcNode({}, logical::RefsTo(schema), schema, schema);
  node.set_name("DeadLetters");
  for (int i = 0; i < graph_.nodes_size(); ++i) {
    if (!graph_.nodes(i).has_source() && !graph_.nodes(i).has_operation()) continue;
    proto::Input& input = *node.add_inputs();
    input.set_node(i);
    input.set_routing(proto::Input::HASH);
    input.set_dead_letters(true);
  }
  proto::Vertex single;
  single.set_parallelism(1);
  node.set_vertex(AddVertex(single));
  const Fingerprint digest = Fingerprint::Of({node.name()});
  return StreamOf(AddNode(std::move(node), {schema, Lineage::OfTable(digest, schema)}, digest));
}

}  // namespace millrace::physical
