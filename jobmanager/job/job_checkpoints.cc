// The part of Job that takes checkpoints and savepoints, one at a time.
#include "common/base/log.h"
#include "jobmanager/job/job.h"

namespace millrace {
namespace {

constexpr int64_t kRedeployRetryMs = 5000;

}  // namespace

std::future<void> Job::TakeSavepoint(std::string location, bool stop, bool drain) {
  if (outcome_) Fail(Fault::kUser, "job {} has ended", id());
  if (settings_.overwrites) Fail(Fault::kUser, "an INSERT OVERWRITE has no savepoints");
  if (!attempt_ && services_.workers.total_slots() == 0) {
    Fail(Fault::kUser, "job {} has no worker to run on; its last checkpoint is in {}", id(),
         record_.status().checkpoint_location());
  }
  savepoints_.push_back({std::move(location), stop, drain, {}});
  std::future<void> done = savepoints_.back().done.get_future();
  Advance();
  return done;
}

void Job::AnswerSavepoint(const std::optional<Error>& error) {
  std::promise<void>& done = savepoints_.front().done;
  error ? done.set_exception(std::make_exception_ptr(*error)) : done.set_value();
  savepoints_.pop_front();
}

std::optional<Job::Purpose> Job::DueCheckpoint() {
  if (run_->only_publishes) return Purpose::kFinal;
  if (!savepoints_.empty()) return Purpose::kSavepoint;
  if (attempt_->AllReached(proto::TaskUpdate::INPUT_ENDED)) return Purpose::kFinal;
  if (run_->wants_redeploy) return Purpose::kRedeploy;
  if (run_->must_resume || feed_->wants_checkpoint()) return Purpose::kPeriodic;
  if (settings_.checkpoint_interval_ms == 0) return std::nullopt;
  if (SteadyMillis() >= next_checkpoint_at_) return Purpose::kPeriodic;
  AdvanceAt(next_checkpoint_at_);
  return std::nullopt;
}

void Job::AdvanceCheckpoints() {
  if (run_->pending) {
    const int64_t deadline = run_->pending->started_at() + settings_.checkpoint_timeout_ms;
    const bool input_ended = attempt_->AllReached(proto::TaskUpdate::INPUT_ENDED);
    if (input_ended && (run_->purpose == Purpose::kPeriodic || run_->purpose == Purpose::kRedeploy)) {
      run_->pending.reset();  // The final one covers it.
    } else if (run_->pending->is_whole()) {
      return Commit();
    } else if (SteadyMillis() < deadline) {
      return AdvanceAt(deadline);
    } else {
      OnCheckpointFailed(*std::exchange(run_->pending, nullptr), run_->purpose,
                         Error(Fault::kExternal, "it took longer than 'execution.checkpointing.timeout'"));
      return Advance();
    }
  }
  if (const std::optional<Purpose> purpose = DueCheckpoint()) Trigger(*purpose);
}

void Job::Trigger(Purpose purpose) {
  const bool stops = run_->only_publishes || (purpose == Purpose::kSavepoint && savepoints_.front().stop);
  const bool drains = purpose == Purpose::kSavepoint && savepoints_.front().drain;
  run_->purpose = purpose;
  run_->pending = std::make_shared<PendingCheckpoint>(run_->outline, ++last_checkpoint_, attempt_->tasks());
  run_->pending->manifest().set_stops_job(stops);
  if (drains) run_->pending->manifest().set_drained(true);
  run_->must_resume = stops || purpose == Purpose::kRedeploy;
  next_checkpoint_at_ = SteadyMillis() + settings_.checkpoint_interval_ms;

  proto::WorkerCommand command;
  command.mutable_trigger()->set_checkpoint(last_checkpoint_);
  command.mutable_trigger()->set_then_pause(run_->must_resume);
  command.mutable_trigger()->set_is_savepoint(purpose == Purpose::kSavepoint);
  command.mutable_trigger()->set_drain_first(drains);
  command.mutable_trigger()->set_stops_job(stops);
  attempt_->Broadcast(std::move(command));
  AdvanceAt(SteadyMillis() + settings_.checkpoint_timeout_ms);
}

void Job::OnAck(proto::CheckpointAck ack) {
  if (!run_->pending || run_->pending->id() != ack.checkpoint()) return;
  if (ack.declined().empty()) return run_->pending->Acknowledge(std::move(ack));
  const std::shared_ptr<PendingCheckpoint> declined = std::exchange(run_->pending, nullptr);
  if (!ack.superseded()) OnCheckpointFailed(*declined, run_->purpose, Error(Fault::kExternal, ack.declined()));
}

void Job::Commit() {
  const std::shared_ptr<PendingCheckpoint> checkpoint = std::exchange(run_->pending, nullptr);
  const Purpose purpose = run_->purpose;
  if (purpose == Purpose::kFinal && !checkpoint->HasUnpublishedOutput()) return OnCommitted(*checkpoint, purpose);

  const std::string savepoint = purpose == Purpose::kSavepoint ? savepoints_.front().location : "";
  Store(
      [this, checkpoint, savepoint] {
        // First, since a job cannot go on from a drained checkpoint whose savepoint has failed.
        if (!savepoint.empty()) storage_->WriteSavepoint(checkpoint->manifest(), savepoint);
        storage_->Commit(checkpoint->manifest());
      },
      [this, checkpoint, purpose](const std::optional<Error>& error) {
        if (error) return OnCheckpointFailed(*checkpoint, purpose, *error);
        OnCommitted(*checkpoint, purpose);
        if (purpose == Purpose::kFinal) return;
        Store([this] { storage_->RemoveUnusedFiles(); },
              [this](const std::optional<Error>& failure) {
                if (failure) LogWarning("job {} could not remove old checkpoint files: {}", id(), failure->what());
              });
      });
}

void Job::OnCommitted(const PendingCheckpoint& checkpoint, Purpose purpose) {
  proto::CheckpointStatus status = checkpoint.Status("");
  if (purpose == Purpose::kSavepoint) status.set_savepoint(savepoints_.front().location);
  monitor_.OnCheckpoint(std::move(status));
  if (!graph_.batch_mode()) monitor_.OnPublished(checkpoint.manifest());
  feed_->Commit(checkpoint.id());
  next_checkpoint_at_ = std::max(next_checkpoint_at_, SteadyMillis() + settings_.checkpoint_pause_ms);
  const bool is_last = purpose == Purpose::kFinal || (purpose == Purpose::kSavepoint && savepoints_.front().stop);
  if (purpose == Purpose::kSavepoint) AnswerSavepoint(std::nullopt);

  // A batch job's output appears all at once.
  if (attempt_ && (is_last || !graph_.batch_mode())) {
    proto::WorkerCommand command;
    command.mutable_completed()->set_checkpoint(checkpoint.id());
    command.mutable_completed()->set_is_last(is_last);
    attempt_->Broadcast(std::move(command));
  }
  if (!run_) return;
  run_->is_finishing = is_last;
  if (purpose == Purpose::kRedeploy) EndAttempt();
}

void Job::OnCheckpointFailed(const PendingCheckpoint& checkpoint, Purpose purpose, const Error& error) {
  const std::string message = fmt::format("checkpoint {} failed: {}", checkpoint.id(), error.what());
  LogWarning("job {}: {}", id(), message);
  monitor_.OnCheckpoint(checkpoint.Status(error.what()));
  const bool drained = purpose == Purpose::kSavepoint && savepoints_.front().drain;
  if (purpose == Purpose::kSavepoint) AnswerSavepoint(Error(error.fault(), message));
  if (!run_) return;
  // Only a restore takes back the last watermark.
  if (purpose == Purpose::kFinal || drained) return OnFailure(Error(Fault::kExternal, message));
  if (purpose != Purpose::kRedeploy) return;
  run_->wants_redeploy = false;
  redeploy_not_before_ = SteadyMillis() + kRedeployRetryMs;
  services_.loop.PostAfter(kRedeployRetryMs, services_.reschedule);
}

}  // namespace millrace
