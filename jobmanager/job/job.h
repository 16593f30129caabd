#pragma once

#include <deque>
#include <future>

#include "common/base/background.h"
#include "common/base/event_loop.h"
#include "jobmanager/checkpoints/job_storage.h"
#include "jobmanager/checkpoints/pending_checkpoint.h"
#include "jobmanager/job/attempt.h"
#include "jobmanager/job/job_monitor.h"
#include "jobmanager/job/plugin_guard.h"
#include "jobmanager/job/restart_backoff.h"
#include "jobmanager/job/result_feed.h"
#include "jobmanager/job/watermark_alignment.h"
#include "jobmanager/scheduler/slot_shares.h"

namespace millrace {

class SourceCoordinator;

// What jobs use of their JobManager. It outlives them.
struct JobServices {
  EventLoop& loop;
  Background& background;
  Workers& workers;
  PluginGuard& plugins;
  // Something has changed that may let slots be shared otherwise. Does not call back at once.
  std::function<void()> reschedule;
  bool is_embedded;
};

// A job from its submission to its end: its attempts, checkpoints and failures. For the JobManager's loop.
//
// Events only record what has happened. Advance then takes the one step that follows, so that the order of events does
// not matter. No step is taken while something is being stored. job.cc has the life cycle, job_checkpoints.cc the rest.
class Job : public std::enable_shared_from_this<Job> {
 public:
  // The record is stored already.
  Job(const JobServices& services, proto::JobRecord record, proto::JobGraph graph, std::unique_ptr<JobStorage> storage);

  const std::string& id() const { return record_.status().id(); }
  const std::string& name() const { return settings_.name; }
  const proto::JobRecord& record() const { return record_; }
  const proto::JobGraph& graph() const { return graph_; }
  const JobSettings& settings() const { return settings_; }
  proto::JobStatus Status() const;
  bool has_ended() const { return monitor_.state() >= proto::FINISHED; }
  int64_t ended_at_ms() const { return monitor_.ended_at_ms(); }
  const std::shared_ptr<ResultFeed>& feed() const { return feed_; }

  // For the scheduler.
  bool wants_slots() const { return !outcome_; }
  SlotWish wish() const;
  const Attempt* attempt() const { return attempt_.get(); }
  bool can_start() const;
  void HoldBack(int64_t delay_ms);
  void Start(int slots);
  // Ends the attempt through a checkpoint, so that the next one repeats nothing.
  void Redeploy();

  void OnEvent(int64_t worker, proto::WorkerEvent event);
  void OnWorkerLost(int64_t worker, const std::string& reason);
  // The client has fetched rows.
  void ReturnResultCredits();

  // For users. They throw Error(kUser) where the job cannot do it.
  void Cancel();
  void FailForGood(const Error& error);
  void SetParallelism(int parallelism);
  std::future<void> TakeSavepoint(std::string location, bool stop, bool drain);
  // After it has ended.
  void Forget();

 private:
  enum class Purpose { kPeriodic, kRedeploy, kSavepoint, kFinal };
  struct SavepointOrder {
    std::string location;
    bool stop;
    bool drain;
    std::promise<void> done;
  };
  // What lasts as long as one attempt, besides the Attempt.
  struct Run {
    proto::Manifest outline;
    WatermarkAlignment alignment;
    bool only_publishes = false;
    bool wants_redeploy = false;
    bool must_resume = false;  // The sources are paused for a checkpoint that has failed.
    bool is_finishing = false;
    std::shared_ptr<PendingCheckpoint> pending;
    Purpose purpose = Purpose::kPeriodic;
  };
  using Sources = std::vector<std::shared_ptr<SourceCoordinator>>;
  using Then = std::function<void(const std::optional<Error>&)>;

  void Advance();
  void AdvanceAt(int64_t steady_ms);
  // Runs `work` in the background, then `then` on the loop.
  void Offload(std::function<void()> work, Then then);
  // The same for work on `storage_`, which nothing else touches meanwhile.
  void Store(std::function<void()> work, Then then);
  bool IsRunning(int attempt) const { return run_ && record_.attempt() == attempt; }
  proto::JobRecord CurrentRecord() const;

  std::vector<int> ParallelismOn(int slots) const;
  void FindSplits();
  void Deploy(proto::Deployment deployment, const Sources& sources);
  void DiscoverLater(std::shared_ptr<SourceCoordinator> source);
  void CloseListenersElsewhere() const;
  void OnFailure(const Error& error);
  void EndAttempt();
  void Conclude(proto::JobState outcome);
  void StoreEnd();

  std::optional<Purpose> DueCheckpoint();
  void AdvanceCheckpoints();
  void Trigger(Purpose purpose);
  void OnAck(proto::CheckpointAck ack);
  void Commit();
  void OnCommitted(const PendingCheckpoint& checkpoint, Purpose purpose);
  void OnCheckpointFailed(const PendingCheckpoint& checkpoint, Purpose purpose, const Error& error);
  void AnswerSavepoint(const std::optional<Error>& error);

  const JobServices& services_;
  proto::JobRecord record_;
  const proto::JobGraph graph_;
  const JobSettings settings_;
  const std::unique_ptr<JobStorage> storage_;
  const std::shared_ptr<ResultFeed> feed_;
  JobMonitor monitor_;
  RestartBackoff backoff_;

  std::unique_ptr<Attempt> attempt_;
  std::unique_ptr<Run> run_;  // Until the attempt is released.
  std::vector<proto::Slot> last_slots_;
  std::map<int, proto::NodeCheckpoint> first_lists_;  // By source node.
  std::optional<proto::JobState> outcome_;
  bool storing_ = false;
  bool record_is_stale_ = false;
  std::deque<SavepointOrder> savepoints_;
  int64_t last_checkpoint_ = 0;

  // By SteadyMillis.
  int64_t start_not_before_ = 0;
  int64_t redeploy_not_before_ = 0;
  int64_t release_deadline_ = 0;
  int64_t next_checkpoint_at_ = 0;
  int64_t advance_at_ = kEndOfTime;
};

}  // namespace millrace
