#include "connectors/host/checked_table.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/expressions/expr_proto.h"
#include "common/rows/keys.h"
#include "connectors/host/option_check.h"
#include "connectors/host/table_description.h"
#include "connectors/host/wrapping_format.h"

namespace millrace {
namespace {

using sdk::Option;

std::string Unknown(std::string_view kind, std::string_view name, std::vector<std::string> known) {
  std::ranges::sort(known);
  return fmt::format("there is no {0} '{1}'.{2} The {0}s are: {3}. ADD PLUGIN loads others.", kind, Excerpt(name),
                     DidYouMean(name, known), Join(known, ", "));
}

std::vector<std::string> ExtensionNames(int kind, const std::vector<std::string>& plugins) {
  std::vector<std::string> names;
  for (const Extension* extension : Extensions(kind, plugins)) names.push_back(extension->name);
  return names;
}

// Every column and every part of one, named as in Flink: "row.field", "array.element", "map.key".
void AddPaths(const Schema& fields, const std::string& prefix, std::vector<std::string>& paths) {
  for (const auto& [name, type] : fields) {
    paths.push_back(prefix + name);
    const Schema parts = type.id() == TypeId::kMap        ? Schema{{"key", type.key()}, {"value", type.value()}}
                         : type.id() == TypeId::kMultiset ? Schema{{"element", type.key()}}
                         : type.id() == TypeId::kArray    ? Schema{{"element", type.element()}}
                                                          : type.fields();
    AddPaths(parts, prefix + name + '.', paths);
  }
}

class TableChecker {
 public:
  explicit TableChecker(const proto::Table& table)
      : given_(table.options().begin(), table.options().end()),
        plugins_(table.plugins().begin(), table.plugins().end()) {
    checked_.name = table.name();
    checked_.columns = FromProto(table.columns());
    checked_.primary_key.assign(table.primary_key().begin(), table.primary_key().end());
    checked_.partition_keys.assign(table.partition_keys().begin(), table.partition_keys().end());
  }

  CheckedTable Check() {
    const Extension& connector = FindConnector();
    checked_.connector = &connector;
    const std::vector<Option> declared = SecretsDeclaredFor(connector.name);
    for (auto& [key, value] : given_) value = checked_.secrets.Resolve(declared, key, value);

    std::vector<std::string> paths;
    AddPaths(checked_.columns, "", paths);
    OptionCheck check(given_, std::move(paths));
    checked_.engine_options = check.Take(EngineOptions());
    checked_.options = check.Take(connector.options);
    checked_.format =
        TakeFormat(check, checked_.options.String("format"), given_.contains("value.format") ? "value." : "");
    checked_.key_format = TakeFormat(check, checked_.options.String("key.format"), "key.");
    try {
      check.Finish(fmt::format("table '{}' ({})", checked_.name, connector.Title()));
    } catch (const Error& error) {
      throw Error(error.fault(), checked_.secrets.Scrub(error.what()));
    }
    return std::move(checked_);
  }

 private:
  const Extension& FindConnector() const {
    const auto name = given_.find("connector");
    if (name == given_.end()) {
      Fail(Fault::kUser, "table '{}' has no option 'connector'. The connectors are: {}.", checked_.name,
           Join(ExtensionNames(MR_CONNECTOR, plugins_), ", "));
    }
    const Extension* connector = FindExtension(MR_CONNECTOR, Trim(name->second), plugins_);
    if (connector == nullptr) {
      Fail(Fault::kUser, "table '{}': {}", checked_.name,
           Unknown("connector", name->second, ExtensionNames(MR_CONNECTOR, plugins_)));
    }
    return *connector;
  }

  std::optional<TableFormat> TakeFormat(OptionCheck& check, const std::string& spelt, const std::string& outer_prefix) {
    if (spelt.empty()) return std::nullopt;
    const std::string name = AsciiLower(Trim(spelt));
    const std::string prefix = outer_prefix + name + '.';
    if (const Extension* wrapper = FindExtension(MR_FORMAT, name, plugins_)) {
      const sdk::Options options = check.Take(wrapper->options, prefix);
      const Option inner_name = Option::String("format", "It names the format inside.").Required();
      const std::optional<TableFormat> inner =
          TakeFormat(check, check.Take({inner_name}, prefix).String("format"), prefix);
      if (!inner) return std::nullopt;
      return TableFormat{WrapFormat(*wrapper, *inner, checked_.secrets), options, prefix};
    }
    if (const formats::Format* format = formats::FindFormat(name)) {
      return TableFormat{*format, check.Take(format->options, prefix), prefix};
    }
    std::vector<std::string> known = ExtensionNames(MR_FORMAT, plugins_);
    for (const formats::Format& format : formats::BuiltInFormats()) known.push_back(format.name);
    check.AddProblem(Unknown("format", spelt, known));
    check.Take({Option::String("*", "")}, prefix);
    return std::nullopt;
  }

  sdk::Options::Values given_;
  std::vector<std::string> plugins_;
  CheckedTable checked_;
};

}  // namespace

const std::vector<Option>& EngineOptions() {
  static const std::vector<Option> options = {
      Option::String("connector", "The connector's name."),
      Option::Integer("scan.parallelism", "How many subtasks read the table, in place of the job's parallelism.")
          .Range(1, kKeyGroups)
          .Alias("source.parallelism")
          .Alias("parallelism"),
      Option::Integer("sink.parallelism", "How many subtasks write the table.").Range(1, kKeyGroups),
      Option::Duration("scan.watermark.idle-timeout", "After this long with no row, a split holds no watermark back."),
      Option::Enum("scan.watermark.emit.strategy", {"on-periodic", "on-event"}, "When the watermark advances."),
      Option::String("scan.watermark.alignment.group", "The tables of a group keep their watermarks close together."),
      Option::Duration("scan.watermark.alignment.max-drift", "How far a split may run ahead of its group."),
      Option::Duration("scan.watermark.alignment.update-interval", "How often the group compares its watermarks."),
      Option::Enum("lookup.cache", {"NONE", "PARTIAL", "FULL"},
                   "PARTIAL keeps the answers for recent keys. FULL holds the whole table."),
      Option::Integer("lookup.partial-cache.max-rows", "The most rows that a subtask keeps.")
          .Default("1000000")
          .Range(-1)
          .Alias("lookup.cache.max-rows"),
      Option::Duration("lookup.partial-cache.expire-after-write", "How long an answer is kept.")
          .Alias("lookup.cache.ttl"),
      Option::Duration("lookup.partial-cache.expire-after-access", "How long an answer that is not used is kept."),
      Option::Boolean("lookup.partial-cache.cache-missing-key", "Whether it is remembered that a key has no rows.")
          .Default("true")
          .Alias("lookup.cache.caching-missing-key")
          .Alias("lookup.partial-cache.caching-missing-key"),
      Option::Enum("lookup.full-cache.reload-strategy", {"PERIODIC", "TIMED"},
                   "When a table that is held whole is read again."),
      Option::Duration("lookup.full-cache.periodic-reload.interval",
                       "The time between two reads. Without it there is one.")
          .Range(1),
      Option::Enum("lookup.full-cache.periodic-reload.schedule-mode", {"FIXED_DELAY", "FIXED_RATE"},
                   "Whether that time counts from the end or the start of a read.")
          .Default("FIXED_DELAY"),
      Option::String("lookup.full-cache.timed-reload.iso-time",
                     "With TIMED, the time of day of each read, such as '10:15' or '10:15+01:00'."),
      Option::Integer("lookup.full-cache.timed-reload.interval-in-days", "With TIMED, the days between two reads.")
          .Default("1")
          .Range(1, 36500),
      Option::Integer("lookup.max-retries", "How often a lookup that failed is tried again before the job restarts.")
          .Default("3")
          .Range(0),
      Option::Size("journal.max-size",
                   "For a source that cannot rewind, how much of a split may wait for a checkpoint.")
          .Default("1gb")
          .Range(1),
  };
  return options;
}

std::shared_ptr<const CheckedTable> CheckTable(const proto::Table& table) {
  return std::make_shared<const CheckedTable>(TableChecker(table).Check());
}

std::map<std::string, std::string> RedactOptions(const std::map<std::string, std::string>& options) {
  const auto connector = options.find("connector");
  const std::vector<Option> declared = SecretsDeclaredFor(connector == options.end() ? "" : connector->second);
  std::map<std::string, std::string> shown;
  for (const auto& [key, value] : options) shown.emplace(key, RedactOption(declared, key, value));
  return shown;
}

}  // namespace millrace
