#pragma once

#include <string>
#include <vector>

#include "proto/cluster.pb.h"

namespace millrace {

// What `millrace list` and `millrace status` print.
std::string JobTable(const proto::JobList& jobs);
std::string StatusReport(const proto::JobStatus& job);
// What is shown below a running job: how far it is, and why it is silent.
std::vector<std::string> ProgressReport(const proto::JobStatus& job);
// The line that ends a job.
std::string ClosingSummary(const proto::JobStatus& job);

}  // namespace millrace
