#include "connectors/host/table_sink.h"

#include "common/expressions/expr_proto.h"
#include "connectors/host/abi_rows.h"
#include "connectors/host/message_layout.h"
#include "proto/table.pb.h"

namespace millrace {
namespace {

TableUse UseOf(const proto::Write& write) {
  return {.role = MR_SINK,
          .columns = FromProto(write.table().columns()),
          .metadata = FromProto(write.metadata()),
          .overwrite = write.overwrite(),
          .static_partition = {write.static_partition().begin(), write.static_partition().end()},
          .input_changes = static_cast<sdk::Changes>(write.input_mode())};
}

std::vector<int> SlotSources(const Instance& instance) {
  const TableUse& use = instance.use();
  const FieldIndex columns(use.columns);
  const FieldIndex metadata(use.metadata);
  std::vector<int> sources;
  for (const Binding& binding : instance.bindings()) {
    const bool is_metadata = binding.what == MR_BIND_METADATA;
    const int first = is_metadata ? static_cast<int>(use.columns.size()) : 0;
    sources.push_back(binding.used ? first + (is_metadata ? metadata : columns).Find(binding.name) : -1);
  }
  return sources;
}

// Encodes some of each batch's columns with one of the table's formats, if it has that format.
class MessageWriter {
 public:
  MessageWriter(const Instance& instance, const std::optional<TableFormat>& format, const Schema& fields,
                const std::vector<std::string>& columns) {
    if (!format) return;
    encoder_ = MakeEncoder(instance, *format, fields);
    writes_changes_ = format->format.is_changelog;
    const FieldIndex positions(instance.table().columns);
    for (const std::string& name : columns) columns_.push_back(positions.Find(name));
    if (!encoder_->writes_blocks()) return;
    for (const std::string& name : instance.table().partition_keys) {
      partition_columns_.push_back(positions.Find(name));
    }
  }

  std::string FileHeader() const { return encoder_ ? encoder_->FileHeader() : ""; }

  int64_t last_bytes() const { return std::ssize(bytes_); }

  MrEncoded Encode(const Batch& batch) {
    if (!encoder_) return {};
    bytes_.clear();
    ends_.clear();
    const Batch picked{batch.rows, PickColumns(batch, columns_), writes_changes_ ? batch.changes : nullptr};
    for (size_t begin = 0, end = 0; begin < batch.rows; begin = end) {
      end = EndOfPartition(batch, begin);
      encoder_->Encode(Slice(picked, begin, end - begin), bytes_, ends_);
    }
    return {bytes_.data(), ends_.data()};
  }

 private:
  size_t EndOfPartition(const Batch& batch, size_t begin) const {
    if (partition_columns_.empty()) return batch.rows;
    for (size_t row = begin + 1; row < batch.rows; ++row) {
      for (const int position : partition_columns_) {
        if (CompareValues(*batch.columns[position], begin, *batch.columns[position], row) != 0) return row;
      }
    }
    return batch.rows;
  }

  std::unique_ptr<formats::Encoder> encoder_;
  // Only for a format that writes blocks, since a block must not hold rows of two partitions.
  std::vector<int> partition_columns_;
  bool writes_changes_ = false;
  std::vector<int> columns_;
  std::string bytes_;
  std::vector<size_t> ends_;
};

class ConnectorSink final : public TableSink {
 public:
  ConnectorSink(const proto::Write& write, HostContext& context)
      : context_(context),
        instance_(CheckTable(write.table()), UseOf(write), context),
        layout_(instance_),
        viewer_(instance_, SlotSources(instance_)),
        values_(instance_, instance_.table().format, layout_.value, NamesOf(layout_.value)),
        keys_(instance_, instance_.table().key_format, layout_.key, layout_.key_columns) {
    instance_.SetFileHeader(values_.FileHeader());
  }

  void Recover(const std::vector<std::string>& staged) override {
    std::vector<MrText> texts;
    for (const std::string& one : staged) texts.push_back(sdk::ToAbi(one));
    instance_.Call(&MrExtension::recover, MrTexts{texts.data(), texts.size()});
  }

  void Write(const Batch& batch) override {
    if (batch.rows == 0) return;
    MrRows* rows = viewer_.View(batch);
    rows->messages = values_.Encode(batch);
    rows->message_keys = keys_.Encode(batch);
    instance_.Call(&MrExtension::write, rows);
    if (const int64_t bytes = values_.last_bytes() + keys_.last_bytes()) context_.Count("written_bytes", bytes);
  }

  void Flush() override { instance_.Call(&MrExtension::flush); }

  std::string Stage(int64_t checkpoint, int64_t watermark) override {
    MrText staged{};
    instance_.Call(&MrExtension::stage, checkpoint, watermark, &staged);
    return std::string(sdk::View(staged));
  }

  void Publish(const std::string& staged) override { instance_.Call(&MrExtension::publish, sdk::ToAbi(staged)); }

 private:
  HostContext& context_;
  Instance instance_;
  const MessageLayout layout_;
  RowViewer viewer_;
  MessageWriter values_;
  MessageWriter keys_;
};

}  // namespace

std::unique_ptr<TableSink> MakeTableSink(const proto::Write& write, HostContext& context) {
  return std::make_unique<ConnectorSink>(write, context);
}

}  // namespace millrace
