#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/columns/batch.h"

namespace millrace::testing {

// Values as CAST(x AS STRING) gives them, with bytes as x'61'.
using TextRow = std::vector<std::optional<std::string>>;

struct QueryResult {
  Schema columns;
  std::vector<std::pair<Change, TextRow>> changes;

  bool append_only() const;
  // The rows that remain, sorted. Throws std::logic_error if a row is retracted that is not there.
  std::vector<TextRow> Table() const;
  // The same, each as "1|text|NULL".
  std::vector<std::string> Lines() const;
};

// Ways to run a job that must not change its result.
enum class Disturbance {
  kNone,
  kRowByRow,  // Sources give batches of one row.
  kParallel,  // At parallelism 3.
  // In the middle of each source: a checkpoint, one more row, a failure, and a restore at parallelism 3.
  kFailover,
};

// A session on an embedded cluster of its own, at parallelism 1 and in UTC unless the settings say otherwise.
class SqlSession {
 public:
  explicit SqlSession(std::map<std::string, std::string> settings = {}, Disturbance disturbance = Disturbance::kNone);
  ~SqlSession();

  // Gives the last result that the script printed, if any. Throws Error.
  QueryResult Run(const std::string& script);
  // The message with which the script fails, or "" if it does not.
  std::string ErrorOf(const std::string& script);
  void AddPlugin(const std::string& path);
  // All that the client would have written to standard error.
  const std::vector<std::string>& notices() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace millrace::testing
