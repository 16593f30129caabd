#include <algorithm>
#include <unordered_set>

#include "jobmanager/sql/parser/grammar.h"
#include "jobmanager/sql/parser/limits.h"
#include "jobmanager/sql/parser/parser.h"

namespace millrace::sql {
namespace {

// As in Flink, more than a type can hold means as much as it can.
int ParseAtMost(Cursor& in, int most) { return static_cast<int>(std::min<int64_t>(in.ExpectCount(), most)); }

bool AcceptBracket(Cursor& in) {
  if (in.Peek().Is("(")) in.Glue();
  return in.Accept("(");
}

// An optional number in brackets.
int ParseSize(Cursor& in, int most, int usual) {
  if (!AcceptBracket(in)) return usual;
  const int size = ParseAtMost(in, most);
  in.Expect(")");
  return size;
}

Type ParseString(Cursor& in, TypeId id) {
  const bool fixed = id == TypeId::kChar || id == TypeId::kBinary;
  return Type(id, ParseSize(in, Type::kMaxLength, fixed ? 1 : Type::kMaxLength));
}

Type ParseDecimalType(Cursor& in) {
  if (!AcceptBracket(in)) return Type::Decimal(10, 0);
  const Position at = in.at();
  const int precision = ParseAtMost(in, Type::kMaxDecimalPrecision);
  const int scale = in.Accept(",") ? ParseAtMost(in, Type::kMaxDecimalPrecision) : 0;
  if (precision == 0 || scale > precision)
    Refuse(at, "a DECIMAL's precision must be at least 1, and at least its scale");
  in.Expect(")");
  return Type::Decimal(precision, scale);
}

Type ParseClockType(Cursor& in, TypeId id) {
  const int precision = ParseSize(in, 9, id == TypeId::kTime ? 0 : 6);
  in.RefuseUnsupported({"WITH TIME ZONE"}, "TIMESTAMP_LTZ holds an instant");
  if (id == TypeId::kTimestamp && in.Accept("WITH LOCAL TIME ZONE")) return Type::TimestampLtz(precision);
  in.Accept("WITHOUT TIME ZONE");
  return Type(id, precision);
}

Type ParseRow(Cursor& in) {
  if (in.Accept("<>")) return Type::Row({});
  const std::string_view closer = in.ExpectOneOf({"<", "("}) == "<" ? ">" : ")";
  Schema fields;
  std::unordered_set<std::string> names;
  ParseList(in, [&] {
    const ast::Name name = in.ExpectAnyName();
    if (!names.insert(name.text).second) Refuse(name.at, "the ROW has two fields named '{}'", name.text);
    fields.push_back({name.text, ParseType(in)});
    if (in.Accept("COMMENT") || in.Peek().kind == Token::Kind::kString) in.ExpectString();
  });
  in.Expect(closer);
  return Type::Row(std::move(fields));
}

Type ParseCollection(Cursor& in, std::string_view keyword) {
  in.Expect("<");
  Type type = ParseType(in);
  if (keyword == "MAP") {
    in.Expect(",");
    type = Type::Map(type, ParseType(in));
  } else {
    type = keyword == "ARRAY" ? Type::Array(type) : Type::Multiset(type);
  }
  in.Expect(">");
  return type;
}

Type ParseBareType(Cursor& in) {
  if (in.Accept("BOOLEAN")) return Type::Boolean();
  if (in.Accept("TINYINT")) return Type(TypeId::kTinyInt);
  if (in.Accept("SMALLINT")) return Type(TypeId::kSmallInt);
  if (in.Accept("INT") || in.Accept("INTEGER")) {
    in.ShowAs("INTEGER");
    return Type::Int();
  }
  if (in.Accept("BIGINT")) return Type::BigInt();
  if (in.Accept("FLOAT") || in.Accept("REAL")) return Type(TypeId::kFloat);
  if (in.Accept("DOUBLE PRECISION") || in.Accept("DOUBLE")) return Type::Double();
  if (!in.AcceptOneOf({"DECIMAL", "DEC", "NUMERIC"}).empty()) return ParseDecimalType(in);
  if (in.Accept("STRING")) return Type::String();
  if (in.Accept("BYTES")) return Type::Bytes();
  if (!in.AcceptOneOf({"VARCHAR", "CHAR VARYING", "CHARACTER VARYING"}).empty())
    return ParseString(in, TypeId::kVarchar);
  if (in.Accept("CHAR") || in.Accept("CHARACTER")) return ParseString(in, TypeId::kChar);
  if (in.Accept("VARBINARY") || in.Accept("BINARY VARYING")) return ParseString(in, TypeId::kVarbinary);
  if (in.Accept("BINARY")) return ParseString(in, TypeId::kBinary);
  if (in.Accept("DATE")) return Type::Date();
  if (in.Accept("TIME")) return ParseClockType(in, TypeId::kTime);
  if (in.Accept("TIMESTAMP")) return ParseClockType(in, TypeId::kTimestamp);
  if (in.Accept("TIMESTAMP_LTZ")) return ParseClockType(in, TypeId::kTimestampLtz);
  if (in.Accept("INTERVAL")) return ParseIntervalType(in);
  if (in.Accept("ROW")) return ParseRow(in);
  if (const std::string_view keyword = in.AcceptOneOf({"ARRAY", "MAP", "MULTISET"}); !keyword.empty()) {
    return ParseCollection(in, keyword);
  }
  in.RefuseUnsupported({"VARIANT", "RAW", "STRUCTURED"});
  in.Unexpected("a type");
}

Type ParseNullability(Cursor& in, const Type& type) {
  if (in.AcceptOneOf({"NOT NULL", "NULL"}) == "NOT NULL") return type.NotNull();
  if (type.id() != TypeId::kRow) return type;
  // As in Flink, the fields of a ROW that may be NULL may be NULL too.
  Schema fields = type.fields();
  for (Field& field : fields) field.type = field.type.WithNullable(true);
  return Type::Row(std::move(fields));
}

}  // namespace

int DepthOf(const Type& type) {
  int depth = 0;
  for (const Field& field : type.fields()) depth = std::max(depth, DepthOf(field.type));
  return depth + 1;
}

Type ParseType(Cursor& in) {
  const Cursor::Level level(in);
  const Position at = in.at();
  Type type = ParseNullability(in, ParseBareType(in));
  while (DepthOf(type) <= kMaxTypeDepth) {
    const std::string_view suffix = in.AcceptOneOf({"ARRAY", "MULTISET"});
    if (suffix.empty()) return type;
    type = ParseNullability(in, suffix == "ARRAY" ? Type::Array(type) : Type::Multiset(type));
  }
  Refuse(at, "the type is nested more than {} levels deep", kMaxTypeDepth);
}

}  // namespace millrace::sql
