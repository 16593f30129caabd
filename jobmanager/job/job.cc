#include "jobmanager/job/job.h"

#include "common/base/crash_point.h"
#include "common/base/log.h"
#include "jobmanager/job/diagnosis.h"
#include "jobmanager/job/source_coordinator.h"

namespace millrace {
namespace {

// A task that hangs in a connector does not hold up the job for longer. Attempt numbers keep it from doing harm.
constexpr int64_t kReleaseTimeoutMs = 10'000;

// A checkpoint of the graph with nothing in it yet.
proto::Manifest Outline(const std::string& job_id, const proto::JobGraph& graph, const std::vector<int>& parallelism) {
  proto::Manifest outline;
  outline.set_job_id(job_id);
  for (const proto::Node& node : graph.nodes()) {
    proto::NodeCheckpoint& entry = *outline.add_nodes();
    entry.set_fingerprint(node.fingerprint());
    entry.set_unfiltered_fingerprint(node.unfiltered_fingerprint());
    entry.set_name(node.name());
    entry.set_details(node.details());
    for (int subtask = 0; subtask < parallelism[node.vertex()]; ++subtask) entry.add_subtasks();
  }
  return outline;
}

Error CannotRewind(const proto::JobStatus& status) {
  const std::string cause = status.failures().empty() ? "a worker has left" : status.failures().rbegin()->message();
  return {Fault::kExternal, cause +
                                "; the query cannot go on without showing rows twice. To let it survive failures, "
                                "SET 'execution.checkpointing.interval'"};
}

}  // namespace

Job::Job(const JobServices& services, proto::JobRecord record, proto::JobGraph graph,
         std::unique_ptr<JobStorage> storage)
    : services_(services),
      record_(std::move(record)),
      graph_(std::move(graph)),
      settings_(graph_, services.is_embedded),
      storage_(std::move(storage)),
      feed_(std::make_shared<ResultFeed>(settings_.checkpoint_interval_ms > 0)),
      monitor_(graph_, record_.status(), settings_.checkpoint_interval_ms > 0),
      backoff_(settings_.restarts) {
  if (!has_ended()) {
    monitor_.SetState(proto::WAITING);
    return;
  }
  outcome_ = monitor_.state();
  feed_->End(Status(), false);
}

proto::JobStatus Job::Status() const {
  proto::JobStatus status = monitor_.Status();
  status.set_fixed_parallelism(record_.parallelism());
  status.set_batch_mode(graph_.batch_mode());
  const int64_t now = SteadyMillis();
  Diagnose({.graph = graph_,
            .now_ms = WallMillis(),
            .cluster_slots = services_.workers.total_slots(),
            .starts_in_ms = start_not_before_ - now,
            .checkpoint_interval_ms = settings_.checkpoint_interval_ms,
            .next_checkpoint_in_ms = next_checkpoint_at_ - now,
            .checkpoint_running_ms = run_ && run_->pending ? now - run_->pending->started_at() : 0},
           status);
  return status;
}

void Job::Advance() {
  if (storing_) return;
  if (attempt_ && attempt_->is_releasing()) {
    if (SteadyMillis() >= release_deadline_) attempt_->StopWaitingForRelease();
    if (!attempt_->is_released()) {
      AdvanceAt(release_deadline_);
    } else {
      attempt_.reset();
      if (!outcome_ && !feed_->Rewind()) return FailForGood(CannotRewind(Status()));
      if (!outcome_) monitor_.SetState(proto::WAITING);
    }
  }
  if (!attempt_) services_.reschedule();
  // A finished job's tasks are done, and its client need not wait while they free their memory.
  if (outcome_ && !has_ended() && (!attempt_ || outcome_ == proto::FINISHED)) return StoreEnd();
  if (std::exchange(record_is_stale_, false) && !outcome_) {
    return Store([this, record = CurrentRecord()] { storage_->Save(record); }, [](const auto&) {});
  }
  if (!run_ || !attempt_->AllReached(proto::TaskUpdate::RUNNING)) return;
  if (monitor_.state() == proto::STARTING) {
    monitor_.SetState(proto::RUNNING);
    proto::WorkerCommand command;
    command.set_resume(true);
    if (!run_->only_publishes) attempt_->Broadcast(std::move(command));
    next_checkpoint_at_ = SteadyMillis() + settings_.checkpoint_interval_ms;
  }
  if (!run_->is_finishing) return AdvanceCheckpoints();
  if (attempt_->AllReached(proto::TaskUpdate::DONE)) Conclude(proto::FINISHED);
}

void Job::AdvanceAt(int64_t steady_ms) {
  if (steady_ms >= advance_at_) return;
  advance_at_ = steady_ms;
  services_.loop.PostAfter(steady_ms - SteadyMillis(), [weak = weak_from_this(), steady_ms] {
    const std::shared_ptr<Job> job = weak.lock();
    if (!job || job->advance_at_ != steady_ms) return;
    job->advance_at_ = kEndOfTime;
    job->Advance();
  });
}

void Job::Offload(std::function<void()> work, Then then) {
  services_.background.Run([self = shared_from_this(), work = std::move(work), then = std::move(then)]() mutable {
    std::optional<Error> error;
    try {
      work();
    } catch (...) {
      error = CurrentError();
    }
    EventLoop& loop = self->services_.loop;
    loop.Post([self = std::move(self), then = std::move(then), error] {
      then(error);
      self->Advance();
    });
  });
}

void Job::Store(std::function<void()> work, Then then) {
  storing_ = true;
  Offload(std::move(work), [this, then = std::move(then)](const std::optional<Error>& error) {
    storing_ = false;
    then(error);
  });
}

proto::JobRecord Job::CurrentRecord() const {
  proto::JobRecord record = record_;
  *record.mutable_status() = Status();
  return record;
}

std::vector<int> Job::ParallelismOn(int slots) const {
  const int usual = std::min(record_.parallelism() > 0 ? record_.parallelism() : slots, settings_.max_parallelism);
  std::vector<int> parallelism;
  for (const proto::Vertex& vertex : graph_.vertices()) {
    const int wanted = vertex.parallelism() > 0 ? vertex.parallelism() : usual;
    parallelism.push_back(vertex.max_parallelism() > 0 ? std::min(wanted, vertex.max_parallelism()) : wanted);
  }
  return parallelism;
}

SlotWish Job::wish() const {
  return {std::ranges::max(ParallelismOn(settings_.max_parallelism)), record_.parallelism() > 0};
}

bool Job::can_start() const { return !outcome_ && !attempt_ && !storing_ && SteadyMillis() >= start_not_before_; }

void Job::HoldBack(int64_t delay_ms) {
  start_not_before_ = std::max(start_not_before_, SteadyMillis() + delay_ms);
  services_.loop.PostAfter(delay_ms, services_.reschedule);
}

void Job::Start(int slots) {
  record_.set_attempt(record_.attempt() + 1);
  proto::Attempt attempt;
  attempt.set_job_id(id());
  attempt.set_number(record_.attempt());
  last_slots_ = services_.workers.TakeSlots(slots, last_slots_);
  attempt_ = std::make_unique<Attempt>(services_.workers, attempt, last_slots_, ParallelismOn(slots));

  const proto::Manifest* restored = storage_->latest().get();
  const std::vector<int>& parallelism = attempt_->parallelism();
  run_ = std::make_unique<Run>(Run{.outline = Outline(id(), graph_, parallelism),
                                   .alignment = {graph_, parallelism},
                                   .only_publishes = restored != nullptr && restored->stops_job()});
  if (restored != nullptr) {
    last_checkpoint_ = std::max(last_checkpoint_, restored->checkpoint());
    run_->outline.set_drained(restored->drained());
  }
  monitor_.OnAttempt(slots, parallelism, restored);
  LogInfo("job {} starts attempt {} on {} slots, from checkpoint {}", id(), attempt.number(), slots,
          restored != nullptr ? restored->checkpoint() : 0);
  Store(
      [this, record = CurrentRecord()] {
        storage_->Save(record);
        storage_->RepairManifestFile();
      },
      [this](const std::optional<Error>& error) {
        if (run_) error ? OnFailure(*error) : FindSplits();
      });
}

void Job::FindSplits() {
  auto deployment = std::make_shared<proto::Deployment>();
  *deployment->mutable_graph() = graph_;
  *deployment->mutable_plugins() = record_.plugins();
  deployment->set_job_name(name());
  deployment->set_source_rows_per_second(settings_.source_rows_per_second);
  deployment->set_takes_checkpoints(settings_.checkpoint_interval_ms > 0);
  deployment->set_paused(storage_->latest() != nullptr);
  if (!settings_.checkpoint_folder.empty()) deployment->set_checkpoint_location(record_.status().checkpoint_location());
  if (storage_->latest()) *deployment->mutable_restore() = storage_->latest()->nodes();
  while (deployment->restore_size() < graph_.nodes_size()) deployment->add_restore();

  auto sources = std::make_shared<Sources>();
  auto first_lists = std::make_shared<decltype(first_lists_)>(first_lists_);
  Offload(
      [this, deployment, sources, first_lists, attempt = attempt_->id(), parallelism = attempt_->parallelism()] {
        const auto guarded = services_.plugins.Enter(attempt.job_id(), deployment->plugins());
        for (int index = 0; index < graph_.nodes_size(); ++index) {
          const proto::Node& node = graph_.nodes(index);
          if (!node.has_source()) continue;
          const SubtaskInfo info{attempt.job_id(),           attempt.number(),  index, 0,
                                 parallelism[node.vertex()], graph_.time_zone()};
          sources->push_back(std::make_shared<SourceCoordinator>(node.source(), info));
          for (proto::NewSplits& splits :
               sources->back()->FirstSplits(*deployment->mutable_restore(index), (*first_lists)[index])) {
            *deployment->add_splits() = std::move(splits);
          }
        }
      },
      [this, deployment, sources, first_lists, attempt = record_.attempt()](const std::optional<Error>& error) {
        if (!IsRunning(attempt)) return;
        first_lists_ = std::move(*first_lists);
        error ? OnFailure(*error) : Deploy(std::move(*deployment), *sources);
      });
}

void Job::Deploy(proto::Deployment deployment, const Sources& sources) {
  for (int node = 0; node < graph_.nodes_size(); ++node) {
    run_->outline.mutable_nodes(node)->set_listed_parallelism(deployment.restore(node).listed_parallelism());
  }
  if (record_.attempt() > 1) CloseListenersElsewhere();
  CrashPoint("before-deploy");
  attempt_->Deploy(std::move(deployment));
  for (const auto& source : sources) {
    if (source->discovery_interval_ms() > 0) DiscoverLater(source);
  }
}

void Job::DiscoverLater(std::shared_ptr<SourceCoordinator> source) {
  const int64_t delay_ms = source->discovery_interval_ms();
  services_.loop.PostAfter(delay_ms,
                           [this, weak = weak_from_this(), source = std::move(source), attempt = record_.attempt()] {
                             if (weak.expired() || !IsRunning(attempt)) return;
                             auto found = std::make_shared<std::vector<proto::NewSplits>>();
                             Offload(
                                 [this, source, found, job = id(), plugins = record_.plugins()] {
                                   const auto guarded = services_.plugins.Enter(job, plugins);
                                   *found = source->Discover();
                                 },
                                 [this, source, found, attempt](const std::optional<Error>& error) {
                                   if (!IsRunning(attempt)) return;
                                   if (error) return OnFailure(*error);
                                   for (proto::NewSplits& splits : *found) {
                                     proto::WorkerCommand command;
                                     const int subtask = splits.subtask();
                                     *command.mutable_add_splits() = std::move(splits);
                                     attempt_->SendToSubtask(subtask, std::move(command));
                                   }
                                   DiscoverLater(source);
                                 });
                           });
}

void Job::CloseListenersElsewhere() const {
  proto::WorkerCommand command;
  command.mutable_attempt()->set_job_id(id());
  command.set_close_listeners(true);
  for (const proto::WorkerInfo& worker : services_.workers.List()) {
    if (!run_ || !attempt_->Uses(worker.id())) services_.workers.Send(worker.id(), command);
  }
}

void Job::Redeploy() {
  if (!run_ || run_->wants_redeploy) return;
  if (settings_.overwrites) {
    if (attempt_->UsesLeavingWorker() && !run_->is_finishing) EndAttempt();
  } else if (SteadyMillis() >= redeploy_not_before_) {
    run_->wants_redeploy = true;
  }
  Advance();
}

void Job::OnEvent(int64_t worker, proto::WorkerEvent event) {
  if (!attempt_ || event.attempt().number() != attempt_->id().number()) return;
  if (event.has_released()) attempt_->OnReleased(worker);
  if (!run_) return Advance();

  if (event.has_task()) {
    attempt_->OnTaskReached(event.task().state());
    monitor_.OnMetrics(event.task().metrics());
  } else if (event.has_metrics()) {
    for (const proto::TaskMetrics& task : event.metrics().tasks()) monitor_.OnMetrics(task);
  } else if (event.has_ack()) {
    OnAck(std::move(*event.mutable_ack()));
  } else if (event.has_result()) {
    feed_->Add(std::move(*event.mutable_result()));
    ReturnResultCredits();
  } else if (event.has_source_watermark()) {
    for (const proto::WatermarkLimit& limit : run_->alignment.Observe(event.source_watermark())) {
      proto::WorkerCommand command;
      *command.mutable_limit_watermark() = limit;
      attempt_->Broadcast(std::move(command));
    }
  } else if (event.has_failure()) {
    OnFailure(Error(static_cast<Fault>(event.failure().fault()), event.failure().message()));
  }
  Advance();
}

void Job::ReturnResultCredits() {
  if (!run_) return;
  for (const int subtask : feed_->TakeCredits()) {
    proto::WorkerCommand command;
    command.set_result_taken_from(subtask);
    attempt_->SendToSubtask(subtask, std::move(command));
  }
}

void Job::OnWorkerLost(int64_t worker, const std::string& reason) {
  if (!attempt_ || !attempt_->Uses(worker)) return;
  attempt_->OnReleased(worker);
  if (run_) OnFailure(Error(Fault::kExternal, reason));
  Advance();
}

void Job::OnFailure(const Error& error) {
  if (error.fault() != Fault::kExternal) return FailForGood(error);
  const std::optional<int64_t> delay_ms = backoff_.OnFailure(SteadyMillis());
  if (!delay_ms) return FailForGood(error);
  LogWarning("job {} restarts in {} ms: {}", id(), *delay_ms, error.what());
  monitor_.OnFailure(error, true);
  HoldBack(*delay_ms);
  EndAttempt();
}

void Job::FailForGood(const Error& error) {
  LogWarning("job {} has failed: {}", id(), error.what());
  monitor_.OnFailure(error, false);
  Conclude(proto::FAILED);
}

void Job::EndAttempt() {
  if (!run_) return;
  run_.reset();
  attempt_->Release();
  release_deadline_ = SteadyMillis() + kReleaseTimeoutMs;
}

void Job::Conclude(proto::JobState outcome) {
  outcome_ = outcome;
  EndAttempt();
  Advance();
}

void Job::Cancel() {
  if (!outcome_) Conclude(proto::CANCELED);
  feed_->DropRows();
}

void Job::StoreEnd() {
  CloseListenersElsewhere();
  proto::JobRecord record = CurrentRecord();
  record.mutable_status()->set_state(*outcome_);
  record.mutable_status()->set_ended_at_ms(WallMillis());
  record.mutable_status()->set_slots(0);
  const bool keep_checkpoint = outcome_ != proto::FINISHED && !settings_.is_query;
  Store([this, record = std::move(record), keep_checkpoint] { storage_->End(record, keep_checkpoint); },
        [this](const std::optional<Error>& error) {
          if (error) LogWarning("job {} could not tidy its storage: {}", id(), error->what());
          LogInfo("job {} is {}", id(), proto::JobState_Name(*outcome_));
          monitor_.SetState(*outcome_);
          feed_->End(Status(), outcome_ != proto::CANCELED);
          while (!savepoints_.empty())
            AnswerSavepoint(Error(Fault::kUser, "the job ended before the savepoint was taken"));
          services_.reschedule();
        });
}

void Job::SetParallelism(int parallelism) {
  if (outcome_) Fail(Fault::kUser, "job {} has ended", id());
  if (settings_.overwrites) Fail(Fault::kUser, "an INSERT OVERWRITE takes no checkpoints, so it cannot be rescaled");
  record_.set_parallelism(parallelism);
  record_is_stale_ = true;
  redeploy_not_before_ = 0;
  if (attempt_ && ParallelismOn(attempt_->slots()) != attempt_->parallelism()) Redeploy();
  services_.reschedule();
  Advance();
}

void Job::Forget() {
  Store([this] { storage_->Forget(); }, [](const auto&) {});
}

}  // namespace millrace
