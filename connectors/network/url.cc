#include "connectors/network/url.h"

#include <curl/curl.h>

#include <memory>

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::network {
namespace {

class Parts {
 public:
  explicit Parts(const std::string& text) { Set(CURLUPART_URL, text); }

  Parts& Set(CURLUPart part, const std::string& text) {
    const CURLUcode code = curl_url_set(handle_.get(), part, text.c_str(), CURLU_NON_SUPPORT_SCHEME);
    if (code != CURLUE_OK) Fail(Fault::kUser, "a URL is malformed: {}", curl_url_strerror(code));
    return *this;
  }
  std::string Get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    curl_url_get(handle_.get(), part, &text, flags);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return text == nullptr ? "" : text;
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{curl_url(), curl_url_cleanup};
};

}  // namespace

std::string PercentEncode(std::string_view text) {
  if (text.empty()) return {};
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

Url::Url(const std::string& text) : text_(Parts(text).Get(CURLUPART_URL)) {}

Url Url::Resolve(const std::string& reference) const {
  const Parts own(text_);
  Parts resolved(text_);
  resolved.Set(CURLUPART_URL, reference);
  if (!login().empty() && Url(resolved.Get(CURLUPART_URL)).origin() == origin())
    resolved.Set(CURLUPART_USER, own.Get(CURLUPART_USER)).Set(CURLUPART_PASSWORD, own.Get(CURLUPART_PASSWORD));
  return Url(resolved.Get(CURLUPART_URL));
}

Url Url::With(std::string_view parameter, std::string_view value) const {
  Parts parts(text_);
  const std::string start = PercentEncode(parameter) + '=';
  std::vector<std::string> items = Split(parts.Get(CURLUPART_QUERY), '&');
  std::erase_if(items, [&](const std::string& item) { return item.empty() || item.starts_with(start); });
  items.push_back(start + PercentEncode(value));
  return Url(parts.Set(CURLUPART_QUERY, Join(items, "&")).Get(CURLUPART_URL));
}

Url Url::WithScheme(const std::string& scheme) const {
  return Url(Parts(text_).Set(CURLUPART_SCHEME, scheme).Get(CURLUPART_URL));
}

std::string Url::scheme() const { return AsciiLower(Parts(text_).Get(CURLUPART_SCHEME)); }

std::string Url::authority() const {
  const Parts parts(text_);
  const std::string port = parts.Get(CURLUPART_PORT);
  return parts.Get(CURLUPART_HOST) + (port.empty() ? "" : ':' + port);
}

std::string Url::origin() const {
  const Parts parts(text_);
  return scheme() + "://" + AsciiLower(parts.Get(CURLUPART_HOST)) + ':' + parts.Get(CURLUPART_PORT, CURLU_DEFAULT_PORT);
}

std::string Url::target() const {
  const Parts parts(text_);
  const std::string query = parts.Get(CURLUPART_QUERY);
  return parts.Get(CURLUPART_PATH) + (query.empty() ? "" : '?' + query);
}

std::string Url::login() const {
  const Parts parts(text_);
  const std::string user = parts.Get(CURLUPART_USER, CURLU_URLDECODE);
  const std::string password = parts.Get(CURLUPART_PASSWORD, CURLU_URLDECODE);
  return user.empty() && password.empty() ? "" : user + ':' + password;
}

std::string Url::shown() const { return scheme() + "://" + authority() + Parts(text_).Get(CURLUPART_PATH); }

}  // namespace millrace::network
