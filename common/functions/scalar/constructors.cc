#include "common/functions/registry.h"
#include "common/functions/scalar/equality.h"

namespace millrace {
namespace {

ExprPtr BindRow(Call& call) {
  Schema fields;
  for (const ExprPtr& arg : call.args) fields.push_back({fmt::format("EXPR${}", fields.size()), arg->type});
  return call.Exactly(Type::Row(std::move(fields)).NotNull());
}

ColumnPtr MakeRows(const Arguments& args) {
  std::vector<ColumnPtr> fields;
  for (const ColumnPtr& column : args.columns) fields.push_back(Expand(column, args.rows));
  return StructColumn(std::move(fields), args.rows);
}

ExprPtr BindField(Call& call) {
  const Type& row = call.type(0);
  const int64_t position = AsInt64(*call.args[1]).value_or(-1);
  if (position < 0 || position >= std::ssize(row.fields())) call.Refuse("The row has no such field.");
  if (call.args[0]->IsCall("ROW")) return call.args[0]->args[position];
  return call.Returning(row.fields()[position].type);
}

ExprPtr BindRowItem(Call& call) {
  const std::optional<std::string_view> name = AsText(*call.args[1]);
  const int64_t position = name ? FindField(call.type(0).fields(), *name) : AsInt64(*call.args[1]).value_or(0) - 1;
  return BindCall("FIELD", {call.args[0], Int64Literal(Type::BigInt(), position)});
}

ExprPtr BindArrayItem(Call& call) {
  if (AsInt64(*call.args[1]).value_or(1) < 1) call.Refuse("An array's positions start at 1.");
  return call.Exactly(call.type(0).element().WithNullable(true));
}

ExprPtr BindMapItem(Call& call) {
  const Type map = call.type(0);
  const std::optional<Type> key = CommonType({map.key(), call.type(1)});
  if (!key) call.Refuse("The key is not of the map's key type.");
  if (!key->IsText()) call.args = {Coerce(call.args[0], Type::Map(*key, map.value())), Coerce(call.args[1], *key)};
  call.args[1] = Coerce(call.args[1], *key);
  return call.Exactly(map.value().WithNullable(true));
}

KernelPtr CompileMapItem(const CallSite& site) {
  return PerRow([type = site.type(0).key()](List entries, Cell key, ColumnBuilder& out) {
    for (size_t i = entries.size(); i-- > 0 && !key.is_null();) {
      if (SameValue(type, entries[i].field(0), key)) return AppendCell(entries[i].field(1), out);
    }
    out.AppendNull();
  });
}

ExprPtr BindMap(Call& call) {
  if (call.args.size() % 2 != 0) call.Refuse("Each key needs a value.");
  const Type key = call.Unify(0, 2);
  return call.Exactly(Type::Map(key, call.Unify(1, 2)).NotNull());
}

KernelPtr CompileMap(const CallSite& site) {
  return PerRow([map = MapMaker(site.result())](Rest parts, ColumnBuilder& out) mutable {
    for (size_t i = 0; i < parts.size(); i += 2) map.Put(parts[i], parts[i + 1]);
    map.Finish(out);
  });
}

constexpr Function kFunctions[] = {
    {.doc = {"ROW(field ANY...) -> ROW", "A row of the values. The word ROW may be left out.", "ROW(1, 'a')", "(1, a)"},
     .compile = [](const CallSite&) { return PerBatch(&MakeRows); },
     .bind = BindRow},
    {.doc = {"ARRAY(element ANY, more ANY...) -> ARRAY", "An array of the values, in their common type.",
             "ARRAY[1, 2.5]", "[1.0, 2.5]"},
     .compile = Plain([](Rest elements, ColumnBuilder& out) {
       const size_t first = out.child(0).size();
       for (size_t i = 0; i < elements.size(); ++i) AppendCell(elements[i], out.child(0));
       out.CloseList(first);
     }),
     .bind = [](Call& call) { return call.Exactly(Type::Array(call.Unify()).NotNull()); }},
    {.doc = {"MAP(key ANY, value ANY, more ANY...) -> MAP", "A map of keys and values. Of equal keys the last wins.",
             "MAP['a', 1, 'b', 2]", "{a=1, b=2}"},
     .compile = CompileMap,
     .bind = BindMap},
    {.doc = {"FIELD(row ROW, position INTEGER) -> the field's type", "A row's field, written `row.name`.",
             "CAST(ROW(1, 'a') AS ROW<n INT, s STRING>).s", "a"},
     .compile =
         [](const CallSite& site) {
           return PerBatch([position = *AsInt64(*site.call.args[1])](const Arguments& args) {
             return args.columns[0]->children()[position];
           });
         },
     .bind = BindField},
    {.doc = {"ITEM(array ARRAY, position INTEGER) -> the element's type",
             "The element at a position, from 1; NULL if there is none.", "ARRAY[10, 20][2]", "20"},
     .compile = Plain([](List array, int64_t position, ColumnBuilder& out) {
       position >= 1 && position <= std::ssize(array) ? AppendCell(array[position - 1], out) : out.AppendNull();
     }),
     .bind = BindArrayItem},
    {.doc = {"ITEM(map MAP, key ANY) -> the value's type", "A key's value; NULL if there is none.", "MAP['a', 1]['a']",
             "1"},
     .compile = CompileMapItem,
     .bind = BindMapItem},
    {.doc = {"ITEM(row ROW, field INTEGER|STRING) -> the field's type", "A row's field, by name or by position from 1.",
             "ROW(1, 'a')[2]", "a"},
     .bind = BindRowItem},
};

}  // namespace

Family ConstructorFunctions() { return {"Making and reading rows, arrays and maps", kFunctions}; }

}  // namespace millrace
