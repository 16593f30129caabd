#include "connectors/executable/protocol.h"

#include <simdjson.h>

#include <algorithm>

#include "common/base/text.h"

namespace millrace::executable {
namespace {

namespace json = simdjson::ondemand;

// A field that is null is taken as absent.
template <typename ReadField>
void ForEachField(json::object object, const ReadField& read_field) {
  for (json::field field : object) {
    const std::string_view key = field.unescaped_key();
    if (field.value().type() != json::json_type::null) read_field(key, field.value());
  }
}

std::string Text(json::value value) { return std::string(value.get_string().value()); }

std::vector<std::string> Texts(json::value list) {
  std::vector<std::string> texts;
  for (json::value item : list.get_array()) texts.push_back(Text(item));
  return texts;
}

// Its position among `words` is the value.
template <typename Enum>
Enum Choice(json::value value, std::initializer_list<std::string_view> words) {
  const std::string_view word = value.get_string();
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) {
    Fail(Fault::kUser, "'{}' is none of: {}", Excerpt(word), Join({words.begin(), words.end()}, ", "));
  }
  return static_cast<Enum>(found - words.begin());
}

sdk::Option ReadOption(json::value object) {
  sdk::Option option;
  ForEachField(object, [&](std::string_view key, json::value value) {
    if (key == "name") option.name = Text(value);
    if (key == "description") option.description = Text(value);
    if (key == "required") option.required = value.get_bool();
    if (key == "choices") option.choices = Texts(value);
    if (key == "type") {
      option.type = Choice<sdk::OptionType>(
          value, {"string", "integer", "number", "boolean", "duration", "size", "enum", "list", "secret"});
    }
    if (key == "default") {
      option.has_default = true;
      option.default_value =
          value.type() == json::json_type::string ? Text(value) : std::string(Trim(value.raw_json_token()));
    }
  });
  return option;
}

SourceDeclaration ReadSource(json::value object) {
  SourceDeclaration source;
  sdk::Traits& traits = source.traits;
  ForEachField(object, [&](std::string_view key, json::value value) {
    if (key == "bounded" && value.type() == json::json_type::string) {
      source.bounded_by = Text(value);
    } else if (key == "bounded") {
      traits.bounded = value.get_bool();
    }
    if (key == "discovery_ms") traits.discovery_interval = std::chrono::milliseconds(value.get_int64().value());
    if (key == "max_parallelism") traits.max_parallelism = static_cast<int>(value.get_int64().value());
    if (key == "changes") traits.changes = Choice<sdk::Changes>(value, {"inserts", "upserts", "all"});
    if (key == "guarantee")
      traits.guarantee = Choice<sdk::Guarantee>(value, {"at-most-once", "at-least-once", "exactly-once"});
  });
  return source;
}

LookupDeclaration ReadLookup(json::value object) {
  LookupDeclaration lookup;
  ForEachField(object, [&](std::string_view key, json::value value) {
    if (key == "keys") lookup.keys = Texts(value);
    if (key == "concurrency") lookup.concurrency = static_cast<int>(value.get_int64().value());
  });
  return lookup;
}

Declaration ReadDeclaration(json::value object) {
  Declaration declaration;
  ForEachField(object, [&](std::string_view key, json::value value) {
    if (key == "name") declaration.name = Text(value);
    if (key == "description") declaration.description = Text(value);
    if (key == "columns") declaration.columns = Text(value);
    if (key == "source") declaration.source = ReadSource(value);
    if (key == "lookup") declaration.lookup = ReadLookup(value);
    if (key != "options") return;
    for (json::value option : value.get_array()) declaration.options.push_back(ReadOption(option));
  });
  if (declaration.name.empty() || (!declaration.source && !declaration.lookup)) {
    Fail(Fault::kUser, "a connector needs a name, and a source or a lookup");
  }
  return declaration;
}

// A string is a message in the table's format, and an object is one in JSON.
std::string_view MessageOf(json::value row) {
  if (row.type() == json::json_type::string) return row.get_string();
  if (row.type() != json::json_type::object) Fail(Fault::kData, "a row must be an object, by column, or a string");
  return row.get_object().value().raw_json();
}

}  // namespace

struct Replies::Parser {
  json::parser json;
  std::vector<std::string_view> rows;
  std::vector<sdk::Change> changes;
};

Replies::Replies(ChildProcess& process) : process_(process), parser_(std::make_unique<Parser>()) {}
Replies::~Replies() = default;

template <typename ReadField>
void Replies::Read(const ReadField& read_field) {
  const std::string_view line = process_.ReceiveLine();
  std::optional<std::string> error;
  Fault fault = Fault::kExternal;
  try {
    json::document reply = parser_->json.iterate(line.data(), line.size(), line.size() + simdjson::SIMDJSON_PADDING);
    ForEachField(reply.get_object(), [&](std::string_view key, json::value value) {
      if (key == "error") error = Text(value);
      if (key == "kind") fault = Choice<Fault>(value, {"table", "data", "other"});
      read_field(key, value);
    });
  } catch (const simdjson::simdjson_error&) {
    Fail(Fault::kUser,
         "plugin {} wrote a line that is not part of the protocol: {}. Other output belongs on standard error",
         process_.file(), Excerpt(line));
  } catch (const Error& malformed) {
    Fail(malformed.fault(), "plugin {}: {}", process_.file(), malformed.what());
  }
  if (error) Fail(fault, "plugin {}: {}", process_.file(), *error);
}

std::vector<Declaration> Replies::ReadDeclarations() {
  std::vector<Declaration> declarations;
  int64_t version = 0;
  Read([&](std::string_view key, json::value value) {
    if (key == "protocol") version = value.get_int64();
    if (key != "connectors") return;
    for (json::value connector : value.get_array()) declarations.push_back(ReadDeclaration(connector));
  });
  if (version != kProtocolVersion) {
    Fail(Fault::kUser, "plugin {} speaks version {} of the protocol, and this Millrace version {}", process_.file(),
         version, kProtocolVersion);
  }
  return declarations;
}

std::vector<sdk::Split> Replies::ReadSplits() {
  std::vector<sdk::Split> splits;
  Read([&](std::string_view key, json::value list) {
    if (key != "splits") return;
    for (json::value object : list.get_array()) {
      sdk::Split& split = splits.emplace_back();
      ForEachField(object, [&](std::string_view field, json::value value) {
        if (field == "id") split.id = Text(value);
        if (field == "description") split.description = Text(value);
      });
    }
  });
  return splits;
}

sdk::Progress Replies::ReadRows(sdk::Position& position, sdk::Output& out) {
  auto& rows = parser_->rows;
  auto& changes = parser_->changes;
  rows.clear();
  changes.clear();
  bool ended = false;
  bool moved = false;
  Read([&](std::string_view key, json::value value) {
    if (key == "end") ended = value.get_bool();
    if (key == "position") position.cursor = Text(value);
    moved |= key == "position";
    if (key == "rows") {
      for (json::value row : value.get_array()) rows.push_back(MessageOf(row));
    } else if (key == "changes") {
      for (json::value change : value.get_array())
        changes.push_back(Choice<sdk::Change>(change, {"+I", "-U", "+U", "-D"}));
    }
  });
  if (!rows.empty() && !moved && !ended) Fail(Fault::kUser, "plugin {} sent rows without a position", process_.file());
  if (!changes.empty() && changes.size() != rows.size())
    Fail(Fault::kUser, "plugin {} sent {} rows with {} changes", process_.file(), rows.size(), changes.size());
  for (size_t i = 0; i < rows.size(); ++i) out.AddMessage(rows[i], changes.empty() ? sdk::Change::kInsert : changes[i]);
  position.offset += std::ssize(rows);
  return ended ? sdk::Progress::kEnd : sdk::Progress::kMore;
}

void Replies::ReadMatches(size_t keys, sdk::Matches& out) {
  size_t answered = 0;
  Read([&](std::string_view key, json::value lists) {
    if (key != "matches") return;
    for (json::value rows : lists.get_array()) {
      for (json::value row : rows.get_array()) out.AddMessage(answered, MessageOf(row));
      ++answered;
    }
  });
  if (answered != keys)
    Fail(Fault::kUser, "plugin {} gave {} lists of rows for {} keys", process_.file(), answered, keys);
}

}  // namespace millrace::executable
