#include "tests/support/disturbed_source.h"

#include <optional>

#include "common/base/error.h"
#include "connectors/host/table_source.h"
#include "proto/table.pb.h"

namespace millrace::testing {
namespace {

using BeforeFailing = std::function<void(const std::string&)>;

// Gives one row at a time. Its position is the number of rows given, a colon, and where their batch starts.
class RowReader : public SplitReader {
 public:
  RowReader(TableSource& source, const proto::Split& split, const std::string& position)
      : start_(position.substr(position.find(':') + 1)),
        given_(position.empty() ? 0 : std::stoull(position)),
        reader_(source.Open(split, start_)) {}

  Progress Read(Batch& batch) override {
    while (given_ >= batch_.rows) {
      given_ -= std::exchange(batch_, {}).rows;
      start_ = reader_->Position();
      if (const Progress progress = reader_->Read(batch_); progress != Progress::kRows) return progress;
    }
    batch = Slice(batch_, given_++, 1);
    return Progress::kRows;
  }

  std::string Position() const override { return std::to_string(given_) + ':' + start_; }

 protected:
  bool is_halfway() const { return given_ > 0 && given_ >= batch_.rows / 2; }

 private:
  std::string start_;
  size_t given_;
  const std::unique_ptr<SplitReader> reader_;
  Batch batch_;
};

class FailingReader final : public RowReader {
 public:
  FailingReader(TableSource& source, const proto::Split& split, HostContext& context,
                const BeforeFailing& before_failing)
      : RowReader(source, split, ""), context_(context), before_failing_(before_failing) {}

  Progress Read(Batch& batch) override {
    if (!is_stored_) return is_halfway() ? Progress::kNothingYet : RowReader::Read(batch);
    if (!std::exchange(gave_extra_row_, true) && RowReader::Read(batch) == Progress::kRows) return Progress::kRows;
    before_failing_(context_.info().job_id);
    Fail(Fault::kExternal, "a failure that the test asked for");
  }

  void Commit(const std::string& position) override {
    is_stored_ |= is_halfway() && position == Position();
    context_.Wake();
  }

 private:
  HostContext& context_;
  const BeforeFailing& before_failing_;
  bool is_stored_ = false;
  bool gave_extra_row_ = false;
};

class DisturbedSource final : public TableSource {
 public:
  DisturbedSource(std::unique_ptr<TableSource> source, HostContext& context, BeforeFailing before_failing)
      : source_(std::move(source)), context_(context), before_failing_(std::move(before_failing)) {}

  std::vector<proto::Split> ListSplits(int parallelism) override { return source_->ListSplits(parallelism); }
  int64_t discovery_interval_ms() const override { return source_->discovery_interval_ms(); }
  bool has_endless_splits() const override { return source_->has_endless_splits(); }
  std::unique_ptr<SplitReader> Open(const proto::Split& split, const std::string& position) override {
    if (before_failing_ && context_.info().attempt == 1) {
      return std::make_unique<FailingReader>(*source_, split, context_, before_failing_);
    }
    return std::make_unique<RowReader>(*source_, split, position);
  }

 private:
  const std::unique_ptr<TableSource> source_;
  HostContext& context_;
  const BeforeFailing before_failing_;
};

}  // namespace

SourceWrapper RowByRowSources() { return FailingSources({}); }

SourceWrapper FailingSources(BeforeFailing before_failing) {
  return [before_failing = std::move(before_failing)](std::unique_ptr<TableSource> source, HostContext& context) {
    return std::make_unique<DisturbedSource>(std::move(source), context, before_failing);
  };
}

}  // namespace millrace::testing
