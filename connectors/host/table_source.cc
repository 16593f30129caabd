#include "connectors/host/table_source.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <set>

#include "common/base/error.h"
#include "common/expressions/expr_proto.h"
#include "common/values/utf8.h"
#include "common/values/value_text.h"
#include "connectors/host/file_scan.h"
#include "proto/table.pb.h"

namespace millrace {
namespace {

// Adds the parts of a condition that compare a column with a constant.
void AddSimpleFilters(const Expr& condition, const Schema& columns, ValuePrinter& printer,
                      std::vector<sdk::Filter>& filters) {
  constexpr std::pair<std::string_view, std::string_view> kMirrored[] = {{"=", "="},   {"<>", "<>"}, {"<", ">"},
                                                                         {"<=", ">="}, {">", "<"},   {">=", "<="}};
  if (condition.IsCall("AND")) {
    for (const ExprPtr& part : condition.args) AddSimpleFilters(*part, columns, printer, filters);
  }
  if ((condition.IsCall("IS NULL") || condition.IsCall("IS NOT NULL")) && condition.args[0]->IsColumn()) {
    filters.push_back({columns[condition.args[0]->column].name, condition.function, ""});
  }
  for (const auto& [comparison, mirrored] : kMirrored) {
    if (!condition.IsCall(comparison)) continue;
    const bool column_first = condition.args[0]->IsColumn();
    const Expr& column = *condition.args[column_first ? 0 : 1];
    const Expr& constant = *condition.args[column_first ? 1 : 0];
    if (!column.IsColumn() || !constant.IsLiteral() || constant.IsNullLiteral() || column.type.IsNested() ||
        column.type.IsBinary())
      return;
    filters.push_back({columns[column.column].name, std::string(column_first ? comparison : mirrored),
                       printer.Print(constant.type, *constant.literal, 0)});
  }
}

TableUse UseOf(const proto::Scan& scan, const CheckedTable& table, HostContext& context) {
  TableUse use{.columns = FromProto(scan.columns()), .metadata = FromProto(scan.metadata())};
  ValuePrinter printer(TimeZone::Named(context.info().time_zone));
  for (const ExprPtr& filter : FromProto(scan.filters()))
    AddSimpleFilters(*filter, table.columns, printer, use.filters);
  // A source may read more than its filters allow, so a limit after them says nothing of how much it should read.
  if (scan.has_limit() && scan.filters().empty()) use.limit = scan.limit();
  return use;
}

// A format that is only simulated encodes whole rows.
TableUse Widened(TableUse use, const std::shared_ptr<const CheckedTable>& table) {
  if (table->format && Instance(table, use, DetachedContext()).traits().simulates_format) use.columns = table->columns;
  return use;
}

// Protobuf refuses a whole message for one string that is not UTF-8, and a file's name may be any bytes.
constexpr std::string_view kEscapedId = "\uFFFD";

std::string StoredId(const std::string& id) {
  return IsValidUtf8(id) && !id.starts_with(kEscapedId) ? id : std::string(kEscapedId) + absl::CEscape(id);
}

std::string ConnectorsId(const std::string& stored) {
  std::string id;
  return stored.starts_with(kEscapedId) && absl::CUnescape(stored.substr(kEscapedId.size()), &id) ? id : stored;
}

class ConnectorSource final : public TableSource {
 public:
  ConnectorSource(const proto::Scan& scan, const std::shared_ptr<const CheckedTable>& table, const TableUse& use,
                  HostContext& context, size_t merged_rows)
      : lister_(table, Widened(use, table), context),
        assembler_(lister_, use.columns, use.metadata, context),
        scan_{table, lister_.use(), context, assembler_, merged_rows},
        ordered_(scan.ordered()) {
    if (!traits().reads_files) return;
    if (!table->format) lister_.Refuse(Fault::kUser, "option 'format' is missing");
    files_.emplace(scan_, lister_, FromProto(scan.filters()));
  }

  std::vector<proto::Split> ListSplits(int parallelism) override {
    std::vector<sdk::Split> splits = AskConnector(parallelism);
    MarkListed();
    // A file that is listed again may have grown, and would be cut elsewhere.
    if (files_)
      splits = files_->Plan(std::move(splits),
                            ordered_ || has_ordered_splits() || discovery_interval_ms() > 0 ? 1 : parallelism);
    std::vector<proto::Split> listed(splits.size());
    for (size_t i = 0; i < splits.size(); ++i) {
      listed[i].set_id(StoredId(splits[i].id));
      listed[i].set_description(std::move(splits[i].description));
      listed[i].set_weight(splits[i].size);
    }
    return listed;
  }

  void MarkListed() override { lister_.MarkListed(); }
  int64_t discovery_interval_ms() const override { return traits().discovery_interval.count(); }
  bool has_endless_splits() const override {
    return !files_ && (!traits().bounded || traits().paced || traits().pushes);
  }
  bool has_ordered_splits() const override { return files_ && scan_.table->format->format.is_changelog; }
  bool listens() const override { return traits().pushes; }

  std::unique_ptr<SplitReader> Open(const proto::Split& listed, const std::string& position) override {
    const sdk::Split split{ConnectorsId(listed.id()), listed.description(), listed.weight()};
    if (files_) return files_->Open(split, position);
    if (traits().pushes) return ReadFromJournal(scan_, split, position);
    return traits().never_blocks ? ReadInPlace(scan_, split, position) : ReadInBackground(scan_, split, position);
  }

 private:
  const InstanceTraits& traits() const { return lister_.traits(); }

  std::vector<sdk::Split> AskConnector(int parallelism) const {
    const MrSplit* listed = nullptr;
    size_t count = 0;
    lister_.Call(&MrExtension::list_splits, parallelism, &listed, &count);
    std::vector<sdk::Split> splits;
    std::set<std::string_view> ids;
    for (const MrSplit& split : std::span(listed, count)) {
      const std::string_view id = sdk::View(split.id);
      if (!ids.insert(id).second)
        lister_.Refuse(Fault::kUser, fmt::format("the connector lists the split '{}' twice", id));
      splits.push_back({std::string(id), std::string(sdk::View(split.description)), split.size});
    }
    return splits;
  }

  Instance lister_;
  RowAssembler assembler_;
  const OpenScan scan_;
  const bool ordered_;
  std::optional<FileScan> files_;
};

std::unique_ptr<TableSource> MakeSource(const proto::Scan& scan, HostContext& context, size_t merged_rows) {
  const std::shared_ptr<const CheckedTable> table = CheckTable(scan.table());
  return std::make_unique<ConnectorSource>(scan, table, UseOf(scan, *table, context), context, merged_rows);
}

}  // namespace

std::unique_ptr<TableSource> MakeTableSource(const proto::Scan& scan, HostContext& context) {
  return MakeSource(scan, context, kBatchRows);
}

std::unique_ptr<TableSource> MakeUnmergedTableSource(const proto::Scan& scan, HostContext& context) {
  return MakeSource(scan, context, 0);
}

}  // namespace millrace
