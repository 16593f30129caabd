#include "common/storage/s3_client.h"

#include <curl/curl.h>

#include <memory>
#include <thread>
#include <utility>

#include "common/base/error.h"
#include "common/base/secrets.h"
#include "common/base/text.h"

namespace millrace {
namespace {

constexpr int kAttempts = 4;
constexpr long kConnectTimeoutSeconds = 5;
constexpr long kStallSeconds = 30;

// As signatures want it.
std::string Escape(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

std::string Url(const std::string& base, const std::string& key, const S3Client::Query& query) {
  std::string url = base;
  for (const std::string& part : Split(key, '/')) url += '/' + Escape(part);
  char separator = '?';
  for (const auto& [name, value] : query) url += std::exchange(separator, '&') + name + '=' + Escape(value);
  return url;
}

size_t Append(char* bytes, size_t /*one*/, size_t size, void* body) {
  static_cast<std::string*>(body)->append(bytes, size);
  return size;
}

}  // namespace

std::string NextXmlText(const std::string& xml, const std::string& name, size_t& position) {
  position = xml.find('<' + name + '>', position);
  if (position == std::string::npos) return "";
  const size_t start = position + name.size() + 2;
  position = xml.find('<', start);
  return xml.substr(start, position - start);
}

S3Client::S3Client(std::string bucket, const std::map<std::string, std::string>& settings)
    : bucket_(std::move(bucket)) {
  // The daemon's own credentials never go to an endpoint that a statement has named.
  const bool uses_variables = !settings.contains("s3.endpoint");
  const auto get = [&](std::initializer_list<const char*> keys, const char* variable) -> std::string {
    for (const char* key : keys) {
      if (settings.contains(key)) return settings.at(key);
    }
    return uses_variables && variable != nullptr && getenv(variable) != nullptr ? getenv(variable) : "";
  };
  region_ = get({"s3.region", "s3.endpoint.region"}, "AWS_REGION");
  if (region_.empty()) region_ = "us-east-1";
  access_key_ = get({"s3.access-key", "s3.access.key"}, "AWS_ACCESS_KEY_ID");
  secret_key_ = get({"s3.secret-key", "s3.secret.key"}, "AWS_SECRET_ACCESS_KEY");
  session_token_ = get({"s3.session-token"}, "AWS_SESSION_TOKEN");
  for (const std::string& name : {bucket_, region_}) {
    if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string::npos) {
      Fail(Fault::kUser, "'{}' is not the name of an S3 bucket or region", Excerpt(name));
    }
  }

  std::string endpoint = get({"s3.endpoint"}, "AWS_ENDPOINT_URL");
  const bool path_style = ParseFlag(get({"s3.path.style.access", "s3.path-style-access"}, nullptr))
                              .value_or(!endpoint.empty() || bucket_.find('.') != std::string::npos);
  if (endpoint.empty()) endpoint = "s3." + region_ + ".amazonaws.com";
  if (endpoint.find("://") == std::string::npos) endpoint.insert(0, "https://");
  if (endpoint.ends_with('/')) endpoint.pop_back();
  base_url_ = path_style ? endpoint + '/' + bucket_ : endpoint.insert(endpoint.find("://") + 3, bucket_ + '.');
}

S3Client::Reply S3Client::Send(const char* method, const std::string& key, const Query& query, const std::string& body,
                               const std::string& range) const {
  // One for each thread, which keeps its connection open.
  thread_local const std::unique_ptr<CURL, void (*)(CURL*)> kHandle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = kHandle.get();
  curl_slist* list = nullptr;
  for (const std::string& header :
       {"x-amz-content-sha256: " + Sha256Hex(body), std::string("Content-Type: application/octet-stream")}) {
    list = curl_slist_append(list, header.c_str());
  }
  if (!session_token_.empty()) list = curl_slist_append(list, ("x-amz-security-token: " + session_token_).c_str());
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(list, curl_slist_free_all);

  Reply reply;
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, Url(base_url_, key, query).c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
  if (!access_key_.empty()) {
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, ("aws:amz:" + region_ + ":s3").c_str());
    curl_easy_setopt(curl, CURLOPT_USERNAME, access_key_.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, secret_key_.c_str());
  }
  if (method[0] == 'P') {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data());
  }
  if (!range.empty()) curl_easy_setopt(curl, CURLOPT_RANGE, range.c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectTimeoutSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);

  for (int attempt = 1;; ++attempt, reply.body.clear()) {
    const CURLcode result = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    // The end of a multipart upload can fail after its status has been sent.
    const bool failed_late = std::string_view(method) == "POST" && reply.body.find("<Error>") != std::string::npos;
    if (result == CURLE_OK && status / 100 == 2 && !failed_late) break;
    const bool may_pass = result != CURLE_OK || status >= 500 || status == 429 || failed_late;
    if (!may_pass || attempt == kAttempts) {
      size_t position = 0;
      Fail(Fault::kExternal, "{} of s3://{}/{} failed: {}", method, bucket_, key,
           result != CURLE_OK ? curl_easy_strerror(result)
                              : fmt::format("{} {}", status, Excerpt(NextXmlText(reply.body, "Code", position))));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50 << attempt));
  }
  if (curl_header* etag = nullptr; curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
    reply.etag = etag->value;
  return reply;
}

}  // namespace millrace
