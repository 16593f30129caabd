#include "common/http/protocol.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace millrace {
namespace {

namespace http = boost::beast::http;

constexpr size_t kLargestHead = 32 << 10;
constexpr std::string_view kCommonHeaders =
    "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\n";

HttpError BodyTooLarge(size_t limit) { return {413, fmt::format("the request's body has more than {} bytes", limit)}; }

int StatusOf(const Error& error) {
  if (error.fault() == Fault::kBug) LogWarning("an HTTP request has failed: {}", error.what());
  return error.fault() == Fault::kBug ? 500 : error.fault() == Fault::kExternal ? 502 : 400;
}

class Call final : public HttpCall {
 public:
  // `input` has what is read but not yet parsed, which may belong to the next request.
  Call(HttpConnection& connection, std::string& input) : connection_(connection), input_(input) {
    is_encrypted = connection.is_encrypted();
    parser_.header_limit(kLargestHead);
    parser_.body_limit(UINT64_MAX);
  }

  // Whether another request may follow.
  bool Answer(const HttpHandler& handler) {
    try {
      ReadHead();
      handler(*this);
    } catch (const ConnectionLost&) {
      throw;
    } catch (const HttpError& error) {
      Refuse(error.status(), error);
    } catch (...) {
      const Error error = CurrentError();
      Refuse(StatusOf(error), error);
    }
    if (is_streaming_ && is_chunked_) Send("0\r\n\r\n");
    return stays_open_;
  }

  std::string Header(const char* name) const override { return std::string(parser_.get()[name]); }

  std::string ReadBody(size_t limit) override {
    if (parser_.is_done()) return "";
    if (parser_.content_length().value_or(0) > limit) throw BodyTooLarge(limit);
    if (EqualsIgnoreCase(Header("Expect"), "100-continue")) Send("HTTP/1.1 100 Continue\r\n\r\n");
    while (!parser_.is_done()) {
      Parse(SteadyMillis() + kHttpPatienceMs);
      if (parser_.get().body().size() > limit) throw BodyTooLarge(limit);
    }
    return std::move(parser_.get().body());
  }

  void AddHeader(std::string_view name, std::string_view value) override {
    headers_ += fmt::format("{}: {}\r\n", name, value);
  }

  void Reply(int status, std::string_view content_type, std::string_view body) override {
    AddHeader("Content-Length", std::to_string(body.size()));
    Send(Head(status, content_type, true).append(parser_.get().method() == http::verb::head ? "" : body));
  }

  void Stream(std::string_view content_type, std::string_view piece) override {
    if (!std::exchange(is_streaming_, true)) {
      is_chunked_ = parser_.get().version() > 10;
      if (is_chunked_) AddHeader("Transfer-Encoding", "chunked");
      AddHeader("X-Accel-Buffering", "no");
      Send(Head(200, content_type, is_chunked_));
    }
    if (piece.empty()) return;
    connection_.Write(is_chunked_ ? fmt::format("{:x}\r\n{}\r\n", piece.size(), piece) : std::string(piece),
                      kEndOfTime);
  }

  bool IsAbandoned() const override { return connection_.HasHungUp(); }

 private:
  // Gives how many bytes the parser took. It reads if the parser needs more.
  size_t Parse(int64_t deadline) {
    boost::system::error_code error = http::error::need_more;
    const size_t used = input_.empty() ? 0 : parser_.put(boost::asio::buffer(input_), error);
    input_.erase(0, used);
    if (error == http::error::header_limit || input_.size() > 2 * kLargestHead) RefuseHead();
    if (error == http::error::need_more) {
      connection_.Read(input_, deadline);
    } else if (error) {
      throw HttpError(400, "the request is not HTTP: " + error.message());
    }
    return used;
  }

  [[noreturn]] static void RefuseHead() {
    throw HttpError(431, fmt::format("the request's URL and headers have more than {} bytes", kLargestHead));
  }

  void ReadHead() {
    const int64_t deadline = SteadyMillis() + kHttpPatienceMs;
    // The parser's own limit forgets the lines that it has taken already.
    for (size_t used = 0; !parser_.is_header_done();) {
      if ((used += Parse(deadline)) > kLargestHead) RefuseHead();
    }
    method = parser_.get().method() == http::verb::head ? "GET" : std::string(parser_.get().method_string());
    const std::string target(parser_.get().target());
    path = target.substr(0, target.find('?'));
    for (const std::string& pair : Split(target.substr(std::min(path.size() + 1, target.size())), '&')) {
      const size_t equals = pair.find('=');
      if (equals != std::string::npos) parameters[pair.substr(0, equals)] = PercentDecoded(pair.substr(equals + 1));
    }
  }

  std::string Head(int status, std::string_view content_type, bool has_known_end) {
    stays_open_ = has_known_end && parser_.is_done() && parser_.keep_alive();
    return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nConnection: {}\r\n{}{}\r\n", status,
                       std::string(http::obsolete_reason(http::int_to_status(status))), content_type,
                       stays_open_ ? "keep-alive" : "close", kCommonHeaders, headers_);
  }

  void Refuse(int status, const Error& error) {
    is_streaming_ ? Stream("", ErrorsJson(error.what())) : Reply(status, kJsonType, ErrorsJson(error.what()));
  }

  void Send(std::string_view bytes) {
    connection_.Write(bytes, is_streaming_ ? kEndOfTime : SteadyMillis() + kHttpPatienceMs);
  }

  HttpConnection& connection_;
  std::string& input_;
  http::request_parser<http::string_body> parser_;
  std::string headers_;
  bool is_streaming_ = false;
  bool is_chunked_ = false;
  bool stays_open_ = false;
};

}  // namespace

void AnswerRequests(HttpConnection& connection, bool is_from_loopback, const HttpHandler& handler) {
  std::string input;
  for (bool goes_on = true; goes_on;) {
    Call call(connection, input);
    call.is_from_loopback = is_from_loopback;
    goes_on = call.Answer(handler);
  }
  connection.Finish();
}

}  // namespace millrace
