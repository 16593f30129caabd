#pragma once

#include <map>

#include "jobmanager/sql/physical/lineage.h"
#include "proto/job_graph.pb.h"

namespace millrace::physical {

using logical::Exprs;
using Keys = std::vector<int>;

// A node's rows, with a filter and a projection that have not become a node yet.
struct Branch {
  int node = 0;
  Exprs terms;
  Exprs columns;
};

// The UNION ALL of its branches.
struct Stream {
  std::vector<Branch> branches;
  Schema schema;
};

struct Port {
  Stream stream;
  std::optional<Keys> keys;  // Absent where any subtask may take any row. Empty for one subtask.
  int64_t ttl_ms = 0;
};

// For each column, which part of the hash key it holds, or -1.
using KeyParts = std::vector<int>;
// For an operator whose output starts with its keys.
KeyParts LeadingKeys(size_t count);
// For an operator whose output starts with its input.
KeyParts KeysAt(const Keys& keys);

struct Operation {
  std::string name;
  std::string details;
  std::vector<Port> ports;
  Schema output;
  // An operator without keys takes its mode from its input instead.
  proto::ChangeMode mode = proto::INSERT_ONLY;
  KeyParts key_parts;
  // For an operator without keys: the input column that each output column copies, or -1.
  std::vector<int> copies;
  // What decides the meaning of its state, if that is not the whole message.
  std::optional<std::string> identity;
  bool is_local_phase = false;
};

// Adds nodes to a graph. It merges filters and projections, shuffles only rows that are not yet where they must be, and
// chains each node to its input where it can.
class GraphBuilder {
 public:
  explicit GraphBuilder(proto::JobGraph& graph) : graph_(graph) {}

  // `node` has its name, details, mode and kind.
  Stream AddSource(proto::Node node, const Schema& output, const Lineage& lineage, const proto::Vertex& vertex);
  Stream AddOperation(const Operation& operation, const google::protobuf::Message& message);
  // A sink or a result. `limits` are those of the table.
  void AddTerminal(proto::Node node, const Port& port, const Fingerprint& identity, const proto::Vertex& limits);
  // The dead letters of all nodes so far, at one subtask.
  Stream GatherDeadLetters();

  Stream Filter(Stream stream, const Exprs& terms);
  Stream Project(Stream stream, const Exprs& columns, const Schema& schema);
  Stream Unite(const std::vector<Stream>& streams, const Schema& schema);
  // Does the pending work now, unless it is free, so that several readers do not each do it.
  Stream Share(Stream stream);

  bool Updates(const Stream& stream) const;
  // The columns by which the rows are spread. Empty if one subtask has them all.
  std::optional<Keys> SpreadBy(const Stream& stream) const;
  bool IsPlaced(const Stream& stream, const Keys& keys) const;

 private:
  struct Facts {
    Schema schema;
    Lineage lineage;
    size_t key_count = 0;  // 0 unless the rows are hashed.
    KeyParts key_parts;
  };

  Stream StreamOf(int node) const;
  int AddVertex(const proto::Vertex& vertex);
  int AddNode(proto::Node node, Facts facts, const Fingerprint& fingerprint);
  int AddCalc(const Branch& branch, const Schema& schema);
  int AddOperationNode(const Operation& operation, const std::vector<Port>& ports,
                       const google::protobuf::Message& message);
  // The node that gives the branch's rows.
  int Materialize(const Branch& branch, const Schema& schema);
  Stream Materialize(Stream stream);
  // Gives the node its inputs and its vertex, and returns the lineage of each port.
  std::vector<Lineage> Connect(proto::Node& node, const std::vector<Port>& ports, const proto::Vertex& limits = {});
  void Route(proto::Input& input, const std::optional<Keys>& keys, const proto::Vertex& to) const;
  const proto::Vertex& VertexOf(int node) const { return graph_.vertices(graph_.nodes(node).vertex()); }
  Facts Copied(int node, const std::vector<int>& copies) const;

  proto::JobGraph& graph_;
  std::vector<Facts> facts_;  // For each node.
  std::map<Digest, int> fingerprints_;
};

}  // namespace millrace::physical
