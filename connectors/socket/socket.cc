#include <sys/epoll.h>

#include <array>

#include "connectors/network/endpoint.h"
#include "connectors/network/received_text.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace {

class SocketSource final : public sdk::PushSource {
 public:
  explicit SocketSource(sdk::Table& table)
      : table_(table),
        text_(table),
        host_(table.options().String("hostname")),
        port_(table.options().Integer("port")),
        listens_(table.options().String("mode") == "listen"),
        delimiter_(static_cast<char>(table.options().Integer("byte-delimiter"))),
        longest_line_(table.options().Integer("max-line-size")) {
    table.traits().summary = (listens_ ? "listening on " : "connecting to ") + network::NameOf(host_, port_);
    table.traits().max_parallelism = 1;
  }

  std::vector<sdk::Split> ListSplits(int /*parallelism*/) override { return {{network::NameOf(host_, port_)}}; }

  void Open(const sdk::Split& /*split*/, const sdk::Position& /*position*/) override {
    events_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
    bytes_.resize(64 << 10);
    if (!listens_) return;
    listener_ = network::Listen(table_, host_, port_, SOCK_STREAM);
    Watch(listener_);
  }

  sdk::Progress Read(const sdk::Split& /*split*/, sdk::Position& /*position*/, sdk::Output& out) override {
    if (!listens_ && connections_.empty()) Reconnect();
    if ((!listens_ && connections_.empty()) || !table_.WaitUntilReadable(events_.get())) return sdk::Progress::kMore;
    std::array<epoll_event, 64> ready{};
    const int count = epoll_wait(events_.get(), ready.data(), ready.size(), 0);
    for (int i = 0; i < count; ++i) {
      const int socket = ready[i].data.fd;
      if (socket == listener_.get()) {
        Accept();
      } else if (!Receive(connections_.at(socket), out)) {
        epoll_ctl(events_.get(), EPOLL_CTL_DEL, socket, nullptr);
        connections_.erase(socket);
      }
    }
    table_.SetGauge("socket_connections", static_cast<double>(connections_.size()));
    return sdk::Progress::kMore;
  }

 private:
  struct Connection {
    Descriptor socket;
    std::string peer;
    std::string line;  // What has come since the last delimiter.
    bool overlong = false;
  };

  void Watch(const Descriptor& socket) {
    epoll_event event{.events = EPOLLIN, .data = {.fd = socket.get()}};
    if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0)
      FailSystemCall("watch", network::NameOf(host_, port_));
  }

  void Add(Descriptor socket, std::string peer) {
    Watch(socket);
    const int number = socket.get();
    connections_[number] = {std::move(socket), std::move(peer)};
  }

  // The first failure is reported, since the address may be wrong. Later ones are waited out.
  void Reconnect() {
    const bool first = !std::exchange(has_connected_, true);
    if (!first && !table_.Sleep(std::chrono::milliseconds(500))) return;
    try {
      Add(network::Connect(host_, port_), network::NameOf(host_, port_));
      table_.Note("connection", "open");
    } catch (const Error& error) {
      if (first) throw;
      table_.Note("connection", error.what());
    }
  }

  // Beyond the limit, clients wait in the kernel's queue.
  void Accept() {
    constexpr size_t kMostConnections = 512;
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    Descriptor socket(
        connections_.size() == kMostConnections
            ? -1
            : accept4(listener_.get(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) return Add(std::move(socket), network::NameOf(peer));
    table_.Sleep(std::chrono::milliseconds(1));
  }

  // Returns whether the connection is still open.
  bool Receive(Connection& connection, sdk::Output& out) {
    const ssize_t size = recv(connection.socket.get(), bytes_.data(), bytes_.size(), 0);
    if (size < 0) return errno == EAGAIN || errno == EINTR;
    const sdk::Timestamp now = sdk::Timestamp::Now();
    if (size == 0 && !connection.line.empty()) EndLine(connection, "", now, out);
    std::string_view rest(bytes_.data(), size);
    for (size_t end = 0; (end = rest.find(delimiter_)) != std::string_view::npos; rest.remove_prefix(end + 1)) {
      EndLine(connection, rest.substr(0, end), now, out);
    }
    if (Fits(connection, rest)) connection.line += rest;
    return size > 0;
  }

  bool Fits(Connection& connection, std::string_view more) const {
    if (!connection.overlong && connection.line.size() + more.size() > longest_line_) {
      connection.overlong = true;
      connection.line.clear();
      table_.Count("socket_lines_too_long", 1);
      table_.Note("lines left out", connection.peer + " sent a line longer than 'max-line-size'");
    }
    return !connection.overlong;
  }

  void EndLine(Connection& connection, std::string_view rest, sdk::Timestamp now, sdk::Output& out) {
    if (Fits(connection, rest)) {
      std::string_view line = connection.line.empty() ? rest : connection.line += rest;
      if (delimiter_ == '\n' && line.ends_with('\r')) line.remove_suffix(1);
      text_.Add(line, connection.peer, now, out);
    }
    connection.line.clear();
    connection.overlong = false;
  }

  const sdk::Table& table_;
  network::ReceivedText text_;
  const std::string host_;
  const int64_t port_;
  const bool listens_;
  const char delimiter_;
  const size_t longest_line_;
  Descriptor events_;
  Descriptor listener_;
  std::map<int, Connection> connections_;
  std::vector<char> bytes_;
  bool has_connected_ = false;
};

}  // namespace

void RegisterSocket(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<SocketSource>(
      "socket", "Reads lines over TCP, each of which is a row or a message.",
      network::TextRows::WithOptions(
          {Option::String("hostname", "The server, or the worker's address to listen on.").Required().Alias("host"),
           Option::Integer("port", "Its port.").Required().Range(1, UINT16_MAX),
           Option::Enum("mode", {"client", "listen"},
                        "A client connects again whenever its connection ends. A listener takes many at once.")
               .Default("client"),
           Option::Integer("byte-delimiter", "The byte that ends a line.").Default("10").Range(0, UINT8_MAX),
           Option::Size("max-line-size", "A longer line is left out, and counted.")
               .Default("1mb")
               .Range(1, 64 << 20)}));
}

}  // namespace millrace
