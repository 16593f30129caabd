#include "tests/cluster/stateful_job.h"

#include <algorithm>
#include <filesystem>

#include "common/base/error.h"
#include "tests/support/process.h"

namespace millrace::testing {
namespace {

constexpr int kFiles = 4;
constexpr int kRows = 160'000;
constexpr const char* kSinks[] = {"windows", "pairs", "totals"};

// The rows that a debezium-json changelog leaves, each with its count if that is not 1.
std::vector<std::string> Remaining(const std::vector<std::string>& changes) {
  std::map<std::string, int> counts;
  for (const std::string& change : changes) {
    const size_t start = change.find(":{");
    counts[change.substr(start, change.find('}') - start)] += change.find(R"("op":"d")") == std::string::npos ? 1 : -1;
  }
  std::vector<std::string> rows;
  for (const auto& [row, count] : counts) {
    if (count != 0) rows.push_back(count == 1 ? row : fmt::format("{} x {}", row, count));
  }
  return rows;
}

}  // namespace

StatefulJob::StatefulJob(std::string folder) : folder_(std::move(folder)) {
  std::string files[kFiles];
  for (int64_t id = 0; id < kRows; ++id) {
    files[id % kFiles] += fmt::format("{},{},{},{}\n", id, id * 7919 % 5003, id * 31 % 97, 1'700'000'000'000 + id * 20);
  }
  for (int file = 0; file < kFiles; ++file) WriteFile(fmt::format("{}/in/{}.csv", folder_, file), files[file]);
  const Finished run = RunMillrace({"sql", "-e", Script(0)}, {{"TZ", "UTC"}});
  if (run.status != 0) throw std::runtime_error(run.errors);
  expected_ = Output();
  for (const auto& rows : expected_) Check(rows.size() > 500, "each sink of the undisturbed run has rows");
}

std::string StatefulJob::Script(double seconds) const {
  std::filesystem::remove_all(folder_ + "/out");
  return fmt::format(R"(
    SET 'execution.checkpointing.interval' = '100 ms';
    SET 'restart-strategy.exponential-delay.max-backoff' = '200 ms';
    SET 'millrace.source.rows-per-second' = '{1}';
    CREATE TEMPORARY TABLE orders (id BIGINT, customer INT, amount INT, millis BIGINT, ts AS TO_TIMESTAMP_LTZ(millis, 3),
      WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('connector' = 'filesystem', 'path' = '{0}/in', 'format' = 'csv');
    CREATE TEMPORARY TABLE windows (window_end TIMESTAMP(3), amount INT, orders BIGINT, customers BIGINT)
      WITH ('connector' = 'filesystem', 'path' = '{0}/out/windows', 'format' = 'csv');
    CREATE TEMPORARY TABLE pairs (earlier BIGINT, later BIGINT, amount INT)
      WITH ('connector' = 'filesystem', 'path' = '{0}/out/pairs', 'format' = 'csv');
    CREATE TEMPORARY TABLE totals (customer INT, orders BIGINT, amount INT)
      WITH ('connector' = 'filesystem', 'path' = '{0}/out/totals', 'format' = 'debezium-json');
    EXECUTE STATEMENT SET BEGIN
      INSERT INTO windows SELECT window_end, amount, COUNT(*), COUNT(DISTINCT customer)
        FROM HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '3' MINUTE) GROUP BY window_start, window_end, amount;
      INSERT INTO pairs SELECT a.id, b.id, a.amount + b.amount FROM orders a JOIN orders b ON a.id * 2 = b.id WHERE a.amount < 20;
      INSERT INTO totals SELECT MOD(customer, 601), COUNT(*), SUM(amount) FROM orders GROUP BY MOD(customer, 601);
    END)",
                     folder_, seconds > 0 ? static_cast<int>(kRows / seconds) : 0);
}

bool StatefulJob::has_output() const { return !LinesIn(folder_ + "/out/windows").empty(); }

std::vector<std::vector<std::string>> StatefulJob::Output() const {
  std::vector<std::vector<std::string>> output;
  for (const char* sink : kSinks) output.push_back(LinesIn(folder_ + "/out/" + sink));
  output.back() = Remaining(output.back());
  return output;
}

std::string StatefulJob::Difference() const {
  const auto output = Output();
  for (size_t sink = 0; sink < output.size(); ++sink) {
    const auto [got, wanted] = std::ranges::mismatch(output[sink], expected_[sink]);
    if (got == output[sink].end() && wanted == expected_[sink].end()) continue;
    return fmt::format("{} has {} rows for {}; first '{}' for '{}'", kSinks[sink], output[sink].size(),
                       expected_[sink].size(), got == output[sink].end() ? "" : *got,
                       wanted == expected_[sink].end() ? "" : *wanted);
  }
  return "";
}

}  // namespace millrace::testing
