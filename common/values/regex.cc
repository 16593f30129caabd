#include "common/values/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/regex_syntax.h"
#include "common/values/text_search.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

constexpr uint32_t kMatchLimit = 50'000'000;
constexpr size_t kLargestStack = 64 << 20;

std::string MessageOf(int code) {
  PCRE2_UCHAR message[256];
  pcre2_get_error_message(code, message, sizeof(message));
  return reinterpret_cast<const char*>(message);
}

PCRE2_SPTR BytesOf(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

}  // namespace

struct Regex::Compiled {
  ~Compiled() {
    pcre2_jit_stack_free(stack);
    pcre2_match_context_free(context);
    pcre2_match_data_free(match);
    pcre2_code_free(code);
  }

  std::string pattern;
  pcre2_code* code = nullptr;
  pcre2_match_data* match = nullptr;
  pcre2_match_context* context = nullptr;
  pcre2_jit_stack* stack = nullptr;
  bool is_native = false;
  RequiredText required;
};

Regex::Regex(std::string_view pattern, Extent extent) : compiled_(std::make_unique<Compiled>()) {
  Compiled& compiled = *compiled_;
  compiled.pattern = pattern;
  int fault = 0;
  size_t offset = 0;
  // \C could cut a character in two.
  const uint32_t flags =
      PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | (extent == Extent::kWhole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
  const std::string translated = JavaPatternToPcre(pattern);
  const std::string source = "(*ANYCRLF)" + translated;
  compiled.code = pcre2_compile(BytesOf(source), source.size(), flags, &fault, &offset, nullptr);
  if (compiled.code == nullptr) {
    Fail(Fault::kUser, "the pattern '{}' is malformed: {}", Excerpt(pattern), MessageOf(fault));
  }
  if (extent == Extent::kAnywhere && !translated.starts_with('^')) compiled.required = FindRequiredText(translated);
  compiled.is_native = pcre2_jit_compile(compiled.code, PCRE2_JIT_COMPLETE) == 0;
  compiled.match = pcre2_match_data_create_from_pattern(compiled.code, nullptr);
  compiled.context = pcre2_match_context_create(nullptr);
  pcre2_set_match_limit(compiled.context, kMatchLimit);
  offsets_ = pcre2_get_ovector_pointer(compiled.match);
}

Regex::Regex(Regex&&) noexcept = default;
Regex& Regex::operator=(Regex&&) noexcept = default;
Regex::~Regex() = default;

bool Regex::Find(std::string_view text, size_t from) {
  Compiled& compiled = *compiled_;
  text_ = text;
  if (const RequiredText& required = compiled.required; required.text.size() > 1) {
    const size_t at = Occurrences(text, required.text, from).Next();
    if (at == Occurrences::kNone) return false;
    if (at - from > required.most_bytes_before) {
      for (from = at - required.most_bytes_before; IsContinuationByte(text[from]);) ++from;
    }
  }
  const int result = (compiled.is_native ? pcre2_jit_match : pcre2_match)(
      compiled.code, BytesOf(text), text.size(), from, PCRE2_NO_UTF_CHECK, compiled.match, compiled.context);
  if (result >= 0 || result == PCRE2_ERROR_NOMATCH) return result >= 0;
  if (result != PCRE2_ERROR_JIT_STACKLIMIT || compiled.stack != nullptr ||
      (compiled.stack = pcre2_jit_stack_create(kLargestStack >> 8, kLargestStack, nullptr)) == nullptr) {
    Fail(Fault::kData, "the pattern '{}' backtracks too much on '{}': {}", Excerpt(compiled.pattern), Excerpt(text),
         MessageOf(result));
  }
  pcre2_jit_stack_assign(compiled.context, nullptr, compiled.stack);
  return Find(text, from);
}

bool Regex::FindNext() {
  size_t from = end();
  if (begin() == end()) {
    if (from == text_.size()) return false;
    NextCharacter(text_, from);
  }
  return Find(text_, from);
}

std::vector<std::string> Regex::GroupNames() const {
  std::vector<std::string> names(pcre2_get_ovector_count(compiled_->match));
  uint32_t count = 0;
  uint32_t entry_size = 0;
  PCRE2_SPTR entry = nullptr;
  pcre2_pattern_info(compiled_->code, PCRE2_INFO_NAMECOUNT, &count);
  pcre2_pattern_info(compiled_->code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
  pcre2_pattern_info(compiled_->code, PCRE2_INFO_NAMETABLE, &entry);
  for (; count > 0; --count, entry += entry_size)
    names[entry[0] << 8 | entry[1]] = reinterpret_cast<const char*>(entry + 2);
  return names;
}

}  // namespace millrace
