#include <algorithm>

#include "common/base/text.h"
#include "common/columns/batch_wire.h"
#include "common/columns/column_builder.h"
#include "common/expressions/expr_proto.h"
#include "common/functions/analysis.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/physical/translation.h"

namespace millrace::physical {
namespace {

constexpr int64_t kDefaultWatermarkIntervalMs = 200;

void SetWatermarking(proto::Watermarking& watermarking, const Step& step, const logical::ScanOp& scan) {
  const Settings options(scan.table->options());
  const Settings& settings = step.job.settings;
  *watermarking.mutable_event_time() = ToProto(*step.rel.Ref(scan.event_time));
  *watermarking.mutable_watermark() = ToProto(*scan.watermark);
  if (!EqualsIgnoreCase(options.Text("scan.watermark.emit.strategy"), "on-event")) {
    watermarking.set_interval_ms(
        settings.Millis("pipeline.auto-watermark-interval").value_or(kDefaultWatermarkIntervalMs));
  }
  watermarking.set_idle_timeout_ms(options.Millis("scan.watermark.idle-timeout")
                                       .value_or(settings.Millis("table.exec.source.idle-timeout").value_or(0)));
  watermarking.set_exact(scan.exact_watermark);
  watermarking.set_alignment_group(options.Text("scan.watermark.alignment.group"));
  const std::optional<int64_t> drift = options.Millis("scan.watermark.alignment.max-drift");
  if (watermarking.alignment_group().empty() == drift.has_value()) {
    logical::Refuse(
        step.rel.at,
        "watermark alignment needs both 'scan.watermark.alignment.group' and 'scan.watermark.alignment.max-drift'");
  }
  watermarking.set_max_drift_ms(drift.value_or(0));
}

// The columns that hold the primary key, or none if some part is not read.
Keys KeyColumns(const logical::ScanOp& scan) {
  Keys keys;
  for (const std::string& name : scan.table->primary_key()) {
    const int read = FindField(*scan.pruned, name);
    const auto holder = std::ranges::find_if(
        scan.columns, [&](const ExprPtr& column) { return column->IsColumn() && column->column == read; });
    if (holder == scan.columns.end()) return {};
    keys.push_back(static_cast<int>(holder - scan.columns.begin()));
  }
  return keys;
}

// Such an option says how to read and not what, so a new value must not cost a job its offsets.
bool OnlyTunes(std::string_view key) {
  if (key == "properties.bootstrap.servers") return false;
  constexpr std::string_view kStarts[] = {
      "scan.watermark.",          "scan.startup.", "lookup.", "sink.",        "connection.", "properties.",
      "scan.ignore-lost-offsets", "tls.",          "hmac.",   "rotation-wait"};
  constexpr std::string_view kEnds[] = {"parallelism", "ignore-parse-errors", "interval", "timeout",
                                        "size",        "per-second",          "retries",  "username"};
  return std::ranges::any_of(kStarts, [&](std::string_view start) { return key.starts_with(start); }) ||
         std::ranges::any_of(kEnds, [&](std::string_view end) { return key.ends_with(end); });
}

// A table that has moved, as to another host, counts as one under a changed filter: its state is kept with consent.
Fingerprint SourceFingerprint(const proto::Table& table) {
  return {DigestOf({"source", TableIdentity(table)}),
          DigestOf({"source", table.name(), Settings(table.options()).Text("connector")})};
}

}  // namespace

Digest TableIdentity(const proto::Table& table) {
  std::vector<std::string> parts = {table.name()};
  for (const auto& [key, value] : RedactOptions({table.options().begin(), table.options().end()})) {
    if (!OnlyTunes(key)) parts.insert(parts.end(), {key, value});
  }
  return DigestOf(parts);
}

proto::Vertex LimitsOf(const TableDescription& table) {
  proto::Vertex vertex;
  vertex.set_parallelism(table.parallelism);
  vertex.set_max_parallelism(table.max_parallelism);
  return vertex;
}

proto::Scan ScanMessage(const logical::ScanOp& scan) {
  proto::Scan message;
  *message.mutable_table() = *scan.table;
  *message.mutable_columns() = ToProto(*scan.pruned);
  *message.mutable_metadata() = ToProto(scan.metadata);
  *message.mutable_filters() = ToProto(scan.filters);
  if (scan.limit) message.set_limit(*scan.limit);
  message.set_ordered(scan.ordered);
  return message;
}

Stream Translate(const Step& step, const logical::ScanOp& scan) {
  Schema read = *scan.pruned;
  read.insert(read.end(), scan.metadata.begin(), scan.metadata.end());
  proto::Node node;
  node.set_name("Source");
  node.set_output_mode(scan.description->change_mode);
  proto::SourceNode& source = *node.mutable_source();
  *source.mutable_scan() = ScanMessage(scan);
  *source.mutable_columns() = ToProto(scan.columns);
  if (scan.watermark) SetWatermarking(*source.mutable_watermarking(), step, scan);

  const std::string what = Details(read)
                               .Line("table", scan.table->name())
                               .Line("from", scan.description->summary)
                               .Computed("read", scan.columns, step.rel.schema)
                               .text();
  const std::string pushed = Details(FromProto(scan.table->columns()))
                                 .Condition("pushed filter", logical::AllOf(scan.filters))
                                 .Line("pushed limit", scan.limit ? std::to_string(*scan.limit) : "")
                                 .text();
  const std::string time = Details(step.rel.schema).Condition("watermark", scan.watermark).text();
  std::vector<std::string> lines = {what, pushed, time};
  std::erase(lines, "");
  node.set_details(Join(lines, "\n"));

  const Lineage lineage = Lineage::OfTable(SourceFingerprint(*scan.table), read).Projected(scan.columns);
  const Stream rows = step.job.graph.AddSource(std::move(node), step.rel.schema, lineage, LimitsOf(*scan.description));
  // A retraction comes with the metadata of its own record, and not with those of the row that it takes away.
  const auto is_stable = [&](int column) {
    const Expr& value = *scan.columns[column];
    return IsDeterministic(value) && logical::ReadsOnly(value, 0, static_cast<int>(scan.pruned->size()));
  };
  return Remember(step, rows, is_stable, KeyColumns(scan));
}

Stream Translate(const Step& step, const logical::ValuesOp& values) {
  Batch batch{.rows = values.rows.size()};
  for (int i = 0; i < step.rel.width(); ++i) {
    ColumnBuilder column(step.rel.schema[i].type, batch.rows);
    for (const Exprs& row : values.rows) {
      if (row[i]->IsNullLiteral()) {
        column.AppendNull();
      } else {
        column.AppendFrom(*row[i]->literal, 0);
      }
    }
    batch.columns.push_back(column.Finish());
  }
  proto::Node node;
  node.set_name("Values");
  node.set_details(Details(step.rel.schema).Line("rows", std::to_string(batch.rows)).text());
  EncodeBatch(batch, *node.mutable_source()->mutable_values());
  *node.mutable_source()->mutable_columns() = ToProto(logical::RefsTo(step.rel.schema));
  const Lineage lineage =
      Lineage::OfOperator(Fingerprint::Of({"values", node.source().values()}), batch.columns.size());
  proto::Vertex single;
  single.set_parallelism(1);
  return step.job.graph.AddSource(std::move(node), step.rel.schema, lineage, single);
}

}  // namespace millrace::physical
