#include "connectors/trials/source_check.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/expressions/expr_proto.h"
#include "connectors/host/split_cursor.h"
#include "connectors/host/table_description.h"
#include "connectors/host/type_text.h"
#include "connectors/trials/source_trial.h"

namespace millrace::trials {
namespace {

using Row = std::vector<std::string>;

// The columns that the connector suggests; or else those that it binds when it is shown a table with none.
Schema OwnColumns(const proto::Table& table) {
  constexpr const char* kTypes[] = {"BOOLEAN", "BIGINT",  "DOUBLE",       "DECIMAL(38, 9)", "STRING",
                                    "DATE",    "TIME(3)", "TIMESTAMP(3)", "STRING",         "STRING"};
  const Instance instance(CheckTable(table), {}, DetachedContext());
  if (!instance.traits().example_columns.empty())
    return ParseTypeText("ROW<" + instance.traits().example_columns + '>').fields();
  Schema columns;
  for (const Binding& binding : instance.bindings()) {
    if (binding.what == MR_BIND_COLUMN)
      columns.push_back({binding.name, ParseTypeText(kTypes[static_cast<size_t>(binding.kind)])});
  }
  if (columns.empty())
    Fail(Fault::kUser, "{} takes any columns. Name some with --columns 'id BIGINT, name STRING'",
         instance.table().connector->Title());
  return columns;
}

proto::Scan ScanOf(const SourceUnderTest& source) {
  proto::Scan scan;
  proto::Table& table = *scan.mutable_table();
  table.set_name("test");
  table.mutable_options()->insert(source.options.begin(), source.options.end());
  (*table.mutable_options())["connector"] = source.connector;
  table.mutable_plugins()->Assign(source.plugins.begin(), source.plugins.end());
  const Schema columns =
      source.columns.empty() ? OwnColumns(table) : ParseTypeText("ROW<" + source.columns + '>').fields();
  *scan.mutable_columns() = *table.mutable_columns() = ToProto(columns);
  table.add_primary_key(columns[0].name);
  return scan;
}

int64_t CountThreads() { return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")); }

bool AllEnded(const TrialRows& splits) { return std::ranges::all_of(splits, &SplitRows::ended); }

class SourceCheck {
 public:
  explicit SourceCheck(proto::Scan scan) : scan_(std::move(scan)) {}

  int64_t silent_millis() const { return SteadyMillis() - last_beat_; }

  std::vector<Verdict> Run() {
    const int64_t threads = CountThreads();
    const int abandoned = ReaderThread::abandoned();
    const auto hung = [&] { return ReaderThread::abandoned() > abandoned; };
    const Verdict hang{"cancel", false,
                       "a read hangs: it went on for 2 s after it was cancelled. Wait with Table::Sleep or "
                       "Table::WaitUntilReadable, or override Cancel"};
    const TrialRows single = Read({});
    if (hung()) return {hang};
    const TrialRows pair = Read({.parallelism = 2});
    const TrialRows several = Read({.parallelism = 4});
    const TrialRows crashed = Read({.parallelism = 4, .crashes = 4, .as_far_as = &several});
    const TrialRows rescaled = Read({.parallelism = 4, .crashes = 4, .rescales = true, .as_far_as = &several});
    // The first run and the last, so that a clock that ticks between any two is seen.
    FindUnsteadyColumns(single, Read({.as_far_as = &single}));

    std::vector<Verdict> verdicts = {
        DescribeRows(single),
        CompareParallel("parallelism 2", single, pair),
        CompareParallel("parallelism 4", single, several),
        CompareResumed("crash", several, crashed, "Does it go on from its position?"),
        CompareResumed("rescale", several, rescaled, "Do its rows depend on the split and the position alone?"),
        hung() ? hang : Verdict{"cancel"}};
    // A thread that has been joined may take a moment to leave the list.
    for (int tries = 0; tries < 50 && CountThreads() > threads; ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    // A library may keep a few threads for good, but not one for each reader.
    constexpr int64_t kSharedThreads = 4;
    const int64_t leaked = CountThreads() - threads;
    verdicts.push_back({"threads", leaked <= kSharedThreads,
                        leaked <= 0 ? "" : fmt::format("{} threads leaked: they outlive their readers", leaked)});
    return verdicts;
  }

 private:
  TrialRows Read(const Trial& trial) {
    return RunTrial(scan_, trial, [this] { last_beat_ = SteadyMillis(); });
  }

  // A column that differs between two undisturbed runs, such as one from the clock, cannot be compared.
  void FindUnsteadyColumns(const TrialRows& first, const TrialRows& again) {
    for (size_t split = 0; split < std::min(first.size(), again.size()); ++split) {
      for (size_t row = 0; row < std::min(first[split].rows.size(), again[split].rows.size()); ++row) {
        for (int column = 0; column < scan_.columns_size(); ++column) {
          if (first[split].rows[row][column] != again[split].rows[row][column]) unsteady_.insert(column);
        }
      }
    }
  }

  std::string Text(const Row& row) const {
    std::string text;
    for (int column = 0; column < std::ssize(row); ++column)
      text += (column == 0 ? "[" : ", ") + (unsteady_.contains(column) ? "?" : row[column]);
    return text + ']';
  }

  Verdict DescribeRows(const TrialRows& splits) const {
    size_t rows = 0;
    for (const SplitRows& split : splits) rows += split.rows.size();
    if (rows == 0) return {"rows", false, "it gave none, so nothing can be compared"};
    if (std::ssize(unsteady_) == scan_.columns_size())
      return {"rows", false,
              "they differ each time they are read, so they cannot be read again after a failure. Such a source is a "
              "PushSource"};
    std::vector<std::string> names;
    for (const int column : unsteady_) names.push_back(scan_.columns(column).name());
    return {"rows", true,
            fmt::format("{} {}{}", rows, AllEnded(splits) ? "in all" : "and more",
                        names.empty() ? "" : "; not compared, as they differ each time: " + Join(names, ", "))};
  }

  // `surplus` has for each row how many times too often it came.
  static Verdict Judge(std::string check, const std::map<std::string, int64_t>& surplus, std::string_view question) {
    std::vector<std::string> faults;
    for (const int sign : {-1, 1}) {
      int64_t count = 0;
      std::string example;
      for (const auto& [row, times] : surplus) {
        if (times * sign <= 0) continue;
        if (count == 0) example = Excerpt(row);
        count += times * sign;
      }
      if (count > 0)
        faults.push_back(fmt::format("{} rows {}, such as {}.", count, sign < 0 ? "lost" : "repeated", example));
    }
    return {std::move(check), faults.empty(), faults.empty() ? "" : fmt::format("{} {}", Join(faults, " "), question)};
  }

  void Count(const SplitRows& split, size_t rows, int64_t weight, std::map<std::string, int64_t>& surplus) const {
    for (size_t row = 0; row < std::min(rows, split.rows.size()); ++row) surplus[Text(split.rows[row])] += weight;
  }

  Verdict CompareParallel(const std::string& check, const TrialRows& single, const TrialRows& several) const {
    constexpr std::string_view kQuestion = "Does each reader keep to its split?";
    std::map<std::string, int64_t> surplus;
    if (AllEnded(single) && AllEnded(several)) {
      for (const SplitRows& split : single) Count(split, SIZE_MAX, -1, surplus);
      for (const SplitRows& split : several) Count(split, SIZE_MAX, 1, surplus);
      return Judge(check, surplus, kQuestion);
    }
    // Of splits that go on, it can only be seen that one repeats another.
    for (size_t i = 1; i < several.size(); ++i) {
      const size_t rows = std::min(several[0].rows.size(), several[i].rows.size());
      const auto same = [&](const Row& a, const Row& b) { return Text(a) == Text(b); };
      if (rows > 1 && std::equal(several[0].rows.begin(), several[0].rows.begin() + static_cast<ptrdiff_t>(rows),
                                 several[i].rows.begin(), same))
        Count(several[i], rows, 1, surplus);
    }
    return Judge(check, surplus, kQuestion);
  }

  Verdict CompareResumed(const std::string& check, const TrialRows& calm, const TrialRows& disturbed,
                         std::string_view question) const {
    std::map<std::string, int64_t> surplus;
    for (const SplitRows& split : calm) {
      Count(split, SIZE_MAX, -1, surplus);
      const auto again = std::ranges::find(disturbed, split.id, &SplitRows::id);
      if (again != disturbed.end()) Count(*again, split.ended ? SIZE_MAX : split.rows.size(), 1, surplus);
    }
    return Judge(check, surplus, question);
  }

  const proto::Scan scan_;
  std::atomic<int64_t> last_beat_ = SteadyMillis();
  std::set<int> unsteady_;
};

}  // namespace

std::vector<Verdict> CheckSource(const SourceUnderTest& source) {
  constexpr int64_t kHangMillis = 10'000;
  const proto::Scan scan = ScanOf(source);
  const Guarantee guarantee = DescribeTable(scan.table(), TableRole::kScan).guarantee;
  if (guarantee != Guarantee::kExactlyOnce ||
      Instance(CheckTable(scan.table()), {}, DetachedContext()).traits().pushes) {
    Fail(Fault::kUser, "connector '{}' cannot read its rows again, so there is nothing to compare them with",
         source.connector);
  }
  const auto check = std::make_shared<SourceCheck>(scan);
  std::packaged_task<std::vector<Verdict>()> task([check] { return check->Run(); });
  std::future<std::vector<Verdict>> verdicts = task.get_future();
  std::thread(std::move(task)).detach();
  while (verdicts.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (check->silent_millis() > kHangMillis)
      return {
          {"cancel", false, "it hangs: ListSplits, Cancel, a constructor or a destructor has not returned for 10 s"}};
  }
  return verdicts.get();
}

}  // namespace millrace::trials
