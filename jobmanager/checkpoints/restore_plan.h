#pragma once

#include "jobmanager/job/job_settings.h"
#include "proto/checkpoint.pb.h"

namespace millrace {

// The savepoint as a first checkpoint of `graph`: a node for each of the graph's, empty where no fingerprint matches.
// Throws Error(kUser) where that would drop state, or start an operator empty, without the settings' consent.
proto::Manifest FitSavepoint(const proto::Manifest& savepoint, const proto::JobGraph& graph,
                             const JobSettings& settings);

}  // namespace millrace
