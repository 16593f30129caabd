#include "common/values/utf8.h"
#include "connectors/network/endpoint.h"
#include "connectors/network/received_text.h"
#include "connectors/sdk/plugin.h"
#include "connectors/webhook/webhook_server.h"

namespace millrace {
namespace {

// Its position counts requests, so Commit knows which of them the journal holds.
class WebhookSource final : public sdk::PushSource {
 public:
  explicit WebhookSource(sdk::Table& table)
      : table_(table),
        text_(table),
        headers_(table.BindMetadata<sdk::Any>("headers", "MAP<STRING, STRING> NOT NULL")),
        gate_(table.options()),
        address_(network::NameOf(table.options().String("host"), table.options().Integer("port"))) {
    table.traits().summary = "listening on " + address_;
    table.traits().max_parallelism = 1;
    table.traits().guarantee = sdk::Guarantee::kAtLeastOnce;
  }

  std::vector<sdk::Split> ListSplits(int /*parallelism*/) override { return {{address_}}; }

  void Open(const sdk::Split& /*split*/, const sdk::Position& /*position*/) override {
    server_.emplace(table_, gate_, headers_.used());
  }

  sdk::Progress Read(const sdk::Split& /*split*/, sdk::Position& position, sdk::Output& out) override {
    if (!table_.WaitUntilReadable(server_->inbox().event())) return sdk::Progress::kMore;
    position.offset = server_->inbox().Take([&](const webhook::Delivery& delivery) {
      const sdk::Row row = text_.Add(delivery.body, delivery.sender, delivery.received, out);
      if (headers_.used()) SetHeaders(delivery, row[headers_]);
    });
    return sdk::Progress::kMore;
  }

  void Commit(const sdk::Split& /*split*/, const sdk::Position& position) override {
    server_->inbox().Confirm(position.offset);
  }

 private:
  static void SetHeaders(const webhook::Delivery& delivery, const sdk::Cell& cell) {
    std::map<std::string, std::string> joined;
    for (const auto& [name, value] : delivery.headers) {
      std::string& values = joined[RepairUtf8(name)];
      values += (values.empty() ? "" : ", ") + RepairUtf8(value);
    }
    cell.SetEmpty();
    for (const auto& [name, value] : joined) {
      const sdk::Cell entry = cell.Append();
      entry[0].Set(std::string_view(name));
      entry[1].Set(std::string_view(value));
    }
  }

  const sdk::Table& table_;
  network::ReceivedText text_;
  const sdk::Column<sdk::Any> headers_;
  const webhook::Gate gate_;
  const std::string address_;
  std::optional<webhook::WebhookServer> server_;
};

}  // namespace

void RegisterWebhook(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<WebhookSource>(
      "webhook", "Listens for HTTP requests, each of whose bodies is a row or a message.",
      network::TextRows::WithOptions(network::Signature::WithOptions(
          {Option::String("host", "The worker's address to listen on.").Default("127.0.0.1").Alias("hostname"),
           Option::Integer("port", "Its port.").Required().Range(1, UINT16_MAX),
           Option::String("path", "The one path that takes requests.").Default("/"),
           Option::Size("max-body-size", "A larger request is refused.").Default("10mb").Range(1, 64 << 20),
           Option::String("tls.certificate-file", "For HTTPS: a PEM file of the certificate, and perhaps its key."),
           Option::String("tls.key-file", "A PEM file of that key."),
           Option::Boolean("allow-anyone", "Whether to listen beyond loopback with neither a token nor a signature.")
               .Default("false"),
           Option::Secret("bearer-token", "What senders must give as 'Authorization: Bearer'.")})));
}

}  // namespace millrace
