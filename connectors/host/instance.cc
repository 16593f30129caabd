#include "connectors/host/instance.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/memory_guard.h"
#include "common/base/text.h"
#include "connectors/host/type_text.h"

namespace millrace {
namespace {

using sdk::View;

// A function of an extension reports its failure on the thread that called it.
thread_local std::optional<Error> failure;

// A built-in connector may throw the engine's own errors. It reports them from inside its catch block.
Fault FaultOf(int32_t reported, const Extension& extension) {
  if (reported == MR_FAULT_USER) return Fault::kUser;
  if (reported == MR_FAULT_DATA) return Fault::kData;
  if (extension.in_library || !std::current_exception()) return Fault::kExternal;
  try {
    throw;
  } catch (const Error& error) {
    return error.fault();
  } catch (const TooMuchMemory&) {
    return Fault::kUser;
  } catch (...) {
    return Fault::kExternal;
  }
}

int FindIgnoringCase(const Schema& columns, std::string_view name) {
  const auto found =
      std::ranges::find_if(columns, [&](const Field& field) { return EqualsIgnoreCase(field.name, name); });
  return found == columns.end() ? -1 : static_cast<int>(found - columns.begin());
}

std::string_view TypesFor(sdk::Kind kind) {
  constexpr std::string_view kNames[] = {"BOOLEAN", "an integer type",           "FLOAT or DOUBLE",
                                         "DECIMAL", "STRING or BYTES",           "DATE",
                                         "TIME",    "TIMESTAMP or TIMESTAMP_LTZ"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace

Instance::Instance(std::shared_ptr<const CheckedTable> table, TableUse use, HostContext& context)
    : table_(std::move(table)), use_(std::move(use)), info_(context.info()), context_(&context) {
  const Extension& extension = *table_->connector;
  if (!extension.Offers(use_.role)) {
    constexpr const char* kActs[] = {"read", "looked up", "written", "called"};
    Refuse(Fault::kUser, fmt::format("{} cannot be {}", extension.Title(), kActs[use_.role]));
  }
  const auto reserve = [&](const Type& type, bool used) {
    bindings_.push_back({.what = -1, .type = type, .carried = type, .field = KeepField("", type), .used = used});
  };
  const bool gives_rows = use_.role != MR_SINK;
  reserve(Type::Bytes(), gives_rows && table_->format);
  reserve(Type::Bytes(), gives_rows && table_->key_format);
  reserve(Type::BigInt(), use_.role == MR_LOOKUP);

  FillAbi();
  FillCallbacks();
  object_ = extension.calls.create(extension.calls.self, &abi_);
  if (failure || !problems_.empty()) {
    const std::optional<Error> failed = std::exchange(failure, std::nullopt);
    if (failed) problems_.emplace_back(failed->what());
    extension.calls.destroy(object_);
    Refuse(failed ? failed->fault() : Fault::kUser, Join(problems_, "\n  "));
  }
}

Instance::~Instance() {
  cancelled_ = true;  // Ends the waits of the connector's own threads.
  table_->connector->calls.destroy(object_);
  if (cancel_event_ >= 0) close(cancel_event_);
}

void Instance::Refuse(Fault fault, std::string_view message) const {
  const Extension& extension = *table_->connector;
  const std::string subject = extension.calls.kind == MR_CONNECTOR ? "table '" + table_->name + "'" : extension.Title();
  Fail(fault, "{}: {}", subject, table_->secrets.Scrub(std::string(message)));
}

void Instance::RaiseFailure() const {
  if (!failure) return;
  const Error error = *std::exchange(failure, std::nullopt);
  Refuse(error.fault(), error.what());
}

MrTexts Instance::Keep(const std::vector<std::string>& strings) {
  std::vector<MrText>& list = lists_.emplace_back();
  for (const std::string& text : strings) list.push_back(sdk::ToAbi(texts_.emplace_back(text)));
  return {list.data(), list.size()};
}

MrTexts Instance::Keep(const sdk::Options::Values& pairs) {
  std::vector<std::string> strings;
  for (const auto& [name, value] : pairs) strings.insert(strings.end(), {name, value});
  return Keep(strings);
}

MrField Instance::ToAbi(std::string_view name, const Type& type) {
  std::vector<MrField> parts;
  for (const Field& part : type.fields()) parts.push_back(ToAbi(part.name, part.type));
  return {sdk::ToAbi(texts_.emplace_back(name)),
          static_cast<int32_t>(type.id()),
          type.precision(),
          type.scale(),
          type.nullable(),
          fields_.emplace_back(std::move(parts)).data(),
          type.fields().size()};
}

const MrField* Instance::KeepField(std::string_view name, const Type& type) {
  const MrField field = ToAbi(name, type);
  return fields_.emplace_back(1, field).data();
}

void Instance::FillAbi() {
  for (const sdk::Filter& filter : use_.filters) {
    filters_.push_back({sdk::ToAbi(filter.column), sdk::ToAbi(filter.comparison), sdk::ToAbi(filter.value)});
  }
  abi_ = {.role = use_.role,
          .name = sdk::ToAbi(table_->name),
          .options = Keep(table_->options.values()),
          .static_partition = Keep(use_.static_partition),
          .row = KeepField("", Type::Row(table_->columns)),
          .primary_key = Keep(table_->primary_key),
          .partition_keys = Keep(table_->partition_keys),
          .lookup_keys = Keep(use_.lookup_keys),
          .filters = filters_.data(),
          .filter_count = filters_.size(),
          .limit = use_.limit,
          .overwrite = use_.overwrite,
          .input_changes = static_cast<int32_t>(use_.input_changes),
          .job_id = sdk::ToAbi(info_.job_id),
          .time_zone = sdk::ToAbi(info_.time_zone),
          .attempt = info_.attempt,
          .node = info_.node,
          .subtask = info_.subtask,
          .parallelism = info_.parallelism,
          .engine = this,
          .takes_checkpoints = context_->job_files() != nullptr,
          .format_has_changes = table_->format && table_->format->format.is_changelog};
}

void Instance::FillCallbacks() {
  abi_.bind = [](MrTable* abi, int32_t what, MrText name, int32_t kind, MrText detail) {
    return Of(abi).Bind(what, View(name), static_cast<sdk::Kind>(kind), View(detail));
  };
  abi_.fail = [](MrTable* abi, int32_t fault, MrText message) {
    failure.emplace(FaultOf(fault, *Of(abi).table_->connector), std::string(View(message)));
  };
  abi_.measure = [](MrTable* abi, int32_t metric, MrText name, double value) {
    const std::lock_guard lock(Of(abi).mutex_);
    HostContext* context = Of(abi).context_;
    if (context == nullptr) return;
    if (metric == MR_COUNTER) context->Count(View(name), static_cast<int64_t>(value));
    if (metric == MR_GAUGE) context->SetGauge(View(name), value);
    if (metric == MR_HISTOGRAM) context->Observe(View(name), value);
  };
  abi_.note = [](MrTable* abi, MrText name, MrText text) {
    Instance& self = Of(abi);
    const std::lock_guard lock(self.mutex_);
    const std::string& note = self.notes_[std::string(View(name))] =
        self.table_->secrets.Scrub(std::string(View(text)));
    if (self.context_ != nullptr) self.context_->SetNote(View(name), note);
  };
  abi_.wait = [](MrTable* abi, int32_t fd, int64_t millis) { return Of(abi).Wait(fd, millis); };
  abi_.set_trait = [](MrTable* abi, MrText name, MrText value) { Of(abi).SetTrait(View(name), View(value)); };
}

// Finds the binding's type, and whether the statement uses it.
void Instance::Locate(Binding& binding, bool& declared) {
  if (binding.what == MR_BIND_METADATA) {
    binding.type = ParseTypeText(binding.detail);
    declared = binding.used = FindField(use_.metadata, binding.name) >= 0;
    return;
  }
  const int exact = table_columns_.Find(binding.name);
  const int column = exact >= 0 ? exact : FindIgnoringCase(table_->columns, binding.name);
  declared = column >= 0;
  if (!declared) {
    if (use_.role == MR_SINK || binding.what != MR_BIND_COLUMN) {
      problems_.push_back(fmt::format("{} needs a column '{}'.{}", table_->connector->Title(), binding.name,
                                      DidYouMean(binding.name, NamesOf(table_->columns))));
    }
    return;
  }
  binding.name = table_->columns[column].name;
  binding.type = table_->columns[column].type;
  binding.used =
      binding.what == MR_BIND_KEY || (binding.what == MR_BIND_COLUMN && used_columns_.Find(binding.name) >= 0);
}

MrBinding Instance::Bind(int what, std::string_view name, sdk::Kind kind, std::string_view detail) {
  if (object_ != nullptr) {
    failure.emplace(Fault::kUser, fmt::format("the connector binds '{}' outside its constructor", name));
    return {};
  }
  Binding binding{.what = what, .name = std::string(name), .detail = std::string(detail), .kind = kind};
  bool declared = false;
  try {
    Locate(binding, declared);
  } catch (const Error& error) {
    problems_.emplace_back(error.what());
  }
  const bool as_text = kind == sdk::Kind::kAsText && !binding.type.IsText();
  binding.carried = as_text ? Type::String().WithNullable(binding.type.nullable()) : binding.type;
  if (declared) binding.field = KeepField(binding.name, binding.carried);
  if (declared && kind < sdk::Kind::kAsText && sdk::Field(binding.field).kind() != kind) {
    problems_.push_back(fmt::format("column '{}' is {}, but {} needs {}.", binding.name, binding.type.ToString(),
                                    table_->connector->Title(), TypesFor(kind)));
  }
  slots_.try_emplace({what, binding.name}, bindings_.size());
  const Binding& added = bindings_.emplace_back(std::move(binding));
  return {static_cast<int32_t>(bindings_.size() - 1), added.field, added.used};
}

int Instance::SlotOf(int what, std::string_view name) const {
  const auto found = slots_.find({what, std::string(name)});
  return found == slots_.end() ? -1 : found->second;
}

void Instance::SetTrait(std::string_view name, std::string_view value) {
  using Traits = InstanceTraits;
  constexpr std::pair<std::string_view, bool Traits::*> kFlags[] = {
      {"bounded", &Traits::bounded},
      {"never_blocks", &Traits::never_blocks},
      {"paced", &Traits::paced},
      {"takes_filters", &Traits::takes_filters},
      {"takes_limit", &Traits::takes_limit},
      {"loads_for_lookup", &Traits::loads_for_lookup},
      {"simulates_format", &Traits::simulates_format},
      {"keys_in_messages", &Traits::keys_in_messages},
      {"writes_files", &Traits::writes_files},
      {"ignores_keys", &Traits::ignores_keys},
      {"supports_overwrite", &Traits::supports_overwrite},
      {"supports_partitions", &Traits::supports_partitions},
      {"shuffle_by_partition", &Traits::shuffle_by_partition},
      {"reads_files", &Traits::reads_files},
      {"pushes", &Traits::pushes},
  };
  const int64_t number = ParseWholeNumber(value).value_or(0);
  for (const auto& [flag_name, flag] : kFlags) {
    if (name == flag_name) traits_.*flag = number != 0;
  }
  if (name == "summary") traits_.summary = table_->secrets.Scrub(std::string(value));
  if (name == "example_columns") traits_.example_columns = value;
  if (name == "changes") traits_.changes = static_cast<sdk::Changes>(number);
  if (name == "guarantee") traits_.guarantee = static_cast<sdk::Guarantee>(number);
  if (name == "max_parallelism") traits_.max_parallelism = static_cast<int>(number);
  if (name == "discovery_interval") traits_.discovery_interval = std::chrono::milliseconds(number);
  if (name == "concurrent_lookups") traits_.concurrent_lookups = std::max(1, static_cast<int>(number));
  if (name == "keys_per_lookup") traits_.keys_per_lookup = std::max(1, static_cast<int>(number));
}

void Instance::Open(const sdk::Split& split, const sdk::Position* position) const {
  const MrSplit abi_split{sdk::ToAbi(split.id), sdk::ToAbi(split.description), split.size};
  const MrPosition start =
      position == nullptr ? MrPosition{} : MrPosition{position->offset, sdk::ToAbi(position->cursor)};
  Call(&MrExtension::open, &abi_split, position == nullptr ? nullptr : &start);
}

void Instance::SetFileHeader(std::string header) {
  abi_.file_header = sdk::ToAbi(texts_.emplace_back(std::move(header)));
}

// A source is cancelled by Cancel alone, since a listener outlives its task.
bool Instance::cancelled() {
  if (cancelled_ || use_.role == MR_SCAN) return cancelled_;
  const std::lock_guard lock(mutex_);
  return context_ != nullptr && context_->cancelled();
}

int Instance::Wait(int fd, int64_t millis) {
  if (fd < 0 && millis == 0) return cancelled() ? -1 : 0;
  {
    const std::lock_guard lock(mutex_);
    if (cancel_event_ < 0) cancel_event_ = eventfd(0, EFD_CLOEXEC);
  }
  const int64_t longest_poll = use_.role == MR_SCAN && cancel_event_ >= 0 ? 60'000 : 50;
  const int64_t start = SteadyMillis();
  pollfd events[] = {{fd, POLLIN, 0}, {cancel_event_, POLLIN, 0}};
  for (int64_t waited = 0; !cancelled();) {
    const int64_t left = millis < 0 ? longest_poll : std::clamp<int64_t>(millis - waited, 0, longest_poll);
    if (poll(events, 2, static_cast<int>(left)) > 0 && events[0].revents != 0) return cancelled() ? -1 : 1;
    waited = SteadyMillis() - start;
    if (millis >= 0 && waited >= millis) return cancelled() ? -1 : 0;
  }
  return -1;
}

void Instance::Cancel() {
  if (cancelled_.exchange(true)) return;
  {
    const std::lock_guard lock(mutex_);
    if (cancel_event_ >= 0) eventfd_write(cancel_event_, 1);
  }
  table_->connector->calls.cancel(object_);
}

void Instance::Wake() {
  const std::lock_guard lock(mutex_);
  if (context_ != nullptr) context_->Wake();
}

void Instance::MoveTo(HostContext* context) {
  const std::lock_guard lock(mutex_);
  context_ = context;
  if (context == nullptr) return;
  for (const auto& [name, text] : notes_) context->SetNote(name, text);
}

HostContext& DetachedContext() {
  struct Detached final : HostContext {
    const SubtaskInfo& info() const override { return subtask; }
    SubtaskInfo subtask;
  };
  static auto* const context = new Detached();
  return *context;
}

}  // namespace millrace
