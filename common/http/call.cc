#include "common/http/call.h"

#include <curl/curl.h>

#include <memory>

#include "common/values/json_text.h"
#include "common/values/utf8.h"

namespace millrace {

std::string ErrorsJson(std::string_view message) {
  std::string json = R"({"errors":[)";
  AppendJsonString(RepairUtf8(message), json);
  return json + "]}\n";
}

std::string PercentDecoded(std::string_view text) {
  int size = 0;
  const std::unique_ptr<char, void (*)(void*)> bytes(
      curl_easy_unescape(nullptr, std::string(text).c_str(), static_cast<int>(text.size()), &size), curl_free);
  std::string decoded(bytes.get(), size);
  if (!IsValidUtf8(decoded) || decoded.find('\0') != std::string::npos)
    throw HttpError(400, "the URL is not UTF-8 text");
  return decoded;
}

}  // namespace millrace
