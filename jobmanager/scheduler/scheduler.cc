#include "jobmanager/scheduler/scheduler.h"

#include "common/base/log.h"
#include "common/base/text.h"

namespace millrace {
namespace {

constexpr int64_t kSettlingMs = 500;
constexpr int64_t kHeartbeatCheckMs = 500;
constexpr int kSilentChecksOfDeadWorker = 10;
constexpr int kRememberedEndedJobs = 100;

}  // namespace

Scheduler::Scheduler(EventLoop& loop, Background& background, PluginGuard& plugins, bool is_embedded)
    : services_{loop, background, workers_, plugins, [this] { RescheduleSoon(); }, is_embedded} {
  if (!is_embedded) loop.PostAfter(kHeartbeatCheckMs, [this] { CheckHeartbeats(); });
}

void Scheduler::CheckHeartbeats() {
  for (const int64_t id : workers_.CloseSilent(kSilentChecksOfDeadWorker)) RemoveWorker(id, "it has gone silent");
  services_.loop.PostAfter(kHeartbeatCheckMs, [this] { CheckHeartbeats(); });
}

int64_t Scheduler::AddWorker(proto::WorkerInfo info, WorkerConnection connection) {
  LogInfo("the worker {} has joined with {} slots", info.address(), info.slots());
  const int64_t id = workers_.Add(std::move(info), std::move(connection));
  // Workers come in groups, above all to a JobManager that has just started.
  for (const auto& job : jobs_) {
    if (job->wants_slots() && job->attempt() == nullptr && job->wish().most > workers_.free_slots())
      job->HoldBack(kSettlingMs);
  }
  settled_at_ = SteadyMillis() + kSettlingMs;
  RescheduleSoon();
  return id;
}

void Scheduler::RemoveWorker(int64_t id, const std::string& why) {
  const std::string reason = fmt::format("the worker {} is lost: {}", workers_.NameOf(id), why);
  if (!workers_.Remove(id)) return;
  LogInfo("{}", reason);
  for (const auto& job : jobs_) job->OnWorkerLost(id, reason);
  RescheduleSoon();
}

void Scheduler::OnEvent(int64_t worker, proto::WorkerEvent event) {
  if (event.has_wants_to_leave()) {
    workers_.MarkLeaving(worker);
    return RescheduleSoon();
  }
  const auto job = jobs_by_id_.find(event.attempt().job_id());
  if (job != jobs_by_id_.end()) job->second->OnEvent(worker, std::move(event));
}

void Scheduler::Add(const std::shared_ptr<Job>& job) {
  std::erase_if(jobs_, [&](const auto& known) { return known->id() == job->id(); });
  jobs_.push_back(job);
  jobs_by_id_[job->id()] = job;
  RescheduleSoon();
}

std::shared_ptr<Job> Scheduler::Find(const std::string& job) const {
  if (const auto found = jobs_by_id_.find(job); found != jobs_by_id_.end()) return found->second;
  std::shared_ptr<Job> named;
  std::vector<std::string> names;
  for (const auto& candidate : jobs_) {
    names.push_back(candidate->name());
    if (candidate->name() != job) continue;
    if (named && !named->has_ended() && !candidate->has_ended()) {
      Fail(Fault::kUser, "several running jobs are named '{}'; use an id, such as {} or {}", Excerpt(job), named->id(),
           candidate->id());
    }
    if (!named || named->has_ended()) named = candidate;
  }
  if (!named) Fail(Fault::kUser, "there is no job '{}'.{}", Excerpt(job), DidYouMean(job, names));
  return named;
}

void Scheduler::RescheduleSoon() {
  if (std::exchange(reschedule_is_due_, true)) return;
  services_.loop.Post([this] {
    reschedule_is_due_ = false;
    Reschedule();
    ForgetOldJobs();
    workers_.DismissDrained();
  });
}

void Scheduler::Reschedule() {
  std::vector<std::shared_ptr<Job>> active;
  std::vector<SlotWish> wishes;
  for (const auto& job : jobs_) {
    if (!job->wants_slots()) {
      if (job->attempt() != nullptr) settled_at_ = SteadyMillis() + kSettlingMs;
      continue;
    }
    active.push_back(job);
    wishes.push_back(job->wish());
  }
  const std::vector<int> shares = ShareSlots(workers_.total_slots(), wishes);
  const int64_t unsettled_ms = settled_at_ - SteadyMillis();
  bool growth_waits = false;
  for (size_t index = 0; index < active.size(); ++index) {
    Job& job = *active[index];
    const int share = shares[index];
    if (const Attempt* attempt = job.attempt()) {
      const bool may_grow = share > attempt->slots();
      growth_waits |= may_grow && unsettled_ms > 0;
      if (share < attempt->slots() || attempt->UsesLeavingWorker() || (may_grow && unsettled_ms <= 0)) job.Redeploy();
    } else if (job.can_start() && share > 0 && share <= workers_.free_slots()) {
      job.Start(share);
    }
  }
  if (growth_waits) services_.loop.PostAfter(unsettled_ms, services_.reschedule);
}

void Scheduler::ForgetOldJobs() {
  // A script that may be resumed needs all of its finished statements.
  const auto can_go = [](const std::shared_ptr<Job>& job) {
    return job->has_ended() && job->attempt() == nullptr && job->record().resume_key().empty();
  };
  for (auto excess = std::ranges::count_if(jobs_, can_go) - kRememberedEndedJobs; excess > 0; --excess) {
    const auto oldest = std::ranges::min_element(
        jobs_, {}, [&](const auto& job) { return can_go(job) ? job->ended_at_ms() : kEndOfTime; });
    (*oldest)->Forget();
    jobs_by_id_.erase((*oldest)->id());
    jobs_.erase(oldest);
  }
}

}  // namespace millrace
