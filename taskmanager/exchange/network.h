#pragma once

#include "common/base/error.h"
#include "taskmanager/exchange/message.h"

namespace millrace {
namespace proto {
class Attempt;
class Slot;
}  // namespace proto

// One attempt's messages to one other worker. Thread-safe. Destroying it drops what is unsent.
class Outbox {
 public:
  virtual ~Outbox() = default;
  // Does not wait; credits bound what can pile up.
  virtual void Send(uint64_t channel, Message message) = 0;
};

class Network {
 public:
  virtual ~Network() = default;
  // `on_failure` is called at most once, from another thread, and not after the outbox is destroyed.
  virtual std::unique_ptr<Outbox> Connect(const proto::Slot& peer, const proto::Attempt& attempt,
                                          std::function<void(const Error&)> on_failure) = 0;
};

}  // namespace millrace
