// Flink's savepoints are asynchronous: a POST gives a request id, which the client polls.
#include <list>

#include "common/base/background.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "jobmanager/rest/flink_shapes.h"
#include "jobmanager/rest/routes.h"

namespace millrace::rest {
namespace {

constexpr size_t kIdBytes = 16;
constexpr int kMostInProgress = 64;
constexpr size_t kMostRemembered = 1000;

class Savepoints {
 public:
  explicit Savepoints(ClusterApi& cluster) : cluster_(cluster) {}

  void Trigger(HttpCall& call, bool is_stop) {
    const char* folder_key = is_stop ? "targetDirectory" : "target-directory";
    const char* flag_key = is_stop ? "drain" : "cancel-job";
    proto::SavepointRequest request;
    request.set_job(JobOf(cluster_, call).id());
    const Json body = ReadObject(call);
    CheckKeys(body, {folder_key, flag_key, "formatType", "triggerId"});
    const bool flag = Member(body, flag_key, false);
    request.set_folder(Member(body, folder_key, "").get<std::string>());
    request.set_stop(is_stop || flag);
    request.set_drain(is_stop && flag);
    const std::string id = AsciiLower(Member(body, "triggerId", RandomHex(kIdBytes)).get<std::string>());
    if (id.size() != 2 * kIdBytes || id.find_first_not_of("0123456789abcdef") != std::string::npos) {
      Fail(Fault::kUser, "'triggerId' must be {} hexadecimal digits", 2 * kIdBytes);
    }
    Start(id, request);
    ReplyJson(call, 202, {{"request-id", id}});
  }

  void Show(HttpCall& call) {
    const std::string job = JobOf(cluster_, call).id();
    const std::string id = AsciiLower(call.parameters.at("request"));
    std::unique_lock lock(mutex_);
    const Operation* operation = Find(job, id);
    if (operation == nullptr)
      throw HttpError(404, fmt::format("job {} has no savepoint request '{}'", job, Excerpt(id)));
    const Json result = operation->result;
    lock.unlock();
    ReplyJson(call, 200, {{"status", {{"id", result.is_null() ? "IN_PROGRESS" : "COMPLETED"}}}, {"operation", result}});
  }

 private:
  struct Operation {
    std::string job;
    std::string id;
    Json result;  // Null while it is in progress.
  };

  const Operation* Find(const std::string& job, const std::string& id) const {
    const auto found =
        std::ranges::find_if(operations_, [&](const Operation& known) { return known.job == job && known.id == id; });
    return found == operations_.end() ? nullptr : &*found;
  }

  // A request that is repeated with the same id takes no second savepoint.
  void Start(const std::string& id, const proto::SavepointRequest& request) {
    const auto is_done = [](const Operation& operation) { return !operation.result.is_null(); };
    const std::lock_guard lock(mutex_);
    if (Find(request.job(), id) != nullptr) return;
    if (std::ssize(operations_) - std::ranges::count_if(operations_, is_done) >= kMostInProgress) {
      throw HttpError(429, fmt::format("{} savepoints are in progress already", kMostInProgress));
    }
    if (operations_.size() == kMostRemembered) operations_.erase(std::ranges::find_if(operations_, is_done));
    Operation& operation = operations_.emplace_back(Operation{request.job(), id, {}});
    background_.Run([this, request, &operation] {
      Json result;
      try {
        result["location"] = cluster_.Savepoint(request).location();
      } catch (...) {
        result = {{"failure-cause", FailureCause(CurrentError())}};
      }
      const std::lock_guard done(mutex_);
      operation.result = std::move(result);
    });
  }

  ClusterApi& cluster_;
  std::mutex mutex_;
  std::list<Operation> operations_;  // Oldest first.
  Background background_;
};

}  // namespace

HttpRoutes SavepointRoutes(ClusterApi& cluster) {
  const auto savepoints = std::make_shared<Savepoints>(cluster);
  return {{"POST", "/jobs/{job}/savepoints", [savepoints](HttpCall& call) { savepoints->Trigger(call, false); }},
          {"POST", "/jobs/{job}/stop", [savepoints](HttpCall& call) { savepoints->Trigger(call, true); }},
          {"GET", "/jobs/{job}/savepoints/{request}", [savepoints](HttpCall& call) { savepoints->Show(call); }}};
}

}  // namespace millrace::rest
