#include "taskmanager/task/journal_files.h"

namespace millrace {
namespace {

class PrefixedFiles final : public JobFiles {
 public:
  explicit PrefixedFiles(std::shared_ptr<CheckpointStorage> storage) : storage_(std::move(storage)) {}

  void Put(const std::string& name, std::string_view content) override {
    storage_->Put(Full(name), std::string(content));
  }
  std::string Get(const std::string& name) override { return storage_->Get(Full(name)); }
  void Remove(const std::string& name) override { storage_->Remove(Full(name)); }
  std::vector<std::string> List(const std::string& prefix) override {
    std::vector<std::string> names;
    for (const std::string& name : storage_->List()) {
      if (name.starts_with(Full(prefix))) names.push_back(name.substr(kJournalPrefix.size()));
    }
    return names;
  }

 private:
  static std::string Full(const std::string& name) { return std::string(kJournalPrefix) + name; }

  const std::shared_ptr<CheckpointStorage> storage_;
};

}  // namespace

std::shared_ptr<JobFiles> JournalFiles(std::shared_ptr<CheckpointStorage> storage) {
  return std::make_shared<PrefixedFiles>(std::move(storage));
}

}  // namespace millrace
