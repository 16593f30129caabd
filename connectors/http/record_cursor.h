#pragma once

#include <set>

#include "common/values/json_tape.h"
#include "connectors/sdk/options.h"

namespace millrace::http {

// The highest 'cursor.field' that has been read, from which the next pass over the pages asks. The records that had
// that value are remembered, so a service may give them again.
class RecordCursor {
 public:
  explicit RecordCursor(const sdk::Options& options);

  bool is_used() const { return !field_.empty(); }
  // For this pass. Empty before the first record, unless there is a 'cursor.start'.
  const std::string& value() const { return asked_.value; }
  // Returns whether the record is new.
  bool Take(const JsonToken& record);
  // Returns whether the pass has moved the cursor.
  bool EndPass();

  std::string Save() const;
  void Restore(const std::string& saved);

 private:
  struct Mark {
    std::string value;
    std::set<uint64_t> records;  // Their hashes.
  };

  const std::string field_;
  Mark asked_;
  Mark highest_;
};

}  // namespace millrace::http
