#include "jobmanager/rest/script_run.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/columns/batch_wire.h"
#include "common/expressions/expr_proto.h"
#include "common/values/value_json.h"
#include "jobmanager/job/status_text.h"
#include "jobmanager/rest/json.h"
#include "jobmanager/sql/session.h"

namespace millrace::rest {
namespace {

constexpr std::string_view kLinesType = "application/x-ndjson; charset=utf-8";
constexpr int64_t kPollMs = 200;
// Proxies close a connection that stays silent.
constexpr int64_t kLongestSilenceMs = 15'000;

Json Describe(const StatementText& statement, const proto::ExecuteReply& reply, const Schema& schema) {
  Json columns = Json::array();
  for (const Field& field : schema) columns.push_back({{"name", field.name}, {"type", field.type.ToString()}});
  const bool has_job = !reply.job_id().empty();
  return {{"line", statement.line},
          {"column", statement.column},
          {"notices", std::vector<std::string>(reply.notices().begin(), reply.notices().end())},
          {"job", has_job ? Json(reply.job_id()) : Json()},
          {"guarantee", has_job ? Json(reply.guarantee()) : Json()},
          {"columns", columns},
          {"updates", reply.updates()},
          {"bounded", !has_job || reply.is_bounded()},
          {"plain-text", reply.is_plain_text()}};
}

class ScriptRun {
 public:
  ScriptRun(ClusterApi& cluster, const proto::SessionRef& session, bool values_as_text, HttpCall& call)
      : cluster_(cluster), session_(session), values_as_text_(values_as_text), call_(call) {}

  void Run(std::string_view script) {
    const std::vector<StatementText> statements = SplitScript(script);
    if (statements.empty()) Fail(Fault::kUser, "the body has no SQL statement");
    for (const StatementText& statement : statements) Execute(statement);
    unsent_ += LineOf({{"done", {{"statements", statements.size()}}}});
    Send();
  }

 private:
  void Execute(const StatementText& statement) {
    proto::ExecuteRequest request;
    request.set_session(session_.session());
    request.set_sql(statement.sql);
    request.set_line(statement.line);
    request.set_column(statement.column);
    const proto::ExecuteReply reply = cluster_.Execute(request);
    if (!reply.wants_plugin().empty()) {
      Fail(Fault::kUser,
           "line {}: '{}' is a file of the client; send it with PUT /sessions/{{session}}/plugins/{{file}}",
           statement.line, Excerpt(reply.wants_plugin()));
    }
    schema_ = FromProto(reply.columns());
    unsent_ += LineOf({{"statement", Describe(statement, reply, schema_)}});
    if (!schema_.empty()) values_.emplace(TimeZone::Named(reply.time_zone()));
    if (!reply.job_id().empty()) return FollowJob(reply);
    if (!schema_.empty()) AppendRows(reply.rows());
    if (!schema_.empty() || sent_at_ != 0) Send();
  }

  void FollowJob(const proto::ExecuteReply& reply) {
    proto::JobRef job;
    job.set_job(reply.job_id());
    try {
      Send();
      if (!schema_.empty() || reply.waits()) End(AwaitJob(reply.job_id()));
    } catch (const Error&) {
      if (!schema_.empty()) cluster_.Cancel(job);
      throw;
    }
  }

  proto::JobStatus AwaitJob(const std::string& job) {
    proto::FetchRequest request;
    request.set_job(job);
    request.set_wait_ms(kPollMs);
    while (true) {
      proto::FetchReply reply = cluster_.Fetch(request);
      for (std::string& batch : *reply.mutable_batches()) {
        AppendRows(std::move(batch));
        Send();
      }
      if (reply.has_ended()) return reply.ended();
      if (call_.IsAbandoned()) Fail(Fault::kUser, "the client has hung up");
      cluster_.KeepSession(session_);
      if (SteadyMillis() - sent_at_ < kLongestSilenceMs) continue;
      unsent_ += LineOf({{"waiting", {{"job", job}}}});
      Send();
    }
  }

  void End(const proto::JobStatus& job) {
    if (job.state() == proto::CANCELED) Fail(Fault::kUser, "job {} was cancelled", job.id());
    if (job.state() == proto::FAILED) {
      const proto::Failure& failure = *job.failures().rbegin();
      Fail(static_cast<Fault>(failure.fault()), "the job failed: {}", failure.message());
    }
    Json notices = Json::array();
    for (const proto::Finding& finding : job.diagnosis()) {
      if (finding.kind() == proto::Finding::ROWS_LEFT_OUT) notices.push_back(Sentence(finding));
    }
    unsent_ += LineOf({{"finished", {{"job", job.id()}, {"notices", notices}}}});
    Send();
  }

  void AppendRows(std::string encoded) {
    const Batch batch = DecodeBatch(std::make_shared<std::string>(std::move(encoded)));
    for (size_t row = 0; row < batch.rows; ++row) {
      unsent_.append(R"({"op":")").append(ShortName(batch.change(row))).append(R"(","row":[)");
      for (size_t index = 0; index < schema_.size(); ++index) {
        if (index > 0) unsent_ += ',';
        values_as_text_ ? values_->AppendAsString(schema_[index].type, *batch.columns[index], row, unsent_)
                        : values_->Append(schema_[index].type, *batch.columns[index], row, unsent_);
      }
      unsent_ += "]}\n";
    }
  }

  void Send() {
    call_.Stream(kLinesType, unsent_);
    unsent_.clear();
    sent_at_ = SteadyMillis();
  }

  ClusterApi& cluster_;
  const proto::SessionRef& session_;
  const bool values_as_text_;
  HttpCall& call_;
  std::string unsent_;
  int64_t sent_at_ = 0;
  // Of the current statement.
  Schema schema_;
  std::optional<JsonValuePrinter> values_;
};

}  // namespace

void RunScript(ClusterApi& cluster, const proto::SessionRef& session, std::string_view script, bool values_as_text,
               HttpCall& call) {
  ScriptRun(cluster, session, values_as_text, call).Run(script);
}

}  // namespace millrace::rest
