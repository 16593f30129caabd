#include "connectors/webhook/webhook_server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <netinet/in.h>

#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "connectors/network/endpoint.h"

namespace millrace::webhook {
namespace {

constexpr unsigned kMostConnections = 512;
constexpr unsigned kIdleSeconds = 30;
constexpr size_t kMostReceivingBytes = 128 << 20;
constexpr Refusal kBusy{MHD_HTTP_TOO_MANY_REQUESTS, ""};

std::string ReadPem(const std::string& path) {
  CheckOpenToSql(path);
  return ReadFile(path);
}

}  // namespace

// One request. The library calls Step for its head, for each part of its body, at its end, and again once it is
// resumed.
class WebhookServer::Exchange {
 public:
  Exchange(WebhookServer& server, MHD_Connection* connection) : server_(server), connection_(connection) {}
  ~Exchange() {
    TakeBody();
    if (is_in_inbox_) --server_.waiting_answers_;
  }

  MHD_Result Start(const char* method, const char* path) {
    const std::optional<Refusal> refusal = server_.gate_.CheckHead(method, path, headers());
    return refusal ? Answer(*refusal) : MHD_YES;
  }

  MHD_Result Step(std::string_view part) {
    if (is_in_inbox_) return Answer({status_, ""});
    if (!part.empty()) return Receive(part);
    Delivery delivery{.body = TakeBody(), .received = sdk::Timestamp::Now()};
    if (!refusal_) refusal_ = server_.gate_.CheckBody(delivery.body, headers());
    if (refusal_) return Answer(*refusal_);
    Describe(delivery);
    delivery.answer = [this](int status) {
      status_ = status;
      MHD_resume_connection(connection_);
    };
    const int turned_away = server_.inbox_.Add(std::move(delivery), [this] {
      is_in_inbox_ = true;
      ++server_.waiting_answers_;
      MHD_suspend_connection(connection_);
    });
    return turned_away == 0 ? MHD_YES : Answer({turned_away, ""});
  }

 private:
  Gate::Headers headers() const {
    return [this](const std::string& name) -> std::string_view {
      const char* value = MHD_lookup_connection_value(connection_, MHD_HEADER_KIND, name.c_str());
      return value == nullptr ? "" : value;
    };
  }

  // No answer can be given in the middle of a body, so the rest of a refused one is passed over.
  MHD_Result Receive(std::string_view part) {
    if (!refusal_ && body_.size() + part.size() > server_.gate_.largest_body()) refusal_ = Gate::kTooLarge;
    if (!refusal_ && server_.receiving_bytes_ > kMostReceivingBytes) refusal_ = kBusy;
    if (refusal_) {
      TakeBody();
      passed_over_ += part.size();
      return passed_over_ > 4 * server_.gate_.largest_body() + (1 << 20) ? MHD_NO : MHD_YES;
    }
    body_ += part;
    server_.receiving_bytes_ += part.size();
    return MHD_YES;
  }

  std::string TakeBody() {
    server_.receiving_bytes_ -= body_.size();
    return std::exchange(body_, {});
  }

  void Describe(Delivery& delivery) const {
    const sockaddr* peer = MHD_get_connection_info(connection_, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    sockaddr_storage address{};
    std::memcpy(&address, peer, peer->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    delivery.sender = network::NameOf(address);
    if (!server_.keeps_headers_) return;
    const MHD_KeyValueIterator add = [](void* into, MHD_ValueKind, const char* name, const char* value) {
      static_cast<Delivery*>(into)->headers.emplace_back(AsciiLower(name), value == nullptr ? "" : value);
      return MHD_YES;
    };
    MHD_get_connection_values(connection_, MHD_HEADER_KIND, add, &delivery);
    std::erase_if(delivery.headers, [&](const auto& header) { return server_.gate_.IsCredential(header.first); });
  }

  MHD_Result Answer(const Refusal& answer) const {
    const bool may_retry = answer.status == kBusy.status || answer.status == MHD_HTTP_SERVICE_UNAVAILABLE;
    if (answer.status != MHD_HTTP_OK) {
      server_.table_.Count(may_retry ? "webhook_requests_deferred" : "webhook_requests_refused", 1);
      if (!may_retry) server_.table_.Note("last refusal", answer.reason);
    }
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> response(
        MHD_create_response_from_buffer(answer.reason.size(), const_cast<char*>(answer.reason.data()),
                                        MHD_RESPMEM_PERSISTENT),
        MHD_destroy_response);
    MHD_add_response_header(response.get(), "Content-Type", "text/plain");
    if (may_retry) MHD_add_response_header(response.get(), "Retry-After", "1");
    if (answer.status == MHD_HTTP_METHOD_NOT_ALLOWED) MHD_add_response_header(response.get(), "Allow", "POST, PUT");
    return MHD_queue_response(connection_, answer.status, response.get());
  }

  WebhookServer& server_;
  MHD_Connection* const connection_;
  std::string body_;
  size_t passed_over_ = 0;
  std::optional<Refusal> refusal_;
  bool is_in_inbox_ = false;
  std::atomic<int> status_ = 0;
};

WebhookServer::WebhookServer(const sdk::Table& table, const Gate& gate, bool keeps_headers)
    : table_(table), gate_(gate), keeps_headers_(keeps_headers) {
  const sdk::Options& options = table.options();
  std::vector<MHD_OptionItem> tls;
  if (options.Has("tls.certificate-file")) {
    certificate_ = ReadPem(options.String("tls.certificate-file"));
    key_ = options.Has("tls.key-file") ? ReadPem(options.String("tls.key-file")) : certificate_;
    tls = {{MHD_OPTION_HTTPS_MEM_CERT, 0, certificate_.data()}, {MHD_OPTION_HTTPS_MEM_KEY, 0, key_.data()}};
  }
  // With epoll, version 0.9.75 can stall until the idle timeout when many connections are ready at once.
  const unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | (tls.empty() ? 0 : MHD_USE_TLS);
  tls.push_back({MHD_OPTION_END, 0, nullptr});

  const MHD_AccessHandlerCallback step = [](void* self, MHD_Connection* connection, const char* path,
                                            const char* method, const char* /*version*/, const char* part, size_t* size,
                                            void** exchange) {
    try {
      if (*exchange != nullptr) return static_cast<Exchange*>(*exchange)->Step({part, std::exchange(*size, 0)});
      *exchange = new Exchange(*static_cast<WebhookServer*>(self), connection);
      return static_cast<Exchange*>(*exchange)->Start(method, path);
    } catch (...) {
      return MHD_NO;  // The connection closes with no answer, and the sender tries again.
    }
  };
  const MHD_RequestCompletedCallback finish = [](void*, MHD_Connection*, void** exchange, MHD_RequestTerminationCode) {
    delete static_cast<Exchange*>(std::exchange(*exchange, nullptr));
  };
  const Descriptor listener = network::Listen(table, options.String("host"), options.Integer("port"), SOCK_STREAM);
  // The library closes its copy.
  daemon_ = MHD_start_daemon(flags, 0, nullptr, nullptr, step, this, MHD_OPTION_ARRAY, tls.data(),
                             MHD_OPTION_LISTEN_SOCKET, fcntl(listener.get(), F_DUPFD_CLOEXEC, 0),
                             MHD_OPTION_NOTIFY_COMPLETED, finish, nullptr, MHD_OPTION_CONNECTION_LIMIT,
                             kMostConnections, MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (daemon_ != nullptr) return;
  shutdown(listener.get(), SHUT_RDWR);
  if (certificate_.empty()) Fail(Fault::kExternal, "cannot start the HTTP server");
  Fail(Fault::kUser,
       "the options 'tls.certificate-file' and 'tls.key-file' must give a certificate and its key, as PEM");
}

WebhookServer::~WebhookServer() {
  constexpr int64_t kPatienceMs = 1000;
  inbox_.Close();
  for (const int64_t start = SteadyMillis(); waiting_answers_ > 0 && SteadyMillis() - start < kPatienceMs;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  MHD_stop_daemon(daemon_);
}

}  // namespace millrace::webhook
