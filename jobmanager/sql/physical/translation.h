#pragma once

#include "jobmanager/sql/physical/details.h"
#include "jobmanager/sql/physical/graph_builder.h"
#include "jobmanager/sql/physical/settings.h"

// Turns each node of the optimized algebra into nodes of the job graph.
namespace millrace::physical {

// What holds for the whole job.
struct Job {
  GraphBuilder& graph;
  const Settings& settings;
  bool batch_mode = false;
  int64_t ttl_ms = 0;
};

// One node, whose inputs have been translated.
struct Step {
  const Job& job;
  const logical::Rel& rel;
  std::vector<Stream> inputs;
  bool retracts = true;  // A reader needs -U.

  const Stream& input() const { return inputs[0]; }
  proto::ChangeMode mode() const;
  // An operation over the input, shuffled by `keys`, whose output starts with the input.
  Operation Keyed(std::string name, Details& details, const Keys& keys) const;
  // The same for state that no watermark clears.
  Operation Growing(std::string name, Details& details, const Keys& keys,
                    std::optional<int64_t> ttl_ms = std::nullopt) const;
  // An operation that takes rows wherever they are.
  Operation Unkeyed(std::string name, Details& details, std::vector<int> copies) const;
  Stream Add(const Operation& operation, const google::protobuf::Message& message) const {
    return job.graph.AddOperation(operation, message);
  }
};

inline void Set(google::protobuf::RepeatedField<int32_t>* field, const std::vector<int>& positions) {
  field->Assign(positions.begin(), positions.end());
}

// tables.cc
Stream Translate(const Step& step, const logical::ScanOp& scan);
Stream Translate(const Step& step, const logical::ValuesOp& values);
proto::Scan ScanMessage(const logical::ScanOp& scan);
// The same for as long as the table is the same data.
Digest TableIdentity(const proto::Table& table);
proto::Vertex LimitsOf(const TableDescription& table);

// rows.cc
// Makes each retraction in the step's `stream` match its row in the columns that would not be the same again. `keys`
// say how the rows had best be spread.
Stream Remember(const Step& step, const Stream& stream, const std::function<bool(int)>& is_stable, Keys keys = {});
Stream Translate(const Step& step, const logical::FilterOp& filter);
Stream Translate(const Step& step, const logical::ProjectOp& project);
Stream Translate(const Step& step, const logical::UnionOp& united);
Stream Translate(const Step& step, const logical::NormalizeOp& normalize);
Stream Translate(const Step& step, const logical::NetChangesOp& net);
Stream Translate(const Step& step, const logical::TopNOp& top);
Stream Translate(const Step& step, const logical::SortOp& sort);
Stream Translate(const Step& step, const logical::MatchOp& match);

// aggregates.cc
Stream Translate(const Step& step, const logical::AggregateOp& aggregate);
Stream Translate(const Step& step, const logical::WindowAggregateOp& aggregate);
Stream Translate(const Step& step, const logical::WindowOp& window);
Stream Translate(const Step& step, const logical::OverOp& over);
Stream Translate(const Step& step, const logical::ExpandOp& expand);

// joins.cc
Stream Translate(const Step& step, const logical::KeyedJoinOp& join);
Stream Translate(const Step& step, const logical::LateralOp& lateral);
Stream Translate(const Step& step, const logical::ReplicateOp& replicate);

}  // namespace millrace::physical
