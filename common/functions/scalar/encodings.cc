#include <absl/strings/escaping.h>
#include <openssl/evp.h>
#include <unicode/ucnv.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "common/base/text.h"
#include "common/functions/registry.h"
#include "common/functions/scalar/base64.h"
#include "common/functions/scalar/compiled.h"
#include "common/values/characters.h"
#include "common/values/utf8.h"
#include "common/values/value_text.h"

namespace millrace {
namespace {

using Text = std::string_view;

void ToUpperHex(std::string& text) {
  for (char& c : text) c = c >= 'a' ? static_cast<char>(c - 32) : c;
}

void AppendInBase(uint64_t value, int base, std::string& out) {
  char digits[64];
  out.append(digits, std::to_chars(digits, std::end(digits), value, base).ptr);
}

// As in Flink, the first of an odd number of digits stands for a zero byte.
bool Unhex(Text text, std::string& out) {
  if (text.size() % 2 == 1) {
    if (HexDigit(text[0]) < 0) return false;
    out += '\0';
  }
  for (size_t i = text.size() % 2; i < text.size(); i += 2) {
    const int high = HexDigit(text[i]);
    const int low = HexDigit(text[i + 1]);
    if ((high | low) < 0) return false;
    out += static_cast<char>(high << 4 | low);
  }
  return true;
}

void FromBase64(Text text, std::string& out) {
  if (!absl::Base64Unescape({text.data(), text.size()}, &out)) Fail(Fault::kData, "'{}' is not Base64.", Excerpt(text));
  if (!IsValidUtf8(out)) out = RepairUtf8(out);
}

class Charset {
 public:
  explicit Charset(Text name) {
    UErrorCode status = U_ZERO_ERROR;
    // Java writes UTF-16 big-endian, after a byte order mark; this is ICU's name for that.
    const std::string icu_name = EqualsIgnoreCase(name, "UTF-16") ? "UTF-16,version=2" : std::string(name);
    if (name.find_first_of("/\\") == Text::npos && !name.empty())
      converter_.adoptInstead(ucnv_open(icu_name.c_str(), &status));
    if (converter_.isNull() != 0) Fail(Fault::kData, "There is no character set '{}'.", Excerpt(name));
    ucnv_setSubstString(converter_.getAlias(), u"?", 1, &status);
  }

  StringRef Convert(Text from, bool encodes, ColumnBuilder& out) {
    const size_t most = 8 * from.size() + 8;
    return WriteText(out, most, [&](char* to) {
      UErrorCode status = U_ZERO_ERROR;
      const auto size = static_cast<int>(from.size());
      const auto room = static_cast<int>(most);
      const int written =
          encodes ? ucnv_fromAlgorithmic(converter_.getAlias(), UCNV_UTF8, to, room, from.data(), size, &status)
                  : ucnv_toAlgorithmic(UCNV_UTF8, converter_.getAlias(), to, room, from.data(), size, &status);
      if (U_FAILURE(status) != 0) Fail(Fault::kData, "Cannot convert '{}': {}.", Excerpt(from), u_errorName(status));
      return to + written;
    });
  }

 private:
  icu::LocalUConverterPointer converter_;
};

KernelPtr CompileConversion(const CallSite& site) {
  return PerRow([charsets = Compiled<Charset>(site, 1), encodes = site.call.function == "ENCODE"](
                    Text from, Text charset, ColumnBuilder& out) mutable {
    return charsets.For(charset).Convert(from, encodes, out);
  });
}

class Digest {
 public:
  explicit Digest(Text name)
      : algorithm_(EVP_MD_fetch(nullptr, std::string(name).c_str(), nullptr), EVP_MD_free),
        state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
    if (!algorithm_) Fail(Fault::kUser, "This system's OpenSSL does not offer {}.", name);
  }

  void operator()(Text bytes, std::string& out) const {
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    Check(EVP_DigestInit_ex2(state_.get(), algorithm_.get(), nullptr) == 1 &&
              EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()) == 1 &&
              EVP_DigestFinal_ex(state_.get(), digest, &size) == 1,
          "a digest failed");
    AppendHex({reinterpret_cast<const char*>(digest), size}, out);
  }

 private:
  std::unique_ptr<EVP_MD, void (*)(EVP_MD*)> algorithm_;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state_;
};

KernelPtr CompileDigest(const CallSite& site) { return PerRow(Digest(site.call.function)); }

KernelPtr CompileSha2(const CallSite& /*site*/) {
  return PerRow([digests = Compiled<Digest>(false)](Text bytes, int64_t bits, std::string& out) mutable {
    if (bits != 224 && bits != 256 && bits != 384 && bits != 512) {
      Fail(Fault::kData, "SHA2 gives 224, 256, 384 or 512 bits, not {}.", bits);
    }
    digests.For("SHA" + std::to_string(bits))(bytes, out);
  });
}

uint32_t Folded(uint64_t bits) { return static_cast<uint32_t>(bits ^ bits >> 32); }

// The hash codes that Java specifies for its types.
int32_t JavaHash(const Type& type, Cell value) {
  uint32_t hash = 0;
  if (type.IsText()) {
    for (size_t offset = 0; offset < value.text().size();) {
      ForEachUtf16Unit(NextCharacter(value.text(), offset), [&](char32_t unit) { hash = hash * 31 + unit; });
    }
    if (static_cast<int32_t>(hash) < 0) hash = -hash;
  } else if (type.id() == TypeId::kDecimal) {
    const Int128 unscaled = value.as<Int128>();
    const UInt128 magnitude = unscaled < 0 ? -unscaled : unscaled;
    for (int shift = 96; shift >= 0; shift -= 32) hash = hash * 31 + static_cast<uint32_t>(magnitude >> shift);
    hash = 31 * (unscaled < 0 ? -hash : hash) + type.scale();
  } else if (type.IsTimestamp()) {
    hash = 31 * Folded(MillisOf(value.as<Int128>())) + NanosOfMilli(value.as<Int128>());
  } else if (type.IsFloating()) {
    const double number = value.as<double>();
    hash = type.id() == TypeId::kFloat ? std::bit_cast<uint32_t>(static_cast<float>(number))
                                       : Folded(std::bit_cast<uint64_t>(number));
  } else if (type.id() == TypeId::kBoolean) {
    hash = value.as<uint8_t>() != 0 ? 1231 : 1237;
  } else {
    hash = type.id() == TypeId::kBigInt ? Folded(value.as<int64_t>()) : value.as<int64_t>();
  }
  return static_cast<int32_t>(hash);
}

constexpr Function kFunctions[] = {
    {.doc = {"BIN(number INTEGER) -> STRING", "The number in base 2; a negative one as 64 bits.", "BIN(12)", "1100"},
     .compile = Plain([](int64_t number, std::string& out) { AppendInBase(number, 2, out); })},
    {.doc = {"HEX(number INTEGER) -> STRING", "The number in base 16.", "HEX(255)", "FF"},
     .compile = Plain([](int64_t number, std::string& out) {
       AppendInBase(number, 16, out);
       ToUpperHex(out);
     })},
    {.doc = {"HEX(text STRING|BYTES) -> STRING", "Two digits for each byte.", "HEX('é')", "C3A9"},
     .compile = Plain([](Text bytes, std::string& out) {
       AppendHex(bytes, out);
       ToUpperHex(out);
     })},
    {.doc = {"UNHEX(text STRING) -> BYTES or NULL", "The bytes that pairs of digits spell.", "UNHEX('C3a9')",
             "x'c3a9'"},
     .compile = Plain([](Text text, std::string& out) { return Unhex(text, out); })},
    {.doc = {"TO_BASE64(text STRING|BYTES) -> STRING", "In Base64.", "TO_BASE64('mill')", "bWlsbA=="},
     .compile = Plain([](Text bytes, std::string& out) { AppendBase64(bytes, out); })},
    {.doc = {"FROM_BASE64(text STRING|BYTES) -> STRING", "The text that Base64 spells. Fails on anything else.",
             "FROM_BASE64('bWlsbA==')", "mill"},
     .compile = Plain([](Text text, std::string& out) { FromBase64(text, out); }),
     .can_fail = Always},
    {.doc = {"ENCODE(text STRING, charset STRING) -> BYTES",
             "The text in a character set, with `?` for what that lacks.", "ENCODE('é', 'ISO-8859-1')", "x'e9'"},
     .compile = CompileConversion,
     .can_fail = Always},
    {.doc = {"DECODE(bytes BYTES, charset STRING) -> STRING", "The text that the bytes are in a character set.",
             "DECODE(x'00e9', 'UTF-16BE')", "é"},
     .compile = CompileConversion,
     .can_fail = Always},
    {{"MD5(text STRING|BYTES) -> STRING", "The MD5 digest, in hexadecimal.", "LEFT(MD5('abc'), 8)", "90015098"},
     CompileDigest},
    {{"SHA1(text STRING|BYTES) -> STRING", "The SHA-1 digest.", "LEFT(SHA1('abc'), 8)", "a9993e36"}, CompileDigest},
    {{"SHA224(text STRING|BYTES) -> STRING", "The SHA-224 digest.", "LEFT(SHA224('abc'), 8)", "23097d22"},
     CompileDigest},
    {{"SHA256(text STRING|BYTES) -> STRING", "The SHA-256 digest.", "LEFT(SHA256('abc'), 8)", "ba7816bf"},
     CompileDigest},
    {{"SHA384(text STRING|BYTES) -> STRING", "The SHA-384 digest.", "LEFT(SHA384('abc'), 8)", "cb00753f"},
     CompileDigest},
    {{"SHA512(text STRING|BYTES) -> STRING", "The SHA-512 digest.", "LEFT(SHA512('abc'), 8)", "ddaf35a1"},
     CompileDigest},
    {.doc = {"SHA2(text STRING|BYTES, bits INTEGER) -> STRING", "The SHA-2 digest of 224, 256, 384 or 512 bits.",
             "SHA2('abc', 256) = SHA256('abc')", "TRUE"},
     .compile = CompileSha2,
     .can_fail = Always},
    {.doc = {"HASH_CODE(value STRING|NUMERIC|BOOLEAN|TIMESTAMP|DATE) -> INT",
             "Java's hash code; for text, without its sign.", "HASH_CODE('ab')", "3105"},
     .compile =
         [](const CallSite& site) {
           return PerRow([type = site.type(0)](Cell value) {
             return value.is_null() ? std::nullopt : std::optional<int64_t>(JavaHash(type, value));
           });
         }},
};

}  // namespace

void AppendBase64(Text bytes, std::string& out) {
  CheckTextSize(bytes.size());
  const size_t start = out.size();
  out.resize(start + (bytes.size() + 2) / 3 * 4);
  // It ends with a NUL, for which a std::string has room.
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data() + start),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
}

Family EncodingFunctions() { return {"Encodings and digests", kFunctions}; }

}  // namespace millrace
