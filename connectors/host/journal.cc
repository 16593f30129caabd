#include "connectors/host/journal.h"

#include "common/base/secrets.h"
#include "common/columns/batch_wire.h"

namespace millrace {
namespace {

// Bounds both what waits to be written, and what is kept so as not to be read back.
constexpr size_t kMemoryBytes = 128 << 20;
// Bounds the number of files, and lets a group gather.
constexpr std::chrono::milliseconds kCommitGap(5);
constexpr std::chrono::milliseconds kRetryGap(200);

}  // namespace

Journal::Journal(std::shared_ptr<SplitCursor> cursor, std::shared_ptr<JobFiles> files, std::string prefix,
                 int64_t resumed_at, size_t max_bytes, std::function<void()> on_taken_over)
    : cursor_(std::move(cursor)),
      prefix_(std::move(prefix)),
      max_bytes_(files ? max_bytes : std::min(max_bytes, kMemoryBytes)),
      owner_(RandomHex(8)),
      on_taken_over_(std::move(on_taken_over)),
      files_(std::move(files)) {
  if (files_) files_->Put(OwnerFile(), owner_);
  for (const std::string& name : files_ ? files_->List(prefix_) : std::vector<std::string>())
    entries_[std::stoll(name.substr(prefix_.size()))] = {};
  // Each listener numbers from a base of its own, so one that was cut off overwrites nothing of its successor's.
  const int64_t highest = std::max(resumed_at, entries_.empty() ? 0 : entries_.rbegin()->first);
  next_number_ = std::max<int64_t>((highest >> 32) + 1, cursor_->instance().info().attempt) << 32;
}

std::string Journal::FileOf(int64_t number) const { return prefix_ + std::to_string(number); }

void Journal::Add(Piece piece) {
  std::unique_lock lock(mutex_);
  unwritten_bytes_ += piece.bytes;
  unwritten_.push_back(std::move(piece));
  if (unwritten_.size() == 1) changed_.notify_all();
  changed_.wait(lock, [&] {
    return !limited_ || (unwritten_bytes_ < kMemoryBytes && unwritten_bytes_ + written_bytes_ < max_bytes_);
  });
}

void Journal::AddFailure(const Error& error) {
  const std::lock_guard lock(mutex_);
  listener_failure_ = error;
  cursor_->instance().Wake();
}

void Journal::Run() {
  std::unique_lock lock(mutex_);
  auto next_commit = std::chrono::steady_clock::now();
  while (!is_taken_over_ && (!closed_ || !unwritten_.empty())) {
    const auto now = std::chrono::steady_clock::now();
    try {
      if (!unwritten_.empty() && (now >= next_commit || closed_)) {
        next_commit = now + kCommitGap;
        WriteSegment(lock);
        // Removal keeps up even when writing never pauses.
        for (int i = 0; i < 2 && has_released(); ++i) RemoveSegment(lock);
      } else if (has_released()) {
        RemoveSegment(lock);
      } else if (unwritten_.empty()) {
        changed_.wait(lock);
      } else {
        changed_.wait_until(lock, next_commit);
      }
    } catch (...) {
      if (!lock) lock.lock();
      storage_failure_ = CurrentError();
      if (closed_) return;
      cursor_->instance().Wake();
      changed_.wait_for(lock, kRetryGap, [&] { return closed_; });
    }
  }
}

void Journal::WriteSegment(std::unique_lock<std::mutex>& lock) {
  std::vector<Batch> parts;
  for (const Piece& piece : unwritten_) parts.push_back(piece.slots);
  const size_t bytes = unwritten_bytes_;
  const Piece newest = unwritten_.back();
  const std::shared_ptr<JobFiles> files = files_;
  lock.unlock();

  const Batch slots = Concatenate(parts);
  if (files) {
    std::string encoded;
    EncodeBatch(slots, encoded);
    files->Put(FileOf(next_number_), encoded);
    // A successor lists the files once, after it has named itself. What it may have missed must not be acknowledged.
    if (files->Get(OwnerFile()) != owner_) return GiveUp(lock);
  }

  lock.lock();
  unwritten_.erase(unwritten_.begin(), unwritten_.begin() + std::ssize(parts));
  unwritten_bytes_ -= bytes;
  written_bytes_ += bytes;
  Entry& entry = entries_[next_number_++] = {bytes};
  if (!files || cached_bytes_ < kMemoryBytes) {
    entry.slots = slots;
    cached_bytes_ += bytes;
  }
  ended_ = newest.last;
  storage_failure_.reset();
  changed_.notify_all();
  lock.unlock();
  cursor_->instance().Wake();
  cursor_->Commit(newest.reached);
  lock.lock();
}

void Journal::GiveUp(std::unique_lock<std::mutex>& lock) {
  lock.lock();
  listener_failure_.emplace(Fault::kExternal, "another worker has taken over the journal of a listener");
  closed_ = is_taken_over_ = true;
  cursor_->instance().Wake();
  on_taken_over_();
}

void Journal::RemoveSegment(std::unique_lock<std::mutex>& lock) {
  const int64_t number = entries_.begin()->first;
  if (const std::shared_ptr<JobFiles> files = files_) {
    lock.unlock();
    files->Remove(FileOf(number));
    lock.lock();
  }
  const Entry entry = entries_.extract(number).mapped();
  written_bytes_ -= entry.bytes;
  if (entry.slots) cached_bytes_ -= entry.bytes;
  changed_.notify_all();
}

std::optional<Journal::Segment> Journal::Read(int64_t number, bool& ended) {
  std::unique_lock lock(mutex_);
  // With no checkpoint to go back to, nothing is read twice.
  if (!files_ && number > released_) {
    released_ = number;
    changed_.notify_all();
  }
  const auto found = entries_.lower_bound(number);
  if (found == entries_.end()) {
    if (storage_failure_) throw Error(*storage_failure_);
    if (listener_failure_ && (unwritten_.empty() || is_taken_over_)) throw Error(*listener_failure_);
    ended = ended_;
    return std::nullopt;
  }
  number = found->first;
  Entry& entry = found->second;
  if (!files_) return Segment{number, *entry.slots};
  if (entry.slots) {
    cached_bytes_ -= entry.bytes;
    return Segment{number, *std::exchange(entry.slots, std::nullopt)};
  }
  const std::shared_ptr<JobFiles> files = files_;
  lock.unlock();
  const auto encoded = std::make_shared<std::string>(files->Get(FileOf(number)));
  encoded->reserve(encoded->size() + formats::kChunkPadding);
  return Segment{number, DecodeBatch(encoded)};
}

void Journal::UseFiles(std::shared_ptr<JobFiles> files) {
  const std::lock_guard lock(mutex_);
  files_ = std::move(files);
  storage_failure_.reset();
}

void Journal::Release(int64_t number) {
  const std::lock_guard lock(mutex_);
  released_ = std::max(released_, number);
  changed_.notify_all();
}

void Journal::LiftLimits() {
  const std::lock_guard lock(mutex_);
  limited_ = false;
  changed_.notify_all();
}

void Journal::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

bool Journal::is_filling() const {
  const std::lock_guard lock(mutex_);
  return !listener_failure_ && !closed_;
}

}  // namespace millrace
