#pragma once

#include "common/http/call.h"
#include "common/rpc/cluster_api.h"

namespace millrace::rest {

// Runs the script in the session, and answers with JSON lines. The answer starts with the first job or rows, so that
// a failure before that has a status code. A query ends when its client hangs up.
void RunScript(ClusterApi& cluster, const proto::SessionRef& session, std::string_view script, bool values_as_text,
               HttpCall& call);

}  // namespace millrace::rest
