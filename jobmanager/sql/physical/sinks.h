#pragma once

#include "connectors/host/table_description.h"
#include "jobmanager/sql/optimizer/optimizer.h"
#include "jobmanager/sql/physical/translation.h"

namespace millrace::physical {

// Plans the writing of one table.
class SinkPlan {
 public:
  SinkPlan(const proto::Write& write, logical::Position at);

  logical::Needs needs() const;
  // Looks at the changes of the optimized query, and refuses those that the table cannot take. `alone` says that the
  // job has no other query.
  void Accept(const logical::Rel& query, const Job& job, bool alone);
  // Whether the query may leave out -U.
  bool takes_upserts() const { return write_.input_mode() != proto::RETRACT && !materializes_; }
  void Add(Stream stream, const Job& job) const;

 private:
  bool IsKeyed() const { return !key_.empty() && table_.change_mode != proto::INSERT_ONLY && !table_.ignores_keys; }
  Stream Materialize(const Stream& stream, const Job& job) const;
  std::optional<Keys> Routing(const Stream& stream, const Job& job) const;

  proto::Write write_;
  logical::Position at_;
  TableDescription table_;
  Schema columns_;
  Keys key_;
  bool materializes_ = false;
};

void AddResult(Stream stream, const Schema& schema, const Job& job);
// Has the rejects of every node so far written to this table.
void AddDeadLetterTable(const proto::Write& write, const Job& job);

}  // namespace millrace::physical
