#include "client/commands/command_line.h"

#include <yaml-cpp/yaml.h>

#include <CLI/CLI.hpp>

#include "client/commands/arguments.h"
#include "client/commands/console.h"
#include "client/connector_command.h"
#include "client/sql_client.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/rpc/rpc_tls.h"

namespace millrace {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

std::string VariableOf(const std::string& flag) {
  std::string variable = "MILLRACE_" + AsciiUpper(flag);
  std::ranges::replace(variable, '-', '_');
  return variable;
}

// A flag that is also an environment variable, and a key of the --config file.
template <typename Value>
CLI::Option* AddSetting(CLI::App& command, const std::string& flag, Value& value, const std::string& help) {
  return command.add_option("--" + flag, value, help)->envname(VariableOf(flag));
}

void AddMemory(CLI::Option* option) {
  const auto to_bytes = [](std::string& text) -> std::string {
    constexpr int64_t kLeast = 32 << 20;
    const std::optional<int64_t> bytes = ParseByteSize(text);
    if (!bytes || *bytes < kLeast) return "give a size of 32m or more, such as 2g";
    text = std::to_string(*bytes);
    return "";
  };
  option->type_name("SIZE")->transform(CLI::Validator(to_bytes, ""));
}

// --PORT-tls, --PORT-cert, --PORT-key and the authority's flag.
void AddTls(CLI::App& command, const std::string& port, const std::string& authority, bool& is_on, TlsFiles& files) {
  AddSetting(command, port + "-tls", is_on, "'off' leaves encryption to a proxy")->type_name("on|off")->group("TLS");
  AddSetting(command, port + "-cert", files.certificate, "A certificate of your own, in PEM")
      ->type_name("FILE")
      ->group("TLS");
  AddSetting(command, port + "-key", files.key, "Its key")->type_name("FILE")->group("TLS");
  AddSetting(command, authority, files.authority, "Peers need a certificate from this authority")
      ->type_name("FILE")
      ->group("TLS");
}

void AddRpcTls(CLI::App& command) { AddTls(command, "rpc", "rpc-ca", ChosenRpcTls().is_on, ChosenRpcTls().files); }

// The file's keys become the variables that are not set, so that a flag beats a variable, which beats the file.
void ApplyConfigFile(const std::string& path, const CLI::App& command) {
  std::vector<std::string> keys;
  for (const CLI::Option* option : command.get_options()) {
    if (!option->get_envname().empty()) keys.push_back(option->get_lnames().front());
  }
  try {
    const YAML::Node file = YAML::Load(ReadFile(path));
    if (!file.IsMap() && !file.IsNull()) throw CLI::ValidationError(path, "expected lines such as 'data-dir: /data'");
    for (const auto& entry : file) {
      const auto key = entry.first.as<std::string>();
      if (std::ranges::count(keys, key) == 0) {
        throw CLI::ValidationError(path, fmt::format("unknown key '{}'.{}", Excerpt(key), DidYouMean(key, keys)));
      }
      if (!entry.second.IsScalar()) throw CLI::ValidationError(path, fmt::format("'{}' needs one value", key));
      setenv(VariableOf(key).c_str(), entry.second.Scalar().c_str(), 0);
    }
  } catch (const YAML::Exception& error) {
    throw CLI::ValidationError(path, error.what());
  }
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "millrace " MILLRACE_VERSION);
    app_.require_subcommand(1);
    AddSql();
    AddDaemons();
    AddJobCommands();
    CLI::App* connector = Add("connector", "List, start or test connectors", [] { return 0; })->prefix_command();
    connector->set_help_flag();
    runners_[connector] = [connector] { return RunConnectorCommand(connector->remaining()); };
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      if (!config_file_.empty()) {
        ApplyConfigFile(config_file_, *app_.get_subcommands().front());
        app_.parse(argc, argv);
      }
      // Not for the parser to demand, since the file may give them.
      for (const CLI::Option* option : needed_[app_.get_subcommands().front()]) {
        if (option->empty()) throw CLI::RequiredError(option->get_name());
      }
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kWrongUsage;
    }
    return runners_[app_.get_subcommands().front()]();
  }

 private:
  CLI::App* Add(const std::string& name, const std::string& help, std::function<int()> run) {
    CLI::App* command = app_.add_subcommand(name, help);
    runners_[command] = std::move(run);
    return command;
  }

  void AddSql() {
    CLI::App& sql = *Add("sql", "Run SQL, in this process or on a cluster", [this] { return RunSql(sql_); });
    CLI::Option* file =
        sql.add_option("-f,--file", sql_.file, "A script; by default standard input, or the shell on a terminal");
    sql.add_option("-e,--execute", sql_.sql, "Statements")->excludes(file)->each([this](const std::string&) {
      sql_.has_sql = true;
    });
    sql.add_option("-i,--init", sql_.init_file, "A script to run first");
    sql.add_option("-j,--plugin", sql_.plugins, "A plugin to load")->allow_extra_args(false);
    sql.add_option("-D", sql_.settings, "A setting, as with SET")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false)
        ->check(
            [](const std::string& text) { return text.find('=') == std::string::npos ? "expected key=value" : ""; });
    const auto choose_form = [this](const std::string& name) {
      sql_.output = name == "csv"         ? OutputForm::kCsv
                    : name == "json"      ? OutputForm::kJson
                    : name == "changelog" ? OutputForm::kChangelog
                                          : OutputForm::kTable;
    };
    sql.add_option_function<std::string>("--output", choose_form, "The form of results")
        ->check(CLI::IsMember({"table", "csv", "json", "changelog"}));
    CLI::Option* cluster = AddSetting(sql, "cluster", sql_.cluster, "The JobManager's host and RPC port");
    sql.add_option("--data-dir", sql_.data_dir, "Keep progress here, so that an interrupted script resumes")
        ->excludes(cluster);
    sql.add_option("--plugin-dir", sql_.plugin_dir, "Load every plugin in this folder")->excludes(cluster);
    AddMemory(sql.add_option("--memory", sql_.memory_bytes, "Beyond this, state moves to disk")->excludes(cluster));
    AddRpcTls(sql);
  }

  CLI::App& AddDaemon(const std::string& name, const std::string& help, DaemonArguments& arguments,
                      int (*run)(const DaemonArguments&)) {
    constexpr int kHighestPort = 65535;
    CLI::App& daemon = *Add(name, help, [&arguments, run] { return run(arguments); });
    AddSetting(daemon, "config", config_file_, "A YAML file, whose keys are these flags");
    needed_[&daemon].push_back(AddSetting(daemon, "data-dir", arguments.data_dir, "Its folder"));
    AddSetting(daemon, "bind", arguments.bind, "The address to listen on")->capture_default_str();
    AddSetting(daemon, "rpc-port", arguments.rpc_port, "0 picks a free one")
        ->capture_default_str()
        ->check(CLI::Range(0, kHighestPort));
    AddSetting(daemon, "http-port", arguments.http_port, "0 picks a free one")
        ->capture_default_str()
        ->check(CLI::Range(0, kHighestPort));
    daemon.add_flag("--json-logs", arguments.json_logs, "Log JSON lines")->envname(VariableOf("json-logs"));
    AddRpcTls(daemon);
    return daemon;
  }

  void AddDaemons() {
    CLI::App& job_manager = AddDaemon("jobmanager", "Run a cluster's JobManager", job_manager_, RunJobManager);
    AddSetting(job_manager, "plugin-dir", job_manager_.plugin_dir, "Give every session the plugins in this folder");
    AddSetting(job_manager, "advertise", job_manager_.advertise,
               "The host at which browsers reach it; by default --bind");
    AddTls(job_manager, "http", "http-client-ca", job_manager_.http_tls, job_manager_.http_tls_files);

    constexpr int kMostSlots = 4096;
    CLI::App& worker = AddDaemon("taskmanager", "Run one of a cluster's workers", task_manager_, RunTaskManager);
    needed_[&worker].push_back(AddSetting(worker, "jobmanager", task_manager_.job_manager, "Its host and RPC port"));
    AddSetting(worker, "advertise", task_manager_.advertise, "The host at which others reach it; by default --bind");
    AddSetting(worker, "slots", task_manager_.slots, "By default one for each core")->check(CLI::Range(1, kMostSlots));
    AddMemory(AddSetting(worker, "memory", task_manager_.memory_bytes,
                         "By default the container's limit, or half of the machine's"));
  }

  CLI::App& AddJobCommand(const std::string& name, const std::string& help, int (*run)(const JobArguments&)) {
    CLI::App& command = *Add(name, help, [this, run] { return run(job_); });
    AddSetting(command, "cluster", job_.cluster, "The JobManager's host and RPC port")->capture_default_str();
    AddRpcTls(command);
    if (run != RunList) command.add_option("JOB", job_.job, "A job's id or 'pipeline.name'")->required();
    return command;
  }

  void AddJobCommands() {
    AddJobCommand("list", "List a cluster's jobs", RunList).add_flag("--json", job_.as_json, "Print JSON");
    AddJobCommand("status", "Show what a job is doing", RunStatus).add_flag("--json", job_.as_json, "Print JSON");
    AddJobCommand("cancel", "End a job at once; it keeps its last checkpoint", RunCancel);
    CLI::App& stop = AddJobCommand("stop", "End a job with a savepoint", RunStop);
    stop.add_flag("--drain", job_.drain, "Close every window first");
    for (CLI::App* command : {&stop, &AddJobCommand("savepoint", "Take a savepoint of a running job", RunSavepoint)}) {
      command->add_option("DIR", job_.folder, "Where the JobManager puts the savepoint");
    }
    AddJobCommand("rescale", "Set a job's parallelism", RunRescale)
        .add_option("N", job_.parallelism, "0 follows the cluster's size")
        ->required();
  }

  CLI::App app_{"Millrace runs Flink SQL.", "millrace"};
  std::map<const CLI::App*, std::function<int()>> runners_;
  std::map<const CLI::App*, std::vector<const CLI::Option*>> needed_;
  std::string config_file_;
  SqlArguments sql_;
  DaemonArguments job_manager_{.rpc_port = 6123, .http_port = 8081};
  DaemonArguments task_manager_{.http_port = 9249};
  JobArguments job_;
};

}  // namespace

int RunCommandLine(int argc, char** argv) {
  try {
    return CommandLine().Run(argc, argv);
  } catch (const Interrupted&) {
    return 0;
  } catch (...) {
    const Error error = CurrentError();
    IsLogging() ? LogError("{}", error.what()) : WriteMessage(fmt::format("error: {}", error.what()));
    return kFailed;
  }
}

}  // namespace millrace
