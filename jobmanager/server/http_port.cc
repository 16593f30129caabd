#include "jobmanager/server/http_port.h"

#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/http/server.h"
#include "common/rpc/addresses.h"
#include "jobmanager/job_manager.h"
#include "jobmanager/server/http_routes.h"
#include "jobmanager/server/logins.h"

namespace millrace {
namespace {

// A page of another site cannot know the token, but a proxy in front may add it to whatever a browser sends.
bool IsFromAnotherSite(const HttpCall& call) {
  if (const std::string site = call.Header("Sec-Fetch-Site"); !site.empty())
    return site != "same-origin" && site != "none";
  const std::string origin = call.Header("Origin");
  return !origin.empty() && origin != "https://" + call.Header("Host") && origin != "http://" + call.Header("Host");
}

// Decides who gets to which route.
class Gate {
 public:
  Gate(JobManager& job_manager, const std::string& token, const HttpPortOptions& options)
      : logins_(token),
        routes_(JobManagerRoutes(job_manager, logins_, job_manager.common_plugins())),
        uses_tls_(options.uses_tls),
        is_mutual_(!options.tls.authority.empty()) {}

  Logins& logins() { return logins_; }
  bool NeedsTls(bool is_loopback) const { return is_mutual_ || (uses_tls_ && !is_loopback); }

  void Handle(HttpCall& call) const {
    constexpr std::string_view kVersion = "/v1";
    if (call.path.starts_with(std::string(kVersion) + '/')) call.path.erase(0, kVersion.size());
    const HttpRoute* route = FindRoute(routes_, call);
    const HttpAccess access = route != nullptr ? route->access : HttpAccess::kToken;
    if (access == HttpAccess::kMonitoring) return Dispatch(routes_, call);

    const bool is_page = access == HttpAccess::kLogin && call.method == "GET";
    if (!call.is_encrypted && NeedsTls(call.is_from_loopback)) {
      if (is_page) call.AddHeader("Location", "https://" + call.Header("Host") + call.path);
      throw HttpError(is_page ? 307 : 403, "use https: plain HTTP here is only for health, metrics and discovery");
    }
    if (!is_page && IsFromAnotherSite(call)) throw HttpError(403, "pages of other sites may not call this API");
    if (access == HttpAccess::kToken && !logins_.Admits(call.Header("Authorization"), WallMillis())) {
      call.AddHeader("WWW-Authenticate", "Bearer");
      throw HttpError(401, "the request does not carry the cluster's token, as 'Authorization: Bearer TOKEN'");
    }
    Dispatch(routes_, call);
  }

 private:
  Logins logins_;
  const HttpRoutes routes_;
  const bool uses_tls_;
  const bool is_mutual_;
};

TlsContext TlsOf(const HttpPortOptions& options) {
  if (options.tls.certificate.empty() != options.tls.key.empty())
    Fail(Fault::kUser, "--http-cert and --http-key go together");
  if (!options.uses_tls) {
    if (options.tls.certificate.empty() && options.tls.authority.empty()) return nullptr;
    Fail(Fault::kUser, "--http-cert and --http-client-ca cannot be used with --http-tls off");
  }
  TlsFiles files = options.tls;
  if (files.certificate.empty()) {
    std::vector<std::string> hosts = IsLoopback(options.bind) ? std::vector<std::string>() : OwnHosts();
    hosts.insert(hosts.end(), {"localhost", "127.0.0.1", "::1", options.advertise, options.bind});
    std::erase_if(hosts, [](const std::string& host) { return host.empty() || IsWildcard(host); });
    files = KeepOwnCertificate(options.data_dir + "/http", hosts);
    files.authority = options.tls.authority;
  }
  ForbidToSql(files.key);
  return MakeServerTls(files);
}

}  // namespace

HttpPort OpenHttpPort(JobManager& job_manager, const std::string& token, const HttpPortOptions& options) {
  const TlsContext tls = TlsOf(options);
  const auto gate = std::make_shared<Gate>(job_manager, token, options);
  const int port = ServeHttp(options.bind, options.port, tls, [gate](HttpCall& call) { gate->Handle(call); });

  const std::string host = !options.advertise.empty() ? options.advertise
                           : IsWildcard(options.bind) ? OwnHosts().front()
                                                      : options.bind;
  const bool is_self_signed = options.tls.certificate.empty();
  const bool is_https = !is_self_signed || gate->NeedsTls(IsLoopback(options.bind));
  const std::string url = fmt::format("{}://{}/", is_https ? "https" : "http", HostAndPort(host, port));
  return {port, url, url + "#login=" + gate->logins().NewCode(WallMillis()),
          is_https && is_self_signed ? FingerprintOf(tls) : ""};
}

}  // namespace millrace
