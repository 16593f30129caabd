#include "connectors/http/http_source.h"

#include <utility>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/regex.h"
#include "common/values/utf8.h"

namespace millrace::http {
namespace {

// RFC 8288.
std::optional<std::string> NextLink(const std::string& header) {
  const std::string links = RepairUtf8(header);
  Regex next(R"re((?i)<([^>]*)>[^<]*?;\s*rel\s*=\s*(?:next\s*(?:[;,]|$)|"(?:[^"]*\s)?next(?:\s[^"]*)?"))re");
  return next.Find(links) ? std::optional<std::string>(*next.Group(1)) : std::nullopt;
}

}  // namespace

HttpSource::Paging HttpSource::PagingOf(const sdk::Options& options) {
  constexpr std::string_view kNames[] = {"none", "link", "next-url", "token", "page", "offset"};
  const auto paging = static_cast<Paging>(std::ranges::find(kNames, options.String("paging")) - kNames);
  const auto require = [&](bool is_needed, std::string_view option) {
    if (is_needed == options.Has(option)) return;
    Fail(Fault::kUser, "'paging' = '{}' {} the option '{}'", options.String("paging"),
         is_needed ? "needs" : "has no use for", option);
  };
  require(paging == Paging::kNextUrl || paging == Paging::kToken, "paging.next-path");
  require(paging >= Paging::kToken, "paging.parameter");
  return paging;
}

HttpSource::HttpSource(sdk::Table& table)
    : table_(table),
      client_(table),
      paging_(PagingOf(table.options())),
      records_path_(table.options().String("records-path")),
      first_page_(table.options().Has("paging.first") && paging_ >= Paging::kPage
                      ? table.options().String("paging.first")
                  : paging_ == Paging::kPage   ? "1"
                  : paging_ == Paging::kOffset ? "0"
                                               : ""),
      cursor_(table.options()),
      splits_records_(
          !records_path_.empty() || cursor_.is_used() || paging_ > Paging::kLink ||
          (paging_ == Paging::kLink && AsciiLower(Trim(table.options().String("format"))).ends_with("json"))),
      page_(first_page_) {
  if (paging_ == Paging::kLink && !splits_records_ && table.options().Has("poll-interval"))
    Fail(Fault::kUser, "polling with pages needs JSON answers, to tell which records of the last page are new");
  sdk::Traits& traits = table.traits();
  traits.max_parallelism = 1;
  traits.bounded = !table.options().Has("poll-interval");
  // Such a poll sees a passing state, which cannot be asked for again.
  if (!traits.bounded && paging_ == Paging::kNone && !cursor_.is_used()) traits.guarantee = sdk::Guarantee::kAtMostOnce;
}

void HttpSource::Open(const sdk::Split& /*split*/, const sdk::Position& position) {
  if (position.cursor.empty()) return;
  const std::vector<std::string> parts = sdk::Unpack(position.cursor);
  page_ = parts.at(0);
  taken_ = std::stoull(parts.at(1));
  full_page_ = std::stoull(parts.at(2));
  cursor_.Restore(parts.at(3));
}

network::Url HttpSource::UrlOf(const std::string& page) const {
  const sdk::Options& options = table_.options();
  if (!page.empty() && paging_ < Paging::kToken) return client_.url().Resolve(SwapOwnParameters(page, false));
  network::Url url = client_.url();
  if (!cursor_.value().empty()) url = url.With(options.String("cursor.parameter"), cursor_.value());
  return page.empty() ? url : url.With(options.String("paging.parameter"), page);
}

Response HttpSource::Fetch(const std::string& page) {
  // Some services answer 404 after their last page.
  Response response =
      client_.Send({.url = UrlOf(page), .may_be_absent = paging_ == Paging::kPage && page != first_page_});
  if (response.status == 404) response.body.clear();
  return response;
}

sdk::Progress HttpSource::Read(const sdk::Split& /*split*/, sdk::Position& position, sdk::Output& out) {
  if (must_wait_ && !table_.Sleep(table_.options().Duration("poll-interval"))) return sdk::Progress::kMore;
  must_wait_ = false;
  bool goes_on = ReadPage(out);
  if (!goes_on && (cursor_.is_used() || paging_ == Paging::kNone)) {
    // Without pages, one answer may hold only the first of the records after the cursor.
    goes_on = cursor_.EndPass() && paging_ == Paging::kNone;
    page_ = first_page_;
    taken_ = 0;
  }
  ++position.offset;
  position.cursor = sdk::Pack({page_, std::to_string(taken_), std::to_string(full_page_), cursor_.Save()});
  must_wait_ |= !goes_on;
  return goes_on || table_.options().Has("poll-interval") ? sdk::Progress::kMore : sdk::Progress::kEnd;
}

bool HttpSource::ReadPage(sdk::Output& out) {
  const sdk::Options& options = table_.options();
  Response response = Fetch(page_);
  if (!splits_records_) {
    if (!response.body.empty()) out.AddMessage(response.body);
    return paging_ == Paging::kLink && TurnTo(SameOrigin(NextLink(response.links)));
  }

  const JsonAnswer answer(std::move(response.body), client_.url().shown());
  const std::vector<const JsonToken*> records = answer.Records(records_path_);
  if (paging_ != Paging::kNone && records_path_.empty() && !records.empty() && answer.is_object())
    Fail(Fault::kUser, "{} answers with an object, so it needs the option 'records-path'", client_.url().shown());
  std::string scratch;
  for (; taken_ < records.size(); ++taken_) {
    if (cursor_.Take(*records[taken_])) out.AddMessage(records[taken_]->Unescaped(scratch));
  }
  bool has_turned = false;
  if (paging_ == Paging::kLink) has_turned = TurnTo(SameOrigin(NextLink(response.links)));
  if (paging_ == Paging::kNextUrl) has_turned = TurnTo(SameOrigin(answer.Scalar(options.String("paging.next-path"))));
  if (paging_ == Paging::kToken) has_turned = TurnTo(answer.Scalar(options.String("paging.next-path")));
  if (paging_ == Paging::kPage) has_turned = !records.empty() && TurnNumberedPage();
  if (paging_ == Paging::kOffset) has_turned = TurnTo(std::to_string(std::stoll(page_) + std::ssize(records)));
  if (options.Has("paging.more-path")) return has_turned && answer.Scalar(options.String("paging.more-path")) == "true";
  // An empty page that names another is no end. But a feed may do so for ever, and must not be asked without pause.
  must_wait_ = records.empty() && options.Has("poll-interval");
  return has_turned;
}

bool HttpSource::TurnTo(const std::optional<std::string>& next) {
  if (!next || next->empty() || *next == page_) return false;
  page_ = *next;
  taken_ = 0;
  return true;
}

// A page may still be filling. So it is left only when it has the size of a full one, or when it has been read after
// its successor was seen.
bool HttpSource::TurnNumberedPage() {
  const std::string next = std::to_string(std::stoll(page_) + 1);
  if (std::exchange(next_page_exists_, false)) {
    full_page_ = taken_;
    return TurnTo(next);
  }
  if (taken_ == full_page_) return TurnTo(next);
  next_page_exists_ = !JsonAnswer(Fetch(next).body, client_.url().shown()).Records(records_path_).empty();
  return next_page_exists_;
}

// Gives only the path and query, since the position is stored.
std::optional<std::string> HttpSource::SameOrigin(const std::optional<std::string>& link) const {
  if (!link || link->empty()) return std::nullopt;
  const network::Url next = UrlOf(page_).Resolve(*link);
  if (next.origin() != client_.url().origin() || next.target().starts_with("//")) {
    Fail(Fault::kData, "{} names a next page at {}, to which its credentials are not sent", client_.url().shown(),
         next.shown());
  }
  return SwapOwnParameters(next.target(), true);
}

// A link may repeat the table's own parameters, which may be secrets. A position holds "#0", "#1", ... in their place.
std::string HttpSource::SwapOwnParameters(const std::string& target, bool hides) const {
  const auto parameters = [](const std::string& text) {
    return text.find('?') == std::string::npos ? std::vector<std::string>()
                                               : Split(text.substr(text.find('?') + 1), '&');
  };
  const std::vector<std::string> own = parameters(client_.url().target());
  std::vector<std::string> given = parameters(target);
  for (size_t i = 0; i < own.size(); ++i) {
    const std::string mark = '#' + std::to_string(i);
    std::ranges::replace(given, hides ? own[i] : mark, hides ? mark : own[i]);
  }
  return given.empty() ? target : target.substr(0, target.find('?') + 1) + Join(given, "&");
}

}  // namespace millrace::http
