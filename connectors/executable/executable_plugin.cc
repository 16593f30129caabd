#include "connectors/executable/executable_plugin.h"

#include <poll.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/values/json_text.h"
#include "connectors/executable/protocol.h"
#include "connectors/host/type_text.h"

namespace millrace::executable {
namespace {

using DeclarationPtr = std::shared_ptr<const Declaration>;

// For every answer but the rows of a source.
constexpr std::chrono::milliseconds kPatience(60'000);

std::string Quoted(std::string_view text) {
  std::string quoted;
  AppendJsonString(text, quoted);
  return quoted;
}

std::string OptionValue(const sdk::Option& option, const sdk::Options& options, const std::string& name) {
  if (option.type == sdk::OptionType::kNumber) return fmt::format("{}", options.Number(name));
  if (option.type <= sdk::OptionType::kSize && option.type != sdk::OptionType::kString) return options.String(name);
  if (option.type != sdk::OptionType::kList) return Quoted(options.String(name));
  std::vector<std::string> items = options.List(name);
  std::ranges::transform(items, items.begin(), Quoted);
  return '[' + Join(items, ",") + ']';
}

std::string OptionsObject(const Declaration& declaration, const sdk::Options& options) {
  std::vector<std::string> fields;
  for (const auto& [name, value] : options.values()) {
    const auto declared = std::ranges::find(declaration.options, name, &sdk::Option::name);
    fields.push_back(Quoted(name) + ':' +
                     (declared == declaration.options.end() ? Quoted(value) : OptionValue(*declared, options, name)));
  }
  return '{' + Join(fields, ",") + '}';
}

bool IsNumber(sdk::Kind kind) { return kind >= sdk::Kind::kInteger && kind <= sdk::Kind::kDecimal; }

// Rows arrive as JSON, where a column that the plugin lacks would be NULL in silence.
void CheckColumns(const Declaration& declaration, const sdk::Table& table) {
  if (declaration.columns.empty()) return;
  const Schema offered = ParseTypeText("ROW<" + declaration.columns + '>').fields();
  std::vector<std::string> problems;
  for (size_t i = 0; i < table.columns().size(); ++i) {
    const sdk::Field column = table.columns()[i];
    const auto found =
        std::ranges::find_if(offered, [&](const Field& field) { return EqualsIgnoreCase(field.name, column.name()); });
    if (found == offered.end()) {
      problems.push_back(fmt::format("connector '{}' has no column '{}'.{} It has: {}.", declaration.name,
                                     column.name(), DidYouMean(column.name(), NamesOf(offered)), declaration.columns));
    } else if (const sdk::Kind kind = sdk::KindOf(static_cast<sdk::TypeId>(found->type.id()));
               kind != column.kind() && !(IsNumber(kind) && IsNumber(column.kind()))) {
      problems.push_back(fmt::format("connector '{}' gives column '{}' as {}.", declaration.name, column.name(),
                                     found->type.ToString()));
    }
  }
  if (!problems.empty()) throw sdk::InvalidTable(Join(problems, "\n  "));
}

// One run of the program, for one request.
class Conversation {
 public:
  Conversation(const Declaration& declaration, const sdk::Table& table, std::string_view request,
               std::string_view more_fields)
      : process_(declaration.program,
                 [&table, patience = request == "read" ? std::chrono::milliseconds(-1) : kPatience](int fd) {
                   return fd < 0 ? table.Sleep(std::chrono::milliseconds(1)) : table.WaitUntilReadable(fd, patience);
                 }) {
    process_.SendLine(fmt::format(R"({{"protocol":{},"request":"{}","connector":{},"options":{}{}}})", kProtocolVersion,
                                  request, Quoted(declaration.name), OptionsObject(declaration, table.options()),
                                  more_fields));
  }

  ChildProcess& process() { return process_; }
  Replies& replies() { return replies_; }

 private:
  ChildProcess process_;
  Replies replies_{process_};
};

class ProgramSource final : public sdk::Source {
 public:
  ProgramSource(sdk::Table& table, DeclarationPtr declaration) : table_(table), declaration_(std::move(declaration)) {
    CheckColumns(*declaration_, table);
    sdk::Traits& traits = table.traits() = declaration_->source->traits;
    const std::string& ending = declaration_->source->bounded_by;
    traits.bounded |= table.options().Has(ending) && table.options().String(ending) != "false";
    traits.summary = declaration_->program.file;
    traits.example_columns = declaration_->columns;
  }

  std::vector<sdk::Split> ListSplits(int parallelism) override {
    return Conversation(*declaration_, table_, "splits", fmt::format(R"(,"parallelism":{})", parallelism))
        .replies()
        .ReadSplits();
  }

  void Open(const sdk::Split& split, const sdk::Position& position) override {
    reading_.emplace(*declaration_, table_, "read",
                     fmt::format(R"(,"split":{{"id":{},"description":{}}},"position":{})", Quoted(split.id),
                                 Quoted(split.description), Quoted(position.cursor)));
  }

  sdk::Progress Read(const sdk::Split& /*split*/, sdk::Position& position, sdk::Output& out) override {
    return reading_->replies().ReadRows(position, out);
  }

 private:
  const sdk::Table& table_;
  const DeclarationPtr declaration_;
  std::optional<Conversation> reading_;
};

class ProgramLookup final : public sdk::Lookup {
 public:
  ProgramLookup(sdk::Table& table, DeclarationPtr declaration) : table_(table), declaration_(std::move(declaration)) {
    CheckColumns(*declaration_, table);
    table.traits().summary = declaration_->program.file;
    table.traits().concurrent_lookups = declaration_->lookup->concurrency;
    for (const std::string& name :
         declaration_->lookup->keys.empty() ? table.lookup_keys() : declaration_->lookup->keys) {
      Key& key = keys_.emplace_back(Key{Quoted(name), table.BindKey<sdk::AsText>(name)});
      for (size_t i = 0; i < table.columns().size(); ++i) {
        if (EqualsIgnoreCase(table.columns()[i].name(), name)) key.kind = table.columns()[i].kind();
      }
    }
  }

  void Find(const sdk::Input& keys, sdk::Matches& out) override {
    if (!finding_) finding_.emplace(*declaration_, table_, "lookup", "");
    std::string request = R"({"keys":[)";
    for (size_t row = 0; row < keys.size(); ++row) {
      request += row == 0 ? "{" : ",{";
      for (const Key& key : keys_) {
        request.append(&key == keys_.data() ? "" : ",").append(key.quoted_name).append(":");
        AppendValue(key.kind, keys.Get(key.column, row), request);
      }
      request += '}';
    }
    finding_->process().SendLine(request + "]}");
    finding_->replies().ReadMatches(keys.size(), out);
  }

 private:
  struct Key {
    std::string quoted_name;
    sdk::Column<sdk::AsText> column;
    sdk::Kind kind = sdk::Kind::kString;
  };

  static void AppendValue(sdk::Kind kind, std::string_view text, std::string& out) {
    if (kind == sdk::Kind::kBoolean) {
      out += AsciiLower(text);
    } else if ((kind == sdk::Kind::kInteger || kind == sdk::Kind::kFloat) &&
               text.find_first_not_of("0123456789.E-") == std::string_view::npos) {
      out += text;
    } else {
      AppendJsonString(text, out);
    }
  }

  const sdk::Table& table_;
  const DeclarationPtr declaration_;
  std::vector<Key> keys_;
  std::optional<Conversation> finding_;
};

std::vector<Declaration> Describe(const Program& program) {
  try {
    ChildProcess process(program, [](int fd) {
      pollfd event{fd, POLLIN, 0};
      return TEMP_FAILURE_RETRY(poll(&event, 1, static_cast<int>(kPatience.count()))) > 0;
    });
    process.SendLine(fmt::format(R"({{"protocol":{},"request":"describe"}})", kProtocolVersion));
    return Replies(process).ReadDeclarations();
  } catch (const Error& error) {
    throw Error(Fault::kUser, error.what());
  }
}

}  // namespace

void Register(const Program& program, sdk::Registry& registry) {
  for (Declaration& declared : Describe(program)) {
    declared.program = program;
    if (std::ranges::count(declared.options, "format", &sdk::Option::name) == 0) {
      declared.options.push_back(sdk::Option::String("format", "The format of the plugin's rows.").Default("json"));
    }
    const auto shared = std::make_shared<const Declaration>(declared);
    if (declared.source && declared.lookup) {
      registry.AddConnector<ProgramSource, ProgramLookup>(declared.name, declared.description, declared.options,
                                                          shared);
    } else if (declared.source) {
      registry.AddConnector<ProgramSource>(declared.name, declared.description, declared.options, shared);
    } else {
      registry.AddConnector<ProgramLookup>(declared.name, declared.description, declared.options, shared);
    }
  }
}

}  // namespace millrace::executable
