#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace millrace {

// Starts the names of the files in which push sources keep what they have received.
inline constexpr std::string_view kJournalPrefix = "journal-";

// One flat folder of files: a job's checkpoints, or a savepoint. A file is absent until it is whole and durable.
// Thread-safe. Failures throw Error(kExternal).
class CheckpointStorage {
 public:
  virtual ~CheckpointStorage() = default;

  // Takes the local file away.
  virtual void Upload(const std::string& local_path, const std::string& name) = 0;
  // The local file may share its bytes with the stored one, so it must not be changed.
  virtual void Download(const std::string& name, const std::string& local_path) = 0;
  // Small files, which Put replaces atomically.
  virtual void Put(const std::string& name, const std::string& content) = 0;
  virtual std::string Get(const std::string& name) = 0;
  virtual std::vector<std::string> List() = 0;
  // The file need not exist.
  virtual void Remove(const std::string& name) = 0;
  // Removes the folder with all its files.
  virtual void RemoveAll() = 0;
};

// Names also come from manifests, which users can edit. Throws Error(kData) for one that could leave the folder.
const std::string& CheckedFileName(const std::string& name);

// A job's SET keys, of which storage reads those that start with "s3.".
using StorageSettings = std::map<std::string, std::string>;

// Touches nothing yet. Throws Error(kUser) for an unknown scheme.
std::unique_ptr<CheckpointStorage> OpenCheckpointStorage(const std::string& location,
                                                         const StorageSettings& settings = {});

}  // namespace millrace
