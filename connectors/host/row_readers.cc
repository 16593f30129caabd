#include "connectors/host/row_readers.h"

#include <condition_variable>

#include "connectors/host/split_cursor.h"

namespace millrace {
namespace {

class InPlaceReader : public SplitReader {
 public:
  InPlaceReader(const OpenScan& scan, const sdk::Split& split, const std::string& position)
      : scan_(scan),
        split_id_(split.id),
        position_(DecodePosition(position)),
        cursor_(std::make_shared<SplitCursor>(scan.table, scan.use, scan.context, split, position_)) {}

  Progress Read(Batch& batch) final {
    if (ended_) return Progress::kEnd;
    std::optional<Piece> piece = NextPiece();
    if (!piece) return Progress::kNothingYet;
    batch =
        scan_.assembler.FromSlots(piece->slots, fmt::format("split '{}' after offset {}", split_id_, position_.offset));
    position_ = std::move(piece->reached);
    ended_ = piece->last;
    return Progress::kRows;
  }

  // A source need not cope with being read again at its end.
  std::string Position() const final {
    return ended_ ? std::string(kAtEnd) + EncodePosition(position_) : EncodePosition(position_);
  }
  void Commit(const std::string& position) final {
    cursor_->Commit(DecodePosition(position.substr(position.starts_with(kAtEnd) ? kAtEnd.size() : 0)));
  }

  static constexpr std::string_view kAtEnd = "ended ";

 protected:
  virtual std::optional<Piece> NextPiece() { return cursor_->Read(); }
  const OpenScan& scan() const { return scan_; }
  const std::shared_ptr<SplitCursor>& cursor() const { return cursor_; }

 private:
  const OpenScan& scan_;
  const std::string split_id_;
  sdk::Position position_;
  const std::shared_ptr<SplitCursor> cursor_;
  bool ended_ = false;
};

class EndedReader final : public SplitReader {
 public:
  explicit EndedReader(std::string position) : position_(std::move(position)) {}
  Progress Read(Batch& /*batch*/) override { return Progress::kEnd; }
  std::string Position() const override { return position_; }

 private:
  const std::string position_;
};

class PieceQueue final : public ReaderThread::Receiver {
 public:
  explicit PieceQueue(Instance& instance) : instance_(instance) {}

  void Add(Piece piece) override {
    constexpr size_t kMostBytes = 4 << 20;
    std::unique_lock lock(mutex_);
    rows_ += piece.slots.rows;
    bytes_ += piece.bytes;
    pieces_.push_back(std::move(piece));
    if (pieces_.size() == 1) instance_.Wake();
    taken_.wait(lock, [&] { return closed_ || (rows_ < 2 * kBatchRows && bytes_ < kMostBytes); });
  }

  void AddFailure(const Error& error) override {
    const std::lock_guard lock(mutex_);
    failure_ = error;
    instance_.Wake();
  }

  // Small pieces that have piled up come as one.
  std::optional<Piece> Take(size_t merged_rows) {
    std::unique_lock lock(mutex_);
    if (pieces_.empty() && failure_) throw Error(*failure_);
    if (pieces_.empty()) return std::nullopt;
    Piece merged;
    std::vector<Batch> parts;
    for (size_t rows = 0; !pieces_.empty() && (parts.empty() || rows + pieces_.front().slots.rows < merged_rows);
         pieces_.pop_front()) {
      merged = std::move(pieces_.front());
      rows += merged.slots.rows;
      rows_ -= merged.slots.rows;
      bytes_ -= merged.bytes;
      parts.push_back(std::move(merged.slots));
    }
    lock.unlock();
    taken_.notify_one();
    merged.slots = Concatenate(parts);
    return merged;
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    taken_.notify_one();
  }

 private:
  Instance& instance_;
  std::mutex mutex_;
  std::condition_variable taken_;
  std::deque<Piece> pieces_;
  size_t rows_ = 0;
  size_t bytes_ = 0;
  std::optional<Error> failure_;
  bool closed_ = false;
};

class BackgroundReader final : public InPlaceReader {
 public:
  using InPlaceReader::InPlaceReader;
  ~BackgroundReader() override {
    cursor()->instance().Cancel();
    queue_->Close();
  }

 private:
  std::optional<Piece> NextPiece() override { return queue_->Take(scan().merged_rows); }

  const std::shared_ptr<PieceQueue> queue_ = std::make_shared<PieceQueue>(cursor()->instance());
  ReaderThread thread_{cursor(), queue_};
};

template <typename Reader>
std::unique_ptr<SplitReader> Resume(const OpenScan& scan, const sdk::Split& split, const std::string& position) {
  if (position.starts_with(InPlaceReader::kAtEnd)) return std::make_unique<EndedReader>(position);
  return std::make_unique<Reader>(scan, split, position);
}

}  // namespace

std::unique_ptr<SplitReader> ReadInPlace(const OpenScan& scan, const sdk::Split& split, const std::string& position) {
  return Resume<InPlaceReader>(scan, split, position);
}

std::unique_ptr<SplitReader> ReadInBackground(const OpenScan& scan, const sdk::Split& split,
                                              const std::string& position) {
  return Resume<BackgroundReader>(scan, split, position);
}

}  // namespace millrace
