#pragma once

#include <functional>
#include <optional>

#include "connectors/network/signature.h"

namespace millrace::webhook {

struct Refusal {
  int status;
  std::string_view reason;
};

// Decides which requests may enter the job.
class Gate {
 public:
  // A header's value, or "".
  using Headers = std::function<std::string_view(const std::string& name)>;

  // Throws Error(kUser) if the options would let anybody on the network send rows, unless they say so.
  explicit Gate(const sdk::Options& options);

  size_t largest_body() const { return largest_body_; }
  std::optional<Refusal> CheckHead(std::string_view method, std::string_view path, const Headers& headers) const;
  // It may change the body's capacity.
  std::optional<Refusal> CheckBody(std::string& body, const Headers& headers) const;
  // Whether the header must stay out of rows.
  bool IsCredential(std::string_view header) const;

  static constexpr Refusal kTooLarge{413, "the body is larger than 'max-body-size'"};

 private:
  const std::string path_;
  const std::string token_;
  const network::Signature signature_;
  const size_t largest_body_;
  const bool expects_json_;
};

}  // namespace millrace::webhook
