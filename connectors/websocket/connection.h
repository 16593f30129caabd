#pragma once

#include <functional>

#include "connectors/network/web_endpoint.h"

struct wslay_event_context;

namespace millrace::websocket {

// One WebSocket connection: libcurl carries the bytes, and wslay frames them. For one thread.
// Any call throws Error(kExternal) once it has ended.
class Connection {
 public:
  using OnMessage = std::function<void(std::string_view)>;

  // Throws Error(kUser) if the server refuses for good.
  Connection(const sdk::Table& table, network::WebEndpoint& endpoint);
  Connection(const Connection&) = delete;

  void Send(std::string_view text);
  // Waits a while for messages, and pings a server that is silent.
  void Receive(const OnMessage& on_message);

 private:
  void ShakeHands(const network::WebEndpoint& endpoint);
  std::string Exchange(std::string_view request);
  void StartFraming();
  void SendQueued();
  // As read(2) and write(2), but 0 stands for "not now", and -1 for the end.
  ssize_t ReadSome(char* into, size_t size);
  ssize_t WriteSome(std::string_view bytes);
  [[noreturn]] void End(std::string_view reason) const;

  const sdk::Table& table_;
  const std::string shown_;
  CURL* const curl_;
  int socket_ = -1;
  std::string early_;  // What came with the handshake's answer.
  std::unique_ptr<wslay_event_context, void (*)(wslay_event_context*)> frames_;
  const OnMessage* on_message_ = nullptr;
  std::exception_ptr failure_;
  size_t read_budget_ = 0;
  bool is_drained_ = false;
  bool has_ended_ = false;
  int64_t heard_at_ms_;
  int64_t pinged_at_ms_ = 0;
};

}  // namespace millrace::websocket
