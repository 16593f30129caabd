// The classes that a connector or a format derives from.
//
// Each is constructed from a Table&: while a statement is planned, and again wherever it runs. So a constructor only
// reads options, binds columns and sets traits; it opens nothing. One thread at a time calls an object.
#pragma once

#include <span>

#include "rows.h"
#include "table.h"

namespace millrace::sdk {

// A piece of a table that one reader reads in order. The engine gives each split to exactly one reader.
struct Split {
  std::string id;             // Unique, the same each time it is listed, and fit for a message.
  std::string description{};  // The connector's own.
  int64_t size = 0;           // Its share of the work, if known; a file's bytes.

  // Splits "0", "1", ..., which know their number and how many they are.
  static std::vector<Split> Numbered(int64_t count) {
    std::vector<Split> splits;
    for (int64_t i = 0; i < count; ++i) splits.push_back({std::to_string(i), std::to_string(count)});
    return splits;
  }
  int64_t number() const { return std::stoll(id); }
  int64_t count() const { return std::stoll(description); }
};

// How far a split has been read, in whichever field suits. The engine checkpoints it together with the rows.
struct Position {
  int64_t offset = 0;
  std::string cursor{};
  bool operator==(const Position&) const = default;
};

// Several strings as one, for a split's description, a cursor, or what a sink has staged.
inline std::string Pack(const std::vector<std::string>& parts) {
  std::string packed;
  for (const std::string& part : parts) packed.append(std::to_string(part.size())).append(":").append(part);
  return packed;
}
inline std::vector<std::string> Unpack(std::string_view packed) {
  std::vector<std::string> parts;
  while (!packed.empty()) {
    const size_t colon = packed.find(':');
    const size_t size = std::stoull(std::string(packed.substr(0, colon)));
    parts.emplace_back(packed.substr(colon + 1, size));
    packed = packed.substr(colon + 1 + size);
  }
  return parts;
}

enum class Progress { kMore, kEnd };

class Role {
 public:
  virtual ~Role() = default;
  // Once, when a job is submitted. It may connect, and throws InvalidTable if the outside system does not fit the
  // table.
  virtual void Verify() {}
};

// An object either lists splits or reads a single one.
class Source : public Role {
 public:
  // On the JobManager. `parallelism` is the one that the job first had.
  virtual std::vector<Split> ListSplits(int /*parallelism*/) { return Split::Numbered(1); }
  // Before the first Read.
  virtual void Open(const Split& /*split*/, const Position& /*position*/) {}
  // Adds the rows that are ready at `position`, and moves it past them. It may wait for the first, and should not wait
  // for more. If it adds none, the engine pauses briefly before it calls again.
  virtual Progress Read(const Split& split, Position& position, Output& out) = 0;
  // A completed checkpoint holds `position`, so the outside system may forget what lies before it. From another thread,
  // perhaps during a Read, and never before Open has returned. It should not wait.
  virtual void Commit(const Split& /*split*/, const Position& /*position*/) {}
  // From another thread, for a Read that waits where neither Table's waits nor a signal can interrupt it.
  virtual void Cancel() {}
};

// A source that cannot rewind, such as a listener. The engine reads it without pause into a journal in checkpoint
// storage, and feeds the job from there. The object stays open while the job restarts, and its position starts at zero.
// Commit is called as soon as the journal holds what was read. Read is not called while the journal is full.
class PushSource : public Source {};

// A source whose splits are files in the table's format. The engine decompresses them, cuts large ones into ranges,
// keeps positions, and skips a file whose columns the query's conditions rule out.
class FileSource : public Source {
 public:
  // Sets the bound columns, which have one value for all of a file. Called without Open.
  virtual void Describe(const Split& /*file*/, const Row& /*row*/) {}
  // Reads bytes of the opened file, and returns how many: 0 only at its end.
  virtual size_t ReadAt(int64_t offset, std::span<char> into) = 0;

  Progress Read(const Split& split, Position& /*position*/, Output& out) final {
    Describe(split, out.AddRow());
    return Progress::kEnd;
  }
};

// The engine caches answers, asks several objects at once, and after a failure tries again with a new object.
// A table function is a Lookup too, whose keys are its arguments.
class Lookup : public Role {
 public:
  // The keys are distinct, and not NULL.
  virtual void Find(const Input& keys, Matches& out) = 0;
};

// For exactly-once output, hide what is written, name it in Stage, and show it in Publish.
class Sink : public Role {
 public:
  static constexpr int64_t kEndOfInput = INT64_MAX;

  // First, on subtask 0 alone, with what all subtasks had staged in the restored checkpoint, oldest first.
  virtual void Recover(const std::vector<std::string>& staged) {
    for (const std::string& one : staged) Publish(one);
  }
  virtual void Write(const Input& rows) = 0;
  // No more input is ready, so rows should not be held back.
  virtual void Flush() {}
  // At a checkpoint: makes all that was written durable, and returns what Publish needs, or "" for nothing.
  virtual std::string Stage(int64_t /*checkpoint*/, int64_t /*watermark*/) {
    Flush();
    return {};
  }
  // Once that checkpoint is complete. It may be repeated, also by another subtask.
  virtual void Publish(const std::string& /*staged*/) {}
};

// A format around another, which the option '<name>.format' names. In a file, each line is a message.
class Format : public Role {
 public:
  // Throws InvalidData for a malformed message.
  virtual std::string Unwrap(std::string_view message) = 0;
  virtual std::string Wrap(std::string_view /*message*/) { throw InvalidTable("this format cannot be written"); }
};

}  // namespace millrace::sdk
