#pragma once

#include "connectors/http/http_client.h"
#include "connectors/http/json_answer.h"
#include "connectors/http/record_cursor.h"
#include "connectors/sdk/roles.h"

namespace millrace::http {

// Reads a service's pages, one for each Read, so that a page's rows and the place of the next are checkpointed
// together.
class HttpSource final : public sdk::Source {
 public:
  explicit HttpSource(sdk::Table& table);

  void Verify() override { client_.Verify(); }
  void Open(const sdk::Split& split, const sdk::Position& position) override;
  sdk::Progress Read(const sdk::Split& split, sdk::Position& position, sdk::Output& out) override;

 private:
  enum class Paging { kNone, kLink, kNextUrl, kToken, kPage, kOffset };

  static Paging PagingOf(const sdk::Options& options);
  network::Url UrlOf(const std::string& page) const;
  Response Fetch(const std::string& page);
  // Each returns whether another page follows at once.
  bool ReadPage(sdk::Output& out);
  bool TurnTo(const std::optional<std::string>& next);
  bool TurnNumberedPage();
  std::optional<std::string> SameOrigin(const std::optional<std::string>& link) const;
  std::string SwapOwnParameters(const std::string& target, bool hides) const;

  const sdk::Table& table_;
  HttpClient client_;
  const Paging paging_;
  const std::string records_path_;
  const std::string first_page_;
  RecordCursor cursor_;
  const bool splits_records_;  // Or else the format gets each answer whole.

  // The position. Without a cursor, the last page is asked for again, and its first `taken_` records are passed over.
  std::string page_;  // A URL, a token, or a number.
  size_t taken_ = 0;
  size_t full_page_ = 0;  // For numbered pages, the size of one that has a successor.

  bool next_page_exists_ = false;
  bool must_wait_ = false;
};

}  // namespace millrace::http
