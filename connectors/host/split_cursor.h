#pragma once

#include <future>
#include <thread>

#include "common/base/error.h"
#include "connectors/host/abi_rows.h"

namespace millrace {

// What one Read of a connector gave.
struct Piece {
  Batch slots;
  size_t bytes = 0;  // About how much memory it holds.
  sdk::Position reached;
  bool last = false;
};

std::string EncodePosition(const sdk::Position& position);
sdk::Position DecodePosition(const std::string& encoded);

// One object of a source, reading one split.
class SplitCursor {
 public:
  SplitCursor(std::shared_ptr<const CheckedTable> table, TableUse use, HostContext& context, sdk::Split split,
              sdk::Position start)
      : instance_(std::move(table), std::move(use), context),
        writer_(instance_),
        split_(std::move(split)),
        start_(std::move(start)) {}

  // The first call opens the split.
  Piece Read();
  // From any thread.
  void Commit(const sdk::Position& position);
  Instance& instance() { return instance_; }
  const sdk::Position& start() const { return start_; }

 private:
  Instance instance_;
  RowWriter writer_;
  const sdk::Split split_;
  const sdk::Position start_;
  std::atomic<bool> opened_ = false;
};

// Reads a cursor on a thread of its own, until it ends or fails.
class ReaderThread {
 public:
  // Called on that thread, and perhaps after the ReaderThread is gone.
  class Receiver {
   public:
    virtual ~Receiver() = default;
    // May wait for room, until its owner closes it.
    virtual void Add(Piece piece) = 0;
    virtual void AddFailure(const Error& error) = 0;
  };

  ReaderThread(std::shared_ptr<SplitCursor> cursor, std::shared_ptr<Receiver> receiver);
  // Cancels the read, and interrupts the system call that it waits in. A thread that still goes on is left behind.
  ~ReaderThread();

  // How many threads have been left behind in this process.
  static int abandoned();

 private:
  std::shared_ptr<SplitCursor> cursor_;
  std::future<void> finished_;
  std::thread thread_;
};

}  // namespace millrace
