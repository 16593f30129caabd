#include "common/storage/s3_storage.h"

#include <absl/strings/str_replace.h>

#include <filesystem>
#include <fstream>

#include "common/base/error.h"
#include "common/storage/s3_client.h"

namespace millrace {
namespace {

// A file moves in parts of this size, which bounds the memory that it takes. S3 allows 10,000 of them.
constexpr size_t kPartBytes = 16 << 20;
constexpr size_t kMostParts = 10'000;

std::string XmlText(const std::string& xml, const std::string& name) {
  size_t position = 0;
  return absl::StrReplaceAll(NextXmlText(xml, name, position),
                             {{"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&apos;", "'"}});
}

class S3Storage final : public CheckpointStorage {
 public:
  S3Storage(const std::string& bucket, std::string prefix, const StorageSettings& settings)
      : client_(bucket, settings), prefix_(std::move(prefix)) {}

  void Upload(const std::string& local_path, const std::string& name) override {
    const size_t size = std::filesystem::file_size(local_path);
    std::ifstream file(local_path, std::ios::binary);
    size <= kPartBytes ? Put(name, ReadPart(file, size)) : UploadInParts(file, size, KeyOf(name));
    std::filesystem::remove(local_path);
  }

  void Download(const std::string& name, const std::string& local_path) override {
    const std::string listed = XmlText(ListPage(KeyOf(name), ""), "Size");
    if (listed.empty()) Fail(Fault::kExternal, "the checkpoint file {} is not in the bucket", KeyOf(name));
    std::filesystem::remove(local_path);
    std::ofstream file(local_path, std::ios::binary);
    for (size_t offset = 0, size = std::stoull(listed); offset < size; offset += kPartBytes) {
      file << client_
                  .Send("GET", KeyOf(name), {}, "",
                        fmt::format("{}-{}", offset, std::min(offset + kPartBytes, size) - 1))
                  .body;
    }
    file.close();
    if (!file) Fail(Fault::kExternal, "cannot write {}", local_path);
  }

  void Put(const std::string& name, const std::string& content) override {
    client_.Send("PUT", KeyOf(name), {}, content);
  }
  std::string Get(const std::string& name) override { return client_.Send("GET", KeyOf(name)).body; }

  std::vector<std::string> List() override {
    std::vector<std::string> names;
    std::string token;
    do {
      const std::string page = ListPage(prefix_, token);
      for (size_t position = 0;;) {
        const std::string key = NextXmlText(page, "Key", position);
        if (position == std::string::npos) break;
        if (!key.ends_with('/')) names.push_back(key.substr(key.rfind('/') + 1));
      }
      token = XmlText(page, "NextContinuationToken");
    } while (!token.empty());
    return names;
  }

  void Remove(const std::string& name) override { client_.Send("DELETE", KeyOf(name)); }
  void RemoveAll() override {
    for (const std::string& name : List()) Remove(name);
  }

 private:
  std::string KeyOf(const std::string& name) const { return prefix_ + CheckedFileName(name); }

  std::string ListPage(const std::string& prefix, const std::string& token) const {
    S3Client::Query query = {{"list-type", "2"}, {"delimiter", "/"}, {"prefix", prefix}};
    if (!token.empty()) query["continuation-token"] = token;
    return client_.Send("GET", "", query).body;
  }

  static std::string ReadPart(std::ifstream& file, size_t size) {
    std::string part(size, '\0');
    if (!file.read(part.data(), std::ssize(part)))
      Fail(Fault::kExternal, "cannot read a checkpoint file for its upload");
    return part;
  }

  void UploadInParts(std::ifstream& file, size_t size, const std::string& key) const {
    const size_t part_bytes = std::max(kPartBytes, size / kMostParts + 1);
    const std::string id = XmlText(client_.Send("POST", key, {{"uploads", ""}}).body, "UploadId");
    try {
      std::string parts;
      for (size_t offset = 0; offset < size; offset += part_bytes) {
        const std::string number = std::to_string(offset / part_bytes + 1);
        const std::string etag = client_
                                     .Send("PUT", key, {{"partNumber", number}, {"uploadId", id}},
                                           ReadPart(file, std::min(part_bytes, size - offset)))
                                     .etag;
        parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number, etag);
      }
      client_.Send("POST", key, {{"uploadId", id}}, "<CompleteMultipartUpload>" + parts + "</CompleteMultipartUpload>");
    } catch (const Error&) {
      client_.Send("DELETE", key, {{"uploadId", id}});
      throw;
    }
  }

  const S3Client client_;
  const std::string prefix_;
};

}  // namespace

std::unique_ptr<CheckpointStorage> OpenS3Storage(const std::string& path, const StorageSettings& settings) {
  const std::string folder = path.ends_with('/') ? path : path + '/';
  const size_t slash = folder.find('/');
  return std::make_unique<S3Storage>(folder.substr(0, slash), folder.substr(slash + 1), settings);
}

}  // namespace millrace
