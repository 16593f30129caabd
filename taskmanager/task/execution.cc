#include "taskmanager/task/execution.h"

#include <filesystem>

#include "common/base/memory_guard.h"

namespace millrace {
namespace {

// Each is a thread, and a process that can start no more would fail its other jobs.
constexpr size_t kMostTasks = 8192;
// Every barrier and watermark crosses each of them.
constexpr size_t kMostChannels = 500'000;

}  // namespace

Execution::Execution(TaskEnvironment environment, Network* network)
    : environment_(std::move(environment)), network_(network) {
  const MemoryGuard guard("setting up the job", kMaxWorkingBytes);
  const proto::Deployment& deployment = environment_.deployment;
  for (int vertex = 0; vertex < deployment.parallelism_size(); ++vertex) {
    for (int subtask = 0; subtask < deployment.parallelism(vertex); ++subtask) {
      if (SlotOf(subtask).worker() != deployment.worker()) continue;
      if (tasks_.size() == kMostTasks) {
        Fail(Fault::kUser, "the job needs more than {} tasks on one worker: lower its parallelism, or split it up",
             kMostTasks);
      }
      tasks_[{vertex, subtask}] = std::make_unique<Task>(environment_, vertex, subtask);
    }
  }
  uint64_t edges = 0;
  for (const proto::Node& node : deployment.graph().nodes()) {
    for (const proto::Input& edge : node.inputs()) {
      if (deployment.graph().nodes(edge.node()).vertex() != node.vertex()) ConnectEdge(node, edge, edges++);
      if (data_ends_.size() > kMostChannels) {
        Fail(Fault::kUser, "the job's shuffles need more than {} channels into one worker: lower its parallelism",
             kMostChannels);
      }
    }
  }
}

const proto::Slot& Execution::SlotOf(int subtask) const {
  return environment_.deployment.slots(subtask % environment_.deployment.slots_size());
}

Task* Execution::FindTask(int vertex, int subtask) const {
  const auto found = tasks_.find({vertex, subtask});
  return found == tasks_.end() ? nullptr : found->second.get();
}

bool Execution::HasNoSplit(int vertex, int subtask) const {
  const auto& nodes = environment_.graph().nodes();
  const auto head = std::ranges::find(nodes, vertex, &proto::Node::vertex);
  return head->source().has_watermarking() &&
         std::ranges::none_of(environment_.deployment.splits(), [&](const proto::NewSplits& splits) {
           return splits.node() == head - nodes.begin() && splits.subtask() == subtask;
         });
}

MessageSink Execution::SinkTo(int subtask, uint64_t channel) {
  const proto::Slot& slot = SlotOf(subtask);
  if (slot.worker() == environment_.deployment.worker()) {
    return [this, channel](Message message) { Receive(channel, std::move(message)); };
  }
  std::unique_ptr<Outbox>& outbox = outboxes_[slot.worker()];
  if (!outbox) {
    outbox = network_->Connect(slot, environment_.attempt,
                               [this](const Error& error) { ReportFailure(environment_, error); });
  }
  return [outbox = outbox.get(), channel](Message message) { outbox->Send(channel, std::move(message)); };
}

void Execution::ConnectEdge(const proto::Node& consumer, const proto::Input& edge, uint64_t edge_number) {
  const int from_vertex = environment_.graph().nodes(edge.node()).vertex();
  const int producers = environment_.deployment.parallelism(from_vertex);
  const int consumers = environment_.deployment.parallelism(consumer.vertex());
  const bool pointwise = edge.routing() == proto::Input::FORWARD && producers == consumers;
  for (int from = 0; from < producers; ++from) {
    const bool has_no_split = HasNoSplit(from_vertex, from);
    Task* sender = FindTask(from_vertex, from);
    Router* router = sender != nullptr ? &sender->runner(edge.node()).AddRouter(edge) : nullptr;
    for (int to = pointwise ? from : 0; to < (pointwise ? from + 1 : consumers); ++to) {
      const uint64_t channel = edge_number << 32 | from << 16 | to;
      if (sender != nullptr) {
        const size_t output = sender->mailbox().AddOutput();
        router->AddTarget(output, SinkTo(to, channel));
        credit_ends_[channel] = [sender, output](const Message& credit) {
          sender->mailbox().AddCredits(output, static_cast<int>(credit.value));
        };
      }
      if (Task* receiver = FindTask(consumer.vertex(), to)) {
        const size_t input = receiver->AddInput(edge.port(), has_no_split, [sink = SinkTo(from, channel)](int credits) {
          sink({Message::Kind::kCredit, credits});
        });
        data_ends_[channel] = [receiver, input](Message message) {
          receiver->mailbox().Deliver(input, std::move(message));
        };
      }
    }
  }
}

void Execution::Receive(uint64_t channel, Message message) {
  const auto& ends = message.kind == Message::Kind::kCredit ? credit_ends_ : data_ends_;
  const auto end = ends.find(channel);
  if (end == ends.end()) Fail(Fault::kExternal, "another worker sent to a channel that this one does not have");
  end->second(std::move(message));
}

void Execution::Start(std::function<void(const proto::Deployment&)> prepare) {
  supervisor_ = std::thread([this, prepare = std::move(prepare)] {
    std::vector<std::jthread> threads;
    try {
      std::filesystem::create_directories(environment_.scratch_folder);
      prepare(environment_.deployment);
      for (const auto& [place, task] : tasks_) threads.emplace_back(&Task::Run, task.get());
    } catch (...) {
      ReportFailure(environment_, CurrentError());
    }
  });
}

void Execution::Handle(const proto::WorkerCommand& command) {
  for (const auto& [place, task] : tasks_) task->Handle(command);
}

proto::MetricsReport Execution::Metrics() const {
  proto::MetricsReport report;
  for (const auto& [place, task] : tasks_) *report.add_tasks() = task->Metrics();
  return report;
}

void Execution::Cancel() {
  for (const auto& [place, task] : tasks_) task->Cancel();
}

void Execution::Join() {
  supervisor_.join();
  outboxes_.clear();
  for (const auto& [place, task] : tasks_) task->StopUploads();
  std::error_code ignored;
  std::filesystem::remove_all(environment_.scratch_folder, ignored);
}

}  // namespace millrace
