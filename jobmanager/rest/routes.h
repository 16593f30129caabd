#pragma once

#include "common/http/routes.h"
#include "common/rpc/cluster_api.h"

// The REST API, which openapi.yaml describes. Each route only translates to and from ClusterApi.
namespace millrace::rest {

// The overview, the workers, and the connectors, among them those of `plugins`.
HttpRoutes ClusterRoutes(ClusterApi& cluster, std::vector<std::string> plugins);
HttpRoutes JobRoutes(ClusterApi& cluster);
HttpRoutes SavepointRoutes(ClusterApi& cluster);
HttpRoutes SqlRoutes(ClusterApi& cluster);

// The one that the parameter "job" names. Throws HttpError.
proto::JobStatus JobOf(ClusterApi& cluster, const HttpCall& call);

}  // namespace millrace::rest
