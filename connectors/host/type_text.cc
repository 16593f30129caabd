#include "connectors/host/type_text.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace {
namespace {

struct Simple {
  std::string_view name;
  TypeId id;
  int precision = 0;
  int highest_precision = 0;
};
constexpr Simple kSimpleTypes[] = {
    {"BOOLEAN", TypeId::kBoolean},
    {"TINYINT", TypeId::kTinyInt},
    {"SMALLINT", TypeId::kSmallInt},
    {"INT", TypeId::kInt},
    {"INTEGER", TypeId::kInt},
    {"BIGINT", TypeId::kBigInt},
    {"FLOAT", TypeId::kFloat},
    {"DOUBLE", TypeId::kDouble},
    {"DECIMAL", TypeId::kDecimal, 10, Type::kMaxDecimalPrecision},
    {"STRING", TypeId::kVarchar, Type::kMaxLength},
    {"CHAR", TypeId::kChar, 1, Type::kMaxLength},
    {"VARCHAR", TypeId::kVarchar, 1, Type::kMaxLength},
    {"BYTES", TypeId::kVarbinary, Type::kMaxLength},
    {"BINARY", TypeId::kBinary, 1, Type::kMaxLength},
    {"VARBINARY", TypeId::kVarbinary, 1, Type::kMaxLength},
    {"DATE", TypeId::kDate},
    {"TIME", TypeId::kTime, 0, 9},
    {"TIMESTAMP", TypeId::kTimestamp, 6, 9},
    {"TIMESTAMP_LTZ", TypeId::kTimestampLtz, 6, 9},
};

class TypeReader {
 public:
  explicit TypeReader(std::string_view text) : text_(text), rest_(text) {}

  Type ReadAll() {
    const Type type = Read(0);
    Require(Trim(rest_).empty());
    return type;
  }

 private:
  Type Read(int depth) {
    constexpr int kDeepest = 64;
    Require(depth < kDeepest);
    const std::string name = AsciiUpper(Word());
    const Type type = Accept("<") ? ReadNested(name, depth + 1) : ReadSimple(name);
    return type.WithNullable(!Accept("NOT NULL"));
  }

  Type ReadNested(const std::string& name, int depth) {
    Schema parts;
    do {
      const std::string field = name == "ROW" ? Word() : "";
      parts.push_back({field, Read(depth)});
    } while (Accept(","));
    Require(Accept(">"));
    if (name == "ROW") return Type::Row(parts);
    if (name == "MAP" && parts.size() == 2) return Type::Map(parts[0].type, parts[1].type);
    Require(parts.size() == 1 && (name == "ARRAY" || name == "MULTISET"));
    return name == "ARRAY" ? Type::Array(parts[0].type) : Type::Multiset(parts[0].type);
  }

  Type ReadSimple(const std::string& name) {
    for (const Simple& simple : kSimpleTypes) {
      if (simple.name != name) continue;
      if (!Accept("(")) return Type(simple.id, simple.precision);
      const int precision = Number(simple.highest_precision);
      const int scale = simple.id == TypeId::kDecimal && Accept(",") ? Number(precision) : 0;
      Require(Accept(")"));
      return Type(simple.id, precision, scale);
    }
    Fail(Fault::kUser, "there is no type '{}', in '{}'", Excerpt(name), Excerpt(text_));
  }

  int Number(int highest) {
    const int64_t number = ParseWholeNumber(Word()).value_or(-1);
    Require(number >= 0 && number <= highest);
    return static_cast<int>(number);
  }

  std::string Word() {
    const bool quoted = Accept("`");
    const std::string word(rest_.substr(0, rest_.find_first_of(quoted ? "`" : " \t\n(),<>")));
    rest_.remove_prefix(word.size());
    Require(!word.empty() && (!quoted || Accept("`")));
    return word;
  }

  bool Accept(std::string_view token) {
    rest_ = Trim(rest_);
    if (!EqualsIgnoreCase(rest_.substr(0, token.size()), token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Require(bool holds) const {
    if (!holds) Fail(Fault::kUser, "'{}' is not a SQL type", Excerpt(text_));
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Type ParseTypeText(std::string_view text) { return TypeReader(text).ReadAll(); }

}  // namespace millrace
