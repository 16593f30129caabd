// The push sources of this process. Each outlives the task that started it, until its job ends or moves it elsewhere.
#include <tuple>

#include "common/rows/keys.h"
#include "connectors/host/journal.h"
#include "connectors/host/row_readers.h"

namespace millrace {
namespace {

// Frees the ports of listeners that have failed or been replaced. It waits for their threads, so it has its own.
void CloseDeadListenersSoon();

class Listener {
 public:
  Listener(const OpenScan& scan, const sdk::Split& split, int64_t resumed_at)
      : cursor_(std::make_shared<SplitCursor>(scan.table, scan.use, scan.context, split, sdk::Position())),
        journal_(MakeJournal(scan, split, resumed_at)),
        writer_([journal = journal_] { journal->Run(); }),
        reader_(std::in_place, cursor_, journal_) {}

  ~Listener() { Stop(); }

  // Afterwards the journal holds all that was received.
  void Stop() {
    const std::lock_guard lock(mutex_);
    if (!reader_) return;
    cursor_->instance().Cancel();
    journal_->LiftLimits();
    reader_.reset();
    journal_->Close();
    writer_.join();
  }

  Journal& journal() { return *journal_; }

  void Attach(HostContext& context) {
    const std::lock_guard lock(mutex_);
    context_ = &context;
    cursor_->instance().MoveTo(&context);
    journal_->UseFiles(context.job_files());
  }
  // The next attempt may have attached already.
  void Detach(const HostContext& context) {
    const std::lock_guard lock(mutex_);
    if (context_ == &context) cursor_->instance().MoveTo(context_ = nullptr);
  }

 private:
  // A job that is restored from a savepoint reads its journal only if the rows there have the columns that it expects.
  std::shared_ptr<Journal> MakeJournal(const OpenScan& scan, const sdk::Split& split, int64_t resumed_at) const {
    std::string identity = split.id;
    for (const Binding& binding : cursor_->instance().bindings())
      identity += '|' + (binding.used ? binding.name + binding.carried.ToString() : "");
    return std::make_shared<Journal>(cursor_, scan.context.job_files(),
                                     fmt::format("{}-{:x}-", scan.context.info().node, HashBytes(identity)), resumed_at,
                                     scan.table->engine_options.Integer("journal.max-size"), CloseDeadListenersSoon);
  }

  const std::shared_ptr<SplitCursor> cursor_;
  const std::shared_ptr<Journal> journal_;
  std::thread writer_;
  std::optional<ReaderThread> reader_;
  std::mutex mutex_;
  HostContext* context_ = nullptr;
};

struct Listeners {
  std::mutex mutex;
  std::map<std::tuple<std::string, int, std::string>, std::shared_ptr<Listener>> by_job_node_split;
};
Listeners& OpenListeners() {
  static auto* const listeners = new Listeners();
  return *listeners;
}

void CloseDeadListenersSoon() {
  std::thread([] {
    Listeners& open = OpenListeners();
    const std::lock_guard lock(open.mutex);
    std::erase_if(open.by_job_node_split, [](const auto& entry) {
      if (!entry.second || entry.second->journal().is_filling()) return false;
      entry.second->Stop();
      return true;
    });
  }).detach();
}

std::shared_ptr<Listener> ListenerFor(const OpenScan& scan, const sdk::Split& split, int64_t resumed_at) {
  Listeners& open = OpenListeners();
  const std::lock_guard lock(open.mutex);
  std::shared_ptr<Listener>& listener =
      open.by_job_node_split[{scan.context.info().job_id, scan.context.info().node, split.id}];
  if (listener && !listener->journal().is_filling()) std::exchange(listener, nullptr)->Stop();
  if (!listener) listener = std::make_shared<Listener>(scan, split, resumed_at);
  listener->Attach(scan.context);
  return listener;
}

// Its position is a segment's number, and how many rows of that segment have been read.
class JournalReader final : public SplitReader {
 public:
  JournalReader(const OpenScan& scan, const sdk::Split& split, const sdk::Position& start)
      : scan_(scan),
        origin_("split '" + split.id + "'"),
        number_(start.offset),
        row_(start.cursor.empty() ? 0 : std::stoull(start.cursor)),
        listener_(ListenerFor(scan, split, number_)) {}
  ~JournalReader() override { listener_->Detach(scan_.context); }

  Progress Read(Batch& batch) override {
    if (!segment_) {
      bool ended = false;
      segment_ = listener_->journal().Read(number_, ended);
      if (!segment_) return ended ? Progress::kEnd : Progress::kNothingYet;
      if (std::exchange(number_, segment_->number) != segment_->number) row_ = 0;
    }
    const size_t rows = std::min(kBatchRows, segment_->slots.rows - row_);
    batch = scan_.assembler.FromSlots(Slice(segment_->slots, row_, rows), origin_);
    row_ += rows;
    if (row_ == segment_->slots.rows) {
      segment_.reset();
      ++number_;
      row_ = 0;
    }
    return Progress::kRows;
  }

  std::string Position() const override { return EncodePosition({number_, std::to_string(row_)}); }
  void Commit(const std::string& position) override { listener_->journal().Release(DecodePosition(position).offset); }
  void StopReceiving() override { listener_->Stop(); }

 private:
  const OpenScan& scan_;
  const std::string origin_;
  int64_t number_;
  size_t row_;
  std::optional<Journal::Segment> segment_;
  const std::shared_ptr<Listener> listener_;
};

}  // namespace

std::unique_ptr<SplitReader> ReadFromJournal(const OpenScan& scan, const sdk::Split& split,
                                             const std::string& position) {
  return std::make_unique<JournalReader>(scan, split, DecodePosition(position));
}

void CloseListeners(const std::string& job_id, const std::function<bool(int node, const std::string& split_id)>& keep) {
  Listeners& open = OpenListeners();
  const std::lock_guard lock(open.mutex);
  std::erase_if(open.by_job_node_split, [&](const auto& entry) {
    const auto& [job, node, split] = entry.first;
    return job == job_id && !(keep && keep(node, split));
  });
}

}  // namespace millrace
