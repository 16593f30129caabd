#include <linux/sock_diag.h>

#include <array>
#include <set>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "connectors/network/endpoint.h"
#include "connectors/network/received_text.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace {

// One split for each port.
class UdpSource final : public sdk::PushSource {
 public:
  explicit UdpSource(sdk::Table& table) : table_(table), text_(table), host_(table.options().String("host")) {
    std::string list = table.options().String("port");
    std::ranges::replace(list, ',', ';');
    std::vector<std::string> names;
    for (const std::string& item : Split(list, ';')) {
      const int64_t port = ParseWholeNumber(Trim(item)).value_or(0);
      if (port < 1 || port > UINT16_MAX)
        Fail(Fault::kUser, "option 'port' must hold numbers from 1 to 65535, not '{}'", Excerpt(item));
      if (ports_.insert(port).second) names.push_back(network::NameOf(host_, port));
    }
    if (ports_.empty()) throw sdk::InvalidTable("option 'port' is empty");
    table.traits().summary = Join(names, ", ") + ", " + table.options().String("charset");
    table.traits().max_parallelism = static_cast<int>(ports_.size());
  }

  std::vector<sdk::Split> ListSplits(int /*parallelism*/) override {
    std::vector<sdk::Split> splits;
    for (const int64_t port : ports_) splits.push_back({network::NameOf(host_, port), std::to_string(port)});
    return splits;
  }

  void Open(const sdk::Split& split, const sdk::Position& /*position*/) override {
    socket_ = network::Listen(table_, host_, std::stoll(split.description), SOCK_DGRAM);
    // Only a privileged process may go beyond net.core.rmem_max.
    const int wanted = static_cast<int>(table_.options().Integer("receive-buffer-size"));
    if (setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUFFORCE, &wanted, sizeof wanted) != 0) {
      setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUF, &wanted, sizeof wanted);
    }
    bytes_ = std::make_unique_for_overwrite<char[]>(kDatagrams * kLargestDatagram);
    for (size_t i = 0; i < kDatagrams; ++i) {
      buffers_[i] = {bytes_.get() + i * kLargestDatagram, kLargestDatagram};
      headers_[i].msg_hdr = {.msg_name = text_.wants_sender() ? &senders_[i] : nullptr,
                             .msg_namelen = sizeof senders_[i],
                             .msg_iov = &buffers_[i],
                             .msg_iovlen = 1};
    }
  }

  sdk::Progress Read(const sdk::Split& /*split*/, sdk::Position& /*position*/, sdk::Output& out) override {
    constexpr int kCallsPerRead = 16;
    ReportDrops();
    if (!table_.WaitUntilReadable(socket_.get(), kReportInterval)) return sdk::Progress::kMore;
    for (int calls = 0; calls < kCallsPerRead && Receive(out) == kDatagrams; ++calls) {
    }
    return sdk::Progress::kMore;
  }

 private:
  static constexpr size_t kDatagrams = 64;
  // A little more than the largest, so that the buffers' starts do not compete for one place in the cache.
  static constexpr size_t kLargestDatagram = 65536 + 320;
  static constexpr std::chrono::milliseconds kReportInterval{200};

  size_t Receive(sdk::Output& out) {
    const int count = recvmmsg(socket_.get(), headers_.data(), kDatagrams, 0, nullptr);
    if (count < 0 && errno != EAGAIN && errno != EINTR) FailSystemCall("receive on", host_);
    const sdk::Timestamp now = sdk::Timestamp::Now();
    for (int i = 0; i < count; ++i) {
      text_.Add({static_cast<const char*>(buffers_[i].iov_base), headers_[i].msg_len},
                text_.wants_sender() ? network::NameOf(senders_[i]) : "", now, out);
    }
    return std::max(count, 0);
  }

  void ReportDrops() {
    if (SteadyMillis() < next_report_) return;
    next_report_ = SteadyMillis() + kReportInterval.count();
    std::array<uint32_t, SK_MEMINFO_VARS> memory{};
    socklen_t size = sizeof memory;
    if (getsockopt(socket_.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) return;
    table_.SetGauge("udp_receive_buffer_bytes", memory[SK_MEMINFO_RCVBUF]);
    table_.Count("udp_kernel_drops", memory[SK_MEMINFO_DROPS] - std::exchange(drops_, memory[SK_MEMINFO_DROPS]));
  }

  const sdk::Table& table_;
  network::ReceivedText text_;
  const std::string host_;
  std::set<int64_t> ports_;
  Descriptor socket_;
  std::unique_ptr<char[]> bytes_;
  std::array<iovec, kDatagrams> buffers_{};
  std::array<sockaddr_storage, kDatagrams> senders_{};
  std::array<mmsghdr, kDatagrams> headers_{};
  uint32_t drops_ = 0;
  int64_t next_report_ = 0;
};

}  // namespace

void RegisterUdpLog(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<UdpSource>(
      "udp-log", "Listens for UDP datagrams, each of which is a row or a message.",
      network::TextRows::WithOptions(
          {Option::String("host", "The worker's address to listen on, such as 127.0.0.1 or 0.0.0.0.")
               .Required()
               .Alias("hostname"),
           Option::List("port", "A port, or several, which are read in parallel.").Required(),
           Option::Size("receive-buffer-size", "The kernel's buffer, which net.core.rmem_max may cap.")
               .Default("32mb")
               .Range(1, 1 << 30)}));
}

}  // namespace millrace
