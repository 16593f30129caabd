#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <csignal>
#include <filesystem>
#include <list>

#include "common/base/text.h"
#include "tests/support/conda.h"
#include "tests/support/network.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using Words = std::vector<std::string>;
using ::testing::HasSubstr;

// Runs the services of docker-compose.yml as processes. Each container has a network namespace and a root of its own,
// and gets only the commands, variables and volumes that the Compose file and the Dockerfile give it.
class Project {
 public:
  struct Container {
    std::string service;
    Host host;
    std::unique_ptr<Process> process;
  };

  explicit Project(const std::string& config) : services_(YAML::Load(config)["services"]) {
    for (const std::string& line : Split(ReadFile(SourcePath("deploy/Dockerfile")), '\n')) {
      const std::string rest = line.substr(line.find(' ') + 1);
      if (line.starts_with("ENV ")) image_variables_.push_back(rest);
      if (line.starts_with("ENTRYPOINT ")) image_entrypoint_ = YAML::Load(rest).as<Words>();
    }
  }

  ~Project() {
    if (!::testing::Test::HasFailure() && std::uncaught_exceptions() == 0) return;
    for (const Container& one : containers_) std::cerr << "--- " << one.service << '\n' << one.process->errors();
  }

  Container& Start(const std::string& service) {
    Container& container = containers_.emplace_back();
    container.service = service;
    hosts_ += container.host.address() + ' ' + service + '\n';
    WriteFile(folder_.path() + "/hosts", hosts_);
    Restart(container);
    return container;
  }

  void Restart(Container& container) const {
    const YAML::Node service = services_[container.service];
    Words command = service["entrypoint"].IsDefined()         ? service["entrypoint"].as<Words>()
                    : service["image"].Scalar() == "millrace" ? image_entrypoint_
                                                              : Words{container.service};
    std::ranges::copy(service["command"].as<Words>(), std::back_inserter(command));
    container.process = std::make_unique<Process>(Inside(container, command));
  }

  // As `docker compose exec`.
  Finished Exec(const Container& container, const Words& command) const { return RunToEnd(Inside(container, command)); }

  void AwaitHealth(const Container& container) const {
    const auto check = services_[container.service]["healthcheck"]["test"].as<Words>();
    WaitUntil(container.service + " is healthy", [&] {
      return Exec(container, {check.begin() + 1, check.end()}).status == 0;
    });
  }

  std::string Volume(const std::string& name) const {
    std::filesystem::create_directories(folder_.path() + "/volumes/" + name);
    return folder_.path() + "/volumes/" + name;
  }

 private:
  Words Inside(const Container& container, const Words& command) const {
    const YAML::Node service = services_[container.service];
    Words words = container.host.prefix();
    words.insert(words.end(), {"unshare", "--mount", SourcePath("tests/operate/fixtures/container"),
                               folder_.path() + '/' + container.host.address(), folder_.path() + "/hosts",
                               BuildPath("bin") + ":/opt/bin:ro"});
    for (const auto& volume : service["volumes"]) {
      const std::string source = volume["source"].Scalar();
      words.push_back(fmt::format("{}:{}:{}", volume["type"].Scalar() == "bind" ? source : Volume(source),
                                  volume["target"].Scalar(), volume["read_only"] ? "ro" : "rw"));
    }
    words.insert(words.end(), {"--", "env", "-i", "PATH=/opt/bin:/usr/bin:/bin"});
    words.insert(words.end(), image_variables_.begin(), image_variables_.end());
    for (const auto& variable : service["environment"]) {
      words.push_back(variable.first.Scalar() + '=' + variable.second.Scalar());
    }
    words.insert(words.end(), command.begin(), command.end());
    return words;
  }

  const TemporaryFolder folder_;
  const YAML::Node services_;
  Words image_variables_;
  Words image_entrypoint_;
  std::string hosts_;
  std::list<Container> containers_;
};

// The example's orders are numbered, and each shop has every fourth. Gives how many the rows cover.
int64_t CheckEveryOrderIsCountedOnce(const Words& rows) {
  std::map<int64_t, std::map<int64_t, std::pair<int64_t, int64_t>>> shops;
  for (const std::string& row : rows) {
    const Words cells = Split(row, ',');
    const std::pair last_and_count(std::stoll(cells[3]), std::stoll(cells[1]));
    EXPECT_TRUE(shops[std::stoll(cells[0])].emplace(std::stoll(cells[2]), last_and_count).second) << row;
  }
  EXPECT_EQ(shops.size(), 4);
  int64_t orders = 0;
  for (const auto& [shop, windows] : shops) {
    int64_t next = shop;
    for (const auto& [first, window] : windows) {
      EXPECT_EQ(first, next);
      next = window.first + 4;
      EXPECT_EQ(window.second * 4, next - first);
      orders += window.second;
    }
  }
  return orders;
}

TEST(ComposeTest, TheExampleFollowsFromOneWorkerToThreeAndBackAndLosesNothing) {
  const std::string programs = CondaPrograms("docker-compose");
  if (programs.empty()) GTEST_SKIP() << "there is no micromamba to install docker-compose with";
  const Finished config = RunToEnd({programs + "/docker-compose", "-f", SourcePath("docker-compose.yml"), "config"});
  ASSERT_EQ(config.status, 0) << config.errors;
  Words probe = {"unshare", "--mount", "mount", "--rbind", "/proc", "/proc"};
  if (geteuid() != 0) probe.insert(probe.begin() + 1, "--map-root-user");
  if (RunToEnd(probe).status != 0) GTEST_SKIP() << "mount namespaces are not permitted here";
  const OwnNetwork network = EnterOwnNetwork();
  if (network == OwnNetwork::kNotPermitted) GTEST_SKIP() << "network namespaces are not permitted here";
  if (network == OwnNetwork::kRanInside) return;

  Project project(config.output);
  auto& job_manager = project.Start("jobmanager");
  const auto& prometheus = project.Start("prometheus");
  project.AwaitHealth(job_manager);
  project.AwaitHealth(project.Start("taskmanager"));
  auto& example = project.Start("example");
  ASSERT_EQ(example.process->Wait(), 0);

  const auto status = [&] {
    return YAML::Load(project.Exec(job_manager, {"millrace", "status", "example", "--json"}).output);
  };
  const auto await_rows_on = [&](int slots) {
    WaitUntil(fmt::format("the job runs on {} slots", slots), [&] {
      const YAML::Node job = status();
      return job["state"].Scalar() == "RUNNING" && job["slots"].as<int>() == slots;
    });
    const size_t rows = LinesIn(project.Volume("output")).size();
    WaitUntil("it writes more", [&] { return LinesIn(project.Volume("output")).size() > rows; });
  };
  await_rows_on(2);
  Project::Container* more[] = {&project.Start("taskmanager"), &project.Start("taskmanager")};
  await_rows_on(6);
  WaitUntil("Prometheus scrapes all four daemons", [&] {
    return project.Exec(prometheus, {"curl", "-s", "http://127.0.0.1:9090/api/v1/query?query=sum(up)"})
               .output.find(R"(,"4"])") != std::string::npos;
  });
  for (Project::Container* worker : more) worker->process->Signal(SIGTERM);
  for (Project::Container* worker : more) EXPECT_EQ(worker->process->Wait(), 0);
  await_rows_on(2);
  EXPECT_EQ(status()["restarts"].as<int>(), 0);

  // A second `up` finds the job, and submits no other.
  project.Restart(example);
  EXPECT_EQ(example.process->Wait(), 0);
  EXPECT_EQ(YAML::Load(project.Exec(job_manager, {"millrace", "list", "--json"}).output)["jobs"].size(), 1);

  const Finished stopped = project.Exec(job_manager, {"millrace", "stop", "example", "--drain"});
  ASSERT_EQ(stopped.status, 0) << stopped.errors;
  EXPECT_EQ(CheckEveryOrderIsCountedOnce(LinesIn(project.Volume("output"))),
            status()["nodes"][0]["metrics"]["counters"]["records_in"].as<int64_t>());
}

TEST(KubernetesTest, KustomizeGivesBothDaemonsProbesAndOnlyVariablesThatTheyRead) {
  const std::string programs = CondaPrograms("kustomize");
  if (programs.empty()) GTEST_SKIP() << "there is no micromamba to install kustomize with";
  const Finished built = RunToEnd({programs + "/kustomize", "build", SourcePath("deploy/kubernetes")});
  ASSERT_EQ(built.status, 0) << built.errors;
  EXPECT_EQ(built.errors, "");

  Words daemons;
  for (const YAML::Node& resource : YAML::LoadAll(built.output)) {
    if (!resource["spec"]["template"]) continue;
    const YAML::Node container = resource["spec"]["template"]["spec"]["containers"][0];
    daemons.push_back(container["args"][0].Scalar());
    EXPECT_EQ(container["readinessProbe"]["httpGet"]["path"].Scalar(), "/readyz");
    EXPECT_EQ(container["livenessProbe"]["httpGet"]["path"].Scalar(), "/healthz");
    const std::string help = RunMillrace({daemons.back(), "--help"}).output + "MILLRACE_TOKEN)";
    for (const auto& variable : container["env"]) EXPECT_THAT(help, HasSubstr(variable["name"].Scalar() + ')'));
  }
  EXPECT_THAT(daemons, ::testing::UnorderedElementsAre("jobmanager", "taskmanager"));
}

}  // namespace
}  // namespace millrace::testing
