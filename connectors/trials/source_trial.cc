#include "connectors/trials/source_trial.h"

#include <algorithm>
#include <thread>

#include "common/base/clock.h"
#include "common/expressions/expr_proto.h"
#include "common/values/value_text.h"
#include "connectors/host/row_readers.h"

namespace millrace::trials {
namespace {

constexpr size_t kMostRows = 200'000;
constexpr int64_t kEndlessMillis = 300;
constexpr int64_t kLongestMillis = 3'000;

class Subtask final : public HostContext {
 public:
  Subtask(const proto::Scan& scan, int attempt, int index, int parallelism)
      : info_{"connector-test", attempt, 0, index, parallelism}, source_(MakeUnmergedTableSource(scan, *this)) {}

  const SubtaskInfo& info() const override { return info_; }
  TableSource& source() { return *source_; }

 private:
  const SubtaskInfo info_;
  const std::unique_ptr<TableSource> source_;
};

class SplitRun {
 public:
  SplitRun(const proto::Scan& scan, const Trial& trial, proto::Split split, int index, size_t wanted_rows)
      : scan_(scan),
        types_(TypesOf(FromProto(scan.columns()))),
        trial_(trial),
        split_(std::move(split)),
        index_(index),
        wanted_rows_(wanted_rows) {
    result_.id = split_.id();
    Open("");
  }

  bool done() const { return result_.ended || result_.rows.size() >= wanted_rows_; }
  SplitRows& result() { return result_; }

  // Returns whether there were rows.
  bool Step() {
    Batch batch;
    const SplitReader::Progress progress = reader_->Read(batch);
    result_.ended = progress == SplitReader::Progress::kEnd;
    if (progress != SplitReader::Progress::kRows || batch.rows == 0) return false;
    for (size_t row = 0; row < batch.rows; ++row) {
      std::vector<std::string>& values = result_.rows.emplace_back();
      for (size_t i = 0; i < types_.size(); ++i) values.push_back(printer_.Print(types_[i], *batch.columns[i], row));
      if (batch.changes) values.emplace_back(ShortName(batch.change(row)));
    }
    if (attempt_ < trial_.crashes && !done()) Crash();
    return true;
  }

 private:
  void Crash() {
    const std::string checkpoint = reader_->Position();
    reader_->Commit(checkpoint);
    Batch lost;
    reader_->Read(lost);
    ++attempt_;
    Open(checkpoint);
  }

  void Open(const std::string& position) {
    reader_.reset();
    const int parallelism = trial_.rescales ? (trial_.parallelism + attempt_ - 1) % 5 + 1 : trial_.parallelism;
    subtask_.emplace(scan_, attempt_, (index_ + (trial_.rescales ? attempt_ : 0)) % parallelism, parallelism);
    reader_ = subtask_->source().Open(split_, position);
  }

  const proto::Scan& scan_;
  const std::vector<Type> types_;
  const Trial& trial_;
  const proto::Split split_;
  const int index_;
  const size_t wanted_rows_;
  int attempt_ = 0;
  std::optional<Subtask> subtask_;
  std::unique_ptr<SplitReader> reader_;
  ValuePrinter printer_{TimeZone(), ValuePrinter::Bytes::kAsHex};
  SplitRows result_;
};

// One row more than a split that ended, so that a surplus shows.
size_t RowsWanted(const Trial& trial, const std::string& split, size_t splits) {
  if (trial.as_far_as == nullptr) return std::max<size_t>(kMostRows / splits, 1);
  const auto earlier = std::ranges::find(*trial.as_far_as, split, &SplitRows::id);
  return earlier == trial.as_far_as->end() ? 0 : earlier->rows.size() + (earlier->ended ? 1 : 0);
}

}  // namespace

TrialRows RunTrial(const proto::Scan& scan, const Trial& trial, const std::function<void()>& beat) {
  constexpr size_t kMostSplits = 128;
  Subtask lister(scan, 0, 0, trial.parallelism);
  const std::vector<proto::Split> splits = lister.source().ListSplits(trial.parallelism);
  std::deque<SplitRun> runs;
  for (size_t i = 0; i < std::min(splits.size(), kMostSplits); ++i) {
    runs.emplace_back(scan, trial, splits[i], static_cast<int>(i), RowsWanted(trial, splits[i].id(), splits.size()));
    beat();
  }

  const int64_t start = SteadyMillis();
  const auto out_of_time = [&] {
    const int64_t spent = SteadyMillis() - start;
    if (trial.as_far_as != nullptr) return spent > 5 * kLongestMillis;
    const bool all_gave_rows = std::ranges::all_of(runs, [](SplitRun& run) { return run.result().rows.size() > 1; });
    return spent > (all_gave_rows && lister.source().has_endless_splits() ? kEndlessMillis : kLongestMillis);
  };
  while (!std::ranges::all_of(runs, &SplitRun::done) && !out_of_time()) {
    bool any_rows = false;
    for (SplitRun& run : runs) {
      any_rows |= !run.done() && run.Step();
      beat();
    }
    if (!any_rows) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  TrialRows rows;
  for (; !runs.empty(); runs.pop_front(), beat()) rows.push_back(std::move(runs.front().result()));
  for (size_t i = rows.size(); i < splits.size(); ++i) rows.push_back({splits[i].id()});
  return rows;
}

}  // namespace millrace::trials
