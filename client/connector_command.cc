#include "client/connector_command.h"

#include <absl/strings/str_replace.h>

#include <CLI/CLI.hpp>
#include <filesystem>

#include "client/commands/console.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "connectors/host/plugins.h"
#include "connectors/host/reference.h"
#include "connectors/host/registry.h"
#include "connectors/sdk_files.h"
#include "connectors/trials/source_check.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

struct ConnectorArguments {
  std::string subject;
  std::vector<std::string> plugins;
  bool as_markdown = false;
  std::string language = "cpp";
  std::string connector;
  std::string columns;
  std::vector<std::string> options;
};

std::vector<std::string> Load(const std::vector<std::string>& paths) {
  std::vector<std::string> plugins;
  for (const std::string& path : paths) {
    LoadPlugin(path);
    plugins.push_back(Sha256Hex(ReadFile(path)));
  }
  CheckPluginsAgree(plugins);
  return plugins;
}

int List(const ConnectorArguments& arguments) {
  WriteOutput(DescribeExtensions(Load(arguments.plugins), arguments.subject,
                                 arguments.as_markdown ? ReferenceForm::kMarkdown : ReferenceForm::kText));
  return 0;
}

// The project gets a copy of the SDK, so it builds where nothing is installed.
int StartProject(const ConnectorArguments& arguments) {
  const std::string& name = arguments.subject;
  const auto fits = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '-' || letter == '_'; };
  if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 || !std::ranges::all_of(name, fits)) {
    Fail(Fault::kUser, "a connector's name starts with a letter, and has letters, digits, '-' and '_', unlike '{}'",
         Excerpt(name));
  }
  if (FindExtension(MR_CONNECTOR, name, {}) != nullptr) Fail(Fault::kUser, "there is a built-in connector '{}'", name);
  if (fs::exists(name)) Fail(Fault::kUser, "{} exists already", name);
  const bool in_cpp = arguments.language == "cpp";
  const std::string templates = "templates/" + arguments.language + '/';
  for (const EmbeddedFile& file : SdkFiles()) {
    const fs::path path(file.path);
    if (file.path.starts_with(templates)) {
      const std::string own = name + '/' + absl::StrReplaceAll(path.stem().string(), {{"NAME", name}});
      WriteFile(own, absl::StrReplaceAll(std::string(file.content), {{"@NAME@", name}}));
      if (file.content.starts_with("#!")) fs::permissions(own, fs::perms::owner_exec, fs::perm_options::add);
    } else if (path.extension() == (in_cpp ? ".h" : ".py")) {
      WriteFile(name + (in_cpp ? "/sdk/millrace/" : "/") + path.string(), file.content);
    }
  }
  WriteMessage(fmt::format("Started {0}/{0}.{1}. To test it: cd {0} && ./test.sh", name, in_cpp ? "cc" : "py"));
  return 0;
}

std::vector<std::string> SourcesToTest(const ConnectorArguments& arguments, const std::vector<std::string>& plugins,
                                       bool is_plugin) {
  if (!is_plugin || !arguments.connector.empty()) return {is_plugin ? arguments.connector : arguments.subject};
  std::vector<std::string> names;
  for (const Extension* connector : Extensions(MR_CONNECTOR, {plugins.back()})) {
    if (!connector->plugin.empty() && connector->Offers(MR_SCAN)) names.push_back(connector->name);
  }
  if (names.empty()) Fail(Fault::kUser, "{} loads, but has no source to test", arguments.subject);
  return names;
}

int Test(ConnectorArguments arguments) {
  const bool is_plugin = FindExtension(MR_CONNECTOR, arguments.subject, Load(arguments.plugins)) == nullptr;
  if (is_plugin) arguments.plugins.push_back(arguments.subject);
  trials::SourceUnderTest source{.plugins = Load(arguments.plugins), .columns = arguments.columns};
  for (const std::string& option : arguments.options)
    source.options[option.substr(0, option.find('='))] = option.substr(option.find('=') + 1);
  bool passed = true;
  for (const std::string& name : SourcesToTest(arguments, source.plugins, is_plugin)) {
    source.connector = name;
    WriteOutput(fmt::format("connector '{}'\n", name));
    for (const trials::Verdict& verdict : trials::CheckSource(source)) {
      WriteOutput(fmt::format("  {}  {}{}{}\n", verdict.passed ? "ok  " : "FAIL", verdict.check,
                              verdict.detail.empty() ? "" : ": ", verdict.detail));
      passed &= verdict.passed;
    }
  }
  return passed ? 0 : 1;
}

}  // namespace

int RunConnectorCommand(const std::vector<std::string>& words) {
  constexpr int kWrongUsage = 2;
  ConnectorArguments arguments;
  CLI::App app("List, start or test connectors", "millrace connector");
  app.require_subcommand(1);

  CLI::App& list = *app.add_subcommand("list", "Show the connectors and their options");
  list.add_option("NAME", arguments.subject, "Only this one");
  list.add_flag("--markdown", arguments.as_markdown, "As a page of documentation");

  CLI::App& start = *app.add_subcommand("new", "Start a plugin's project, in a folder of that name");
  start.add_option("NAME", arguments.subject, "The connector's name")->required();
  start.add_option("--language", arguments.language)->check(CLI::IsMember({"cpp", "python"}))->capture_default_str();

  CLI::App& test =
      *app.add_subcommand("test", "Read a source at several parallelisms, and crash, rescale and cancel it");
  test.add_option("PLUGIN", arguments.subject, "A plugin's file, or a connector's name")->required();
  test.add_option("--connector", arguments.connector, "Only this one of the plugin's sources");
  test.add_option("--columns", arguments.columns,
                  "The table's, such as 'id BIGINT, name STRING'; by default the connector's own");
  test.add_option("-D", arguments.options, "An option of the table")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false)
      ->check([](const std::string& text) { return text.find('=') == std::string::npos ? "expected key=value" : ""; });
  for (CLI::App* command : {&list, &test})
    command->add_option("-j,--plugin", arguments.plugins, "A plugin to load")->allow_extra_args(false);

  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  return list.parsed() ? List(arguments) : (start.parsed() ? StartProject(arguments) : Test(arguments));
}

}  // namespace millrace
