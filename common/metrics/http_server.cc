#include "common/metrics/http_server.h"

#include <httplib.h>

#include "common/base/error.h"
#include "common/metrics/metrics_page.h"
#include "common/rpc/addresses.h"

namespace millrace {

HttpServer::HttpServer(std::function<void(MetricsPage&)> add_metrics, std::function<bool()> is_ready)
    : server_(std::make_unique<httplib::Server>()) {
  constexpr size_t kLargestRequest = 64 << 10;
  server_->set_payload_max_length(kLargestRequest);
  // Not the default SO_REUSEPORT, with which a second daemon would share the port unnoticed.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server_->Get("/metrics",
               [add_metrics = std::move(add_metrics)](const httplib::Request&, httplib::Response& response) {
                 MetricsPage page;
                 page.AddProcessMetrics();
                 add_metrics(page);
                 response.set_content(page.Text(), "text/plain; version=0.0.4; charset=utf-8");
               });
  server_->Get("/healthz", [](const httplib::Request&, httplib::Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  server_->Get("/readyz", [is_ready = std::move(is_ready)](const httplib::Request&, httplib::Response& response) {
    const bool ready = is_ready();
    response.status = ready ? 200 : 503;
    response.set_content(ready ? "ready\n" : "not ready\n", "text/plain");
  });
}

HttpServer::~HttpServer() {
  if (!thread_.joinable()) return;
  server_->stop();
  thread_.join();
}

int HttpServer::Start(const std::string& host, int port) {
  const int bound = port == 0 ? server_->bind_to_any_port(host) : server_->bind_to_port(host, port) ? port : -1;
  if (bound < 0) {
    Fail(Fault::kUser, "cannot listen on {}; if the port is taken, choose another with --http-port",
         HostAndPort(host, port));
  }
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  // A stop before this would be missed.
  while (!server_->is_running()) std::this_thread::yield();
  return bound;
}

}  // namespace millrace
