#include "common/base/text.h"
#include "common/functions/registry.h"
#include "common/functions/scalar/compiled.h"
#include "common/functions/scalar/json_document.h"
#include "common/functions/scalar/json_path.h"

namespace millrace {
namespace {

using Text = std::string_view;
using Selection = JsonPath::Selection;

enum class Outcome : uint8_t { kFound, kEmpty, kError };

// Follows the path in the second argument through the document in the first.
class Lookup {
 public:
  explicit Lookup(const CallSite& site) : function_(site.call.function), paths_(site, 1) {}

  Outcome Run(Text json, Text path_text) {
    JsonPath& path = paths_.For(path_text);
    is_lax_ = path.is_lax();
    if (!path.is_valid()) return Outcome::kError;
    const JsonToken* root = document_.Parse(json);
    if (root == nullptr) return Nothing();
    selection_ = &path.Select(*root);
    if (selection_->kind == Selection::Kind::kMissing) return Nothing();
    return !is_list() && values()[0]->kind == JsonKind::kNull ? Nothing() : Outcome::kFound;
  }
  // What it is to find no value, or one of the wrong kind.
  Outcome Nothing() const { return is_lax_ ? Outcome::kEmpty : Outcome::kError; }

  // After kFound.
  bool is_list() const { return selection_->kind == Selection::Kind::kList; }
  const std::vector<const JsonToken*>& values() const { return selection_->values; }
  bool is_scalar() const { return !is_list() && values()[0]->kind < JsonKind::kArray; }
  bool is_array() const { return is_list() || values()[0]->kind == JsonKind::kArray; }

  [[noreturn]] void Raise(Text json, Text path) const {
    Fail(Fault::kData, "{} finds no fitting value at '{}' in '{}'.", function_, Excerpt(path), Excerpt(json));
  }

 private:
  std::string function_;
  Compiled<JsonPath> paths_;
  JsonDocument document_;
  const Selection* selection_ = nullptr;
  bool is_lax_ = false;
};

bool AsksForErrors(const Expr& call) {
  for (size_t i = 2; i < call.args.size(); ++i) {
    if (AsText(*call.args[i]) == "ERROR") return true;
  }
  return false;
}

KernelPtr CompileExists(const CallSite& site) {
  return PerRow([lookup = Lookup(site), on_error = std::string(site.keyword(2))](
                    Text json, Text path) mutable -> std::optional<bool> {
    const Outcome outcome = lookup.Run(json, path);
    if (outcome != Outcome::kError) return outcome == Outcome::kFound;
    if (on_error == "ERROR") lookup.Raise(json, path);
    return on_error == "UNKNOWN" ? std::nullopt : std::optional(on_error == "TRUE");
  });
}

// The kernel gives text, which is then cast.
ExprPtr BindValue(Call& call) {
  const Type returning = call.type(2).id() == TypeId::kNull ? Type::String() : call.type(2);
  for (const size_t i : {2, 4, 6}) call.args[i] = Coerce(call.args[i], Type::String());
  const ExprPtr text = call.Exactly(Type::String());
  return returning.IsText() ? text : BindCast(text, returning);
}

KernelPtr CompileValue(const CallSite& site) {
  return PerRow([lookup = Lookup(site)](Text json, Text path, Cell /*returning*/, Text on_empty, Cell empty_default,
                                        Text on_error, Cell error_default, std::string& out) mutable {
    Outcome outcome = lookup.Run(json, path);
    if (outcome == Outcome::kFound && !lookup.is_scalar()) outcome = lookup.Nothing();
    if (outcome == Outcome::kFound) {
      AppendUnquoted(*lookup.values()[0], out);
      return true;
    }
    const Text behaviour = outcome == Outcome::kEmpty ? on_empty : on_error;
    const Cell fallback = outcome == Outcome::kEmpty ? empty_default : error_default;
    if (behaviour == "ERROR") lookup.Raise(json, path);
    if (behaviour != "DEFAULT" || fallback.is_null()) return false;
    out += fallback.text();
    return true;
  });
}

ExprPtr BindQuery(Call& call) {
  const Type& returning = call.type(2);
  if (returning.id() == TypeId::kNull || returning.IsText()) return call.Exactly(Type::String());
  if (returning.id() != TypeId::kArray || !returning.element().IsText())
    call.Refuse("It returns STRING or ARRAY<STRING>.");
  if (AsText(*call.args[4]) == "EMPTY OBJECT" || AsText(*call.args[5]) == "EMPTY OBJECT") {
    call.Refuse("An ARRAY cannot be an EMPTY OBJECT.");
  }
  return call.Exactly(Type::Array(Type::String()));
}

class Query {
 public:
  explicit Query(const CallSite& site) : lookup_(site), gives_array_(site.result().IsNested()) {}

  void operator()(Text json, Text path, Cell /*returning*/, Text wrapper, Text on_empty, Text on_error,
                  ColumnBuilder& out) {
    Outcome outcome = lookup_.Run(json, path);
    if (outcome == Outcome::kFound) {
      const bool wraps = wrapper == "UNCONDITIONAL" || (wrapper == "CONDITIONAL" && !lookup_.is_array());
      if (!wraps && lookup_.is_scalar()) {
        outcome = lookup_.Nothing();
      } else if (!gives_array_) {
        return out.AppendText(Written(wraps));
      } else if (wraps || lookup_.is_array()) {
        return AppendElements(wraps, out);
      } else {
        outcome = Outcome::kError;
      }
    }
    const Text behaviour = outcome == Outcome::kEmpty ? on_empty : on_error;
    if (behaviour == "ERROR") lookup_.Raise(json, path);
    if (behaviour == "NULL") return out.AppendNull();
    gives_array_ ? out.CloseList(out.child(0).size()) : out.AppendText(behaviour == "EMPTY ARRAY" ? "[]" : "{}");
  }

 private:
  Text Written(bool wraps) {
    const size_t brackets = (wraps ? 1 : 0) + (lookup_.is_list() ? 1 : 0);
    text_.assign(brackets, '[');
    for (const JsonToken* value : lookup_.values()) {
      if (text_.size() > brackets) text_ += ',';
      AppendJson(*value, text_);
      CheckTextSize(text_.size());
    }
    return text_.append(brackets, ']');
  }

  void AppendElements(bool wraps, ColumnBuilder& out) {
    ColumnBuilder& elements = out.child(0);
    const size_t first = elements.size();
    const auto append = [&](const JsonToken& value) {
      text_.clear();
      AppendUnquoted(value, text_);
      value.kind == JsonKind::kNull ? elements.AppendNull() : elements.AppendText(text_);
    };
    if (wraps && lookup_.is_list()) {
      elements.AppendText(Written(false));
    } else if (wraps || lookup_.is_list()) {
      for (const JsonToken* value : lookup_.values()) append(*value);
    } else {
      const JsonToken& array = *lookup_.values()[0];
      for (const JsonToken* element = array.first(); element != array.next(); element = element->next())
        append(*element);
    }
    out.CloseList(first);
  }

  Lookup lookup_;
  bool gives_array_;
  std::string text_;
};

KernelPtr CompileIsJson(const CallSite& site) {
  const std::string& name = site.call.function;
  const JsonKind last = name.ends_with("SCALAR")  ? JsonKind::kString
                        : name.ends_with("ARRAY") ? JsonKind::kArray
                                                  : JsonKind::kObject;
  const JsonKind first = name.ends_with("SCALAR") || name.ends_with("VALUE") ? JsonKind::kNull : last;
  return PerRow([first, last, document = JsonDocument()](Cell text) mutable {
    const JsonToken* root = text.is_null() ? nullptr : document.Parse(text.text());
    return root != nullptr && root->kind >= first && root->kind <= last;
  });
}

KernelPtr CompileUnquote(const CallSite& /*site*/) {
  return PerRow([document = JsonDocument()](Text text, std::string& out) mutable {
    const JsonToken* root = text.starts_with('"') && text.ends_with('"') ? document.Parse(text) : nullptr;
    root != nullptr ? AppendUnquoted(*root, out) : void(out += text);
  });
}

constexpr Function kFunctions[] = {
    {{"IS JSON VALUE(text STRING) -> BOOLEAN NOT NULL", "Whether the text is JSON. VALUE may be left out.",
      "'{a}' IS JSON", "FALSE"},
     CompileIsJson},
    {{"IS JSON OBJECT(text STRING) -> BOOLEAN NOT NULL", "Whether it is a JSON object.", "'{}' IS JSON OBJECT", "TRUE"},
     CompileIsJson},
    {{"IS JSON ARRAY(text STRING) -> BOOLEAN NOT NULL", "Whether it is a JSON array.", "'{}' IS JSON ARRAY", "FALSE"},
     CompileIsJson},
    {{"IS JSON SCALAR(text STRING) -> BOOLEAN NOT NULL", "Whether it is any other JSON value.", "'1' IS JSON SCALAR",
      "TRUE"},
     CompileIsJson},
    {.doc = {"JSON_EXISTS(json STRING, path STRING, on_error KEYWORD = 'FALSE') -> BOOLEAN or NULL",
             "Whether the path leads to a value other than null. Finding none is an error, unless the path starts with "
             "`lax`.",
             "JSON_EXISTS('{\"a\": 1}', '$.b' UNKNOWN ON ERROR)", "NULL"},
     .compile = CompileExists,
     .can_fail = AsksForErrors},
    {.doc =
         {"JSON_VALUE(json STRING, path STRING, returning ANY = NULL, on_empty KEYWORD = 'NULL', if_empty ANY = NULL, "
          "on_error KEYWORD = 'NULL', if_error ANY = NULL) -> STRING or NULL",
          "The scalar at a path. Finding none is EMPTY for a `lax` path, and else an ERROR.",
          "JSON_VALUE('{\"a\": [4, 5]}', 'lax $.a[1]' RETURNING INTEGER DEFAULT 0 ON EMPTY)", "5"},
     .compile = CompileValue,
     .bind = BindValue,
     .can_fail = AsksForErrors},
    {.doc = {"JSON_QUERY(json STRING, path STRING, returning ANY = NULL, wrapper KEYWORD = 'WITHOUT', "
             "on_empty KEYWORD = 'NULL', on_error KEYWORD = 'NULL') -> STRING or NULL",
             "The array or object at a path, as JSON or, with RETURNING, as an `ARRAY<STRING>`.",
             "JSON_QUERY('[{\"n\": 1}, {\"n\": 2}]', '$[?(@.n > 1)]')", "[{\"n\":2}]"},
     .compile = [](const CallSite& site) { return PerRow(Query(site)); },
     .bind = BindQuery,
     .can_fail = AsksForErrors},
    {.doc = {"JSON_UNQUOTE(text STRING) -> STRING", "The text of a JSON string; any other text as it is.",
             "JSON_UNQUOTE('\"caf\\u00e9\"')", "café"},
     .compile = CompileUnquote},
};

}  // namespace

Family JsonReadingFunctions() { return {"Reading JSON", kFunctions}; }

}  // namespace millrace
