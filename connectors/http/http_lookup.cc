#include "connectors/http/http_lookup.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/json_text.h"
#include "connectors/http/json_answer.h"

namespace millrace::http {

HttpLookup::HttpLookup(sdk::Table& table)
    : client_(table, static_cast<int>(table.options().Integer("lookup.concurrency"))),
      method_(table.options().String("lookup-method")),
      records_path_(table.options().String("records-path")) {
  table.traits().concurrent_lookups = static_cast<int>(table.options().Integer("lookup.concurrency"));
  table.traits().keys_per_lookup = 1;
  // Only the path and query are searched, so no key can choose the server.
  const std::string target = client_.url().target();
  size_t copied = 0;
  for (size_t open = 0; (open = target.find('{', copied)) != std::string::npos;) {
    const size_t close = target.find('}', open);
    if (close == std::string::npos) Fail(Fault::kUser, "option 'url' has a '{{' that is not closed");
    const std::string name = target.substr(open + 1, close - open - 1);
    literals_.push_back(target.substr(copied, open - copied));
    placeholders_.push_back(std::ranges::find(columns_, name, &KeyColumn::name) - columns_.begin());
    if (placeholders_.back() == columns_.size()) AddKey(table, name);
    copied = close + 1;
  }
  literals_.push_back(target.substr(copied));
  if (!placeholders_.empty()) return;
  for (const std::string& name : table.lookup_keys()) AddKey(table, name);
}

void HttpLookup::AddKey(sdk::Table& table, const std::string& name) {
  KeyColumn column{name, sdk::Kind::kString, table.BindKey<sdk::AsText>(name)};
  for (size_t i = 0; i < table.columns().size(); ++i) {
    if (table.columns()[i].name() == name) column.kind = table.columns()[i].kind();
  }
  // In other formats each column has its place.
  if (EqualsIgnoreCase(Trim(table.options().String("format")), "json")) column.answered = table.Bind<sdk::AsText>(name);
  columns_.push_back(std::move(column));
}

std::optional<network::Url> HttpLookup::UrlFor(const sdk::Input& keys, size_t key) const {
  network::Url url = client_.url();
  if (placeholders_.empty()) {
    for (size_t i = 0; method_ == "GET" && i < columns_.size(); ++i)
      url = url.With(columns_[i].name, keys.Get(columns_[i].asked, key));
    return url;
  }
  std::string target = literals_[0];
  for (size_t i = 0; i < placeholders_.size(); ++i) {
    const std::string_view value = keys.Get(columns_[placeholders_[i]].asked, key);
    // In a path these would name another resource, however they are escaped.
    if (target.find('?') == std::string::npos && (value.empty() || value == "." || value == "..")) return std::nullopt;
    target += network::PercentEncode(value) + literals_[i + 1];
  }
  return url.Resolve(url.origin() + target);
}

std::string HttpLookup::BodyFor(const sdk::Input& keys, size_t key) const {
  std::string body = "{";
  for (const KeyColumn& column : columns_) {
    if (body.size() > 1) body += ',';
    AppendJsonString(column.name, body);
    body += ':';
    const std::string_view value = keys.Get(column.asked, key);
    if (column.kind == sdk::Kind::kBoolean) {
      body += AsciiLower(value);
    } else if (column.kind <= sdk::Kind::kDecimal && std::isdigit(static_cast<unsigned char>(value.back())) != 0) {
      body += value;
    } else {
      AppendJsonString(value, body);
    }
  }
  return body + '}';
}

void HttpLookup::Find(const sdk::Input& keys, sdk::Matches& out) {
  for (size_t key = 0; key < keys.size(); ++key) {
    const std::optional<network::Url> url = UrlFor(keys, key);
    if (!url) continue;
    const std::string body = method_ == "GET" ? "" : BodyFor(keys, key);
    Request request{.method = method_, .url = *url, .body = body, .may_be_absent = true};
    if (!body.empty()) request.default_headers = {"Content-Type: application/json"};
    Response response = client_.Send(request);
    if (response.status == 404 || response.body.empty()) continue;
    const auto add = [&](std::string_view message) {
      const sdk::Row row = out.AddMessage(key, message);
      for (const KeyColumn& column : columns_) {
        if (column.answered) row.Set(*column.answered, keys.Get(column.asked, key));
      }
    };
    if (records_path_.empty() && !columns_[0].answered) {
      add(response.body);
      continue;
    }
    const JsonAnswer answer(std::move(response.body), client_.url().shown());
    std::string scratch;
    for (const JsonToken* record : answer.Records(records_path_)) add(record->Unescaped(scratch));
  }
}

}  // namespace millrace::http
