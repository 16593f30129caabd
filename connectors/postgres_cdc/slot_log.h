#pragma once

#include <atomic>

#include "connectors/databases/capture/change_log.h"
#include "connectors/databases/postgres.h"
#include "connectors/postgres_cdc/pgoutput.h"

namespace millrace::postgres_cdc {

// The changes that a replication slot streams.
class SlotLog final : public databases::ChangeLog {
 public:
  struct Setup {
    std::shared_ptr<databases::PostgresConnection> stream;  // It has started replication.
    databases::PostgresConnection& catalog;
    // The captured table that the one with this object id is, or is a partition of; else null.
    std::function<const databases::TableName*(uint32_t id)> find_captured;
    bool needs_old_rows;
    std::function<bool(std::string_view column)> needs_column;
    // How far the slot may forget; null if as far as it has been read.
    const std::atomic<databases::LogPosition>* committed;
    int64_t check_interval_ms;
    std::function<void()> check;
  };
  explicit SlotLog(Setup setup) : setup_(std::move(setup)) {}

  void Upkeep() override;
  const databases::LogEvent* Next(bool may_wait) override;

 private:
  // Each says whether it has set the event.
  bool Handle();
  bool HandleChange();
  void Describe();

  const Setup setup_;
  std::map<uint32_t, std::shared_ptr<const databases::DbTable>> layouts_;
  Message message_;
  databases::LogEvent event_;
  bool is_in_transaction_ = false;
  databases::LogPosition received_ = 0;
  databases::LogPosition reported_ = 0;
  int64_t reported_at_ms_ = 0;
  int64_t checked_at_ms_ = 0;
};

}  // namespace millrace::postgres_cdc
