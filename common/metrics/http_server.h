#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

namespace httplib {
class Server;
}

namespace millrace {

class MetricsPage;

// A daemon's HTTP port, with /metrics, /healthz and /readyz. Those need no token.
class HttpServer {
 public:
  // The two functions are called from any thread.
  HttpServer(std::function<void(MetricsPage&)> add_metrics, std::function<bool()> is_ready);
  ~HttpServer();

  // Gives the port, which it picks if `port` is 0. Throws Error(kUser) if it cannot listen.
  int Start(const std::string& host, int port);

 private:
  std::unique_ptr<httplib::Server> server_;
  std::thread thread_;
};

}  // namespace millrace
