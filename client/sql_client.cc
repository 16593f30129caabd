#include "client/sql_client.h"

#include "client/status_report.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/secrets.h"
#include "common/columns/batch_wire.h"
#include "common/expressions/expr_proto.h"
#include "common/rpc/cluster_api.h"
#include "jobmanager/job/status_text.h"
#include "jobmanager/sql/session.h"

namespace millrace {
namespace {

constexpr int64_t kLeaseMs = 15'000;
constexpr int64_t kPollMs = 100;

ResultShape ShapeOf(const proto::ExecuteReply& reply) {
  return {FromProto(reply.columns()), reply.time_zone(), reply.updates(), reply.job_id().empty() || reply.is_bounded(),
          reply.is_plain_text()};
}

proto::JobRef JobRef(const std::string& job_id) {
  proto::JobRef job;
  job.set_job(job_id);
  return job;
}

proto::SessionRef SessionRef(const std::string& id) {
  proto::SessionRef session;
  session.set_session(id);
  return session;
}

}  // namespace

SqlClient::SqlClient(ClusterApi& cluster, Options options) : cluster_(cluster), options_(std::move(options)) {
  proto::OpenSessionRequest request;
  request.mutable_settings()->insert(options_.settings.begin(), options_.settings.end());
  if (options_.is_remote) request.set_lease_ms(kLeaseMs);
  const proto::SessionRef opened = cluster_.OpenSession(request);
  session_ = opened.session();
  for (const std::string& notice : opened.notices()) Notify(notice);
  if (options_.is_remote) KeepSessionAlive();
}

SqlClient::~SqlClient() {
  lease_.Stop();
  try {
    cluster_.CloseSession(SessionRef(session_));
  } catch (const Error&) {
    // Its lease runs out instead.
  }
}

void SqlClient::KeepSessionAlive() {
  lease_.PostAfter(kLeaseMs / 5, [this] {
    try {
      cluster_.KeepSession(SessionRef(session_));
    } catch (const Error&) {
      // The next statement reports it.
    }
    KeepSessionAlive();
  });
}

void SqlClient::Notify(const std::string& notice) const {
  if (options_.on_notice) options_.on_notice(notice);
}

void SqlClient::AddPlugin(const std::string& path) {
  proto::AddPluginRequest request;
  request.set_session(session_);
  request.set_file_name(path.substr(path.rfind('/') + 1));
  request.set_content(ReadFile(LocalPath(path)));
  const proto::SessionRef added = cluster_.AddPlugin(request);
  for (const std::string& notice : added.notices()) Notify(notice);
}

void SqlClient::RunScript(std::string_view script) {
  for (const StatementText& statement : SplitScript(script)) Run(statement);
}

std::vector<std::string> SqlClient::FirstColumnOf(const std::string& statement) {
  proto::ExecuteRequest request;
  request.set_session(session_);
  request.set_sql(statement);
  const Batch rows = DecodeBatch(std::make_shared<std::string>(cluster_.Execute(request).rows()));
  std::vector<std::string> values;
  for (size_t row = 0; row < rows.rows; ++row) values.emplace_back(rows.columns[0]->text(row));
  return values;
}

bool SqlClient::Run(const StatementText& statement) {
  proto::ExecuteRequest request;
  request.set_session(session_);
  request.set_sql(statement.sql);
  request.set_line(statement.line);
  request.set_column(statement.column);
  if (options_.resumes) request.set_resume_key(history_hash_ = Sha256Hex(history_hash_ + statement.sql));

  const proto::ExecuteReply reply = cluster_.Execute(request);
  for (const std::string& notice : reply.notices()) Notify(notice);
  if (!reply.wants_plugin().empty()) AddPlugin(reply.wants_plugin());
  if (!reply.job_id().empty()) {
    FollowJob(reply);
    return true;
  }
  if (reply.columns().empty()) return false;
  const std::unique_ptr<ResultPrinter> printer = options_.make_printer(ShapeOf(reply));
  printer->Print(DecodeBatch(std::make_shared<std::string>(reply.rows())));
  printer->Finish(true);
  return true;
}

void SqlClient::FollowJob(const proto::ExecuteReply& reply) {
  if (reply.finished_before()) {
    return Notify(fmt::format("job {} has finished before; remove the data folder to run it again", reply.job_id()));
  }
  const bool is_query = !reply.columns().empty();
  if (!is_query && (options_.is_remote || !reply.is_bounded())) {
    Notify(fmt::format("job {} is submitted; its delivery is {}", reply.job_id(), reply.guarantee()));
  }
  if (!is_query && options_.is_remote && options_.on_submitted) options_.on_submitted(reply.job_id());
  if (!is_query && !reply.waits()) return;

  proto::JobStatus status;
  std::unique_ptr<ResultPrinter> printer;
  try {
    if (is_query) printer = options_.make_printer(ShapeOf(reply));
    status = AwaitJob(reply.job_id(), printer.get());
  } catch (const Interrupted&) {
    if (is_query || !options_.is_remote) {
      cluster_.Cancel(JobRef(reply.job_id()));
    } else {
      Notify(fmt::format("job {} goes on", reply.job_id()));
    }
    if (printer) printer->Finish(false);
    throw;
  }
  if (printer) printer->Finish(status.state() == proto::FINISHED);
  if (status.state() == proto::CANCELED) Fail(Fault::kUser, "job {} was cancelled", status.id());
  if (status.state() == proto::FAILED) {
    // Ctrl-C also reaches plugins' processes, and a closed pipe also fails a sink that prints.
    if (options_.poll && options_.poll(status.id())) throw Interrupted();
    const proto::Failure& failure = *status.failures().rbegin();
    Fail(static_cast<Fault>(failure.fault()), "the job failed: {}", failure.message());
  }
  if (!is_query || options_.summarizes_queries) Notify(ClosingSummary(status));
  for (const proto::Finding& finding : status.diagnosis()) {
    if (finding.kind() == proto::Finding::ROWS_LEFT_OUT) Notify(Sentence(finding));
  }
}

proto::JobStatus SqlClient::AwaitJob(const std::string& job_id, ResultPrinter* printer) {
  proto::FetchRequest request;
  request.set_job(job_id);
  request.set_wait_ms(kPollMs);
  while (true) {
    proto::FetchReply reply = cluster_.Fetch(request);
    for (std::string& batch : *reply.mutable_batches()) {
      printer->Print(DecodeBatch(std::make_shared<std::string>(std::move(batch))));
    }
    if (reply.has_ended()) return reply.ended();
    if (printer != nullptr) printer->Tick();
    if (options_.poll && options_.poll(job_id)) throw Interrupted();
  }
}

}  // namespace millrace
