#include <unistd.h>

#include "client/commands/arguments.h"
#include "client/commands/console.h"
#include "client/embedded_cluster.h"
#include "client/job_watcher.h"
#include "client/output/live_area.h"
#include "client/output/printers.h"
#include "client/remote_cluster.h"
#include "client/shell/shell.h"
#include "client/sql_client.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/rpc/token.h"
#include "common/values/utf8.h"
#include "jobmanager/sql/session.h"

namespace millrace {
namespace {

std::string CheckedScript(std::string script, const std::string& source) {
  if (!IsValidUtf8(script) || script.find('\0') != std::string::npos) {
    Fail(Fault::kUser, "{} is not UTF-8 text; save it with that encoding", source);
  }
  return script;
}

std::string ReadScript(const std::string& path) { return CheckedScript(ReadFile(path), path); }

std::unique_ptr<ResultPrinter> MakePrinter(OutputForm form, const ResultShape& shape) {
  const bool is_live = form == OutputForm::kTable && shape.updates && isatty(STDOUT_FILENO) != 0 && HasLiveArea();
  return is_live ? MakeLiveTablePrinter(shape, WriteOutput) : MakeResultPrinter(form, shape, WriteOutput);
}

bool WantsShell(const SqlArguments& arguments) {
  return !arguments.has_sql && arguments.file.empty() && isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
}

SqlClient::Options ClientOptions(const SqlArguments& arguments, JobWatcher& watcher) {
  SqlClient::Options options{
      .is_remote = !arguments.cluster.empty(),
      .resumes = !arguments.data_dir.empty(),
      .summarizes_queries = HasLiveArea(),
      .make_printer = [form = arguments.output](const ResultShape& shape) { return MakePrinter(form, shape); },
      .on_notice = WriteMessage,
      .on_submitted =
          [form = arguments.output](const std::string& job_id) {
            const bool is_json = form == OutputForm::kJson || form == OutputForm::kChangelog;
            WriteOutput(is_json ? fmt::format("{{\"job id\":\"{}\"}}\n", job_id) : job_id + '\n');
          },
      .poll = [&watcher](const std::string& job_id) { return watcher.Poll(job_id); }};
  for (const std::string& setting : arguments.settings) {
    const size_t equals = setting.find('=');
    options.settings[std::string(Trim(setting.substr(0, equals)))] = setting.substr(equals + 1);
  }
  return options;
}

int RunOn(ClusterApi& cluster, const SqlArguments& arguments, const std::vector<std::string>& scripts) {
  JobWatcher watcher(cluster, arguments.cluster.empty());
  try {
    SqlClient client(cluster, ClientOptions(arguments, watcher));
    for (const std::string& plugin : arguments.plugins) client.AddPlugin(plugin);
    for (const std::string& script : scripts) {
      for (const StatementText& statement : SplitScript(script)) {
        if (StopSignal() != 0) throw Interrupted();
        client.Run(statement);
      }
    }
    if (WantsShell(arguments)) RunShell(client);
    return 0;
  } catch (const Interrupted&) {
    ClearLiveArea();
    // Without a signal it was a closed pipe, which is no failure.
    return StopSignal() != 0 ? 128 + StopSignal() : 0;
  }
}

}  // namespace

int RunSql(const SqlArguments& arguments) {
  std::vector<std::string> scripts;
  if (!arguments.init_file.empty()) scripts.push_back(ReadScript(arguments.init_file));
  if (arguments.has_sql) {
    scripts.push_back(CheckedScript(arguments.sql, "the SQL of -e"));
  } else if (!WantsShell(arguments)) {
    scripts.push_back(ReadScript(arguments.file.empty() || arguments.file == "-" ? "/dev/stdin" : arguments.file));
  }
  CatchStopSignals();
  if (!arguments.cluster.empty()) return RunOn(*ConnectToCluster(arguments.cluster), arguments, scripts);

  if (!arguments.data_dir.empty()) ClaimFolder(arguments.data_dir);
  ForbidToSql(TokenFile());
  EmbeddedCluster::Options options{.data_dir = arguments.data_dir, .plugin_dir = arguments.plugin_dir};
  if (arguments.memory_bytes > 0) options.memory_bytes = arguments.memory_bytes;
  // The process ends next, which frees a job's state sooner than its destructors would.
  static EmbeddedCluster* const kCluster = new EmbeddedCluster(options);
  const std::shared_ptr<void> tidy(nullptr, [](void* /*nothing*/) { kCluster->RemoveTemporaryFiles(); });
  return RunOn(kCluster->api(), arguments, scripts);
}

}  // namespace millrace
