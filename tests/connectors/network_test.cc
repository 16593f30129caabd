#include <gmock/gmock.h>

#include "tests/connectors/loopback.h"
#include "tests/connectors/scan_driver.h"
#include "tests/support/process.h"

namespace millrace::testing {
namespace {

using Lines = std::vector<std::string>;
using Options = std::map<std::string, std::string>;

proto::Table OnLoopback(const std::string& connector, const std::string& columns, int port, Options options) {
  options.insert({{"connector", connector}, {"host", "127.0.0.1"}, {"port", std::to_string(port)}});
  return TableOf(columns, options);
}

void AwaitListening(ScanDriver& driver, int port) {
  WaitUntil("it listens", [&] { return driver.context().total("port " + std::to_string(port)) > 0; });
}

TEST(NetworkTest, DatagramsAreDecodedOnSeveralPorts) {
  const int ports[] = {FreePort(), FreePort()};
  ScanDriver driver(
      OnLoopback("udp-log", "id INT, city STRING", 0,
                 {{"port", fmt::format("{}, {}", ports[0], ports[1])}, {"charset", "GBK"}, {"format", "csv"}}));
  for (const int port : ports) {
    AwaitListening(driver, port);
    ConnectTo(port, SOCK_DGRAM).WriteAll("1,\xB1\xB1\xBE\xA9", "udp");
    EXPECT_EQ(driver.Read(1), Lines{"1|北京"});
  }
}

TEST(NetworkTest, AnyDatagramIsARow) {
  const int port = FreePort();
  ScanDriver driver(OnLoopback("udp-log", "data STRING", port, {}));
  AwaitListening(driver, port);
  const Descriptor socket = ConnectTo(port, SOCK_DGRAM);
  const Lines sent = {"", "a\xFF", std::string(65'507, 'x')};
  for (const std::string& datagram : sent)
    ASSERT_EQ(send(socket.get(), datagram.data(), datagram.size(), 0), std::ssize(datagram));
  EXPECT_EQ(driver.Read(3), (Lines{"", "a\uFFFD", sent[2]}));
  EXPECT_EQ(driver.context().total("messages_not_in_charset"), 1);

  driver.Resume();
  socket.WriteAll("later", "udp");
  EXPECT_EQ(driver.Read(1), Lines{"later"});
}

TEST(NetworkTest, WhatAFullJournalCannotTakeIsCounted) {
  constexpr int kSent = 200;
  const int port = FreePort();
  ScanDriver driver(
      OnLoopback("udp-log", "data STRING", port, {{"journal.max-size", "1"}, {"receive-buffer-size", "8kb"}}));
  AwaitListening(driver, port);
  const Descriptor socket = ConnectTo(port, SOCK_DGRAM);
  socket.WriteAll("fills the journal", "udp");
  driver.Read(1);
  for (int i = 0; i < kSent; ++i) socket.WriteAll("more", "udp");

  driver.Commit();
  const size_t kept = driver.Read(1).size();
  driver.Commit();
  WaitUntil("drops are reported", [&] { return driver.context().total("udp_kernel_drops") > 0; });
  EXPECT_EQ(kept + driver.context().total("udp_kernel_drops"), kSent);
}

TEST(NetworkTest, WithoutCheckpointsReadingMakesRoom) {
  const int port = FreePort();
  ScanDriver driver(OnLoopback("udp-log", "data STRING", port, {{"journal.max-size", "1"}}));
  AwaitListening(driver, port);
  for (const char* datagram : {"one", "two", "three"}) {
    ConnectTo(port, SOCK_DGRAM).WriteAll(datagram, "udp");
    EXPECT_EQ(driver.Read(1), Lines{datagram});
  }
}

TEST(NetworkTest, AListenerKeepsEachConnectionsLinesApart) {
  const int port = FreePort();
  ScanDriver driver(OnLoopback("socket", "line STRING", port, {{"mode", "listen"}, {"max-line-size", "20"}}));
  AwaitListening(driver, port);
  Descriptor first = ConnectTo(port, SOCK_STREAM);
  first.WriteAll("one\r\nsplit ", "tcp");
  EXPECT_EQ(driver.Read(1), Lines{"one"});
  ConnectTo(port, SOCK_STREAM).WriteAll(std::string(100, 'x') + "\nunfinished", "tcp");
  EXPECT_EQ(driver.Read(1), Lines{"unfinished"});
  first.WriteAll("in two\n", "tcp");
  EXPECT_EQ(driver.Read(1), Lines{"split in two"});
  EXPECT_EQ(driver.context().total("socket_lines_too_long"), 1);
}

TEST(NetworkTest, AClientConnectsAgain) {
  const int port = FreePort();
  const Descriptor server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = Loopback(port);
  ASSERT_EQ(bind(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  const proto::Table table = OnLoopback("socket", "id INT", port, {{"format", "json"}});
  EXPECT_THAT([&] { ScanDriver(table).Read(1); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("cannot connect to 127.0.0.1:")));

  ASSERT_EQ(listen(server.get(), 1), 0);
  ScanDriver driver(table);
  for (const std::string id : {"1", "2"}) {
    Descriptor(accept(server.get(), nullptr, nullptr)).WriteAll("{\"id\":" + id + "}\n", "tcp");
    EXPECT_EQ(driver.Read(1), Lines{id});
  }
}

}  // namespace
}  // namespace millrace::testing
