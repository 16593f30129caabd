#include "common/functions/scalar/json_writing.h"

#include <cmath>

#include "common/base/text.h"
#include "common/functions/registry.h"
#include "common/functions/scalar/base64.h"
#include "common/functions/scalar/json_document.h"
#include "common/values/characters.h"
#include "common/values/json_text.h"
#include "common/values/temporal.h"
#include "common/values/utf8.h"
#include "common/values/value_text.h"

namespace millrace {
namespace {

using Text = std::string_view;
using enum TypeId;

class ValueWriter {
 public:
  void Append(const Type& type, Cell value, std::string& out) {
    if (value.is_null()) {
      out += "null";
    } else if (type.IsText()) {
      AppendJsonString(value.text(), out);
    } else if (type.id() == kBoolean) {
      out += value.as<uint8_t>() != 0 ? "true" : "false";
    } else if (type.id() == kDecimal || (type.IsFloating() && std::isfinite(value.as<double>()))) {
      AppendJsonNumber(Printed(type.IsFloating() ? Type::Double() : type, value), out);
    } else if (type.IsInteger()) {
      printer_.Append(type, value.column, value.row, out);
    } else if (type.id() == kArray) {
      AppendArray(type.element(), List::Of(value), out);
    } else if (type.IsNested()) {
      AppendObject(type, value, out);
    } else {
      AppendJsonString(Printed(type, value), out);
    }
  }

 private:
  Text Printed(const Type& type, Cell value) {
    text_.clear();
    if (type.IsTimestamp()) {
      char text[kMaxTemporalText];
      text_.append(text, FormatTimestamp(value.as<Int128>(), kShortestFraction, text, 'T'));
      if (type.id() == kTimestampLtz) text_ += 'Z';
    } else if (type.IsBinary()) {
      AppendBase64(value.text(), text_);
    } else {
      printer_.Append(type, value.column, value.row, text_);
    }
    return text_;
  }

  void AppendArray(const Type& element, List list, std::string& out) {
    out += '[';
    for (size_t i = 0; i < list.size(); ++i) {
      if (i > 0) out += ',';
      Append(element, list[i], out);
    }
    out += ']';
  }

  void AppendObject(const Type& type, Cell value, std::string& out) {
    JsonObjectWriter object(out);
    for (size_t i = 0; i < (type.id() == kRow ? type.fields().size() : List::Of(value).size()); ++i) {
      if (type.id() == kRow) {
        object.Key(type.fields()[i].name);
        Append(type.fields()[i].type, value.field(i), out);
      } else {
        const Cell entry = List::Of(value)[i];
        if (entry.field(0).is_null()) Fail(Fault::kData, "A map with a NULL key cannot be written as JSON.");
        object.Key(Printed(type.key(), entry.field(0)));
        Append(type.value(), entry.field(1), out);
      }
    }
    object.Finish();
  }

  ValuePrinter printer_;
  std::string text_;
};

KernelPtr CompileString(const CallSite& site) {
  return PerRow([type = site.type(0), writer = ValueWriter()](Cell value, std::string& out) mutable {
    writer.Append(type, value, out);
    return !value.is_null();
  });
}

ExprPtr BindObject(Call& call) {
  if (call.args.size() % 2 == 0) call.Refuse("Each key needs a value.");
  for (size_t i = 1; i < call.args.size(); i += 2) {
    if (!call.type(i).IsText()) call.Refuse("A key must be text.");
    call.args[i + 1] = AsJson(call.args[i + 1]);
  }
  return RawCall("OBJECT OF JSON", call.declared, call.args);
}

ExprPtr BindArray(Call& call) {
  for (size_t i = 1; i < call.args.size(); ++i) call.args[i] = AsJson(call.args[i]);
  return RawCall("ARRAY OF JSON", call.declared, call.args);
}

void WriteObject(bool skips_nulls, Rest parts, std::string& out) {
  JsonObjectWriter object(out);
  for (size_t i = 0; i < parts.size(); i += 2) {
    if (parts[i].is_null()) Fail(Fault::kData, "A key of JSON_OBJECT is NULL.");
    if (skips_nulls && parts[i + 1].is_null()) continue;
    object.Key(parts[i].text());
    out += parts[i + 1].is_null() ? "null" : parts[i + 1].text();
  }
  object.Finish();
}

void WriteArray(bool skips_nulls, Rest values, std::string& out) {
  out += '[';
  for (size_t i = 0; i < values.size(); ++i) {
    if (skips_nulls && values[i].is_null()) continue;
    if (out.size() > 1) out += ',';
    out += values[i].is_null() ? "null" : values[i].text();
  }
  out += ']';
}

KernelPtr CompileParse(const CallSite& /*site*/) {
  return PerRow([document = JsonDocument()](Text text, std::string& out) mutable {
    if (Trim(text).empty()) return false;
    const JsonToken* root = document.Parse(text);
    if (root == nullptr) Fail(Fault::kData, "'{}' is not JSON.", Excerpt(text));
    AppendJson(*root, out);
    return true;
  });
}

// Beyond what JSON needs, '/' and all that is not ASCII are escaped.
void Quote(Text text, std::string& out) {
  std::string plain;
  AppendJsonString(text, plain);
  const auto append_unit = [&](char32_t unit) {
    const char bytes[] = {static_cast<char>(unit >> 8), static_cast<char>(unit)};
    AppendHex({bytes, 2}, out += "\\u");
  };
  for (size_t offset = 0; offset < plain.size();) {
    const char32_t character = NextCharacter(plain, offset);
    if (character == '/') out += '\\';
    if (character < 0x80) {
      out += static_cast<char>(character);
    } else {
      ForEachUtf16Unit(character, append_unit);
    }
  }
}

constexpr Function kFunctions[] = {
    {.doc = {"JSON_STRING(value ANY) -> STRING", "A value as JSON. Keys come out sorted.",
             "JSON_STRING(MAP['b', 1, 'a', 2])", "{\"a\":2,\"b\":1}"},
     .compile = CompileString},
    {.doc = {"JSON_OBJECT(on_null KEYWORD, key_or_value ANY...) -> STRING NOT NULL",
             "A JSON object. ABSENT ON NULL leaves out the keys whose value is NULL.",
             "JSON_OBJECT('id' VALUE 1, 'tags' VALUE JSON_ARRAY('a'))", "{\"id\":1,\"tags\":[\"a\"]}"},
     .bind = BindObject},
    {.doc = {"JSON_ARRAY(on_null KEYWORD, value ANY...) -> STRING NOT NULL",
             "A JSON array, without the NULLs unless NULL ON NULL follows.", "JSON_ARRAY(1, CAST(NULL AS INT), 'a')",
             "[1,\"a\"]"},
     .bind = BindArray},
    {.doc = {"JSON(text STRING) -> STRING or NULL", "Marks text as JSON already, inside JSON_OBJECT or JSON_ARRAY.",
             "JSON_ARRAY(JSON('{\"a\": 1}'))", "[{\"a\":1}]"},
     .compile = CompileParse,
     .can_fail = Always},
    {.doc = {"JSON_QUOTE(text STRING) -> STRING", "The text as a JSON string, in ASCII.", "JSON_QUOTE('café')",
             "\"caf\\u00e9\""},
     .compile = Plain([](Text text, std::string& out) { Quote(text, out); })},
    {.doc = {"OBJECT OF JSON(on_null KEYWORD, key_or_json STRING...) -> STRING"},
     .compile = Plain([](Text on_null, Rest parts, std::string& out) { WriteObject(on_null == "ABSENT", parts, out); }),
     .can_fail = Always},
    {.doc = {"ARRAY OF JSON(on_null KEYWORD, json STRING...) -> STRING"},
     .compile =
         Plain([](Text on_null, Rest values, std::string& out) { WriteArray(on_null == "ABSENT", values, out); })},
};

}  // namespace

ExprPtr AsJson(const ExprPtr& value) {
  const bool is_json = value->IsCall("JSON") || value->IsCall("OBJECT OF JSON") || value->IsCall("ARRAY OF JSON");
  return is_json ? value : BindCall("JSON_STRING", {value});
}

Family JsonWritingFunctions() { return {"Writing JSON", kFunctions}; }

}  // namespace millrace
