#include <gmock/gmock.h>

#include <filesystem>

#include "common/base/text.h"
#include "jobmanager/server/logins.h"
#include "tests/support/network.h"
#include "tests/web/http_client.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kMonitoring[] = {"/healthz", "/readyz", "/metrics", "/discovery"};

// A folder with ca.pem, and with server, client and stranger as .pem and .key. The stranger has signed its own.
class Certificates {
 public:
  Certificates() {
    const Finished made = RunToEnd({"sh", "-ec", R"(cd "$0"
      make() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=$name \
        -keyout $name.key -out $name.pem -addext subjectAltName=IP:127.0.0.1 "$@"; }
      make ca; make stranger; make server -CA ca.pem -CAkey ca.key; make client -CA ca.pem -CAkey ca.key)",
                                    folder_.path()});
    if (made.status != 0) throw std::runtime_error(made.errors);
  }
  std::string operator[](const std::string& name) const { return folder_.path() + '/' + name; }

 private:
  TemporaryFolder folder_;
};

std::string Select(const std::string& path) {
  return "CREATE TEMPORARY TABLE t (line STRING) WITH ('connector' = 'filesystem', 'format' = 'raw', 'path' = '" +
         path + "'); SELECT * FROM t";
}

TEST(WebSecurityTest, ACodeWorksOnceAndPassesRunOut) {
  constexpr int64_t kHour = 3'600'000;
  Logins logins("token");
  EXPECT_EQ(logins.LogIn("", 1), "");
  const std::string late = logins.NewCode(0);
  EXPECT_EQ(logins.LogIn(late, kHour), "");
  const std::string code = logins.NewCode(0);
  EXPECT_FALSE(logins.Admits("Bearer " + code, 1));
  const std::string pass = logins.LogIn(code, 1);
  EXPECT_EQ(logins.LogIn(code, 2), "");
  EXPECT_EQ(logins.LogIn(pass, 2), "");

  EXPECT_TRUE(logins.Admits("Bearer " + pass, 24 * kHour));
  EXPECT_FALSE(logins.Admits("Bearer " + pass, 24 * kHour + 1));
  EXPECT_FALSE(logins.Admits("Bearer " + pass + "0", 2));
  EXPECT_TRUE(Logins("token").Admits("Bearer " + pass, 2));
  EXPECT_FALSE(Logins("another").Admits("Bearer " + pass, 2));
}

TEST(WebSecurityTest, TheLogHasALoginLinkOnlyWithoutAGivenTokenAndNeverTheToken) {
  TestCluster cluster(0);
  EXPECT_EQ(RestartJobManager(cluster, {}), UrlOf(cluster) + '/');
  const std::string file = cluster.folder() + "/token";
  const std::string link = RestartJobManager(cluster, {"-u", "MILLRACE_TOKEN", "MILLRACE_TOKEN_FILE=" + file});
  ASSERT_THAT(link, StartsWith(UrlOf(cluster) + "/#login="));
  EXPECT_THAT(cluster.job_manager().process->errors(), Not(HasSubstr(std::string(Trim(ReadFile(file))))));
  const std::vector<std::string> code = {"--data", link.substr(link.find('=') + 1)};
  const HttpAnswer first = Curl(UrlOf(cluster) + "/login", code);
  EXPECT_THAT(first.body, HasSubstr("\"pass\""));
  EXPECT_THAT(AsciiLower(first.head), Not(HasSubstr("cookie")));
  EXPECT_EQ(Curl(UrlOf(cluster) + "/login", code).status, 401);
}

TEST(WebSecurityTest, BeyondLoopbackTheApiNeedsTlsButMonitoringDoesNot) {
  const OwnNetwork network = EnterOwnNetwork();
  if (network == OwnNetwork::kNotPermitted) GTEST_SKIP() << "network namespaces are not permitted here";
  if (network == OwnNetwork::kRanInside) return;
  const Host other;
  TestCluster cluster(0, 1, kHubAddress);
  const std::string place = std::string("://") + kHubAddress + ':' + std::to_string(cluster.job_manager().http_port);
  const std::string certificate = cluster.job_manager().data_dir + "/http/certificate.pem";
  const std::string first_certificate = ReadFile(certificate);

  EXPECT_EQ(RestartJobManager(cluster, {}), "https" + place + '/');
  EXPECT_EQ(ReadFile(certificate), first_certificate);
  const std::string digest =
      RunToEnd({"sh", "-c", "openssl x509 -outform der <\"$0\" | sha256sum", certificate}).output;
  EXPECT_THAT(cluster.job_manager().process->errors(), HasSubstr("SHA-256 " + digest.substr(0, 64)));
  EXPECT_EQ(std::filesystem::status(cluster.job_manager().data_dir + "/http/key.pem").permissions(),
            std::filesystem::perms(0600));

  for (const char* path : kMonitoring) EXPECT_EQ(Curl("http" + place + path, {}, other.prefix()).status, 200) << path;
  EXPECT_EQ(Curl("http" + place + "/overview", WithToken(cluster), other.prefix()).status, 403);
  EXPECT_EQ(Curl("http" + place + "/login", {"--data", cluster.token()}, other.prefix()).status, 403);
  EXPECT_THAT(Curl("http" + place + '/', {}, other.prefix()).head, HasSubstr("Location: https" + place + "/\r"));
  EXPECT_EQ(Curl("https" + place + "/overview", WithToken(cluster, {"--cacert", certificate}), other.prefix()).status,
            200);
  EXPECT_EQ(Curl("https" + place + "/overview", {"--cacert", certificate}, other.prefix()).status, 401);

  RestartJobManager(cluster, {"MILLRACE_ADVERTISE=millrace.test"});
  EXPECT_THAT(RunToEnd({"openssl", "x509", "-text", "-in", certificate}).output, HasSubstr("DNS:millrace.test"));

  EXPECT_EQ(RestartJobManager(cluster, {"MILLRACE_HTTP_TLS=off"}), "http" + place + '/');
  EXPECT_EQ(Curl("http" + place + "/overview", WithToken(cluster), other.prefix()).status, 200);
  EXPECT_EQ(Curl("http" + place + "/overview", {}, other.prefix()).status, 401);
}

TEST(WebSecurityTest, TakesOwnCertificatesAndAsksClientsForTheirs) {
  const Certificates files;
  TestCluster cluster(0);
  std::vector<std::string> settings = {"MILLRACE_HTTP_CERT=" + files["server.pem"],
                                       "MILLRACE_HTTP_KEY=" + files["server.key"]};
  const std::string url = RestartJobManager(cluster, settings);
  ASSERT_THAT(url, StartsWith("https://"));
  const std::vector<std::string> trusting = {"--cacert", files["ca.pem"]};
  EXPECT_EQ(Curl(url + "overview", WithToken(cluster, trusting)).status, 200);
  EXPECT_THAT(Curl(UrlOf(cluster) + "/sql", WithToken(cluster, {"--data", Select(files["server.key"])})).body,
              HasSubstr("closed to SQL"));

  settings.push_back("MILLRACE_HTTP_CLIENT_CA=" + files["ca.pem"]);
  RestartJobManager(cluster, settings);
  const auto as = [&](const std::string& name) -> std::vector<std::string> {
    return {"--cacert", files["ca.pem"], "--cert", files[name + ".pem"], "--key", files[name + ".key"]};
  };
  EXPECT_EQ(Curl(url + "overview", WithToken(cluster, as("client"))).status, 200);
  EXPECT_EQ(Curl(url + "overview", as("client")).status, 401);
  EXPECT_EQ(Curl(url + "overview", WithToken(cluster, as("stranger"))).status, 0);
  EXPECT_EQ(Curl(url + "overview", WithToken(cluster, trusting)).status, 0);
  EXPECT_EQ(Curl(UrlOf(cluster) + "/overview", WithToken(cluster)).status, 403);
  for (const char* path : kMonitoring) EXPECT_EQ(Curl(UrlOf(cluster) + path).status, 200) << path;
}

TEST(WebSecurityTest, RefusesToStartWithTlsSettingsThatCannotWork) {
  const Certificates files;
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{"--http-cert", files["server.pem"]}, "go together"},
      {{"--http-cert", files["absent.pem"], "--http-key", files["server.key"]}, "No such file"},
      {{"--http-cert", files["server.pem"], "--http-key", files["client.key"]}, "as the certificate's key"},
      {{"--http-client-ca", files["ca.key"]}, "as the peers' authority"},
      {{"--http-client-ca", files["ca.pem"], "--http-tls", "off"}, "cannot be used with --http-tls off"},
      {{"--rpc-cert", files["server.pem"], "--rpc-key", files["server.key"]}, "go together"}};
  for (auto [arguments, message] : cases) {
    arguments.insert(arguments.begin(),
                     {"jobmanager", "--data-dir", files["data"], "--rpc-port", "0", "--http-port", "0"});
    const Finished run = RunMillrace(arguments, {{"MILLRACE_TOKEN", "a token"}});
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.errors, HasSubstr(message));
  }
}

TEST(WebSecurityTest, RpcTakesOwnCertificatesOrNoTls) {
  const Certificates files;
  const auto as = [&](const std::string& name) -> std::vector<std::string> {
    return {"sql",
            "-e",
            "SELECT 6 * 7",
            "--rpc-ca",
            files["ca.pem"],
            "--rpc-cert",
            files[name + ".pem"],
            "--rpc-key",
            files[name + ".key"]};
  };
  TestCluster cluster(0);
  RestartJobManager(cluster, {"MILLRACE_RPC_CA=" + files["ca.pem"], "MILLRACE_RPC_CERT=" + files["server.pem"],
                              "MILLRACE_RPC_KEY=" + files["server.key"]});
  cluster.AddWorker();
  EXPECT_THAT(cluster.Run(as("client")).output, HasSubstr("42"));
  EXPECT_EQ(cluster.Run(as("stranger")).status, 1);
  EXPECT_EQ(cluster.Run({"list"}).status, 1);

  RestartJobManager(cluster, {"MILLRACE_RPC_TLS=off"});
  cluster.AddWorker();
  EXPECT_THAT(cluster.Run({"sql", "-e", "SELECT 6 * 7", "--rpc-tls", "off"}).output, HasSubstr("42"));
  EXPECT_EQ(cluster.Run({"list"}).status, 1);
  const Finished without_token =
      RunMillrace({"list", "--rpc-tls", "off", "--cluster", cluster.address()}, {{"MILLRACE_TOKEN", "another"}});
  EXPECT_THAT(without_token.errors, HasSubstr("another token"));
}

TEST(WebSecurityTest, RefusesWhatOtherSitesSend) {
  TestCluster cluster(0);
  const auto status_with = [&](const std::string& header) {
    return Curl(UrlOf(cluster) + "/sql", WithToken(cluster, {"--header", header, "--data", "SHOW JOBS"})).status;
  };
  for (const char* header :
       {"Origin: http://127.0.0.1:1", "Origin: null", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"}) {
    EXPECT_EQ(status_with(header), 403) << header;
  }
  EXPECT_EQ(status_with("Origin: " + UrlOf(cluster)), 200);
  EXPECT_EQ(status_with("Sec-Fetch-Site: same-origin"), 200);
  const HttpAnswer page = Curl(UrlOf(cluster), {"--header", "Sec-Fetch-Site: cross-site"});
  EXPECT_EQ(page.status, 200);
  EXPECT_THAT(page.head, HasSubstr("frame-ancestors 'none'"));
}

}  // namespace
}  // namespace millrace::testing
