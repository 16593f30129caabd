#pragma once

#include <string>

#include "proto/cluster.pb.h"

namespace millrace {

// What `millrace list` and `millrace status` print.
std::string JobTable(const proto::JobList& jobs);
std::string StatusReport(const proto::JobStatus& job);
// The line that ends an INSERT.
std::string ClosingSummary(const proto::JobStatus& job);

}  // namespace millrace
