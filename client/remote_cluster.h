#pragma once

#include <memory>
#include <string>

#include "common/rpc/cluster_api.h"

namespace millrace {

// The JobManager at "host:port", with this user's token. It connects at the first call.
std::unique_ptr<ClusterApi> ConnectToCluster(const std::string& address);

}  // namespace millrace
