#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "common/base/error.h"
#include "common/types/field_index.h"
#include "connectors/host/checked_table.h"
#include "connectors/sdk/roles.h"

namespace millrace {

// What one statement wants of a table.
struct TableUse {
  int role = MR_SCAN;
  Schema columns;  // Those that it reads or writes.
  Schema metadata;
  std::vector<sdk::Filter> filters;
  int64_t limit = -1;
  std::vector<std::string> lookup_keys;
  bool overwrite = false;
  sdk::Options::Values static_partition;
  sdk::Changes input_changes = sdk::Changes::kInserts;
};

// A column or a metadata key that a connector handles itself, in one slot of the rows that pass between them.
struct Binding {
  int what = MR_BIND_COLUMN;
  std::string name;    // As the table spells it.
  std::string detail;  // For MR_BIND_MESSAGE_KEY, its name in the key format.
  sdk::Kind kind = sdk::Kind::kAny;
  Type type;                       // As declared.
  Type carried;                    // As the connector sees it.
  const MrField* field = nullptr;  // nullptr if the table has no such column.
  bool used = false;
};

struct InstanceTraits : sdk::Traits {
  bool reads_files = false;
  bool pushes = false;
};

// One object of a connector, format or function: the engine's half of abi.h.
class Instance {
 public:
  Instance(std::shared_ptr<const CheckedTable> table, TableUse use, HostContext& context);
  Instance(const Instance&) = delete;
  ~Instance();

  const CheckedTable& table() const { return *table_; }
  const TableUse& use() const { return use_; }
  const InstanceTraits& traits() const { return traits_; }
  // By slot.
  const std::vector<Binding>& bindings() const { return bindings_; }
  // -1 if there is none.
  int SlotOf(int what, std::string_view name) const;

  // Calls one of MrExtension's functions, and throws its failure as an Error.
  template <typename Function, typename... Args>
  void Call(Function MrExtension::*function, Args... args) const {
    (table_->connector->calls.*function)(object_, args...);
    RaiseFailure();
  }
  // With no position, the split is only chosen.
  void Open(const sdk::Split& split, const sdk::Position* position) const;
  void SetFileHeader(std::string header);
  void MarkListed() { abi_.listed_before = 1; }

  const SubtaskInfo& info() const { return info_; }

  // These four are for any thread. Wait is MrTable's.
  int Wait(int fd, int64_t millis);
  void Cancel();
  void Wake();
  // For an instance that outlives its task. With nullptr its metrics go nowhere.
  void MoveTo(HostContext* context);

  // Throws an Error that names the table.
  [[noreturn]] void Refuse(Fault fault, std::string_view message) const;

 private:
  static Instance& Of(MrTable* abi) { return *static_cast<Instance*>(abi->engine); }
  void FillAbi();
  void FillCallbacks();
  MrTexts Keep(const std::vector<std::string>& strings);
  MrTexts Keep(const sdk::Options::Values& pairs);
  MrField ToAbi(std::string_view name, const Type& type);
  const MrField* KeepField(std::string_view name, const Type& type);
  MrBinding Bind(int what, std::string_view name, sdk::Kind kind, std::string_view detail);
  void Locate(Binding& binding, bool& declared);
  void SetTrait(std::string_view name, std::string_view value);
  void RaiseFailure() const;
  bool cancelled();

  const std::shared_ptr<const CheckedTable> table_;
  const TableUse use_;
  const FieldIndex table_columns_{table_->columns};
  const FieldIndex used_columns_{use_.columns};
  const SubtaskInfo info_;
  InstanceTraits traits_;
  std::vector<Binding> bindings_;
  std::map<std::pair<int, std::string>, int> slots_;  // By what and name.
  std::vector<std::string> problems_;

  MrTable abi_{};
  std::deque<std::string> texts_;
  std::deque<std::vector<MrText>> lists_;
  std::deque<std::vector<MrField>> fields_;
  std::vector<MrFilter> filters_;
  void* object_ = nullptr;

  std::mutex mutex_;
  HostContext* context_;
  std::map<std::string, std::string, std::less<>> notes_;
  int cancel_event_ = -1;
  std::atomic<bool> cancelled_ = false;
};

// For work that belongs to no running job, such as planning.
HostContext& DetachedContext();

}  // namespace millrace
