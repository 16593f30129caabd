#pragma once

#include "common/rpc/cluster_api.h"
#include "jobmanager/sql/session.h"

namespace millrace {

// SHOW JOBS and STOP JOB, with Flink's columns. nullopt where the statement gives no rows.
std::optional<StatementOutcome::Rows> RunJobCommand(const StatementOutcome::JobCommand& command,
                                                    const std::string& savepoint_folder, ClusterApi& cluster);

}  // namespace millrace
