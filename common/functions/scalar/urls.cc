#include <algorithm>

#include "common/base/text.h"
#include "common/functions/registry.h"
#include "common/values/characters.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

using Text = std::string_view;
using MaybeText = std::optional<Text>;

// Cuts what follows the first `mark` off the text, and returns it.
MaybeText CutAfter(Text& text, char mark) {
  const size_t at = text.find(mark);
  if (at == Text::npos) return std::nullopt;
  const Text after = text.substr(at + 1);
  text = text.substr(0, at);
  return after;
}

struct Url {
  // As java.net.URL does, this knows a few schemes, and refuses the others.
  static std::optional<Url> Parse(Text text) {
    Text scheme = Trim(text);
    Text rest = CutAfter(scheme, ':').value_or("");
    constexpr Text kSchemes[] = {"https", "http", "ftp", "file", "mailto"};
    const Text* known = std::ranges::find_if(kSchemes, [&](Text name) { return EqualsIgnoreCase(name, scheme); });
    if (known == std::end(kSchemes) || scheme.size() == Trim(text).size()) return std::nullopt;
    Url url{.protocol = *known, .ref = CutAfter(rest, '#')};
    if (rest.starts_with("//")) {
      rest.remove_prefix(2);
      url.authority =
          rest.substr(0, std::ranges::find_if(rest, [](char c) { return c == '/' || c == '?'; }) - rest.begin());
      rest.remove_prefix(url.authority->size());
      if (!url.SplitAuthority()) return std::nullopt;
    }
    url.file = rest;
    url.query = CutAfter(rest, '?');
    url.path = rest;
    return url;
  }

  bool SplitAuthority() {
    host = *authority;
    if (const MaybeText after = CutAfter(host, '@')) user_info = std::exchange(host, *after);
    const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
    const Text port = colon == Text::npos ? Text() : host.substr(colon + 1);
    host = host.substr(0, colon);
    return std::ranges::all_of(port, IsDigit);
  }

  MaybeText Part(Text name) const {
    if (name == "HOST") return host;
    if (name == "PATH") return path;
    if (name == "QUERY") return query;
    if (name == "REF") return ref;
    if (name == "PROTOCOL") return protocol;
    if (name == "FILE") return file;
    if (name == "AUTHORITY") return authority;
    return name == "USERINFO" ? user_info : std::nullopt;
  }

  Text protocol;
  MaybeText ref;
  MaybeText authority;
  MaybeText user_info;
  MaybeText query;
  Text host;
  Text file;
  Text path;
};

MaybeText QueryValue(Text text, Text part, Text key) {
  const std::optional<Url> url = part == "QUERY" ? Url::Parse(text) : std::nullopt;
  for (MaybeText rest = url ? url->query : std::nullopt; rest;) {
    Text pair = *rest;
    rest = CutAfter(pair, '&');
    if (pair.starts_with(key) && pair.substr(key.size()).starts_with('=')) return pair.substr(key.size() + 1);
  }
  return std::nullopt;
}

char* Encode(Text text, char* out) {
  for (const char c : text) {
    if (IsDigit(c) || IsAsciiLetter(c) || c == '.' || c == '-' || c == '*' || c == '_' || c == ' ') {
      *out++ = c == ' ' ? '+' : c;
    } else {
      *out++ = '%';
      for (const int shift : {4, 0}) *out++ = "0123456789ABCDEF"[c >> shift & 15];
    }
  }
  return out;
}

bool Decode(Text text, std::string& out) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      out += text[i] == '+' ? ' ' : text[i];
      continue;
    }
    if (i + 2 >= text.size() || (HexDigit(text[i + 1]) | HexDigit(text[i + 2])) < 0) return false;
    out += static_cast<char>(HexDigit(text[i + 1]) << 4 | HexDigit(text[i + 2]));
    i += 2;
  }
  if (!IsValidUtf8(out)) out = RepairUtf8(out);
  return true;
}

constexpr Function kFunctions[] = {
    {.doc = {"PARSE_URL(url STRING, part STRING) -> STRING or NULL",
             "A part of an http, https, ftp, file or mailto URL: PROTOCOL, AUTHORITY, USERINFO, HOST, FILE, PATH, "
             "QUERY or REF.",
             "PARSE_URL('https://shop.example:8443/a?b=1', 'HOST')", "shop.example"},
     .compile = Plain([](Text text, Text part) {
       const std::optional<Url> url = Url::Parse(text);
       return url ? url->Part(part) : std::nullopt;
     })},
    {.doc = {"PARSE_URL(url STRING, part STRING, key STRING) -> STRING or NULL",
             "With 'QUERY', a key's value, not decoded.", "PARSE_URL('https://shop.example/a?b=1&c=2', 'QUERY', 'c')",
             "2"},
     .compile = Plain([](Text text, Text part, Text key) { return QueryValue(text, part, key); })},
    {.doc = {"URL_ENCODE(text STRING) -> STRING", "Encoded as the field of a web form.", "URL_ENCODE('a b&c')",
             "a+b%26c"},
     .compile = Plain([](Text text, ColumnBuilder& out) {
       return WriteText(out, 3 * text.size(), [&](char* at) { return Encode(text, at); });
     })},
    {.doc = {"URL_DECODE(text STRING) -> STRING or NULL", "The reverse; NULL for a malformed escape.",
             "URL_DECODE('a+b%26c')", "a b&c"},
     .compile = Plain([](Text text, std::string& out) { return Decode(text, out); })},
};

}  // namespace

Family UrlFunctions() { return {"URLs", kFunctions}; }

}  // namespace millrace
