#include <algorithm>

#include "common/functions/registry.h"
#include "common/functions/scalar/equality.h"

namespace millrace {
namespace {

using Text = std::string_view;

// Appends one array to a column of arrays.
class ArrayWriter {
 public:
  explicit ArrayWriter(ColumnBuilder& out) : out_(out), first_(out.child(0).size()) {}

  ArrayWriter& Add(Cell element) {
    AppendCell(element, out_.child(0));
    return *this;
  }
  ArrayWriter& Add(List list) {
    for (size_t i = 0; i < list.size(); ++i) Add(list[i]);
    return *this;
  }
  void Close() { out_.CloseList(first_); }

 private:
  ColumnBuilder& out_;
  size_t first_;
};

// Casts an array and a value so that the value could be an element, and returns the array's type.
Type UnifyWithElement(Call& call) {
  const std::optional<Type> element = CommonType({call.type(0).element(), call.type(1)});
  if (!element) call.Refuse("The value is not of the array's element type.");
  call.args = {Coerce(call.args[0], Type::Array(*element)), Coerce(call.args[1], *element)};
  return call.type(0);
}

ExprPtr BindWithElement(Call& call) { return call.Exactly(UnifyWithElement(call)); }
ExprPtr BindAlike(Call& call) { return call.Strict(call.Unify()); }
ExprPtr BindToElement(Call& call) { return call.Exactly(call.type(0).element().WithNullable(true)); }

// From 1; 0 if it is not there.
int64_t PositionIn(const Type& type, List array, Cell value) {
  for (size_t i = 0; i < array.size(); ++i) {
    if (SameValue(type, array[i], value)) return static_cast<int64_t>(i) + 1;
  }
  return 0;
}

// DISTINCT, UNION, INTERSECT and EXCEPT, which all keep the first of equal elements.
KernelPtr CompileSetOperation(const CallSite& site) {
  const Type& type = site.result().element();
  const std::string& name = site.call.function;
  const bool intersects = name == "ARRAY_INTERSECT";
  return PerRow([seen = ValueIndex(type), others = ValueIndex(type), intersects,
                 filters = intersects || name == "ARRAY_EXCEPT"](Rest arrays, ColumnBuilder& out) mutable {
    if (arrays[0].is_null() || arrays[arrays.size() - 1].is_null()) return out.AppendNull();
    seen.Clear();
    others.Clear();
    for (size_t i = 0; filters && i < List::Of(arrays[1]).size(); ++i) others.Add(List::Of(arrays[1])[i]);
    ArrayWriter result(out);
    for (size_t source = 0; source < (filters ? 1 : arrays.size()); ++source) {
      const List array = List::Of(arrays[source]);
      for (size_t i = 0; i < array.size(); ++i) {
        const size_t known = seen.size();
        if ((others.Find(array[i]) != ValueIndex::kAbsent) == intersects && seen.Add(array[i]) == known)
          result.Add(array[i]);
      }
    }
    result.Close();
  });
}

KernelPtr CompileSort(const CallSite& /*site*/) {
  return PerRow(
      [order = std::vector<uint32_t>()](List array, bool ascending, bool nulls_first, ColumnBuilder& out) mutable {
        order.resize(array.size());
        for (uint32_t i = 0; i < order.size(); ++i) order[i] = i;
        std::ranges::sort(order, [&](uint32_t a, uint32_t b) {
          const int sign = (array[a].is_null() || array[b].is_null() ? nulls_first : ascending) ? 1 : -1;
          return sign * Compare(array[a], array[b]) < 0;
        });
        ArrayWriter result(out);
        for (const uint32_t i : order) result.Add(array[i]);
        result.Close();
      });
}

KernelPtr CompileExtreme(const CallSite& site) {
  return PerRow([sign = site.call.function == "ARRAY_MAX" ? 1 : -1](List array, ColumnBuilder& out) {
    std::optional<size_t> best;
    for (size_t i = 0; i < array.size(); ++i) {
      if (!array[i].is_null() && (!best || sign * Compare(array[i], array[*best]) > 0)) best = i;
    }
    best ? AppendCell(array[*best], out) : out.AppendNull();
  });
}

void AppendSlice(List array, int64_t from, int64_t to, ColumnBuilder& out) {
  const int64_t size = std::ssize(array);
  const auto position = [&](int64_t given) {
    const int64_t from_start = given < 0 ? given + size + 1 : given;
    return from_start == 0 ? 1 : from_start;
  };
  ArrayWriter result(out);
  for (int64_t i = std::max<int64_t>(position(from), 1); i <= std::min(position(to), size); ++i)
    result.Add(array[i - 1]);
  result.Close();
}

ExprPtr BindJoin(Call& call) {
  if (!CanAssign(call.type(0), Type::Array(Type::String()))) call.Refuse("Cast the array to ARRAY<STRING> first.");
  return call.Exactly(call.declared);
}

void JoinElements(List array, Text separator, std::optional<Text> for_null, std::string& out) {
  Text before;
  for (size_t i = 0; i < array.size(); ++i) {
    if (array[i].is_null() && !for_null) continue;
    out.append(before).append(array[i].is_null() ? *for_null : array[i].text());
    CheckTextSize(out.size());
    before = separator;
  }
}

// The keys or the values, with no copy.
KernelPtr CompileMapSide(const CallSite& site) {
  return PerBatch([side = site.call.function == "MAP_KEYS" ? 0 : 1](const Arguments& args) {
    const Column& maps = *args.columns[0];
    return ListColumn({maps.values<ListRef>(), maps.size()}, maps.child(0).children()[side], maps.nulls());
  });
}

KernelPtr CompileMapFromArrays(const CallSite& site) {
  return PerRow([map = MapMaker(site.result())](List keys, List values, ColumnBuilder& out) mutable {
    if (keys.size() != values.size()) {
      Fail(Fault::kData, "MAP_FROM_ARRAYS was given {} keys and {} values.", keys.size(), values.size());
    }
    for (size_t i = 0; i < keys.size(); ++i) map.Put(keys[i], values[i]);
    map.Finish(out);
  });
}

bool AnyNull(Rest values) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_null()) return true;
  }
  return false;
}

KernelPtr CompileMapUnion(const CallSite& site) {
  return PerRow([map = MapMaker(site.result())](Rest maps, ColumnBuilder& out) mutable {
    if (AnyNull(maps)) return out.AppendNull();
    for (size_t source = 0; source < maps.size(); ++source) {
      const List entries = List::Of(maps[source]);
      for (size_t i = 0; i < entries.size(); ++i) map.Put(entries[i].field(0), entries[i].field(1));
    }
    map.Finish(out);
  });
}

constexpr Function kFunctions[] = {
    {.doc = {"CARDINALITY(collection ARRAY|MAP|MULTISET) -> INT", "The number of elements or keys.",
             "CARDINALITY(ARRAY[1, 2])", "2"},
     .compile = Plain([](List list) { return static_cast<int64_t>(list.size()); })},
    {.doc = {"ELEMENT(array ARRAY) -> the element's type",
             "The only element; NULL if there is none. Fails if there are more.", "ELEMENT(ARRAY[7])", "7"},
     .compile = Plain([](List array, ColumnBuilder& out) {
       if (array.size() > 1) Fail(Fault::kData, "ELEMENT was given an array of {} elements.", array.size());
       array.size() == 1 ? AppendCell(array[0], out) : out.AppendNull();
     }),
     .bind = BindToElement,
     .can_fail = Always},
    {.doc = {"ARRAY_CONTAINS(array ARRAY, value ANY) -> BOOLEAN",
             "Whether the value, which may be NULL, is an element.", "ARRAY_CONTAINS(ARRAY[1, 2], 2)", "TRUE"},
     .compile =
         [](const CallSite& site) {
           return PerRow([type = site.type(1)](List array, Cell value) { return PositionIn(type, array, value) > 0; });
         },
     .bind = [](Call& call) { return call.Exactly(Type::Boolean().WithNullable(UnifyWithElement(call).nullable())); }},
    {.doc = {"ARRAY_POSITION(array ARRAY, value ANY) -> INT", "Where the value first is, from 1; 0 if it is not there.",
             "ARRAY_POSITION(ARRAY[5, 6], 6)", "2"},
     .compile =
         [](const CallSite& site) {
           return PerRow([type = site.type(1)](List array, Cell value) {
             return value.is_null() ? std::nullopt : std::optional(PositionIn(type, array, value));
           });
         },
     .bind =
         [](Call& call) {
           UnifyWithElement(call);
           return call.Exactly(call.declared);
         }},
    {.doc = {"ARRAY_APPEND(array ARRAY, value ANY) -> ARRAY", "With the value at the end.", "ARRAY_APPEND(ARRAY[1], 2)",
             "[1, 2]"},
     .compile =
         Plain([](List array, Cell value, ColumnBuilder& out) { ArrayWriter(out).Add(array).Add(value).Close(); }),
     .bind = BindWithElement},
    {.doc = {"ARRAY_PREPEND(array ARRAY, value ANY) -> ARRAY", "With the value at the start.",
             "ARRAY_PREPEND(ARRAY[1], 2)", "[2, 1]"},
     .compile =
         Plain([](List array, Cell value, ColumnBuilder& out) { ArrayWriter(out).Add(value).Add(array).Close(); }),
     .bind = BindWithElement},
    {.doc = {"ARRAY_REMOVE(array ARRAY, value ANY) -> ARRAY", "Without the elements that equal the value.",
             "ARRAY_REMOVE(ARRAY[1, 2, 1], 1)", "[2]"},
     .compile =
         [](const CallSite& site) {
           return PerRow([type = site.type(1)](List array, Cell value, ColumnBuilder& out) {
             ArrayWriter result(out);
             for (size_t i = 0; i < array.size(); ++i) {
               if (!SameValue(type, array[i], value)) result.Add(array[i]);
             }
             result.Close();
           });
         },
     .bind = BindWithElement},
    {.doc = {"ARRAY_CONCAT(array ARRAY, more ARRAY...) -> ARRAY", "The elements of all.",
             "ARRAY_CONCAT(ARRAY[1], ARRAY[1, 2])", "[1, 1, 2]"},
     .compile = Plain([](Rest arrays, ColumnBuilder& out) {
       if (AnyNull(arrays)) return out.AppendNull();
       ArrayWriter result(out);
       for (size_t i = 0; i < arrays.size(); ++i) result.Add(List::Of(arrays[i]));
       result.Close();
     }),
     .bind = BindAlike},
    {.doc = {"ARRAY_REVERSE(array ARRAY) -> as array", "From last to first.", "ARRAY_REVERSE(ARRAY[1, 2])", "[2, 1]"},
     .compile = Plain([](List array, ColumnBuilder& out) {
       ArrayWriter result(out);
       for (size_t i = array.size(); i-- > 0;) result.Add(array[i]);
       result.Close();
     })},
    {.doc = {"ARRAY_SLICE(array ARRAY, from INTEGER, to INTEGER = -1) -> as array",
             "From one position to another, both included. Negative ones count from the end.",
             "ARRAY_SLICE(ARRAY[1, 2, 3], -2)", "[2, 3]"},
     .compile =
         Plain([](List array, int64_t from, int64_t to, ColumnBuilder& out) { AppendSlice(array, from, to, out); })},
    {.doc = {"ARRAY_SORT(array ARRAY, ascending BOOLEAN = TRUE) -> as array", "Sorted, with NULL as the smallest.",
             "ARRAY_SORT(ARRAY[2, NULL, 1])", "[NULL, 1, 2]"},
     .bind =
         [](Call& call) {
           return BindCall(call.name, {call.args[0], call.args[1], call.args[1]});
         }},
    {.doc = {"ARRAY_SORT(array ARRAY, ascending BOOLEAN, nulls_first BOOLEAN) -> as array",
             "Sorted, with NULLs first or last.", "ARRAY_SORT(ARRAY[2, NULL, 1], TRUE, FALSE)", "[1, 2, NULL]"},
     .compile = CompileSort},
    {{"ARRAY_DISTINCT(array ARRAY) -> as array", "Each element once.", "ARRAY_DISTINCT(ARRAY[2, 1, 2])", "[2, 1]"},
     CompileSetOperation},
    {{"ARRAY_UNION(a ARRAY, b ARRAY) -> ARRAY", "Each element of either, once.",
      "ARRAY_UNION(ARRAY[1, 2], ARRAY[2, 3])", "[1, 2, 3]"},
     CompileSetOperation,
     BindAlike},
    {{"ARRAY_INTERSECT(a ARRAY, b ARRAY) -> ARRAY", "Each element of both, once.",
      "ARRAY_INTERSECT(ARRAY[1, 2], ARRAY[2, 3])", "[2]"},
     CompileSetOperation,
     BindAlike},
    {{"ARRAY_EXCEPT(a ARRAY, b ARRAY) -> ARRAY", "Each element of a that b lacks, once.",
      "ARRAY_EXCEPT(ARRAY[1, 2], ARRAY[2, 3])", "[1]"},
     CompileSetOperation,
     BindAlike},
    {{"ARRAY_MIN(array ARRAY) -> the element's type", "The smallest that is not NULL.", "ARRAY_MIN(ARRAY[2, NULL, 1])",
      "1"},
     CompileExtreme,
     BindToElement},
    {{"ARRAY_MAX(array ARRAY) -> the element's type", "The largest that is not NULL.", "ARRAY_MAX(ARRAY[2, NULL, 1])",
      "2"},
     CompileExtreme,
     BindToElement},
    {.doc = {"ARRAY_JOIN(texts ARRAY, separator STRING) -> STRING", "The texts that are not NULL, with the separator.",
             "ARRAY_JOIN(ARRAY['a', NULL, 'b'], '-')", "a-b"},
     .compile =
         Plain([](List array, Text separator, std::string& out) { JoinElements(array, separator, std::nullopt, out); }),
     .bind = BindJoin},
    {.doc = {"ARRAY_JOIN(texts ARRAY, separator STRING, for_null STRING) -> STRING",
             "The same, with a text for each NULL.", "ARRAY_JOIN(ARRAY['a', NULL], '-', '?')", "a-?"},
     .compile = Plain([](List array, Text separator, Text for_null, std::string& out) {
       JoinElements(array, separator, for_null, out);
     }),
     .bind = BindJoin},
    {.doc = {"MAP_KEYS(map MAP) -> ARRAY", "The keys.", "MAP_KEYS(MAP['a', 1])", "[a]"},
     .compile = CompileMapSide,
     .bind = [](Call& call) { return call.Strict(Type::Array(call.type(0).key())); }},
    {.doc = {"MAP_VALUES(map MAP) -> ARRAY", "The values.", "MAP_VALUES(MAP['a', 1])", "[1]"},
     .compile = CompileMapSide,
     .bind = [](Call& call) { return call.Strict(Type::Array(call.type(0).value())); }},
    {.doc = {"MAP_ENTRIES(map MAP) -> ARRAY", "The entries, as rows of `key` and `value`.", "MAP_ENTRIES(MAP['a', 1])",
             "[(a, 1)]"},
     .compile = [](const CallSite&) { return Identity(); },
     .bind = [](Call& call) { return call.Strict(Type::Array(call.type(0).element())); }},
    {.doc = {"MAP_FROM_ARRAYS(keys ARRAY, values ARRAY) -> MAP",
             "Pairs keys with values. Fails if their numbers differ.", "MAP_FROM_ARRAYS(ARRAY['a', 'b'], ARRAY[1, 2])",
             "{a=1, b=2}"},
     .compile = CompileMapFromArrays,
     .bind = [](Call& call) { return call.Strict(Type::Map(call.type(0).element(), call.type(1).element())); },
     .can_fail = Always},
    {.doc = {"MAP_UNION(map MAP, more MAP...) -> MAP",
             "The entries of all. For a key that several have, the last wins.",
             "MAP_UNION(MAP['a', 1, 'b', 2], MAP['a', 3])", "{a=3, b=2}"},
     .compile = CompileMapUnion,
     .bind = BindAlike},
};

}  // namespace

Family CollectionFunctions() { return {"Arrays and maps", kFunctions}; }

}  // namespace millrace
