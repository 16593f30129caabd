#include "connectors/host/reference.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "connectors/host/checked_table.h"

namespace millrace {
namespace {

std::string KindOf(const Extension& extension) {
  if (extension.calls.kind == MR_FORMAT) return "format";
  if (extension.calls.kind != MR_CONNECTOR) {
    return fmt::format("function ({}) returns {}",
                       Join({extension.signature.begin(), extension.signature.end() - 1}, ", "),
                       extension.signature.back());
  }
  std::vector<std::string> roles;
  for (const auto& [role, name] : {std::pair(MR_SCAN, "source"), {MR_LOOKUP, "lookup"}, {MR_SINK, "sink"}}) {
    if (extension.Offers(role)) roles.emplace_back(name);
  }
  return Join(roles, ", ");
}

std::string AsText(const ReferenceSection& section) {
  std::string text = fmt::format("{} ({})\n  {}\n", section.name, section.kind, section.description);
  for (const sdk::Option& option : section.options) {
    const std::string rule =
        option.required ? "; required" : (option.has_default ? "; default '" + option.default_value + "'" : "");
    text += fmt::format("  '{}' ({}{})\n      {}\n", option.name, OptionTypeText(option), rule, OptionMeaning(option));
  }
  return text;
}

std::string AsMarkdown(const ReferenceSection& section) {
  std::string text = fmt::format("## {}\n\n*{}.* {}\n", section.name, section.kind, section.description);
  if (!section.options.empty()) text += "\n| Option | Type | Default | Meaning |\n| --- | --- | --- | --- |\n";
  for (const sdk::Option& option : section.options) {
    const std::string rule =
        option.required ? "required" : (option.has_default ? '`' + option.default_value + '`' : "");
    text += fmt::format(
        "| `{}` | {} | {} | {} |\n", option.name, OptionTypeText(option), rule,
        absl::StrReplaceAll(OptionMeaning(option), {{"|", "\\|"}, {"$", "\\$"}, {"<", "&lt;"}, {"*", "\\*"}}));
  }
  return text;
}

}  // namespace

std::string OptionTypeText(const sdk::Option& option) {
  constexpr const char* kNames[] = {"string", "integer", "number", "boolean", "duration",
                                    "size",   "enum",    "list",   "secret"};
  return option.type == sdk::OptionType::kEnum ? Join(option.choices, ", ") : kNames[static_cast<size_t>(option.type)];
}

std::string OptionMeaning(const sdk::Option& option) {
  return option.description + (option.aliases.empty() ? "" : " Also spelt '" + Join(option.aliases, "', '") + "'.");
}

std::vector<ReferenceSection> ReferenceSections(const std::vector<std::string>& plugins, const std::string& name) {
  std::vector<ReferenceSection> sections;
  std::vector<std::string> names;
  for (const int kind : {MR_CONNECTOR, MR_FORMAT, MR_FUNCTION, MR_TABLE_FUNCTION}) {
    std::vector<const Extension*> extensions = Extensions(kind, plugins);
    std::ranges::sort(extensions, {}, &Extension::name);
    for (const Extension* extension : extensions) {
      names.push_back(extension->name);
      if (!name.empty() && !EqualsIgnoreCase(name, extension->name)) continue;
      sections.push_back({extension->name, KindOf(*extension), extension->description, extension->options});
    }
  }
  if (sections.empty())
    Fail(Fault::kUser, "there is no connector '{}'.{} There are: {}", Excerpt(name), DidYouMean(name, names),
         Join(names, ", "));
  if (name.empty())
    sections.push_back({"Every table", "any connector", "The engine itself acts on these.", EngineOptions()});
  return sections;
}

std::string DescribeExtensions(const std::vector<std::string>& plugins, const std::string& name, ReferenceForm form) {
  const std::vector<ReferenceSection> sections = ReferenceSections(plugins, name);
  std::vector<std::string> parts;
  if (form == ReferenceForm::kMarkdown) {
    parts.emplace_back(
        "# Connector reference\n\nThe output of `millrace connector list --markdown`. In an option's name, `#` stands "
        "for a column and `*` for anything.\n");
  }
  for (const ReferenceSection& section : sections)
    parts.push_back(form == ReferenceForm::kText ? AsText(section) : AsMarkdown(section));
  return Join(parts, "\n");
}

}  // namespace millrace
