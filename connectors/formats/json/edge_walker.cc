#include "common/values/simd_targets.h"
#include "connectors/formats/json/line_shape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "connectors/formats/json/edge_walker.cc"
#include <hwy/foreach_target.h>

#include "connectors/formats/records/scan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::formats::HWY_NAMESPACE {
namespace {

// Each function that reads something takes its start, and returns its end or nullptr.

struct DiffersFrom {
  template <typename Tag, typename Vector>
  HWY_INLINE auto operator()(Tag tag, Vector bytes, size_t offset) const {
    return hn::Ne(bytes, hn::LoadU(tag, reinterpret_cast<const uint8_t*>(expected) + offset));
  }
  const char* expected;
};

class Literal {
 public:
  explicit Literal(const LineShape::Edge& edge)
      : text_(edge.literal.data()),
        size_(edge.size),
        last_((size_ - 1) / kStep * kStep),
        last_mask_((uint64_t{1} << (size_ - last_)) - 1) {}

  HWY_INLINE const char* Skip(const char* at) const {
    // Only a literal's last byte is a line break, so this stops within the line.
    for (size_t offset = 0; HWY_UNLIKELY(offset < last_); offset += kStep) {
      if (FindAll<kStep>(at + offset, DiffersFrom{text_ + offset}) != 0) return nullptr;
    }
    return (FindAll<kStep>(at + last_, DiffersFrom{text_ + last_}) & last_mask_) == 0 ? at + size_ : nullptr;
  }

 private:
  static constexpr size_t kStep = LineShape::Edge::kPadding;

  const char* text_;
  size_t size_;
  size_t last_;
  uint64_t last_mask_;
};

HWY_INLINE bool StartsWith(const char* at, const char* four_letters) {
  return Load<uint32_t>(at) == Load<uint32_t>(four_letters);
}

HWY_INLINE const char* SkipBoolean(const char* at) {
  const size_t is_false = *at == 'f' ? 1 : 0;
  return StartsWith(at + is_false, &"truealse"[4 * is_false]) ? at + 4 + is_false : nullptr;
}

// One without escapes.
HWY_INLINE const char* SkipPlainString(const char* at, bool is_likely_short = false) {
  if (HWY_UNLIKELY(*at != '"')) return nullptr;
  const char* end = FindFirst(at + 1, EndsPlainJsonText{}, is_likely_short);
  return HWY_LIKELY(*end == '"') ? end + 1 : nullptr;
}

HWY_INLINE const char* SkipDigits(const char* at) {
  size_t count = CountDigits(at);
  if (HWY_UNLIKELY(count == 0)) return nullptr;
  while (HWY_UNLIKELY(count == 16)) count = CountDigits(at += count);
  return at + count;
}

HWY_INLINE bool HasLeadingZero(const char* digits) { return HWY_UNLIKELY(*digits == '0') && IsDigit(digits[1]); }

HWY_INLINE const char* SkipNumber(const char* at) {
  at += *at == '-' ? 1 : 0;
  if (HasLeadingZero(at) || (at = SkipDigits(at)) == nullptr) return nullptr;
  if (*at == '.' && (at = SkipDigits(at + 1)) == nullptr) return nullptr;
  if (HWY_LIKELY((*at | 0x20) != 'e')) return at;
  return SkipDigits(at + (at[1] == '-' || at[1] == '+' ? 2 : 1));
}

template <typename Read>
HWY_INLINE void Follow(const EdgeWalker& walker, const LineShape::Edge& edge, LineCursors& from, LineCursors& to,
                       const Read& read) {
  Advance(walker.block.base, from, to,
          [literal = Literal(edge), read](const char* at, size_t line) HWY_ATTR -> const char* {
            if ((at = literal.Skip(at)) == nullptr) return nullptr;
            if (const char* end = read(at, line); HWY_LIKELY(end != nullptr)) return end;
            return StartsWith(at, "null") ? at + 4 : nullptr;
          });
}

}  // namespace

void FollowQuickly(const EdgeWalker& walker, const LineShape::Edge& edge, JsonReader* reader, LineCursors& from,
                   LineCursors& to) {
  const size_t first = walker.first_slot;
  if (edge.target == LineShape::kLineEnd) {
    return Advance(walker.block.base, from, to,
                   [literal = Literal(edge)](const char* at, size_t) HWY_ATTR { return literal.Skip(at); });
  }
  const bool is_short = edge.has_short_values;
  if (reader == nullptr) {
    return Follow(walker, edge, from, to, [is_short](const char* at, size_t) HWY_ATTR {
      return *at == '"' ? SkipPlainString(at, is_short) : *at <= '9' ? SkipNumber(at) : SkipBoolean(at);
    });
  }
  SlotColumn& column = *reader->column();
  const Type& type = column.type();
  ValueParser* parser = reader->parser();
  if (type.IsNumeric()) {
    WithNumberScanner(column, first, walker.block.size,
                      [&](const auto& scanner) HWY_ATTR { Follow(walker, edge, from, to, scanner); });
  } else if (type.IsText()) {
    Follow(walker, edge, from, to,
           [is_short, slots = LineSlots<StringRef>(column, first)](const char* at, size_t line) HWY_ATTR {
             const char* end = SkipPlainString(at, is_short);
             if (HWY_LIKELY(end != nullptr)) StorePaddedText(at + 1, end - at - 2, slots.Fill(line));
             return end;
           });
  } else if (type.IsTimestamp()) {
    Follow(walker, edge, from, to,
           [slots = LineSlots<Int128>(column, first), memo = parser->timestamp_memo()](const char* at, size_t line)
               HWY_ATTR -> const char* {
                 Int128 value = 0;
                 if (*at != '"' || at[memo.size() + 1] != '"' || !memo.Read(at + 1, value)) return nullptr;
                 *slots.Fill(line) = value;
                 return at + memo.size() + 2;
               });
  } else if (type.id() == TypeId::kBoolean) {
    Follow(walker, edge, from, to, [slots = LineSlots<uint8_t>(column, first)](const char* at, size_t line) HWY_ATTR {
      const char* end = SkipBoolean(at);
      if (end != nullptr) *slots.Fill(line) = *at == 't' ? 1 : 0;
      return end;
    });
  }
}

void FollowSlowly(const EdgeWalker& walker, const LineShape::Edge& edge, JsonReader* reader, LineCursors& from,
                  LineCursors& to) {
  if (edge.target == LineShape::kLineEnd) return;
  ValueParser* parser = reader != nullptr ? reader->parser() : nullptr;
  const bool takes_numbers = parser != nullptr && !reader->column()->type().IsText();
  ValueFaults faults;
  Follow(walker, edge, from, to, [&](const char* at, size_t line) HWY_ATTR -> const char* {
    const size_t slot = walker.first_slot + line;
    if (const char* end = parser != nullptr ? SkipPlainString(at) : nullptr) {
      return parser->Parse(std::string_view(at + 1, end - 1), true, slot) ? end : nullptr;
    }
    if (const char* end = takes_numbers ? SkipNumber(at) : nullptr) {
      return parser->ParseJsonNumber(std::string_view(at, end), slot) ? end : nullptr;
    }
    if (*at == 'n') return nullptr;
    const JsonParse parse =
        walker.tape.Parse(std::string_view(at, walker.block.base + walker.block.starts[line + 1] - 1));
    if (parse.status != JsonParse::Status::kOk) return nullptr;
    return reader == nullptr || reader->Read(walker.tape.root(), slot, faults) ? parse.stop : nullptr;
  });
}

}  // namespace millrace::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace::formats {

HWY_EXPORT(FollowQuickly);
HWY_EXPORT(FollowSlowly);

void EdgeWalker::FollowQuickly(const LineShape::Edge& edge, JsonReader* reader, LineCursors& from,
                               LineCursors& to) const {
  HWY_DYNAMIC_DISPATCH(FollowQuickly)(*this, edge, reader, from, to);
}

void EdgeWalker::FollowSlowly(const LineShape::Edge& edge, JsonReader* reader, LineCursors& from,
                              LineCursors& to) const {
  HWY_DYNAMIC_DISPATCH(FollowSlowly)(*this, edge, reader, from, to);
}

}  // namespace millrace::formats
#endif
