#include "common/expressions/expr_proto.h"

#include <unordered_map>

#include "common/base/error.h"
#include "common/columns/batch_wire.h"

namespace millrace {
namespace {

class TermList {
 public:
  // Gives the position of the expression's term.
  int Add(const Expr& expr) {
    if (const auto known = by_address_.find(&expr); known != by_address_.end()) return known->second;
    proto::Expr::Term term;
    *term.mutable_type() = ToProto(expr.type);
    if (expr.IsColumn()) {
      term.set_column(expr.column);
    } else if (expr.IsLiteral()) {
      EncodeBatch({.rows = 1, .columns = {expr.literal}}, *term.mutable_literal());
    } else {
      term.set_function(expr.function);
      for (const ExprPtr& arg : expr.args) term.add_args(Add(*arg));
    }
    const int next = result.terms_size();
    const int position = by_content_.emplace(term.SerializeAsString(), next).first->second;
    if (position == next) *result.add_terms() = std::move(term);
    return by_address_[&expr] = position;
  }

  proto::Expr result;

 private:
  std::unordered_map<const Expr*, int> by_address_;
  std::unordered_map<std::string, int> by_content_;
};

}  // namespace

proto::Type ToProto(const Type& type) {
  proto::Type result;
  result.set_id(static_cast<int>(type.id()));
  result.set_not_null(!type.nullable());
  result.set_precision(type.precision());
  result.set_scale(type.scale());
  *result.mutable_fields() = ToProto(type.fields());
  return result;
}

Type FromProto(const proto::Type& type) {
  if (type.id() < 0 || type.id() > static_cast<int>(TypeId::kRow)) {
    Fail(Fault::kData, "a stored type has the unknown number {}", type.id());
  }
  const auto id = static_cast<TypeId>(type.id());
  Schema fields = FromProto(type.fields());
  const auto part_of = [](const Schema& parts, size_t index) -> const Type& {
    if (index >= parts.size()) Fail(Fault::kData, "a stored type lacks its element");
    return parts[index].type;
  };
  const auto entry = [&](size_t part) { return part_of(part_of(fields, 0).fields(), part); };
  const Type result = id == TypeId::kArray      ? Type::Array(part_of(fields, 0))
                      : id == TypeId::kMap      ? Type::Map(entry(0), entry(1))
                      : id == TypeId::kMultiset ? Type::Multiset(entry(0))
                      : id == TypeId::kRow      ? Type::Row(std::move(fields))
                                                : Type(id, type.precision(), type.scale());
  return result.WithNullable(!type.not_null());
}

Repeated<proto::Field> ToProto(const Schema& schema) {
  Repeated<proto::Field> fields;
  for (const Field& field : schema) {
    proto::Field* added = fields.Add();
    added->set_name(field.name);
    *added->mutable_type() = ToProto(field.type);
  }
  return fields;
}

Schema FromProto(const Repeated<proto::Field>& fields) {
  Schema schema;
  for (const proto::Field& field : fields) schema.push_back({field.name(), FromProto(field.type())});
  return schema;
}

proto::Expr ToProto(const Expr& expr) {
  TermList list;
  list.Add(expr);
  return std::move(list.result);
}

ExprPtr FromProto(const proto::Expr& expr) {
  Check(!expr.terms().empty(), "an expression has a term");
  std::vector<ExprPtr> terms;
  for (const proto::Expr::Term& term : expr.terms()) {
    const Type type = FromProto(term.type());
    if (term.has_column()) {
      terms.push_back(ColumnRef(term.column(), type));
    } else if (term.has_literal()) {
      terms.push_back(Literal(type, DecodeBatch(std::make_shared<std::string>(term.literal())).columns.at(0)));
    } else {
      std::vector<ExprPtr> args;
      for (const int position : term.args()) args.push_back(terms.at(position));
      terms.push_back(RawCall(term.function(), type, std::move(args)));
    }
  }
  return terms.back();
}

Repeated<proto::Expr> ToProto(const std::vector<ExprPtr>& exprs) {
  Repeated<proto::Expr> result;
  for (const ExprPtr& expr : exprs) result.Add(ToProto(*expr));
  return result;
}

std::vector<ExprPtr> FromProto(const Repeated<proto::Expr>& exprs) {
  std::vector<ExprPtr> result;
  for (const proto::Expr& expr : exprs) result.push_back(FromProto(expr));
  return result;
}

Repeated<proto::SortColumn> ToProto(const std::vector<SortColumn>& order) {
  Repeated<proto::SortColumn> result;
  for (const SortColumn& sort : order) {
    proto::SortColumn* added = result.Add();
    added->set_column(sort.column);
    added->set_descending(sort.descending);
    added->set_nulls_first(sort.nulls_first);
  }
  return result;
}

std::vector<SortColumn> FromProto(const Repeated<proto::SortColumn>& order) {
  std::vector<SortColumn> result;
  for (const proto::SortColumn& sort : order) result.push_back({sort.column(), sort.descending(), sort.nulls_first()});
  return result;
}

}  // namespace millrace
