#pragma once

#include <map>

#include "client/output/result_printer.h"
#include "common/base/event_loop.h"

namespace millrace {

class ClusterApi;
struct StatementText;
namespace proto {
class ExecuteReply;
class JobStatus;
}  // namespace proto

// Thrown when the user has interrupted a statement.
struct Interrupted {};

// One session on a cluster: runs statements, and waits for their rows and jobs. For one thread.
class SqlClient {
 public:
  struct Options {
    std::map<std::string, std::string> settings;
    // The cluster is another process: the session holds a lease, and an INSERT can outlive the client.
    bool is_remote = false;
    // A statement that ran before, after the same statements, is not repeated.
    bool resumes = false;
    // Queries end with a summary too, as INSERTs do.
    bool summarizes_queries = false;
    std::function<std::unique_ptr<ResultPrinter>(const ResultShape&)> make_printer;
    // The rest may be empty.
    std::function<void(const std::string&)> on_notice;
    // An INSERT that is not waited for.
    std::function<void(const std::string& job_id)> on_submitted;
    // Several times a second while a job is waited for, and once when it has failed. True interrupts it.
    std::function<bool(const std::string& job_id)> poll;
  };

  SqlClient(ClusterApi& cluster, Options options);
  ~SqlClient();

  // A file of this process's machine.
  void AddPlugin(const std::string& path);
  // These throw Error for a refused statement or a failed job, and Interrupted.
  // Gives whether the statement had rows or a job.
  bool Run(const StatementText& statement);
  void RunScript(std::string_view script);
  // Of a statement that starts no job and whose first column is text, such as SHOW TABLES. Nothing is printed.
  std::vector<std::string> FirstColumnOf(const std::string& statement);

 private:
  void Notify(const std::string& notice) const;
  void KeepSessionAlive();
  proto::JobStatus AwaitJob(const std::string& job_id, ResultPrinter* printer);
  void FollowJob(const proto::ExecuteReply& reply);

  ClusterApi& cluster_;
  const Options options_;
  std::string session_;
  std::string history_hash_;
  EventLoop lease_{"lease"};
};

}  // namespace millrace
