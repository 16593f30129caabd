#include "tests/support/network.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "common/base/error.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

constexpr char kInsideVariable[] = "MILLRACE_TEST_IN_OWN_NETWORK";

void Shell(std::vector<std::string> prefix, const std::string& script) {
  prefix.insert(prefix.end(), {"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; " + script});
  const Finished run = RunToEnd(prefix);
  if (run.status != 0) throw std::runtime_error(script + ": " + run.errors);
}

}  // namespace

OwnNetwork EnterOwnNetwork() {
  if (getenv(kInsideVariable) != nullptr) {
    Shell({}, std::string("ip link set lo up; ip link add hub up type bridge; ip address add dev hub ") + kHubAddress +
                  "/16");
    return OwnNetwork::kInside;
  }
  std::vector<std::string> command = {"unshare", "--net"};
  if (geteuid() != 0) command.emplace_back("--map-root-user");
  try {
    Shell(command, "ip link add hub type bridge; ip link add probe type veth; nft add table ip probe");
  } catch (const std::runtime_error&) {
    return OwnNetwork::kNotPermitted;
  }
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  command.insert(command.end(), {BuildPath("bin/millrace_tests"), "--gtest_brief=1",
                                 std::string("--gtest_filter=") + test.test_suite_name() + '.' + test.name()});
  Process inside(command, {{kInsideVariable, "1"}, {"GTEST_TOTAL_SHARDS", ""}, {"GTEST_SHARD_INDEX", ""}});
  // Its own waits have limits.
  while (inside.is_running()) usleep(50'000);
  EXPECT_EQ(inside.Wait(), 0) << inside.output() << inside.errors();
  return OwnNetwork::kRanInside;
}

Host::Host() : holder_({"unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity"}) {
  Check(getenv(kInsideVariable) != nullptr, "hosts are made inside the test's own network");
  static int hosts = 0;
  const int number = ++hosts;
  address_ = fmt::format("10.77.{}.{}", 1 + number / 250, 1 + number % 250);
  WaitUntil("a host has its namespace", [&] { return !holder_.output().empty(); });
  Shell({}, fmt::format("ip link add host{0} type veth peer name wire netns {1}; ip link set host{0} master hub up",
                        number, holder_.id()));
  Shell(prefix(), "ip link set lo up; ip link set wire up; ip address add dev wire " + address_ + "/16");
}

std::vector<std::string> Host::prefix() const { return {"nsenter", "--net", "--target", std::to_string(holder_.id())}; }

void Host::SetCutOff(bool cut_off) const {
  Shell(prefix(), cut_off ? "nft 'table ip cut { chain in { type filter hook input priority 0; policy drop; }; "
                            "chain out { type filter hook postrouting priority 0; policy drop; }; }'"
                          : "nft delete table ip cut");
}

}  // namespace millrace::testing
