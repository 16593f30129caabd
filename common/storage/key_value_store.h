#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace rocksdb {
class DB;
class Env;
}  // namespace rocksdb

namespace millrace {

// The JobManager's small durable records, in RocksDB. Thread-safe.
class KeyValueStore {
 public:
  // A change without a value erases its key.
  using Change = std::pair<std::string, std::optional<std::string>>;

  // An empty `folder` keeps the records in memory. Refuses a folder that another process has open.
  explicit KeyValueStore(const std::string& folder = "");
  ~KeyValueStore();

  std::optional<std::string> Get(const std::string& key) const;
  // Keys and values, in key order.
  std::vector<std::pair<std::string, std::string>> WithPrefix(const std::string& prefix) const;
  // All or none of the changes, on disk when it returns.
  void Apply(const std::vector<Change>& changes);

 private:
  std::unique_ptr<rocksdb::Env> memory_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace millrace
