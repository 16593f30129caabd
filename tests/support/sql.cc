#include "tests/support/sql.h"

#include <algorithm>
#include <set>

#include "client/embedded_cluster.h"
#include "client/sql_client.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/rpc/cluster_api.h"
#include "common/values/value_text.h"
#include "tests/support/disturbed_source.h"

namespace millrace::testing {
namespace {

constexpr int kOtherParallelism = 3;
constexpr int64_t kHangMs = 60'000;

std::string LineOf(const TextRow& row) {
  std::string line;
  for (const auto& value : row) line += (&value == row.data() ? "" : "|") + value.value_or("NULL");
  return line;
}

class Recorder final : public ResultPrinter {
 public:
  Recorder(const ResultShape& shape, QueryResult& result)
      : result_(result = {shape.columns, {}}), values_(TimeZone::Named(shape.time_zone), ValuePrinter::Bytes::kAsHex) {}

  void Print(const Batch& batch) override {
    for (size_t row = 0; row < batch.rows; ++row) {
      TextRow values(batch.columns.size());
      for (size_t index = 0; index < values.size(); ++index) {
        const Column& column = *batch.columns[index];
        if (!column.IsNull(row)) values[index] = values_.Print(result_.columns[index].type, column, row);
      }
      result_.changes.emplace_back(batch.change(row), std::move(values));
    }
  }

 private:
  QueryResult& result_;
  ValuePrinter values_;
};

}  // namespace

bool QueryResult::append_only() const {
  return std::ranges::all_of(changes, [](const auto& change) { return change.first == Change::kInsert; });
}

std::vector<TextRow> QueryResult::Table() const {
  std::multiset<TextRow> rows;
  for (const auto& [change, row] : changes) {
    if (!IsRetraction(change)) {
      rows.insert(row);
    } else if (!rows.extract(row)) {
      throw std::logic_error("retracts a row that is not there: " + LineOf(row));
    }
  }
  return {rows.begin(), rows.end()};
}

std::vector<std::string> QueryResult::Lines() const {
  std::vector<std::string> lines;
  for (const TextRow& row : Table()) lines.push_back(LineOf(row));
  return lines;
}

struct SqlSession::Parts {
  Parts(std::map<std::string, std::string> settings, Disturbance disturbance)
      : cluster({.slots = kOtherParallelism, .wrap_source = WrapperFor(disturbance)}) {
    settings.emplace("parallelism.default",
                     std::to_string(disturbance == Disturbance::kParallel ? kOtherParallelism : 1));
    settings.emplace("table.local-time-zone", "UTC");
    if (disturbance == Disturbance::kFailover) {
      settings.insert({{"execution.checkpointing.interval", "2 ms"},
                       {"restart-strategy.type", "fixed-delay"},
                       {"restart-strategy.fixed-delay.attempts", "3"},
                       {"restart-strategy.fixed-delay.delay", "0 ms"}});
    }
    client.emplace(
        cluster.api(),
        SqlClient::Options{
            .settings = std::move(settings),
            .make_printer = [this](const ResultShape& shape) { return std::make_unique<Recorder>(shape, result); },
            .on_notice = [this](const std::string& notice) { notices.push_back(notice); },
            .poll = [this](const std::string& /*job*/) { return SteadyMillis() > deadline; }});
  }

  SourceWrapper WrapperFor(Disturbance disturbance) {
    if (disturbance == Disturbance::kRowByRow) return RowByRowSources();
    if (disturbance != Disturbance::kFailover) return {};
    return FailingSources([this](const std::string& job) {
      proto::RescaleRequest request;
      request.set_job(job);
      request.set_parallelism(kOtherParallelism);
      cluster.api().Rescale(request);
    });
  }

  EmbeddedCluster cluster;
  QueryResult result;
  std::vector<std::string> notices;
  int64_t deadline = 0;
  std::optional<SqlClient> client;
};

SqlSession::SqlSession(std::map<std::string, std::string> settings, Disturbance disturbance)
    : parts_(std::make_unique<Parts>(std::move(settings), disturbance)) {}

SqlSession::~SqlSession() = default;

QueryResult SqlSession::Run(const std::string& script) {
  parts_->result = {};
  parts_->deadline = SteadyMillis() + kHangMs;
  try {
    parts_->client->RunScript(script);
  } catch (const Interrupted&) {
    throw std::logic_error("the job does not end");
  }
  return std::move(parts_->result);
}

std::string SqlSession::ErrorOf(const std::string& script) {
  try {
    Run(script);
    return "";
  } catch (const Error& error) {
    if (error.fault() == Fault::kBug) throw;
    return error.what();
  }
}

void SqlSession::AddPlugin(const std::string& path) { parts_->client->AddPlugin(path); }
const std::vector<std::string>& SqlSession::notices() const { return parts_->notices; }

}  // namespace millrace::testing
