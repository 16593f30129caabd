#include <utility>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "connectors/network/backoff.h"
#include "connectors/network/received_text.h"
#include "connectors/sdk/plugin.h"
#include "connectors/websocket/connection.h"

namespace millrace {
namespace {

class WebSocketSource final : public sdk::PushSource {
 public:
  explicit WebSocketSource(sdk::Table& table)
      : table_(table), text_(table), endpoint_(table, "ws"), server_(endpoint_.url().authority()) {
    table.traits().max_parallelism = 1;
  }

  void Verify() override { endpoint_.Connect(); }

  sdk::Progress Read(const sdk::Split& /*split*/, sdk::Position& /*position*/, sdk::Output& out) override {
    try {
      if (!connection_) Connect();
      if (!connection_) return sdk::Progress::kMore;
      connection_->Receive([&](std::string_view message) { text_.Add(message, server_, sdk::Timestamp::Now(), out); });
      // A server that only greets and closes must not be dialled ever faster.
      constexpr int64_t kLastingMs = 5000;
      if (SteadyMillis() - *connected_at_ms_ > kLastingMs) backoff_.Reset();
    } catch (const Error& error) {
      // A server that is being replaced may refuse for a moment, so only a first refusal is taken as final.
      if (error.fault() != Fault::kExternal && (error.fault() != Fault::kUser || !connected_at_ms_)) throw;
      connection_.reset();
      table_.Count("websocket_connections_lost", 1);
      table_.Note("last connection error", error.what());
      table_.SetGauge("websocket_connected", 0);
    }
    return sdk::Progress::kMore;
  }

 private:
  void Connect() {
    if (std::exchange(has_tried_, true) && !table_.Sleep(backoff_.Next())) return;
    connection_.emplace(table_, endpoint_);
    connected_at_ms_ = SteadyMillis();
    table_.SetGauge("websocket_connected", 1);
    const sdk::Options subscriptions = table_.options().WithPrefix("subscription");
    for (const auto& [name, message] : subscriptions.values()) connection_->Send(message);
  }

  const sdk::Table& table_;
  network::ReceivedText text_;
  network::WebEndpoint endpoint_;
  const std::string server_;
  network::Backoff backoff_;
  std::optional<websocket::Connection> connection_;
  bool has_tried_ = false;
  std::optional<int64_t> connected_at_ms_;
};

}  // namespace

void RegisterWebSocket(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<WebSocketSource>(
      "websocket", "Connects to a WebSocket server, each of whose messages is a row or a message.",
      network::TextRows::WithOptions(network::WebEndpoint::WithOptions(
          {Option::Secret("subscription", "A text message to send on each connection."),
           Option::Secret("subscription.*", "More of them, which follow in the order of their names."),
           Option::Duration("ping-interval",
                            "A server that is silent for so long is pinged, and has so long to answer.")
               .Default("30s")
               .Range(10),
           Option::Size("max-message-size", "A larger message ends the connection, which is then opened again.")
               .Default("16mb")
               .Range(1, 64 << 20)})));
}

}  // namespace millrace
