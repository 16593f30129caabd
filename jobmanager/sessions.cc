#include "jobmanager/sessions.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/secrets.h"

namespace millrace {

std::string Sessions::Open(std::shared_ptr<ClientSession> session, int64_t lease_ms) {
  std::string id = RandomHex(16);
  const std::lock_guard lock(mutex_);
  entries_[id] = {std::move(session), lease_ms, SteadyMillis(), {}};
  return id;
}

std::shared_ptr<ClientSession> Sessions::Use(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) {
    Fail(Fault::kUser,
         "the session has ended: it was closed, or the JobManager was restarted or heard nothing from it for long");
  }
  found->second.used_at = SteadyMillis();
  return found->second.session;
}

bool Sessions::AddQuery(const std::string& id, const std::string& job_id) {
  const std::lock_guard lock(mutex_);
  if (!entries_.contains(id)) return false;
  entries_[id].queries.push_back(job_id);
  return true;
}

std::vector<std::string> Sessions::Close(const std::string& id) {
  const std::lock_guard lock(mutex_);
  auto entry = entries_.extract(id);
  return entry ? std::move(entry.mapped().queries) : std::vector<std::string>();
}

std::vector<std::string> Sessions::CloseExpired() {
  std::vector<std::string> queries;
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& item) {
    const Entry& entry = item.second;
    if (entry.lease_ms == 0 || SteadyMillis() - entry.used_at < entry.lease_ms) return false;
    queries.insert(queries.end(), entry.queries.begin(), entry.queries.end());
    return true;
  });
  return queries;
}

}  // namespace millrace
