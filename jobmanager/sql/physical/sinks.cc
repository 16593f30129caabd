#include "jobmanager/sql/physical/sinks.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/expressions/expr_proto.h"
#include "common/functions/bind.h"
#include "jobmanager/sql/physical/changelog.h"
#include "proto/operators/ordering.pb.h"

namespace millrace::physical {
namespace {

Schema WrittenColumns(const proto::Write& write) {
  Schema columns = FromProto(write.table().columns());
  for (Field& field : FromProto(write.metadata())) columns.push_back(std::move(field));
  return columns;
}

Keys PositionsOf(const Repeated<std::string>& names, const Schema& columns) {
  Keys keys;
  for (const std::string& name : names) keys.push_back(FindField(columns, name));
  return keys;
}

}  // namespace

SinkPlan::SinkPlan(const proto::Write& write, logical::Position at)
    : write_(write),
      at_(at),
      table_(logical::DescribeTableAt(write.table(), TableRole::kSink, at)),
      columns_(WrittenColumns(write)),
      key_(PositionsOf(write.table().primary_key(), columns_)) {
  write_.set_input_mode(proto::INSERT_ONLY);
  if (write.overwrite() && !table_.supports_overwrite) {
    logical::Refuse(at, "the {} connector of '{}' does not support INSERT OVERWRITE", table_.connector,
                    write.table().name());
  }
}

logical::Needs SinkPlan::needs() const {
  const Settings options(write_.table().options());
  return {.order = IsKeyed(),
          .watermark = EqualsIgnoreCase(options.Text("sink.partition-commit.trigger"), "partition-time")};
}

void SinkPlan::Accept(const logical::Rel& query, const Job& job, bool alone) {
  if (!query.updates || job.batch_mode) return;
  const logical::Position at = query.updates->at.line > 0 ? query.updates->at : at_;
  const std::string& name = write_.table().name();
  if (table_.change_mode == proto::INSERT_ONLY) {
    logical::Refuse(at,
                    "the table '{}' takes only inserts, but {} updates rows that it has given. Write to a table that "
                    "takes updates, or SET 'execution.runtime-mode' = 'batch'",
                    name, query.updates->clause);
  }
  if (table_.change_mode == proto::UPSERT && key_.empty() && !table_.ignores_keys) {
    logical::Refuse(at, "{} updates rows that it has given, so the table '{}' needs a PRIMARY KEY",
                    query.updates->clause, name);
  }
  write_.set_input_mode(table_.change_mode);
  const bool forced = EqualsIgnoreCase(job.settings.Text("table.exec.sink.upsert-materialize"), "FORCE");
  materializes_ = IsKeyed() && (forced || !IsUpsertKey(query, key_, alone));
}

Stream SinkPlan::Materialize(const Stream& stream, const Job& job) const {
  const std::string details = Details(columns_).Columns("by", key_).Growth(job.ttl_ms, false).text();
  Operation operation{.name = "Materialize",
                      .details = details,
                      .ports = {{stream, key_, job.ttl_ms}},
                      .output = stream.schema,
                      .mode = proto::UPSERT,
                      .key_parts = KeysAt(key_)};
  proto::Materialize materialize;
  Set(materialize.mutable_keys(), key_);
  const Stream upserts = job.graph.AddOperation(operation, materialize);
  if (write_.input_mode() == proto::UPSERT) return upserts;

  operation.name = "Normalize";
  operation.ports[0].stream = upserts;
  operation.mode = proto::RETRACT;
  proto::Normalize normalize;
  Set(normalize.mutable_keys(), key_);
  return job.graph.AddOperation(operation, normalize);
}

std::optional<Keys> SinkPlan::Routing(const Stream& stream, const Job& job) const {
  const std::optional<Keys> spread = job.graph.SpreadBy(stream);
  const auto together = [&](const Keys& keys) -> std::optional<Keys> {
    const bool is_so = spread && std::ranges::all_of(*spread, [&](int column) { return logical::Has(keys, column); });
    return is_so && table_.parallelism == 0 && table_.max_parallelism == 0 ? std::nullopt : std::optional(keys);
  };
  if (table_.max_parallelism == 1) return std::nullopt;
  if (IsKeyed()) return together(key_);
  if (table_.shuffle_by_partition && write_.table().partition_keys_size() > 0) {
    return together(PositionsOf(write_.table().partition_keys(), columns_));
  }
  return std::nullopt;
}

void SinkPlan::Add(Stream stream, const Job& job) const {
  for (size_t i = 0; i < columns_.size(); ++i) stream.schema[i].name = columns_[i].name;
  if (materializes_) stream = Materialize(stream, job);
  proto::Node node;
  node.set_name("Sink");
  node.set_output_mode(write_.input_mode());
  node.set_details(Details(columns_)
                       .Line("table", write_.table().name())
                       .Line("to", table_.summary)
                       .Columns("key", IsKeyed() ? key_ : Keys())
                       .Line("delivery", NameOf(table_.guarantee))
                       .text());
  *node.mutable_sink()->mutable_write() = write_;
  job.graph.AddTerminal(std::move(node), {stream, Routing(stream, job)},
                        Fingerprint::Of({"sink", TableIdentity(write_.table())}), LimitsOf(table_));
}

void AddResult(Stream stream, const Schema& schema, const Job& job) {
  proto::Node node;
  node.set_name("Result");
  node.set_output_mode(job.graph.Updates(stream) ? proto::RETRACT : proto::INSERT_ONLY);
  node.mutable_result();
  stream.schema = schema;
  job.graph.AddTerminal(std::move(node), {stream}, Fingerprint::Of({"result"}), {});
}

void AddDeadLetterTable(const proto::Write& write, const Job& job) {
  const Stream letters = job.graph.GatherDeadLetters();
  const Schema columns = WrittenColumns(write);
  Exprs picked;
  for (const Field& column : columns) {
    const int source = FindField(letters.schema, AsciiLower(column.name));
    if (source < 0) {
      Fail(Fault::kUser, "the dead-letter table '{}' may have only the columns {}, but has '{}'", write.table().name(),
           Join(NamesOf(letters.schema), ", "), column.name);
    }
    const Type& type = letters.schema[source].type;
    if (!CanAssign(type, column.type)) {
      Fail(Fault::kUser, "the column '{}' of the dead-letter table '{}' must take a {}, but is {}", column.name,
           write.table().name(), type.ToString(), column.type.ToString());
    }
    picked.push_back(Coerce(ColumnRef(source, type), column.type));
  }
  SinkPlan(write, {}).Add(job.graph.Project(letters, picked, columns), job);
}

}  // namespace millrace::physical
