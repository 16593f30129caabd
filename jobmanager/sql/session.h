#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/columns/batch.h"

namespace millrace {

class KeyValueStore;
namespace proto {
class JobGraph;
}

// One statement of a script, without its closing semicolon, and where it starts.
struct StatementText {
  std::string sql;
  int line = 1;
  int column = 1;
};

// Cuts a script at its semicolons, keeping EXECUTE STATEMENT SET BEGIN ... END whole. It never throws: what is
// malformed becomes a statement that fails in its turn. A byte order mark and empty statements are dropped.
std::vector<StatementText> SplitScript(std::string_view script);

// What a statement leaves for the JobManager to do. With nothing set, the statement is done.
struct StatementOutcome {
  struct Rows {
    Schema schema;
    Batch batch;
    bool is_plain_text = false;  // One string that is best shown as it is: EXPLAIN, SHOW CREATE.
  };
  struct JobCommand {
    enum class Kind { kShowJobs, kStopJob } kind = Kind::kShowJobs;
    std::string job;
    bool with_savepoint = false;
    bool with_drain = false;
  };

  std::vector<std::string> notices;
  std::optional<Rows> rows;
  std::shared_ptr<proto::JobGraph> job;  // A query's job has a result node.
  std::optional<JobCommand> command;
  // ADD PLUGIN, or CREATE FUNCTION ... USING: the file for the JobManager to store, load and ship. Or "".
  std::string plugin_path;
  // The job that the `rows` of an EXPLAIN describe, which is not to be run.
  std::shared_ptr<proto::JobGraph> explained;
};

class Catalog;
// The databases, tables and views that all sessions share. `store` outlives it. Thread-safe.
std::shared_ptr<Catalog> OpenCatalog(KeyValueStore& store);

// One client's settings, current database and temporary objects. For one thread at a time.
class Session {
 public:
  explicit Session(std::shared_ptr<Catalog> catalog);
  ~Session();

  // As SET does, and RESET then returns to this value. Returns a notice, or "".
  std::string Set(const std::string& key, const std::string& value);
  const std::map<std::string, std::string>& settings() const;
  std::string time_zone() const;
  // A plugin that the JobManager has loaded, by the SHA-256 of its file. Later statements can use what it offers.
  void AddPlugin(const std::string& sha256);

  // Throws Error(kUser), with the line and column, for a statement that it refuses.
  // `free_slots` is the parallelism that EXPLAIN shows where none is set.
  StatementOutcome Execute(const StatementText& statement, int free_slots);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
