#include "connectors/host/table_description.h"

#include "common/base/error.h"
#include "connectors/host/row_assembler.h"

namespace millrace {
namespace {

TableUse UseOf(const CheckedTable& table, TableRole role) {
  const bool finds = role == TableRole::kLookup && table.IsLookedUpByKey();
  return {.role = role == TableRole::kSink ? MR_SINK : (finds ? MR_LOOKUP : MR_SCAN), .columns = table.columns};
}

void DescribeSink(const Instance& instance, TableDescription& description) {
  const CheckedTable& table = instance.table();
  const MessageLayout layout(instance);
  if (table.format) MakeEncoder(instance, *table.format, layout.value);
  if (table.key_format) MakeEncoder(instance, *table.key_format, layout.key);
  const InstanceTraits& traits = instance.traits();
  if (table.engine_options.Has("sink.parallelism"))
    description.parallelism = static_cast<int>(table.engine_options.Integer("sink.parallelism"));
  description.ignores_keys = traits.ignores_keys;
  description.supports_overwrite = traits.supports_overwrite;
  description.supports_partitions = traits.supports_partitions;
  description.shuffle_by_partition = traits.shuffle_by_partition;
}

void DescribeSource(const Instance& instance, TableDescription& description) {
  const CheckedTable& table = instance.table();
  const RowAssembler columns_are_filled(instance, table.columns, {}, DetachedContext());
  for (const Field& field : MessageLayout(instance).metadata) description.metadata.push_back(field);
  const InstanceTraits& traits = instance.traits();
  description.parallelism = static_cast<int>(table.engine_options.Integer("scan.parallelism"));
  description.bounded = traits.bounded || instance.use().role == MR_LOOKUP;
  description.takes_filters = traits.takes_filters || traits.reads_files;
  // In a changelog, a later file takes back the rows of an earlier one.
  if (traits.reads_files && description.change_mode != proto::INSERT_ONLY) description.max_parallelism = 1;
  description.takes_limit = traits.takes_limit;
  const bool loads =
      traits.loads_for_lookup || (traits.bounded && table.engine_options.String("lookup.cache") == "FULL");
  description.can_be_looked_up =
      table.connector->Offers(MR_LOOKUP) || (loads && description.change_mode == proto::INSERT_ONLY);
  if (description.change_mode == proto::UPSERT && table.primary_key.empty()) {
    instance.Refuse(Fault::kUser, "its connector gives upserts, so it needs a PRIMARY KEY");
  }
}

}  // namespace

std::string_view NameOf(Guarantee guarantee) {
  constexpr std::string_view kNames[] = {"at most once", "at least once", "exactly once"};
  return kNames[static_cast<size_t>(guarantee)];
}

TableDescription DescribeTable(const proto::Table& declared, TableRole role) {
  const std::shared_ptr<const CheckedTable> table = CheckTable(declared);
  const Instance instance(table, UseOf(*table, role), DetachedContext());
  const InstanceTraits& traits = instance.traits();
  TableDescription description{.connector = table->connector->name};
  description.summary = description.connector + (traits.summary.empty() ? "" : ": " + traits.summary) +
                        (table->format ? " as " + table->format->format.name : "");
  const bool is_changelog = table->format && table->format->format.is_changelog;
  description.change_mode = is_changelog ? proto::RETRACT : static_cast<proto::ChangeMode>(traits.changes);
  description.max_parallelism = traits.max_parallelism;
  description.guarantee = static_cast<Guarantee>(traits.guarantee);
  for (const Binding& binding : instance.bindings()) {
    if (binding.what == MR_BIND_METADATA) description.metadata.push_back({binding.name, binding.type});
    if (binding.what == MR_BIND_KEY) description.required_keys.push_back(binding.name);
  }
  role == TableRole::kSink ? DescribeSink(instance, description) : DescribeSource(instance, description);
  if (role == TableRole::kLookup && !description.can_be_looked_up) {
    instance.Refuse(Fault::kUser, fmt::format("{} cannot be looked up{}", table->connector->Title(),
                                              is_changelog     ? " with a format that has updates"
                                              : traits.bounded ? ", unless 'lookup.cache' is 'FULL'"
                                                               : ""));
  }
  return description;
}

void VerifyTable(const proto::Table& declared, TableRole role) {
  const std::shared_ptr<const CheckedTable> table = CheckTable(declared);
  Instance(table, UseOf(*table, role), DetachedContext()).Call(&MrExtension::verify);
}

}  // namespace millrace
