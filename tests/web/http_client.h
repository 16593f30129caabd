#pragma once

#include "tests/support/cluster.h"

namespace millrace::testing {

struct HttpAnswer {
  int status;  // 0 if there was none.
  std::string head;
  std::string body;
};

// `prefix` runs curl elsewhere, such as on another Host.
HttpAnswer Curl(const std::string& url, const std::vector<std::string>& flags = {},
                std::vector<std::string> prefix = {});
// "http://127.0.0.1:PORT", of the JobManager.
std::string UrlOf(TestCluster& cluster);
// curl's flags that send the token, and then `more`.
std::vector<std::string> WithToken(const TestCluster& cluster, std::vector<std::string> more = {});

// Starts the JobManager again, under `env` with these arguments. Gives the address of the web UI that it logs.
std::string RestartJobManager(TestCluster& cluster, std::vector<std::string> environment);

}  // namespace millrace::testing
