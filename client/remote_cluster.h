#pragma once

#include <memory>
#include <string>

#include "common/rpc/cluster_api.h"
#include "common/rpc/token.h"

namespace millrace {

// The JobManager at "host:port". It connects at the first call.
std::unique_ptr<ClusterApi> ConnectToCluster(const std::string& address, const std::string& token = FindToken());

}  // namespace millrace
