#pragma once

#include "common/http/routes.h"

namespace millrace {

class ClusterApi;
class Logins;

// Everything on the JobManager's HTTP port. `plugins` are those that every session has.
HttpRoutes JobManagerRoutes(ClusterApi& cluster, Logins& logins, std::vector<std::string> plugins);

}  // namespace millrace
