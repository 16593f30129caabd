#pragma once

#include <atomic>

#include "connectors/sdk/table.h"
#include "connectors/webhook/gate.h"
#include "connectors/webhook/inbox.h"

struct MHD_Daemon;

namespace millrace::webhook {

// Serves HTTP on a thread of its own, and puts the requests that pass the gate into the inbox. A request that waits
// for its answer holds no thread.
class WebhookServer {
 public:
  WebhookServer(const sdk::Table& table, const Gate& gate, bool keeps_headers);
  // Gives the last answers a moment to leave.
  ~WebhookServer();

  Inbox& inbox() { return inbox_; }

 private:
  class Exchange;

  const sdk::Table& table_;
  const Gate& gate_;
  const bool keeps_headers_;
  std::string certificate_;
  std::string key_;
  Inbox inbox_;
  std::atomic<int> waiting_answers_ = 0;
  size_t receiving_bytes_ = 0;  // Of all bodies that are still arriving.
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace millrace::webhook
