#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

// All that the state layer asks of RocksDB. A failing disk throws Error(kExternal), and a wrong checksum in a sorted
// file Error(kData).
namespace millrace {

// Reads keys in order, as they were when it was made.
class DiskCursor {
 public:
  virtual ~DiskCursor() = default;
  // Calls `visit` with each key that starts with `prefix`, and its value.
  virtual void ForEach(std::string_view prefix,
                       const std::function<void(std::string_view, std::string_view)>& visit) = 0;
};

std::unique_ptr<DiskCursor> ReadSortedFile(const std::string& path);

// Writes an immutable RocksDB file. Keys come in rising order, and there is at least one.
class SortedFileWriter {
 public:
  enum class Use { kSnapshot, kSpill };

  SortedFileWriter(const std::string& path, Use use);
  ~SortedFileWriter();

  void Put(std::string_view key, std::string_view value);
  void Delete(std::string_view key);
  // Gives the file's size.
  size_t Finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// The RocksDB that holds cold keys. It is filled only with whole files. Thread-safe.
//
// A value starts with kDeadlineSize bytes: the time after which it may be discarded.
class SpillStore : public std::enable_shared_from_this<SpillStore> {
 public:
  static constexpr size_t kDeadlineSize = 8;

  SpillStore(std::string folder, size_t cache_size, std::function<int64_t()> clock);
  ~SpillStore();

  // An unused path in the store's folder.
  std::string NewPath();
  // Takes over a file that was written for Use::kSpill.
  void Ingest(const std::string& path);
  // Calls `found` with the value of each key that has one. The keys are in rising order.
  void Get(std::span<const std::string> keys, const std::function<void(std::string_view)>& found);
  std::unique_ptr<DiskCursor> NewCursor();
  size_t SizeOf(std::string_view begin, std::string_view end) const;
  void Discard(std::string_view begin, std::string_view end) noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
