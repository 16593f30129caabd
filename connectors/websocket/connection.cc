#include "connectors/websocket/connection.h"

#include <openssl/rand.h>
#include <openssl/sha.h>
#include <wslay/wslay.h>

#include <utility>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "connectors/network/signature.h"

namespace millrace::websocket {
namespace {

using std::chrono::milliseconds;

// RFC 6455, section 4.2.2.
std::string AcceptanceOf(const std::string& key) {
  const std::string text = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  unsigned char digest[SHA_DIGEST_LENGTH];
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest);
  return network::Base64(std::string(std::begin(digest), std::end(digest)));
}

// Puts the result of a read or a write as wslay wants it.
ssize_t ForFraming(wslay_event_context* frames, ssize_t size) {
  if (size <= 0) wslay_event_set_error(frames, size == 0 ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
  return size <= 0 ? -1 : size;
}

}  // namespace

Connection::Connection(const sdk::Table& table, network::WebEndpoint& endpoint)
    : table_(table),
      shown_(endpoint.url().shown()),
      curl_(endpoint.Connect()),
      frames_(nullptr, wslay_event_context_free),
      heard_at_ms_(SteadyMillis()) {
  curl_easy_getinfo(curl_, CURLINFO_ACTIVESOCKET, &socket_);
  ShakeHands(endpoint);
  StartFraming();
}

void Connection::End(std::string_view reason) const {
  Fail(Fault::kExternal, "the connection to {} has ended: {}", shown_, reason);
}

ssize_t Connection::ReadSome(char* into, size_t size) {
  size_t count = 0;
  const CURLcode code = curl_easy_recv(curl_, into, size, &count);
  is_drained_ = code == CURLE_AGAIN;
  if (count > 0) heard_at_ms_ = SteadyMillis();
  return is_drained_ ? 0 : count > 0 ? static_cast<ssize_t>(count) : -1;
}

ssize_t Connection::WriteSome(std::string_view bytes) {
  size_t count = 0;
  const CURLcode code = curl_easy_send(curl_, bytes.data(), bytes.size(), &count);
  return code == CURLE_OK || code == CURLE_AGAIN ? static_cast<ssize_t>(count) : -1;
}

// Gives the answer's head.
std::string Connection::Exchange(std::string_view request) {
  constexpr size_t kLargestHead = 64 << 10;
  const int64_t deadline = SteadyMillis() + table_.options().Integer("request.timeout");
  size_t end = 0;
  while ((end = early_.find("\r\n\r\n")) == std::string::npos) {
    char bytes[4096];
    const ssize_t size = request.empty() ? ReadSome(bytes, sizeof bytes) : WriteSome(request);
    if (size < 0 || early_.size() > kLargestHead || SteadyMillis() > deadline || table_.cancelled())
      End("the server does not answer the handshake");
    if (size == 0) table_.WaitUntilReadable(socket_, milliseconds(50));
    request.empty() ? void(early_.append(bytes, size)) : request.remove_prefix(size);
  }
  const std::string head = early_.substr(0, end);
  early_.erase(0, end + 4);
  return head;
}

void Connection::ShakeHands(const network::WebEndpoint& endpoint) {
  const std::string key = network::Base64(RandomHex(8));
  std::vector<std::string> lines = {"GET " + endpoint.url().target() + " HTTP/1.1", "Upgrade: websocket",
                                    "Connection: Upgrade", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: " + key};
  if (!endpoint.HasHeader("Host")) lines.push_back("Host: " + endpoint.url().authority());
  lines.insert(lines.end(), endpoint.headers().begin(), endpoint.headers().end());

  const std::vector<std::string> head = Split(Exchange(Join(lines, "\r\n") + "\r\n\r\n") + '\n', '\n');
  const std::vector<std::string> words = Split(Trim(head[0]), ' ');
  const int64_t status = words.size() > 1 ? ParseWholeNumber(words[1]).value_or(0) : 0;
  if (status != 101) {
    Fail(network::IsPassing(status) ? Fault::kExternal : Fault::kUser, "{} answers the WebSocket handshake with '{}'",
         shown_, Excerpt(Trim(head[0])));
  }
  constexpr std::string_view kName = "sec-websocket-accept:";
  const auto accepts = [&](std::string_view line) {
    return EqualsIgnoreCase(line.substr(0, kName.size()), kName) &&
           Trim(line.substr(kName.size())) == AcceptanceOf(key);
  };
  if (!std::ranges::any_of(head, accepts)) End("the handshake's answer has a wrong Sec-WebSocket-Accept");
}

void Connection::StartFraming() {
  wslay_event_callbacks callbacks{};
  callbacks.recv_callback = [](wslay_event_context* frames, uint8_t* into, size_t size, int, void* opaque) {
    Connection& self = *static_cast<Connection*>(opaque);
    char* bytes = reinterpret_cast<char*>(into);
    if (!self.early_.empty()) {
      size = self.early_.copy(bytes, size);
      self.early_.erase(0, size);
      return static_cast<ssize_t>(size);
    }
    // A server that never pauses must not keep Receive from returning.
    const ssize_t count = self.read_budget_ == 0 ? 0 : self.ReadSome(bytes, size);
    self.read_budget_ -= self.read_budget_ > 0 ? 1 : 0;
    return ForFraming(frames, count);
  };
  callbacks.send_callback = [](wslay_event_context* frames, const uint8_t* bytes, size_t size, int, void* self) {
    return ForFraming(frames, static_cast<Connection*>(self)->WriteSome({reinterpret_cast<const char*>(bytes), size}));
  };
  callbacks.genmask_callback = [](wslay_event_context*, uint8_t* mask, size_t size, void*) {
    return RAND_bytes(mask, static_cast<int>(size)) == 1 ? 0 : -1;
  };
  callbacks.on_msg_recv_callback = [](wslay_event_context*, const wslay_event_on_msg_recv_arg* message, void* opaque) {
    Connection& self = *static_cast<Connection*>(opaque);
    if (message->opcode != WSLAY_TEXT_FRAME && message->opcode != WSLAY_BINARY_FRAME) return;
    try {
      (*self.on_message_)({reinterpret_cast<const char*>(message->msg), message->msg_length});
    } catch (...) {
      self.failure_ = std::current_exception();
    }
  };
  wslay_event_context* frames = nullptr;
  Check(wslay_event_context_client_init(&frames, &callbacks, this) == 0, "a WebSocket's framing starts");
  frames_.reset(frames);
  wslay_event_config_set_max_recv_msg_length(frames, table_.options().Integer("max-message-size"));
}

void Connection::SendQueued() { has_ended_ |= wslay_event_send(frames_.get()) != 0; }

void Connection::Send(std::string_view text) {
  const wslay_event_msg message{WSLAY_TEXT_FRAME, reinterpret_cast<const uint8_t*>(text.data()), text.size()};
  wslay_event_queue_msg(frames_.get(), &message);
  SendQueued();
}

void Connection::Receive(const OnMessage& on_message) {
  wslay_event_context* frames = frames_.get();
  if (wslay_event_get_status_code_sent(frames) == WSLAY_CODE_MESSAGE_TOO_BIG)
    End("a message is larger than 'max-message-size'");
  if (wslay_event_get_close_received(frames) != 0)
    End(fmt::format("the server has closed it with status {}", wslay_event_get_status_code_received(frames)));
  if (wslay_event_want_read(frames) == 0) End("the server has broken the protocol");
  if (has_ended_) End("it was cut");

  const int64_t interval = table_.options().Integer("ping-interval");
  const int64_t wait = std::min<int64_t>(interval / 2, wslay_event_want_write(frames) != 0 ? 10 : 1000);
  if (is_drained_) table_.WaitUntilReadable(socket_, milliseconds(wait));
  on_message_ = &on_message;
  read_budget_ = 256;
  has_ended_ = wslay_event_recv(frames) != 0;
  if (failure_) std::rethrow_exception(failure_);

  const int64_t now = SteadyMillis();
  if (pinged_at_ms_ > heard_at_ms_ && now - pinged_at_ms_ > interval) End("the server does not answer a ping");
  if (pinged_at_ms_ <= heard_at_ms_ && now - heard_at_ms_ > interval) {
    const wslay_event_msg ping{WSLAY_PING, nullptr, 0};
    wslay_event_queue_msg(frames, &ping);
    pinged_at_ms_ = now;
  }
  SendQueued();
}

}  // namespace millrace::websocket
