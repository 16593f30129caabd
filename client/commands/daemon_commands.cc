#include <unistd.h>

#include <thread>

#include "client/commands/arguments.h"
#include "client/commands/console.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/machine.h"
#include "common/http/server.h"
#include "common/metrics/monitoring_routes.h"
#include "common/rpc/addresses.h"
#include "common/rpc/token.h"
#include "jobmanager/job_manager.h"
#include "jobmanager/server/http_port.h"
#include "jobmanager/server/rpc_server.h"
#include "taskmanager/server/worker_daemon.h"
#include "taskmanager/server/worker_metrics.h"

// A daemon's parts are never destroyed. Whatever matters is durable at every moment, so it ends as if it were killed.
namespace millrace {
namespace {

// Kubernetes waits 30 s by default.
constexpr int64_t kDrainTimeoutMs = 25'000;

void StartDaemon(const DaemonArguments& arguments) {
  StartLogging(arguments.json_logs);
  CatchStopSignals();
  ClaimFolder(arguments.data_dir);
  ForbidToSql(arguments.data_dir);
  ForbidToSql(TokenFile());
}

// Tries until it gives something, since a worker may start before its JobManager. "" after a stop signal.
std::string Await(const std::function<std::string()>& find) {
  for (std::string last_cause; StopSignal() == 0; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    try {
      return find();
    } catch (const Error& error) {
      if (std::exchange(last_cause, error.what()) != error.what()) LogWarning("{}; waiting", error.what());
    }
  }
  return "";
}

}  // namespace

int RunJobManager(const DaemonArguments& arguments) {
  StartDaemon(arguments);
  const std::string token = FindOrMakeToken();
  static auto& job_manager = *new JobManager(arguments.data_dir, JobManager::Mode::kCluster, arguments.plugin_dir);
  static auto& rpc = *new JobManagerRpcServer(job_manager, token, arguments.bind, arguments.rpc_port);
  const HttpPort http = OpenHttpPort(job_manager, token,
                                     {arguments.data_dir, arguments.bind, arguments.http_port, arguments.advertise,
                                      arguments.http_tls, arguments.http_tls_files});
  LogInfo("the JobManager listens on {} for RPC and on {} for HTTP", HostAndPort(arguments.bind, rpc.port()),
          HostAndPort(arguments.bind, http.port));
  if (!http.fingerprint.empty()) LogInfo("its self-signed certificate has the SHA-256 {}", http.fingerprint);
  // Who has set the token knows it, and may not want a way in to stand in the log.
  LogInfo("the web UI is at {}", IsTokenFromEnvironment() ? http.url : http.login_link);
  AwaitStopSignal();
  return 0;
}

int RunTaskManager(const DaemonArguments& arguments) {
  CheckAddress(arguments.job_manager);
  StartDaemon(arguments);
  const std::string token = Await([] {
    std::string found = FindToken();
    if (found.empty()) Fail(Fault::kUser, "there is no MILLRACE_TOKEN, and no token in {}", TokenFile());
    return found;
  });
  const std::string host = Await([&] {
    if (!arguments.advertise.empty()) return arguments.advertise;
    return IsWildcard(arguments.bind) ? OwnHostTowards(arguments.job_manager) : arguments.bind;
  });
  if (StopSignal() != 0) return 0;

  static auto& worker = *new WorkerDaemon({arguments.data_dir, arguments.job_manager, token, arguments.bind, host,
                                           arguments.rpc_port, arguments.slots > 0 ? arguments.slots : UsableCores(),
                                           arguments.memory_bytes > 0 ? arguments.memory_bytes : DefaultMemoryBytes()});
  const HttpRoutes routes = MonitoringRoutes([](MetricsPage& page) { AddWorkerMetrics(worker.task_manager(), page); },
                                             [] { return worker.is_registered(); });
  worker.Register(ServeHttp(arguments.bind, arguments.http_port, nullptr, std::bind_front(Dispatch, routes)));
  AwaitStopSignal();
  LogInfo("moving this worker's jobs away");
  worker.Drain(kDrainTimeoutMs);
  return 0;
}

}  // namespace millrace
