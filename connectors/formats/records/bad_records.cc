#include "connectors/formats/records/bad_records.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/utf8.h"

namespace millrace::formats {

BadRecords::BadRecords(const DecoderSpec& spec, const sdk::Options& options)
    : table_(spec.table),
      option_prefix_(spec.option_prefix),
      context_(spec.context),
      ignores_errors_(options.Boolean("ignore-parse-errors")) {}

void BadRecords::Report(const char* at, std::string_view record, std::string_view reason) const {
  while (record.ends_with('\n') || record.ends_with('\r')) record.remove_suffix(1);
  if (context_->keeps_dead_letters()) {
    context_->AddDeadLetter(reason, Locate(at), RepairUtf8(record));
  } else if (ignores_errors_) {
    context_->Count("bad_records_skipped", 1);
  } else {
    const std::string shown = record.empty() ? "" : "\n  record: " + Excerpt(record, 200);
    Refuse(at, fmt::format("{}{}\nTo go on past bad records, set {} = 'true'.", reason, shown,
                           OptionName("ignore-parse-errors")));
  }
}

bool BadRecords::CheckUtf8(std::string_view record) const {
  if (IsValidUtf8(record)) return true;
  const std::string repaired = RepairUtf8(record);
  const size_t fault = std::ranges::mismatch(record, repaired).in1 - record.begin();
  constexpr size_t kContext = 16;
  const bool is_utf16 = record.starts_with("\xFF\xFE") || record.starts_with("\xFE\xFF");
  Report(record.data() + fault, record,
         fmt::format("'{}' is not UTF-8, or not in the charset given. Name the charset, as in {} = '{}'",
                     Excerpt(record.substr(fault - std::min(fault, kContext), kContext + 4)), OptionName("charset"),
                     is_utf16 ? "UTF-16" : "windows-1252"));
  return false;
}

void BadRecords::Refuse(const char* at, std::string_view reason) const {
  Fail(Fault::kData, "table {}, {}: {}", table_, Locate(at), reason);
}

std::string BadRecords::OptionName(std::string_view key) const { return fmt::format("'{}{}'", option_prefix_, key); }

std::string BadRecords::Locate(const char* at) const {
  // A place outside the chunk is in a copy, such as a decompressed block.
  const char* begin = chunk_->bytes.data();
  const size_t offset = at >= begin && at <= begin + chunk_->bytes.size() ? at - begin : 0;
  return chunk_->locate ? chunk_->locate(offset) : fmt::format("byte {}", offset);
}

}  // namespace millrace::formats
