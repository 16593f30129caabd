#include "connectors/host/table_lookup.h"

#include <algorithm>
#include <numeric>
#include <thread>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/expressions/expr_proto.h"
#include "common/values/value_text.h"
#include "connectors/host/lookups.h"
#include "proto/table.pb.h"

namespace millrace {
namespace {

// Counts the keys that find nothing, and shows the first few, since an inner join drops their rows in silence.
class WatchedLookup final : public TableLookup {
 public:
  WatchedLookup(std::unique_ptr<TableLookup> lookup, Schema keys, HostContext& context)
      : lookup_(std::move(lookup)),
        keys_(std::move(keys)),
        context_(context),
        printer_(TimeZone::Named(context.info().time_zone)) {}

  void Find(const Batch& keys, LookupResult& result) override {
    lookup_->Find(keys, result);
    size_t found = result.key_rows.empty() ? 0 : 1;
    for (size_t i = 1; i < result.key_rows.size(); ++i) found += result.key_rows[i] != result.key_rows[i - 1] ? 1 : 0;
    if (found == keys.rows) return;
    context_.Count("lookup_keys_not_found", static_cast<int64_t>(keys.rows - found));
    if (sample_.size() < kSampleSize) Sample(keys, result.key_rows);
  }

 private:
  static constexpr size_t kSampleSize = 10;

  void Sample(const Batch& keys, const std::vector<RowIndex>& found) {
    const size_t known = sample_.size();
    size_t looks = kSampleSize;
    for (RowIndex row = 0; row < keys.rows && looks > 0 && sample_.size() < kSampleSize; ++row) {
      if (std::ranges::binary_search(found, row)) continue;
      --looks;
      std::vector<std::string> parts;
      for (size_t i = 0; i < keys_.size(); ++i) {
        parts.push_back(keys_[i].name + '=' + Excerpt(printer_.Print(keys_[i].type, *keys.columns[i], row), 60));
      }
      const std::string key = Join(parts, " ");
      if (std::ranges::count(sample_, key) == 0) sample_.push_back(key);
    }
    if (sample_.size() > known) context_.SetNote("keys not found", Join(sample_, ", "));
  }

  const std::unique_ptr<TableLookup> lookup_;
  const Schema keys_;
  HostContext& context_;
  ValuePrinter printer_;
  std::vector<std::string> sample_;
};

}  // namespace

void LookupRequest::Pause(int64_t millis) const {
  constexpr int64_t kLongestSleep = 20;
  for (const int64_t start = SteadyMillis(); !context.cancelled();) {
    const int64_t left = millis - (SteadyMillis() - start);
    if (left <= 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min(left, kLongestSleep)));
  }
  Fail(Fault::kExternal, "table '{}': the lookup was cancelled", table->name);
}

void RowsWithoutNull(const Batch& keys, std::vector<RowIndex>& rows) {
  rows.resize(keys.rows);
  std::iota(rows.begin(), rows.end(), 0);
  for (const ColumnPtr& column : keys.columns) {
    if (column->nulls() != nullptr) std::erase_if(rows, [&](RowIndex row) { return column->IsNull(row); });
  }
}

std::unique_ptr<TableLookup> MakeTableLookup(const proto::Scan& scan, const std::vector<int>& key_columns,
                                             const LookupRetry& retry, HostContext& context) {
  LookupRequest request{
      CheckTable(scan.table()),
      {.role = MR_LOOKUP, .columns = FromProto(scan.columns()), .metadata = FromProto(scan.metadata())},
      key_columns,
      retry,
      context};
  Schema keys;
  for (const int column : key_columns) keys.push_back(request.use.columns[column]);
  request.use.lookup_keys = NamesOf(keys);
  auto lookup = request.table->IsLookedUpByKey() ? MakeConnectorLookup(request) : MakeWholeTableLookup(request, scan);
  return std::make_unique<WatchedLookup>(std::move(lookup), std::move(keys), context);
}

}  // namespace millrace
