#include "connectors/http/http_sink.h"

#include "common/base/error.h"
#include "common/base/secrets.h"
#include "common/base/text.h"

namespace millrace::http {

HttpSink::HttpSink(sdk::Table& table)
    : client_(table),
      method_(table.options().String("insert-method")),
      framing_(table.options().String("sink.framing")),
      most_rows_(table.options().Integer("sink.batch.max-rows")),
      most_bytes_(table.options().Integer("sink.batch.max-bytes")) {
  const std::string format = AsciiLower(Trim(table.options().String("format")));
  const bool is_json = format.ends_with("json");
  if (framing_.empty()) framing_ = is_json ? "array" : format == "csv" ? "lines" : "single";
  if (framing_ == "array" && !is_json) Fail(Fault::kUser, "'sink.framing' = 'array' needs a JSON format");
  if (framing_ == "single") most_rows_ = 1;
  content_type_ = is_json           ? (framing_ == "lines" ? "application/x-ndjson" : "application/json")
                  : format == "csv" ? "text/csv"
                                    : "application/octet-stream";
  // Changes to one row must arrive in order.
  if (table.format_has_changes() && table.primary_key().empty()) table.traits().max_parallelism = 1;
}

void HttpSink::Write(const sdk::Input& rows) {
  for (size_t row = 0; row < rows.size(); ++row) {
    const std::string_view record = rows.Encoded(row);
    if (body_.size() + record.size() + 2 > most_bytes_) Flush();
    if (framing_ == "array") body_ += rows_ == 0 ? '[' : ',';
    body_ += record;
    if (framing_ == "lines") body_ += '\n';
    if (++rows_ == most_rows_) Flush();
  }
}

void HttpSink::Flush() {
  if (rows_ == 0) return;
  if (framing_ == "array") body_ += ']';
  client_.Send({.method = method_,
                .url = client_.url(),
                .body = body_,
                .default_headers = {"Content-Type: " + content_type_, "Idempotency-Key: " + RandomHex(16)}});
  body_.clear();
  rows_ = 0;
}

}  // namespace millrace::http
