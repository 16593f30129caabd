// The plugin's half of abi.h: C functions that call the roles, and let no exception out. Not for authors.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "roles.h"

namespace millrace::sdk::internal {

class Function : public Role {
 public:
  virtual void Call(const MrRows& arguments, MrRows& results) = 0;
};

using Factory = std::function<std::unique_ptr<Role>(Table&)>;
using Factories = std::array<Factory, MR_CALL + 1>;

struct Object {
  explicit Object(MrTable* table) : abi(table), table(table) {}

  MrTable* abi;
  Table table;
  std::unique_ptr<Role> role;
  Split split;
  Position position;
  // What the latest call gave back.
  std::vector<Split> splits;
  std::vector<MrSplit> abi_splits;
  std::string reply;
};

template <typename R, typename Work>
void With(void* handle, Work work) noexcept {
  Object& object = *static_cast<Object*>(handle);
  try {
    work(object, static_cast<R*>(object.role.get()));
  } catch (const InvalidTable& error) {
    object.abi->fail(object.abi, MR_FAULT_USER, ToAbi(error.what()));
  } catch (const InvalidData& error) {
    object.abi->fail(object.abi, MR_FAULT_DATA, ToAbi(error.what()));
  } catch (const std::exception& error) {
    object.abi->fail(object.abi, MR_FAULT_OTHER, ToAbi(error.what()));
  } catch (...) {
    object.abi->fail(object.abi, MR_FAULT_OTHER, ToAbi("an exception that is no std::exception"));
  }
}

inline void SendTraits(Object& object) {
  const Traits& traits = object.table.traits();
  const std::pair<const char*, int64_t> numbers[] = {
      {"changes", static_cast<int64_t>(traits.changes)},
      {"max_parallelism", traits.max_parallelism},
      {"bounded", traits.bounded},
      {"discovery_interval", traits.discovery_interval.count()},
      {"never_blocks", traits.never_blocks},
      {"guarantee", static_cast<int64_t>(traits.guarantee)},
      {"paced", traits.paced},
      {"concurrent_lookups", traits.concurrent_lookups},
      {"keys_per_lookup", traits.keys_per_lookup},
      {"keys_in_messages", traits.keys_in_messages},
      {"pushes", dynamic_cast<PushSource*>(object.role.get()) != nullptr},
      {"takes_filters", traits.takes_filters},
      {"takes_limit", traits.takes_limit},
      {"loads_for_lookup", traits.loads_for_lookup},
      {"simulates_format", traits.simulates_format},
      {"writes_files", traits.writes_files},
      {"ignores_keys", traits.ignores_keys},
      {"supports_overwrite", traits.supports_overwrite},
      {"supports_partitions", traits.supports_partitions},
      {"shuffle_by_partition", traits.shuffle_by_partition},
      {"reads_files", dynamic_cast<FileSource*>(object.role.get()) != nullptr},
  };
  for (const auto& [name, number] : numbers)
    object.abi->set_trait(object.abi, ToAbi(name), ToAbi(std::to_string(number)));
  object.abi->set_trait(object.abi, ToAbi("summary"), ToAbi(traits.summary));
  object.abi->set_trait(object.abi, ToAbi("example_columns"), ToAbi(traits.example_columns));
}

inline void FillSourceCalls(MrExtension& calls) {
  calls.list_splits = [](void* handle, int32_t parallelism, const MrSplit** splits, size_t* count) {
    With<Source>(handle, [&](Object& object, Source* source) {
      object.splits = source->ListSplits(parallelism);
      object.abi_splits.clear();
      for (const Split& split : object.splits) {
        object.abi_splits.push_back({ToAbi(split.id), ToAbi(split.description), split.size});
      }
      *splits = object.abi_splits.data();
      *count = object.abi_splits.size();
    });
  };
  // With no position, this only chooses the split that Read describes.
  calls.open = [](void* handle, const MrSplit* split, const MrPosition* position) {
    With<Source>(handle, [&](Object& object, Source* source) {
      object.split = {std::string(View(split->id)), std::string(View(split->description)), split->size};
      if (position == nullptr) return;
      object.position = {position->offset, std::string(View(position->cursor))};
      source->Open(object.split, object.position);
    });
  };
  calls.read = [](void* handle, MrRows* rows, MrPosition* reached, int32_t* ended) {
    With<Source>(handle, [&](Object& object, Source* source) {
      Output out(rows);
      *ended = source->Read(object.split, object.position, out) == Progress::kEnd;
      *reached = {object.position.offset, ToAbi(object.position.cursor)};
    });
  };
  calls.read_bytes = [](void* handle, int64_t offset, char* into, size_t* size) {
    With<FileSource>(handle, [&](Object&, FileSource* source) { *size = source->ReadAt(offset, {into, *size}); });
  };
  calls.commit = [](void* handle, const MrPosition* position) {
    With<Source>(handle, [&](Object& object, Source* source) {
      source->Commit(object.split, {position->offset, std::string(View(position->cursor))});
    });
  };
  calls.cancel = [](void* handle) {
    try {
      static_cast<Source*>(static_cast<Object*>(handle)->role.get())->Cancel();
    } catch (...) {  // The reader is being given up already.
    }
  };
}

inline void FillSinkCalls(MrExtension& calls) {
  calls.recover = [](void* handle, MrTexts staged) {
    With<Sink>(handle, [&](Object&, Sink* sink) { sink->Recover(Strings(staged)); });
  };
  calls.write = [](void* handle, const MrRows* rows) {
    With<Sink>(handle, [&](Object&, Sink* sink) { sink->Write(Input(rows)); });
  };
  calls.flush = [](void* handle) { With<Sink>(handle, [](Object&, Sink* sink) { sink->Flush(); }); };
  calls.stage = [](void* handle, int64_t checkpoint, int64_t watermark, MrText* staged) {
    With<Sink>(handle,
               [&](Object& object, Sink* sink) { *staged = ToAbi(object.reply = sink->Stage(checkpoint, watermark)); });
  };
  calls.publish = [](void* handle, MrText staged) {
    With<Sink>(handle, [&](Object&, Sink* sink) { sink->Publish(std::string(View(staged))); });
  };
}

// Every function of an extension whose `self` is a Factories.
inline MrExtension Calls() {
  MrExtension calls{};
  calls.create = [](const void* self, MrTable* table) -> void* {
    auto created = std::make_unique<Object>(table);
    With<Role>(created.get(), [&](Object& object, Role*) {
      object.role = static_cast<const Factories*>(self)->at(table->role)(object.table);
      SendTraits(object);
    });
    return created.release();
  };
  calls.destroy = [](void* handle) { delete static_cast<Object*>(handle); };
  calls.verify = [](void* handle) { With<Role>(handle, [](Object&, Role* role) { role->Verify(); }); };
  calls.map = [](void* handle, const MrRows* in, MrRows* out) {
    With<Role>(handle, [&](Object& object, Role* role) {
      if (object.abi->role == MR_CALL) return static_cast<Function*>(role)->Call(*in, *out);
      Matches matches(out);
      static_cast<Lookup*>(role)->Find(Input(in), matches);
    });
  };
  calls.transform = [](void* handle, int32_t encode, MrText in, MrText* out) {
    With<Format>(handle, [&](Object& object, Format* format) {
      *out = ToAbi(object.reply = encode != 0 ? format->Wrap(View(in)) : format->Unwrap(View(in)));
    });
  };
  FillSourceCalls(calls);
  FillSinkCalls(calls);
  return calls;
}

}  // namespace millrace::sdk::internal
