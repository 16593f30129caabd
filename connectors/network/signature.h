#pragma once

#include <string>
#include <vector>

#include "connectors/sdk/options.h"

namespace millrace::network {

std::string Base64(std::string_view bytes);

// The HMAC in a request's header, by the options 'hmac.*'.
class Signature {
 public:
  static std::vector<sdk::Option> WithOptions(std::vector<sdk::Option> others);

  explicit Signature(const sdk::Options& options);

  bool is_used() const { return !secret_.empty(); }
  const std::string& header() const { return header_; }
  // Empty unless the time is signed too.
  const std::string& time_header() const { return time_header_; }
  // The header's value. `time` is that of the time header.
  std::string Of(std::string_view content, std::string_view time) const;

 private:
  const std::string secret_;
  const std::string header_;
  const std::string time_header_;
  const std::string algorithm_;
  const std::string prefix_;
  const bool is_hex_;
};

}  // namespace millrace::network
