#pragma once

#include <thread>
#include <unordered_map>

#include "taskmanager/exchange/network.h"
#include "taskmanager/task/task.h"

namespace millrace {

// One attempt of one job on this worker: its tasks, and the channels between them and to other workers. Thread-safe.
class Execution {
 public:
  // `network` may be nullptr if every slot is this worker's.
  Execution(TaskEnvironment environment, Network* network);

  // Starts the tasks, after `prepare`, which runs in the background as it may fetch plugins.
  void Start(std::function<void(const proto::Deployment&)> prepare);
  void Handle(const proto::WorkerCommand& command);
  // From another worker. Throws Error(kExternal) for an unknown channel.
  void Receive(uint64_t channel, Message message);
  proto::MetricsReport Metrics() const;

  void Cancel();
  // After Cancel: waits for the tasks, and closes the connections.
  void Join();

  const TaskEnvironment& environment() const { return environment_; }

 private:
  const proto::Slot& SlotOf(int subtask) const;
  // nullptr if it runs on another worker.
  Task* FindTask(int vertex, int subtask) const;
  // Such a source holds no watermark back. Were that left for it to say, which rows are late would depend on how soon.
  bool HasNoSplit(int vertex, int subtask) const;
  MessageSink SinkTo(int subtask, uint64_t channel);
  void ConnectEdge(const proto::Node& consumer, const proto::Input& edge, uint64_t edge_number);

  const TaskEnvironment environment_;
  Network* const network_;
  std::map<std::pair<int, int>, std::unique_ptr<Task>> tasks_;  // By vertex and subtask.
  // This worker's ends of channels: one that takes data, and one that takes credits.
  std::unordered_map<uint64_t, MessageSink> data_ends_;
  std::unordered_map<uint64_t, MessageSink> credit_ends_;
  std::map<int64_t, std::unique_ptr<Outbox>> outboxes_;  // By worker.
  std::thread supervisor_;
};

}  // namespace millrace
