#pragma once

#include <string>
#include <vector>

#include "client/output/result_printer.h"
#include "common/http/tls.h"

// The commands, once their command lines are parsed. Each throws Error, or gives the exit status.
namespace millrace {

struct SqlArguments {
  std::string file;
  std::string sql;
  bool has_sql = false;
  std::string init_file;
  std::vector<std::string> plugins;
  std::vector<std::string> settings;  // Each "key=value".
  OutputForm output = OutputForm::kTable;
  std::string cluster;
  // For the embedded cluster.
  std::string data_dir;
  std::string plugin_dir;
  size_t memory_bytes = 0;
};
int RunSql(const SqlArguments& arguments);

struct DaemonArguments {
  std::string data_dir;
  std::string bind = "127.0.0.1";
  int rpc_port = 0;
  int http_port = 0;
  bool json_logs = false;
  std::string advertise;
  // The JobManager's.
  std::string plugin_dir;
  bool http_tls = true;
  TlsFiles http_tls_files;
  // A TaskManager's.
  std::string job_manager;
  int slots = 0;
  size_t memory_bytes = 0;
};
int RunJobManager(const DaemonArguments& arguments);
int RunTaskManager(const DaemonArguments& arguments);

struct JobArguments {
  std::string cluster = "127.0.0.1:6123";
  std::string job;
  std::string folder;
  bool drain = false;
  bool as_json = false;
  int parallelism = 0;
};
int RunList(const JobArguments& arguments);
int RunStatus(const JobArguments& arguments);
int RunCancel(const JobArguments& arguments);
int RunStop(const JobArguments& arguments);
int RunSavepoint(const JobArguments& arguments);
int RunRescale(const JobArguments& arguments);

}  // namespace millrace
