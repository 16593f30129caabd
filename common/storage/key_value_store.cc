#include "common/storage/key_value_store.h"

#include <rocksdb/db.h>
#include <rocksdb/env.h>

#include <filesystem>

#include "common/base/error.h"

namespace millrace {
namespace {

void Require(const rocksdb::Status& status, const char* action) {
  if (!status.ok()) Fail(Fault::kExternal, "cannot {} the JobManager's database: {}", action, status.ToString());
}

// RocksDB's own log would cost a start more than the rest of opening.
class SilentLogger final : public rocksdb::Logger {
 public:
  SilentLogger() : Logger(rocksdb::InfoLogLevel::NUM_INFO_LOG_LEVELS) {}
  using Logger::Logv;
  void Logv(const char*, va_list) override {}
  void LogHeader(const char*, va_list) override {}
};

}  // namespace

KeyValueStore::KeyValueStore(const std::string& folder) {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.write_buffer_size = 4 << 20;
  options.allow_fallocate = false;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.info_log = std::make_shared<SilentLogger>();
  if (folder.empty()) {
    memory_.reset(rocksdb::NewMemEnv(rocksdb::Env::Default()));
    options.env = memory_.get();
  } else {
    std::filesystem::create_directories(folder);
  }
  rocksdb::DB* db = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(options, folder.empty() ? "/memory" : folder, &db);
  Require(status, "open");
  db_.reset(db);
}

KeyValueStore::~KeyValueStore() = default;

std::optional<std::string> KeyValueStore::Get(const std::string& key) const {
  std::string value;
  const rocksdb::Status status = db_->Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  Require(status, "read");
  return value;
}

std::vector<std::pair<std::string, std::string>> KeyValueStore::WithPrefix(const std::string& prefix) const {
  std::vector<std::pair<std::string, std::string>> records;
  const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator({}));
  for (cursor->Seek(prefix); cursor->Valid() && cursor->key().starts_with(prefix); cursor->Next()) {
    records.emplace_back(cursor->key().ToString(), cursor->value().ToString());
  }
  Require(cursor->status(), "read");
  return records;
}

void KeyValueStore::Apply(const std::vector<Change>& changes) {
  rocksdb::WriteBatch batch;
  for (const auto& [key, value] : changes) Require(value ? batch.Put(key, *value) : batch.Delete(key), "write");
  rocksdb::WriteOptions options;
  options.sync = true;
  Require(db_->Write(options, &batch), "write");
}

}  // namespace millrace
