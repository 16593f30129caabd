#pragma once

#include "jobmanager/job/job_settings.h"
#include "proto/checkpoint.pb.h"

namespace millrace {

// The savepoint as a first checkpoint of `graph`: a node for each of the graph's, empty where no fingerprint matches.
// Throws Error(kUser) where that would drop state, start an operator empty, or keep state under a changed filter,
// without the settings' consent.
proto::Manifest FitSavepoint(const proto::Manifest& savepoint, const proto::JobGraph& graph,
                             const JobSettings& settings);
// For EXPLAIN: what that would keep, start empty and drop, and the consent that is missing.
std::string ExplainRestore(const proto::Manifest& savepoint, const proto::JobGraph& graph, const JobSettings& settings);

}  // namespace millrace
