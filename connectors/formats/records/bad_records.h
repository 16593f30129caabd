#pragma once

#include <string>
#include <string_view>

#include "connectors/formats/format.h"

namespace millrace::formats {

// Gathers what goes wrong with the values of one record.
struct ValueFaults {
  // Returns whether reading goes on, with the value left NULL. `describe` gives the reason, and is seldom called.
  template <typename Describe>
  bool Add(const char* place, const Describe& describe) {
    if (is_lenient) {
      ++nulled;
    } else if (reason.empty()) {
      at = place;
      reason = describe();
    }
    return is_lenient;
  }

  bool is_lenient = false;
  int64_t nulled = 0;
  const char* at = nullptr;
  std::string reason;
};

// Decides the fate of records that cannot be read: skipped, sent to the dead-letter table, or the end of the job.
class BadRecords {
 public:
  BadRecords(const DecoderSpec& spec, const sdk::Options& options);

  // The chunk in which the records lie from now on.
  void Enter(const Chunk& chunk) { chunk_ = &chunk; }

  bool ignores_errors() const { return ignores_errors_; }
  // For a record in which a value that does not convert becomes NULL if the table ignores errors.
  ValueFaults NewFaults() const { return {.is_lenient = ignores_errors_}; }
  // Counts the NULLs or reports the record, and returns whether it is kept.
  bool Settle(const ValueFaults& faults, std::string_view record) const {
    if (faults.nulled > 0) context_->Count("bad_values_nulled", faults.nulled);
    if (!faults.reason.empty()) Report(faults.at, record, faults.reason);
    return faults.reason.empty();
  }

  // Returns only if the record is to be left out. `at` is the place of the fault.
  void Report(const char* at, std::string_view record, std::string_view reason) const;
  // Reports the record, and returns false, unless it is UTF-8.
  bool CheckUtf8(std::string_view record) const;
  // For a fault that no setting can skip.
  [[noreturn]] void Refuse(const char* at, std::string_view reason) const;

  // As the WITH clause spells it, in quotes.
  std::string OptionName(std::string_view key) const;

 private:
  std::string Locate(const char* at) const;

  std::string table_;
  std::string option_prefix_;
  HostContext* context_;
  bool ignores_errors_;
  const Chunk* chunk_ = nullptr;
};

}  // namespace millrace::formats
