#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "jobmanager/sql/session.h"
#include "proto/control.pb.h"

namespace millrace {

struct ClientSession {
  explicit ClientSession(std::shared_ptr<Catalog> catalog) : sql(std::move(catalog)) {}

  std::mutex mutex;  // Held for the length of a statement. It guards the next two.
  Session sql;
  std::vector<proto::PluginRef> plugins;
};

// The open sessions, their leases, and the queries that end with them. Thread-safe.
class Sessions {
 public:
  // Gives its id. A lease of 0 never runs out.
  std::string Open(std::shared_ptr<ClientSession> session, int64_t lease_ms);
  // Renews the lease. Throws Error(kUser) if the session is closed.
  std::shared_ptr<ClientSession> Use(const std::string& id);
  // False if the session has been closed meanwhile.
  bool AddQuery(const std::string& id, const std::string& job_id);
  // Both give the queries to cancel.
  std::vector<std::string> Close(const std::string& id);
  std::vector<std::string> CloseExpired();

 private:
  struct Entry {
    std::shared_ptr<ClientSession> session;
    int64_t lease_ms;
    int64_t used_at;
    std::vector<std::string> queries;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace millrace
