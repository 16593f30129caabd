// Most of the checks are in the Python suites of this folder, each of which gets a cluster here.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobmanager/server/http_routes.h"
#include "jobmanager/server/logins.h"
#include "tests/support/paths.h"
#include "tests/web/http_client.h"

namespace millrace::testing {
namespace {

void RunSuite(const std::string& file, TestCluster& cluster, Process::Environment environment) {
  environment.insert({{"TEST_URL", UrlOf(cluster)}, {"TEST_TOKEN", cluster.token()}});
  Process suite({"/usr/bin/python3", "-B", SourcePath("tests/web/" + file)}, environment);
  // Its own waits have limits.
  while (suite.is_running()) usleep(50'000);
  EXPECT_EQ(suite.Wait(), 0) << suite.output() << suite.errors();
}

TEST(RestTest, DoesWhatItsDescriptionSays) {
  TestCluster cluster(2, 2);
  Logins logins(cluster.token());
  std::string routes;
  for (const HttpRoute& route : JobManagerRoutes(cluster.api(), logins, {})) {
    routes +=
        fmt::format("{} {} {}\n", route.method, route.path, route.access == HttpAccess::kToken ? "token" : "open");
  }
  RunSuite("rest_test.py", cluster, {{"TEST_ROUTES", routes}});
}

TEST(RestTest, HoldsToHttpAndItsLimits) {
  TestCluster cluster(1);
  RunSuite("protocol_test.py", cluster, {});
}

TEST(RestTest, ListsTheConnectorsOfThePluginFolder) {
  TestCluster cluster(0);
  const std::string plugin = cluster.folder() + "/squares.py";
  WriteFile(plugin, ReadFile(SourcePath("examples/plugins/squares.py")));
  chmod(plugin.c_str(), S_IRWXU);
  const std::string url = RestartJobManager(cluster, {"MILLRACE_PLUGIN_DIR=" + cluster.folder()});
  EXPECT_NE(Curl(url + "connectors", WithToken(cluster)).body.find(R"("name":"squares")"), std::string::npos);
}

TEST(BrowserTest, TheWebUiWorksInChromium) {
  TestCluster cluster(0);
  const std::string token_file = cluster.folder() + "/token";
  WriteFile(token_file, cluster.token());
  const std::string link = RestartJobManager(cluster, {"-u", "MILLRACE_TOKEN", "MILLRACE_TOKEN_FILE=" + token_file});
  cluster.AddWorker(2);
  RunSuite("browser_test.py", cluster, {{"TEST_LOGIN_LINK", link}});
}

}  // namespace
}  // namespace millrace::testing
