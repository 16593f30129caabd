#include <absl/cleanup/cleanup.h>

#include <atomic>

#include "common/base/text.h"
#include "jobmanager/rest/json.h"
#include "jobmanager/rest/routes.h"
#include "jobmanager/rest/script_run.h"

namespace millrace::rest {
namespace {

constexpr size_t kLargestScript = 16 << 20;
constexpr size_t kLargestPlugin = 128 << 20;
// Fewer than the port's connections, so that endless queries leave room for probes and for cancelling.
constexpr int kMostScripts = 128;
constexpr int64_t kLeaseMs = 60 * 60'000;

// The one that the parameter "session" names, with its lease renewed.
proto::SessionRef SessionOf(ClusterApi& cluster, const HttpCall& call) {
  proto::SessionRef session;
  session.set_session(call.parameters.at("session"));
  try {
    cluster.KeepSession(session);
  } catch (const Error& error) {
    throw HttpError(404, error.what());
  }
  return session;
}

void ReplySession(HttpCall& call, const proto::SessionRef& session) {
  ReplyJson(call, 200,
            {{"session", session.session()},
             {"notices", std::vector<std::string>(session.notices().begin(), session.notices().end())}});
}

void RunIn(ClusterApi& cluster, const proto::SessionRef& session, HttpCall& call) {
  const std::string& values = call.parameters["values"];
  if (!values.empty() && values != "json" && values != "text") Fail(Fault::kUser, "'values' is 'json' or 'text'");
  if (AsciiLower(call.Header("Content-Type")).starts_with("application/json")) {
    throw HttpError(415, "the body is the SQL itself, and not JSON");
  }
  static std::atomic<int> scripts = 0;
  const absl::Cleanup leave = [] { --scripts; };
  if (++scripts > kMostScripts) throw HttpError(429, fmt::format("{} scripts are running already", kMostScripts));
  RunScript(cluster, session, call.ReadBody(kLargestScript), values == "text", call);
}

void RunAlone(ClusterApi& cluster, HttpCall& call) {
  const proto::SessionRef session = cluster.OpenSession({});
  const absl::Cleanup close = [&] { cluster.CloseSession(session); };
  RunIn(cluster, session, call);
}

void RunInSession(ClusterApi& cluster, HttpCall& call) { RunIn(cluster, SessionOf(cluster, call), call); }

void OpenSession(ClusterApi& cluster, HttpCall& call) {
  const Json body = ReadObject(call);
  CheckKeys(body, {"settings"});
  const Json settings = Member(body, "settings", Json::object());
  proto::OpenSessionRequest request;
  request.set_lease_ms(kLeaseMs);
  for (auto setting = settings.begin(); setting != settings.end(); ++setting) {
    (*request.mutable_settings())[setting.key()] = Member(settings, setting.key(), "").get<std::string>();
  }
  ReplySession(call, cluster.OpenSession(request));
}

void KeepSession(ClusterApi& cluster, HttpCall& call) { ReplySession(call, SessionOf(cluster, call)); }

void CloseSession(ClusterApi& cluster, HttpCall& call) {
  cluster.CloseSession(SessionOf(cluster, call));
  ReplyJson(call, 200, Json::object());
}

void AddPlugin(ClusterApi& cluster, HttpCall& call) {
  proto::AddPluginRequest request;
  request.set_session(SessionOf(cluster, call).session());
  request.set_file_name(call.parameters.at("file"));
  request.set_content(call.ReadBody(kLargestPlugin));
  ReplySession(call, cluster.AddPlugin(request));
}

}  // namespace

HttpRoutes SqlRoutes(ClusterApi& cluster) {
  const auto bound = [&](void (*handler)(ClusterApi&, HttpCall&)) {
    return std::bind_front(handler, std::ref(cluster));
  };
  return {{"POST", "/sql", bound(RunAlone)},
          {"POST", "/sessions", bound(OpenSession)},
          {"DELETE", "/sessions/{session}", bound(CloseSession)},
          {"POST", "/sessions/{session}/heartbeat", bound(KeepSession)},
          {"POST", "/sessions/{session}/sql", bound(RunInSession)},
          {"PUT", "/sessions/{session}/plugins/{file}", bound(AddPlugin)}};
}

}  // namespace millrace::rest
