#include "connectors/http/http_client.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "connectors/network/backoff.h"

namespace millrace::http {
namespace {

constexpr size_t kLargestResponse = 64 << 20;

size_t Receive(char* bytes, size_t /*one*/, size_t size, void* into) {
  std::string& body = *static_cast<std::string*>(into);
  if (body.size() + size > kLargestResponse) return 0;
  body.append(bytes, size);
  return size;
}

std::string HeaderOf(CURL* curl, const char* name) {
  std::vector<std::string> values;
  for (curl_header* found = nullptr;
       curl_easy_header(curl, name, values.size(), CURLH_HEADER, -1, &found) == CURLHE_OK;)
    values.emplace_back(found->value);
  return Join(values, ", ");
}

}  // namespace

std::vector<sdk::Option> HttpClient::WithOptions(std::vector<sdk::Option> others) {
  others.push_back(sdk::Option::Number("requests-per-second", "The most for the whole table, retries included."));
  others.push_back(sdk::Option::Duration("retry.timeout", "How long a request is tried again before the job restarts.")
                       .Default("2min"));
  return network::WebEndpoint::WithOptions(network::Signature::WithOptions(std::move(others)));
}

HttpClient::HttpClient(sdk::Table& table, int clients)
    : table_(table), endpoint_(table, "http"), signature_(table.options()) {
  if (!table.options().Has("requests-per-second")) return;
  const double rate = table.options().Number("requests-per-second");
  if (rate < 1e-5) Fail(Fault::kUser, "option 'requests-per-second' must be at least 0.00001");
  gap_ = std::chrono::nanoseconds(static_cast<int64_t>(1e9 * clients * table.subtask().parallelism / rate));
}

void HttpClient::Pause(std::chrono::nanoseconds time) const {
  if (!table_.Sleep(std::chrono::ceil<std::chrono::milliseconds>(time))) Fail(Fault::kExternal, "it was cancelled");
}

std::vector<std::string> HttpClient::HeadersOf(const Request& request) const {
  std::vector<std::string> lines = endpoint_.headers();
  lines.emplace_back("Expect:");
  for (const std::string& line : request.default_headers) {
    if (!endpoint_.HasHeader(line.substr(0, line.find(':')))) lines.push_back(line);
  }
  if (!signature_.is_used()) return lines;
  const std::string now = std::to_string(WallMillis() / 1000);
  const std::string target = request.url.target();
  lines.push_back(
      network::HeaderLine(signature_.header(), signature_.Of(request.method == "GET" ? target : request.body, now)));
  if (!signature_.time_header().empty()) lines.push_back(network::HeaderLine(signature_.time_header(), now));
  return lines;
}

HttpClient::Attempt HttpClient::Try(const Request& request) {
  Pause(next_turn_ - std::min(next_turn_, std::chrono::steady_clock::now()));
  next_turn_ = std::chrono::steady_clock::now() + gap_;

  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const std::string& line : HeadersOf(request)) headers.reset(curl_slist_append(headers.release(), line.c_str()));
  Attempt attempt;
  CURL* curl = endpoint_.Reset(request.url);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &attempt.response.body);
  if (request.method != "GET") {
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  const CURLcode code = curl_easy_perform(curl);
  table_.Count("http_requests", 1);
  if (code == CURLE_WRITE_ERROR)
    Fail(Fault::kData, "{} answers with more than the limit of {} MiB", request.url.shown(), kLargestResponse >> 20);
  if (code != CURLE_OK) attempt.failure = endpoint_.Explain(code);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &attempt.response.status);
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &attempt.retry_after_seconds);
  attempt.response.links = HeaderOf(curl, "Link");
  attempt.location = HeaderOf(curl, "Location");
  return attempt;
}

Response HttpClient::Send(const Request& request) {
  constexpr curl_off_t kLongestRetryAfter = 3600;
  const int64_t start = SteadyMillis();
  for (network::Backoff backoff;;) {
    Attempt attempt = Try(request);
    const long status = attempt.response.status;
    const bool answered = attempt.failure.empty();
    if (answered && (status / 100 == 2 || (status == 404 && request.may_be_absent))) return std::move(attempt.response);

    const std::string subject = request.method + ' ' + request.url.shown();
    // A redirect could take the credentials elsewhere, or turn a POST into a GET.
    if (answered && status / 100 == 3) {
      Fail(Fault::kUser, "{} is redirected to '{}'. Redirects are not followed: correct the option 'url'", subject,
           Excerpt(attempt.location.substr(0, attempt.location.find('?')), 500));
    }
    const std::string reason = status == 401 ? "the credentials are refused" : endpoint_.Quote(attempt.response.body);
    const std::string problem = answered ? fmt::format("{} is answered with {}: {}", subject, status, reason)
                                         : fmt::format("{} has failed: {}", subject, attempt.failure);
    if (answered && !network::IsPassing(status)) throw Error(Fault::kUser, problem);
    table_.Note("last retry", problem);
    table_.Count("http_retries", 1);
    // The server's wish holds even if a restart follows, since that would ask again at once.
    const std::chrono::seconds wish(std::min(attempt.retry_after_seconds, kLongestRetryAfter));
    const bool gives_up = SteadyMillis() - start >= table_.options().Integer("retry.timeout");
    Pause(std::max<std::chrono::milliseconds>(wish, backoff.Next()));
    if (gives_up) throw Error(Fault::kExternal, problem);
  }
}

}  // namespace millrace::http
