#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "common/base/clock.h"
#include "tests/cluster/stateful_job.h"
#include "tests/support/cluster.h"
#include "tests/support/network.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

int NumberFrom(const char* variable, int fallback) {
  return getenv(variable) != nullptr ? std::atoi(getenv(variable)) : fallback;
}

// Three workers, each on a host of its own where the test has a network, and the faults that befall them.
class Chaos {
 public:
  Chaos(unsigned seed, bool has_network)
      : random_(seed), has_network_(has_network), cluster_(0, 1, has_network ? kHubAddress : "127.0.0.1") {
    for (Member& member : members_) Replace(member);
  }

  // Runs the job to its end, and gives the number of faults that it met.
  int RunJob(int most_faults) {
    job_id_ = cluster_.Submit(job_.Script(6));
    int faults = 0;
    for (; faults < most_faults; ++faults) {
      usleep(1000 * (random_() % 700));
      if (cluster_.Status(job_id_).state() >= proto::FINISHED) break;
      Strike(members_[random_() % std::size(members_)]);
    }
    for (Member& member : members_) Heal(member, true);
    EXPECT_EQ(cluster_.AwaitEnd(job_id_).state(), proto::FINISHED);
    EXPECT_EQ(job_.Difference(), "");
    return faults;
  }

 private:
  struct Member {
    std::unique_ptr<Host> host;
    size_t worker = 0;
    std::function<void()> heal;
    int64_t heal_at = 0;
  };

  void Replace(Member& member) {
    std::vector<std::string> flags;
    if (has_network_) {
      member.host = std::make_unique<Host>();
      cluster_.WrapDaemons(member.host->prefix());
      flags = {"--bind", member.host->address()};
    }
    member.worker = cluster_.AddWorker(1 + static_cast<int>(random_() % 2), flags);
    cluster_.WrapDaemons({});
  }

  void Heal(Member& member, bool early) {
    if (member.heal && (early || SteadyMillis() >= member.heal_at)) std::exchange(member.heal, nullptr)();
  }

  // A silent worker comes back before it is given up, or else after, to an attempt that has gone on without it.
  void Silence(Member& member, bool by_network) {
    Process* process = cluster_.worker(member.worker).process.get();
    by_network ? member.host->SetCutOff(true) : process->Signal(SIGSTOP);
    member.heal = [=, host = member.host.get()] { by_network ? host->SetCutOff(false) : process->Signal(SIGCONT); };
    member.heal_at = SteadyMillis() + 500;
    if (random_() % 2 == 0) return;
    const int workers = cluster_.api().ListWorkers({}).workers_size();
    const int64_t deadline = SteadyMillis() + 7000;
    WaitUntil("it is given up",
              [&] { return cluster_.api().ListWorkers({}).workers_size() < workers || SteadyMillis() > deadline; });
    member.heal_at = SteadyMillis() + 1000;
  }

  void Strike(Member& member) {
    for (Member& other : members_) Heal(other, &other == &member);
    const TestCluster::Daemon& worker = cluster_.worker(member.worker);
    switch (const unsigned kind = kinds_[struck_++ % kinds_.size()]) {
      case 0:
        std::filesystem::rename(worker.data_dir, worker.data_dir + "-lost");
        std::filesystem::remove_all(worker.data_dir + "-lost", ignored_);
        break;
      case 1:
      case 2:
        worker.process->Signal(kind == 1 ? SIGKILL : SIGTERM);
        for (Member& other : members_) Heal(other, kind == 2);
        worker.process->Wait();
        Replace(member);
        break;
      case 3:
      case 4:
        Silence(member, kind == 4 && has_network_);
        break;
      case 5:
        cluster_.KillJobManager();
        cluster_.StartJobManager();
        break;
      case 6:
        cluster_.job_manager().process->Signal(SIGSTOP);
        usleep(1000 * (random_() % 1500));
        cluster_.job_manager().process->Signal(SIGCONT);
        break;
      default:
        cluster_.Run({"rescale", job_id_, std::to_string(random_() % 6)});
    }
    std::filesystem::create_directories(cluster_.worker(member.worker).data_dir);
    if (struck_ % kinds_.size() == 0) std::ranges::shuffle(kinds_, random_);
  }

  std::mt19937 random_;
  const bool has_network_;
  // Each kind comes once before any comes again, so that a short run meets them all.
  std::vector<unsigned> kinds_ = {7, 1, 0, 4, 5, 2, 3, 6};
  size_t struck_ = 0;
  std::error_code ignored_;
  Member members_[3];
  TestCluster cluster_;
  StatefulJob job_{cluster_.folder()};
  std::string job_id_;
};

// MILLRACE_CHAOS_FAULTS and MILLRACE_CHAOS_SEED make it longer, or another.
TEST(ChaosTest, TheOutputEqualsAnUndisturbedRuns) {
  const OwnNetwork network = EnterOwnNetwork();
  if (network == OwnNetwork::kRanInside) return;
  if (network == OwnNetwork::kNotPermitted)
    std::cout << "Network namespaces are not permitted here, so no worker is cut off.\n";
  Chaos chaos(NumberFrom("MILLRACE_CHAOS_SEED", 1), network == OwnNetwork::kInside);
  for (int left = NumberFrom("MILLRACE_CHAOS_FAULTS", 8); left > 0 && !HasFailure();) left -= chaos.RunJob(left);
}

class CrashPointTest : public ::testing::TestWithParam<const char*> {
 protected:
  std::vector<std::string> Crashing() const { return {"env", std::string("MILLRACE_CRASH_AT=") + GetParam()}; }

  TestCluster cluster_{0};
  const StatefulJob job_{cluster_.folder()};
};

using WorkerCrashTest = CrashPointTest;
TEST_P(WorkerCrashTest, LosesAndRepeatsNothing) {
  // The first dies with staged output in a committed checkpoint, which the second must recover.
  cluster_.WrapDaemons({"env", "MILLRACE_CRASH_AT=before-publish"});
  cluster_.AddWorker(2);
  const std::string id = cluster_.Submit("SET 'parallelism.default' = '2';" + job_.Script(1.5));
  EXPECT_EQ(cluster_.worker(0).process->Wait(), 128 + SIGKILL);
  cluster_.WrapDaemons(Crashing());
  EXPECT_EQ(cluster_.worker(cluster_.AddWorker(2)).process->Wait(), 128 + SIGKILL);
  cluster_.WrapDaemons({});
  cluster_.AddWorker(2);
  EXPECT_EQ(cluster_.AwaitEnd(id).state(), proto::FINISHED);
  EXPECT_EQ(job_.Difference(), "");
}
INSTANTIATE_TEST_SUITE_P(Steps, WorkerCrashTest,
                         ::testing::Values("after-recover", "after-stage", "before-upload", "after-upload",
                                           "before-publish", "after-publish"));

using JobManagerCrashTest = CrashPointTest;
TEST_P(JobManagerCrashTest, LosesAndRepeatsNothing) {
  const std::string id = cluster_.Submit("SET 'parallelism.default' = '2';" + job_.Script(1.5));
  cluster_.KillJobManager();
  cluster_.WrapDaemons(Crashing());
  cluster_.StartJobManager();
  cluster_.WrapDaemons({});
  // It may be dead before the worker hears that it is registered.
  const Process worker({BuildPath("bin/millrace"), "taskmanager", "--data-dir", cluster_.folder() + "/worker",
                        "--jobmanager", cluster_.address(), "--slots", "2", "--http-port", "0"},
                       {{"MILLRACE_TOKEN", cluster_.token()}});
  EXPECT_EQ(cluster_.job_manager().process->Wait(), 128 + SIGKILL);
  cluster_.StartJobManager();
  EXPECT_EQ(cluster_.AwaitEnd(id).state(), proto::FINISHED);
  EXPECT_EQ(job_.Difference(), "");
}
INSTANTIATE_TEST_SUITE_P(Steps, JobManagerCrashTest,
                         ::testing::Values("before-deploy", "before-manifest", "before-commit", "after-commit",
                                           "after-cleanup", "before-end"));

}  // namespace
}  // namespace millrace::testing
