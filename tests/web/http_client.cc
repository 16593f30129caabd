#include "tests/web/http_client.h"

#include "common/base/text.h"

namespace millrace::testing {

HttpAnswer Curl(const std::string& url, const std::vector<std::string>& flags, std::vector<std::string> prefix) {
  prefix.insert(prefix.end(), {"curl", "--silent", "--globoff", "--noproxy", "*", "--dump-header", "/dev/stderr", url});
  prefix.insert(prefix.end(), flags.begin(), flags.end());
  const Finished run = RunToEnd(prefix);
  const size_t last_head = run.errors.rfind("HTTP/1.1 ");
  if (last_head == std::string::npos) return {0, "", ""};
  return {std::stoi(run.errors.substr(last_head + sizeof "HTTP/1.1")), run.errors, run.output};
}

std::string UrlOf(TestCluster& cluster) {
  return "http://127.0.0.1:" + std::to_string(cluster.job_manager().http_port);
}

std::vector<std::string> WithToken(const TestCluster& cluster, std::vector<std::string> more) {
  more.insert(more.end(), {"--header", "Authorization: Bearer " + cluster.token()});
  return more;
}

std::string RestartJobManager(TestCluster& cluster, std::vector<std::string> environment) {
  cluster.KillJobManager();
  environment.insert(environment.begin(), "env");
  cluster.WrapDaemons(std::move(environment));
  cluster.StartJobManager();
  const std::string mark = "the web UI is at ";
  std::string log;
  WaitUntil("the JobManager logs its link",
            [&] { return (log = cluster.job_manager().process->errors()).find(mark) != std::string::npos; });
  return Split(log.substr(log.find(mark) + mark.size()), '\n').front();
}

}  // namespace millrace::testing
