#include <openssl/rand.h>

#include "common/functions/coercion.h"
#include "common/functions/registry.h"
#include "common/values/calendar.h"
#include "common/values/value_text.h"

namespace millrace {
namespace {

// One reading for a batch, cast to the call's type.
KernelPtr CompileClock(const CallSite& site) {
  const Type instant = Type::TimestampLtz(3);
  KernelPtr cast = CastKernel(instant, site.result(), OnBadValue::kFail, site.zone());
  return PerBatch([instant, cast = std::move(cast)](const Arguments& args) {
    const ColumnPtr now = Int128Literal(instant, MakeTimestamp(WallMillis()))->literal;
    return cast->Run({args.result, {&now, 1}, 1});
  });
}

KernelPtr CompileWatermark(const CallSite& site) {
  return PerBatch([&watermark = site.context.watermark](const Arguments& args) {
    if (watermark == kNoWatermark) return NullColumn(args.result, 1);
    return Int128Literal(args.result, MakeTimestamp(watermark))->literal;
  });
}

void FillRandom(void* bytes, size_t size) {
  if (RAND_bytes(static_cast<unsigned char*>(bytes), static_cast<int>(size)) != 1) {
    Fail(Fault::kExternal, "The system gave no random numbers.");
  }
}

// The sequence that java.util.Random specifies, so that a seed gives the same numbers as in Flink.
class JavaRandom {
 public:
  JavaRandom() { FillRandom(&state_, sizeof(state_)); }
  explicit JavaRandom(int64_t seed) : state_(seed ^ kMultiplier) {}

  double NextDouble() {
    const int64_t high = Next(26);
    return static_cast<double>(high << 27 | Next(27)) * 0x1p-53;
  }
  int64_t NextBelow(int64_t bound) {
    if (bound <= 0 || bound > INT32_MAX)
      Fail(Fault::kData, "The bound of RAND_INTEGER must be a positive INT, not {}.", bound);
    if ((bound & (bound - 1)) == 0) return bound * Next(31) >> 31;
    while (true) {
      const int64_t bits = Next(31);
      if (bits - bits % bound + bound - 1 <= INT32_MAX) return bits % bound;
    }
  }

 private:
  static constexpr uint64_t kMultiplier = 0x5DEECE66D;

  int64_t Next(int bits) {
    state_ = (state_ * kMultiplier + 0xB) & ((uint64_t{1} << 48) - 1);
    return static_cast<int64_t>(state_ >> (48 - bits));
  }

  uint64_t state_ = 0;
};

// A constant seed starts one sequence. Any other starts a new one on each row.
class Seeded {
 public:
  explicit Seeded(const CallSite& site)
      : is_constant_(site.call.args[0]->IsLiteral()), random_(AsInt64(*site.call.args[0]).value_or(0)) {}
  JavaRandom& For(int64_t seed) { return is_constant_ ? random_ : random_ = JavaRandom(seed); }

 private:
  bool is_constant_;
  JavaRandom random_;
};

class UuidMaker {
 public:
  void operator()(std::string& out) {
    if (used_ == sizeof(pool_)) {
      FillRandom(pool_, sizeof(pool_));
      used_ = 0;
    }
    char* bytes = pool_ + used_;
    used_ += 16;
    bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);
    bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
    for (const size_t size : {4, 2, 2, 2, 6}) {
      if (!out.empty()) out += '-';
      AppendHex({bytes, size}, out);
      bytes += size;
    }
  }

 private:
  char pool_[4096] = {};
  size_t used_ = sizeof(pool_);
};

constexpr Function Clock(Function::Doc doc, bool once_in_batch_mode = true) {
  return {.doc = doc, .compile = CompileClock, .is_volatile = true, .is_clock = once_in_batch_mode};
}

constexpr Function kFunctions[] = {
    Clock({"CURRENT_TIMESTAMP or NOW() -> TIMESTAMP_LTZ(3)",
           "The present instant. Batch mode reads it once for a query.",
           "CURRENT_TIMESTAMP > TIMESTAMP '2020-01-01 00:00:00'", "TRUE"}),
    Clock({"LOCALTIMESTAMP() -> TIMESTAMP(3)", "The same, on the wall clock of the session's time zone.",
           "LOCALTIMESTAMP > TIMESTAMP '2020-01-01 00:00:00'", "TRUE"}),
    Clock({"CURRENT_DATE() -> DATE", "The same, as a date.", "CURRENT_DATE > DATE '2020-01-01'", "TRUE"}),
    Clock({"CURRENT_TIME or LOCALTIME() -> TIME(0)", "The same, as a time of day.", "CURRENT_TIME >= TIME '00:00:00'",
           "TRUE"}),
    Clock({"CURRENT_ROW_TIMESTAMP() -> TIMESTAMP_LTZ(3)", "The present instant, read anew in batch mode too.",
           "CURRENT_ROW_TIMESTAMP() IS NULL", "FALSE"},
          false),
    Clock({"PROCTIME() -> TIMESTAMP_LTZ(3)", "The present instant, as a processing-time attribute.",
           "PROCTIME() IS NULL", "FALSE"},
          false),
    {.doc = {"UNIX_TIMESTAMP() -> BIGINT", "The present, in seconds since the epoch.", "UNIX_TIMESTAMP() > 1600000000",
             "TRUE"},
     .bind =
         [](Call&) {
           return BindCall("EXTRACT", {TextLiteral("EPOCH"), BindCall("CURRENT_ROW_TIMESTAMP", {})});
         }},
    {.doc = {"CURRENT_WATERMARK(rowtime TIMESTAMP) -> the type of rowtime",
             "The watermark of an event-time column, where the row is processed; NULL before the first."},
     .bind = [](Call& call) { return RawCall("CURRENT_WATERMARK", Type(call.type(0).id(), 3), {}); }},
    {.doc = {"CURRENT_WATERMARK() -> TIMESTAMP"}, .compile = CompileWatermark, .is_volatile = true},
    {.doc = {"RAND() -> DOUBLE", "A random number, at least 0 and below 1.", "RAND() < 1", "TRUE"},
     .compile =
         [](const CallSite&) { return PerRow([random = JavaRandom()]() mutable { return random.NextDouble(); }); },
     .is_volatile = true},
    {.doc = {"RAND(seed INTEGER) -> DOUBLE", "The same, from a sequence that repeats.", "RAND(1)",
             "0.7308781907032909"},
     .compile =
         [](const CallSite& site) {
           return PerRow([seeded = Seeded(site)](int64_t seed) mutable { return seeded.For(seed).NextDouble(); });
         },
     .is_volatile = true},
    {.doc = {"RAND_INTEGER(bound INTEGER) -> INT", "A random integer, at least 0 and below the bound.",
             "RAND_INTEGER(1)", "0"},
     .compile =
         [](const CallSite&) {
           return PerRow([random = JavaRandom()](int64_t bound) mutable { return random.NextBelow(bound); });
         },
     .can_fail = Always,
     .is_volatile = true},
    {.doc = {"RAND_INTEGER(seed INTEGER, bound INTEGER) -> INT", "The same, from a sequence that repeats.",
             "RAND_INTEGER(1, 10)", "5"},
     .compile =
         [](const CallSite& site) {
           return PerRow([seeded = Seeded(site)](int64_t seed, int64_t bound) mutable {
             return seeded.For(seed).NextBelow(bound);
           });
         },
     .can_fail = Always,
     .is_volatile = true},
    {.doc = {"UUID() -> CHAR(36)", "A random UUID, of version 4.", "CHAR_LENGTH(UUID())", "36"},
     .compile = [](const CallSite&) { return PerRow(UuidMaker()); },
     .is_volatile = true},
};

}  // namespace

Family VolatileFunctions() { return {"Clocks and random values", kFunctions}; }

}  // namespace millrace
