#pragma once

#include "connectors/http/http_client.h"
#include "connectors/sdk/roles.h"

namespace millrace::http {

// Sends rows in order, one request at a time. A checkpoint passes only when all before it have been accepted.
class HttpSink final : public sdk::Sink {
 public:
  explicit HttpSink(sdk::Table& table);

  void Verify() override { client_.Verify(); }
  void Write(const sdk::Input& rows) override;
  void Flush() override;

 private:
  HttpClient client_;
  const std::string method_;
  std::string framing_;
  std::string content_type_;
  size_t most_rows_;
  const size_t most_bytes_;
  std::string body_;
  size_t rows_ = 0;
};

}  // namespace millrace::http
