#include "tests/support/cluster.h"

#include <gtest/gtest.h>

#include <csignal>

#include "client/remote_cluster.h"
#include "common/base/clock.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

void AwaitLog(Process& daemon, const std::string& text) {
  WaitUntil("a daemon logs '" + text + "'", [&] {
    const bool was_running = daemon.is_running();
    if (daemon.errors().find(text) != std::string::npos) return true;
    if (!was_running) throw std::runtime_error("a daemon has ended: " + daemon.errors());
    return false;
  });
}

}  // namespace

TestCluster::TestCluster(int workers, int slots_each, const std::string& host)
    : token_(RandomHex(16)),
      host_(host),
      rpc_port_(FreePort()),
      address_(host + ':' + std::to_string(rpc_port_)),
      job_manager_{nullptr, folder_.path() + "/jobmanager", FreePort()} {
  StartJobManager();
  for (int index = 0; index < workers; ++index) AddWorker(slots_each);
}

TestCluster::~TestCluster() {
  if (!::testing::Test::HasFailure() && std::uncaught_exceptions() == 0) return;
  std::cerr << "--- JobManager\n" << earlier_logs_ << job_manager_.process->errors();
  for (const Daemon& worker : workers_) std::cerr << "--- " << worker.data_dir << '\n' << worker.process->errors();
}

std::unique_ptr<Process> TestCluster::Spawn(const char* role, const Daemon& daemon,
                                            const std::vector<std::string>& flags) const {
  std::vector<std::string> command = {BuildPath("bin/millrace"), role,          "--data-dir",
                                      daemon.data_dir,           "--http-port", std::to_string(daemon.http_port)};
  command.insert(command.begin(), wrapper_.begin(), wrapper_.end());
  command.insert(command.end(), flags.begin(), flags.end());
  return std::make_unique<Process>(command, Process::Environment{{"MILLRACE_TOKEN", token_}, {"TZ", "UTC"}});
}

void TestCluster::StartJobManager() {
  if (job_manager_.process) earlier_logs_ += job_manager_.process->errors();
  job_manager_.process = Spawn("jobmanager", job_manager_, {"--bind", host_, "--rpc-port", std::to_string(rpc_port_)});
  AwaitLog(*job_manager_.process, "listens on");
  api_ = ConnectToCluster(address_, token_);
}

void TestCluster::KillJobManager() {
  job_manager_.process->Signal(SIGKILL);
  job_manager_.process->Wait();
}

size_t TestCluster::AddWorker(int slots, const std::vector<std::string>& more_flags) {
  Daemon worker{nullptr, folder_.path() + "/worker-" + std::to_string(workers_.size()), FreePort()};
  std::vector<std::string> flags = {"--jobmanager", address_, "--slots", std::to_string(slots)};
  flags.insert(flags.end(), more_flags.begin(), more_flags.end());
  worker.process = Spawn("taskmanager", worker, flags);
  AwaitLog(*worker.process, "registered with");
  workers_.push_back(std::move(worker));
  return workers_.size() - 1;
}

void TestCluster::KillWorker(size_t index) {
  worker(index).process->Signal(SIGKILL);
  worker(index).process->Wait();
}

Finished TestCluster::Run(std::vector<std::string> arguments) {
  arguments.insert(arguments.end(), {"--cluster", address_});
  return RunMillrace(std::move(arguments), {{"MILLRACE_TOKEN", token_}});
}

std::string TestCluster::Submit(const std::string& script, const std::vector<std::string>& plugins) {
  std::vector<std::string> arguments = {"sql", "-e", script};
  for (const std::string& plugin : plugins) arguments.insert(arguments.end(), {"-j", plugin});
  const Finished run = Run(arguments);
  if (run.status != 0) throw std::runtime_error("the script was refused: " + run.errors);
  return Split(Trim(run.output), '\n').back();
}

proto::JobStatus TestCluster::Status(const std::string& job) {
  proto::JobRef request;
  request.set_job(job);
  return api_->GetJob(request);
}

proto::JobStatus TestCluster::Await(const std::string& job, const std::string& what,
                                    const std::function<bool(const proto::JobStatus&)>& holds) {
  proto::JobStatus status;
  WaitUntil(what, [&] {
    if (holds(status = Status(job))) return true;
    if (status.state() < proto::FINISHED) return false;
    throw std::runtime_error("the job ended before " + what + ": " +
                             (status.failures().empty() ? "" : status.failures().rbegin()->message()));
  });
  return status;
}

proto::JobStatus TestCluster::AwaitCheckpoint(const std::string& job) {
  return Await(job, "a checkpoint completes", [asked_at = WallMillis()](const proto::JobStatus& status) {
    return std::any_of(status.checkpoints().begin(), status.checkpoints().end(), [&](const auto& checkpoint) {
      return checkpoint.started_at_ms() > asked_at && checkpoint.failure().empty();
    });
  });
}

proto::JobStatus TestCluster::AwaitEnd(const std::string& job) {
  return Await(job, "the job ends", [](const proto::JobStatus& status) { return status.state() >= proto::FINISHED; });
}

std::string HttpGet(int port, const std::string& path) {
  return RunToEnd({"curl", "--silent", "--fail", "--globoff", "--noproxy", "*",
                   "http://127.0.0.1:" + std::to_string(port) + path})
      .output;
}

}  // namespace millrace::testing
