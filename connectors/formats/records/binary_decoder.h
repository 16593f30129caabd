#pragma once

#include "common/base/error.h"
#include "connectors/formats/records/record_decoder.h"

namespace millrace::formats {

// The decoder of a format whose readers throw Error(kData) on malformed bytes.
class BinaryDecoder : public RecordDecoder {
 protected:
  BinaryDecoder(const DecoderSpec& spec, const sdk::Options& options, std::string_view format_name)
      : RecordDecoder(spec, options, Content::kBinary),
        wanted_(Type::Row(spec.projection)),
        format_name_(format_name) {}

  // A ROW of the wanted columns.
  const Type& wanted() const { return wanted_; }

  // Adds the row that `read`(slot, faults) fills, unless it is bad. Returns false if `record` is malformed.
  template <typename Read>
  bool AddRow(std::string_view record, const Read& read) {
    const size_t slot = slots().Claim();
    ValueFaults faults = bad_records().NewFaults();
    if (!Attempt(record, [&] { read(slot, faults); })) return false;
    if (bad_records().Settle(faults, record)) slots().Keep(slot);
    return true;
  }

  // Reports `record`, and returns false, if `step` finds it malformed.
  template <typename Step>
  bool Attempt(std::string_view record, const Step& step) const {
    try {
      step();
      return true;
    } catch (const Error& error) {
      if (error.fault() != Fault::kData) throw;
      bad_records().Report(record.data(), record, fmt::format("malformed {}: {}", format_name_, error.what()));
      return false;
    }
  }

 private:
  Type wanted_;
  std::string_view format_name_;
};

}  // namespace millrace::formats
