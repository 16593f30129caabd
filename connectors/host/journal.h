#pragma once

#include <condition_variable>
#include <functional>
#include <map>

#include "connectors/host/job_files.h"
#include "connectors/host/split_cursor.h"

namespace millrace {

// What one split of a push source has received and no checkpoint has covered yet. It is a row of numbered segments,
// each one file and one group commit. Thread-safe.
class Journal final : public ReaderThread::Receiver {
 public:
  struct Segment {
    int64_t number = 0;
    Batch slots;
  };

  // Takes over the files that start with `prefix`. No new segment is numbered below `resumed_at`. Without
  // `files` it is a queue in memory, which forgets what has been read. Run calls `on_taken_over`, and returns, if it
  // finds that another journal has taken the files from this one.
  Journal(std::shared_ptr<SplitCursor> cursor, std::shared_ptr<JobFiles> files, std::string prefix, int64_t resumed_at,
          size_t max_bytes, std::function<void()> on_taken_over);

  // The work of one thread, until Close: writes what has been added, and removes what has been released.
  void Run();
  // From now on Add does not wait for room.
  void LiftLimits();
  // What has been added is still written, if that succeeds at once.
  void Close();

  void Add(Piece piece) override;
  void AddFailure(const Error& error) override;

  void UseFiles(std::shared_ptr<JobFiles> files);
  // The first segment from `number` on. If there is none it sets `ended`, or throws the listener's failure.
  std::optional<Segment> Read(int64_t number, bool& ended);
  // The segments before `number` will not be read again.
  void Release(int64_t number);
  // False once the listener has failed, or the journal is closed.
  bool is_filling() const;

 private:
  struct Entry {
    size_t bytes = 0;
    std::optional<Batch> slots;  // Unless it must be fetched from its file.
  };

  std::string FileOf(int64_t number) const;
  std::string OwnerFile() const { return "owner-" + prefix_; }
  void GiveUp(std::unique_lock<std::mutex>& lock);
  void WriteSegment(std::unique_lock<std::mutex>& lock);
  void RemoveSegment(std::unique_lock<std::mutex>& lock);
  bool has_released() const { return !entries_.empty() && entries_.begin()->first < released_; }

  const std::shared_ptr<SplitCursor> cursor_;
  const std::string prefix_;
  const size_t max_bytes_;
  const std::string owner_;
  const std::function<void()> on_taken_over_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<JobFiles> files_;
  std::map<int64_t, Entry> entries_;
  std::vector<Piece> unwritten_;
  size_t unwritten_bytes_ = 0;
  size_t written_bytes_ = 0;
  size_t cached_bytes_ = 0;
  int64_t next_number_ = 0;
  int64_t released_ = 0;
  std::optional<Error> listener_failure_;
  std::optional<Error> storage_failure_;
  bool ended_ = false;
  bool limited_ = true;
  bool closed_ = false;
  bool is_taken_over_ = false;
};

}  // namespace millrace
