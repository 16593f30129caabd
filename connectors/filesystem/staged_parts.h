#pragma once

#include <map>
#include <string>
#include <vector>

// A part is written as a hidden file in the table's own folder, and shown by moving it to its partition's.
namespace millrace::filesystem {

struct PartFile {
  std::string folder;  // Its partition's, with a slash at the end; or empty.
  std::string name;
  int64_t size = 0;

  std::string HiddenPath(const std::string& root) const { return root + "/." + name + ".inprogress"; }
  std::string VisiblePath(const std::string& root) const { return root + '/' + folder + name; }
};

// What one subtask has made durable at one checkpoint. It is a stored format.
struct StagedParts {
  std::vector<PartFile> closed;
  std::vector<PartFile> open;  // With their sizes at the checkpoint.
  std::vector<std::string> complete_partitions;
  std::map<std::string, int64_t> waiting_partitions;
  // Folders to be cleared of the files of other jobs.
  std::vector<std::string> overwritten;

  // Empty if there is nothing.
  std::string Encode() const;
  static StagedParts Decode(const std::string& encoded);
};

// Shows and discards parts. Each step can be repeated, and can run beside another subtask's.
class Publisher {
 public:
  // The names of this sink's parts start with `own_prefix`, in every subtask and attempt.
  Publisher(std::string root, std::string own_prefix, std::string success_file)
      : root_(std::move(root)), own_prefix_(std::move(own_prefix)), success_file_(std::move(success_file)) {}

  void Publish(const StagedParts& staged) const;
  // Shows a part that was open, as it was at the checkpoint.
  void PublishCutBack(const PartFile& part) const;
  void DiscardAttemptsBefore(int attempt) const;

 private:
  void Show(const std::string& hidden, const PartFile& part) const;
  void Clear(const std::string& folder) const;

  const std::string root_;
  const std::string own_prefix_;
  const std::string success_file_;
};

}  // namespace millrace::filesystem
