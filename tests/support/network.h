#pragma once

#include "tests/support/process.h"

// Several hosts on one machine, in network namespaces that the test makes itself and that end with it.
namespace millrace::testing {

// The address of the test's own namespace, on the bridge that joins its hosts.
inline constexpr char kHubAddress[] = "10.77.0.1";

enum class OwnNetwork { kInside, kRanInside, kNotPermitted };
// Call it first. It runs the current test again in a fresh namespace, where it gives kInside. Here it then gives
// kRanInside, with that run's failure recorded, and the caller returns.
OwnNetwork EnterOwnNetwork();

// Only inside the test's own network.
class Host {
 public:
  Host();

  const std::string& address() const { return address_; }
  // Put it before a command to run that on this host.
  std::vector<std::string> prefix() const;
  // Drops every packet to and from the host, or stops doing so.
  void SetCutOff(bool cut_off) const;

 private:
  Process holder_;
  std::string address_;
};

}  // namespace millrace::testing
