#pragma once

#include <optional>

#include "connectors/http/http_client.h"
#include "connectors/sdk/roles.h"

namespace millrace::http {

// One request for each key. Its columns fill the URL's {placeholders}; if there are none, they are the query or the
// body.
class HttpLookup final : public sdk::Lookup {
 public:
  explicit HttpLookup(sdk::Table& table);

  void Verify() override { client_.Verify(); }
  void Find(const sdk::Input& keys, sdk::Matches& out) override;

 private:
  struct KeyColumn {
    std::string name;
    sdk::Kind kind;
    sdk::Column<sdk::AsText> asked;
    std::optional<sdk::Column<sdk::AsText>> answered;  // Where the answer need not repeat it.
  };

  void AddKey(sdk::Table& table, const std::string& name);
  // Nothing if no resource can have this key.
  std::optional<network::Url> UrlFor(const sdk::Input& keys, size_t key) const;
  std::string BodyFor(const sdk::Input& keys, size_t key) const;

  HttpClient client_;
  const std::string method_;
  const std::string records_path_;
  std::vector<KeyColumn> columns_;
  // The URL's text around its placeholders, and which column each of those is.
  std::vector<std::string> literals_;
  std::vector<size_t> placeholders_;
};

}  // namespace millrace::http
