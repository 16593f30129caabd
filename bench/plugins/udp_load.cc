// udp_load PORT: prints the datagrams a second that a bare recvmmsg loop gets on that port of loopback.
// udp_load PORT RATE: sends at that rate, and prints how many it sent and in how many seconds.
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr size_t kBatch = 64;
constexpr size_t kDatagramBytes = 100;
constexpr double kSeconds = 4;

struct Datagrams {
  explicit Datagrams(size_t size) : bytes(kBatch * size, 'x') {
    for (size_t i = 0; i < kBatch; ++i) {
      buffers[i] = {bytes.data() + i * size, size};
      headers[i].msg_hdr = {.msg_iov = &buffers[i], .msg_iovlen = 1};
    }
  }
  std::vector<char> bytes;
  std::array<iovec, kBatch> buffers{};
  std::array<mmsghdr, kBatch> headers{};
};

int OpenSocket(int port, decltype(connect)* attach) {
  const int opened = socket(AF_INET, SOCK_DGRAM, 0);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (attach(opened, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    std::perror("udp_load");
    std::exit(1);
  }
  return opened;
}

// Gives how many it sent.
double Send(int port, double rate) {
  const int sender = OpenSocket(port, connect);
  Datagrams datagrams(kDatagramBytes);
  double sent = 0;
  for (const auto start = Clock::now(); Seconds(Clock::now() - start).count() < kSeconds;) {
    sent += std::max(sendmmsg(sender, datagrams.headers.data(), kBatch, 0), 0);
    std::this_thread::sleep_until(start + Seconds(sent / rate));
  }
  return sent;
}

double BareRate(int port) {
  const int receiver = OpenSocket(port, bind);
  const int buffer = 32 << 20;
  if (setsockopt(receiver, SOL_SOCKET, SO_RCVBUFFORCE, &buffer, sizeof buffer) != 0) {
    setsockopt(receiver, SOL_SOCKET, SO_RCVBUF, &buffer, sizeof buffer);
  }
  const timeval patience{.tv_usec = 200'000};
  setsockopt(receiver, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const std::jthread sending(Send, port, INFINITY);
  Datagrams datagrams(2048);
  double received = 0;
  for (int count = 0; (count = recvmmsg(receiver, datagrams.headers.data(), kBatch, MSG_WAITFORONE, nullptr)) > 0;)
    received += count;
  return received / kSeconds;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2) std::printf("%.0f\n", BareRate(std::stoi(argv[1])));
  if (argc == 3) std::printf("%.0f %g\n", Send(std::stoi(argv[1]), std::stod(argv[2])), kSeconds);
  return argc == 2 || argc == 3 ? 0 : 2;
}
