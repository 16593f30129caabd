// What lies below the checksums of stored files: an operator's snapshot, and a record of the catalog.
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/storage/key_value_store.h"
#include "jobmanager/catalog/catalog_record.h"
#include "jobmanager/sql/session.h"
#include "proto/catalog.pb.h"
#include "taskmanager/state/disk_store.h"
#include "taskmanager/state/state_backend.h"
#include "taskmanager/state/state_space.h"
#include "tools/fuzz/target.h"

namespace millrace::fuzz {
namespace {

struct EveryState {
  // The file holds what has changed since the last one.
  std::string WriteSnapshot() {
    const std::atomic<bool> abandoned = false;
    state.Snapshot(false)->WriteTo(path, abandoned);
    return path;
  }

  static const std::string& Folder() {
    static const TemporaryFolder folder;
    return folder.path();
  }

  const std::string path = Folder() + "/snapshot";
  StateBackend backend{Folder() + "/spill", size_t{1} << 30};
  OperatorState state{backend, {}};
  ValueState& values = state.space().Declare<ValueState>("v", {.value_size = 8});
  RowState& rows = state.space().Declare<RowState>("r");
  MapState& maps = state.space().Declare<MapState>("m");
  Slices<ListState> lists = state.space().DeclareSlices<ListState>("l");
  Timers& timers = state.space().DeclareTimers("t");
};

// Its parts are the keys and values of a snapshot file, in turn.
void RestoreState(std::string_view input) {
  std::map<std::string_view, std::string_view> content;
  do {
    const std::string_view key = TakePart(input);
    content[key] = TakePart(input);
  } while (!input.empty());

  EveryState subtask;
  SortedFileWriter file(subtask.path, SortedFileWriter::Use::kSpill);
  for (const auto& [key, value] : content) file.Put(key, value);
  file.Finish();
  subtask.state.Restore(subtask.path);
  subtask.state.Restore(subtask.path);  // As the next file of a chain.
  for (std::vector<Timer> due; subtask.timers.PopDue(kEndOfTime, due);) subtask.state.space().ReleasePointers();
  subtask.state.Snapshot(true);
}

Inputs StateSeeds() {
  Inputs seeds;
  EveryState subtask;
  const Key key{"key", HashBytes("key")};
  for (const char* text : {"a", "a longer row", "b", "c"}) {
    subtask.values.Assign(subtask.values.FindOrInsert(key), "12345678");
    subtask.rows.Set(subtask.rows.FindOrInsert(key), text);
    subtask.maps.Put(subtask.maps.FindOrInsert(key), text, text);
    subtask.lists.At(1).Append(subtask.lists.At(1).FindOrInsert(key), text);
    subtask.timers.Set(*text, key);
    std::string& seed = seeds.emplace_back();
    ReadSortedFile(subtask.WriteSnapshot())->ForEach("", [&](std::string_view name, std::string_view value) {
      seed += fmt::format("{}{}{}{}", name, kSeparator, value, kSeparator);
    });
    if (*text != 'b') continue;
    subtask.maps.Remove(subtask.maps.FindOrInsert(key), "a");
    subtask.lists.At(1).DropFront(subtask.lists.At(1).FindOrInsert(key), 1);
  }
  return seeds;
}

void ReadCatalogRecord(std::string_view input) {
  const google::protobuf::LogSilencer silence;
  const auto [id, definition] = DecodeCatalogRecord(std::string(input));
  const std::string written = EncodeCatalogRecord(id, definition);
  Check(Accepts([&] { DecodeCatalogRecord(written); }), "a record that was read can be written again");
}

Inputs CatalogSeeds() {
  KeyValueStore store;
  Session session(OpenCatalog(store));
  for (const StatementText& statement : SplitScript(R"(
      CREATE DATABASE d COMMENT 'c' WITH ('k' = 'v');
      CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, m MAP<STRING, ARRAY<ROW<a DECIMAL(5, 2)>>>, s MULTISET<INT>,
        ts TIMESTAMP(3), twice AS id * 2, WATERMARK FOR ts AS ts) WITH ('connector' = 'datagen');
      CREATE VIEW v AS SELECT id, m FROM t)")) {
    session.Execute(statement, 1);
  }
  Inputs seeds;
  for (const auto& [key, record] : store.WithPrefix("")) seeds.push_back(record);
  return seeds;
}

}  // namespace

Target StateTarget() { return {"state", RestoreState, StateSeeds}; }
Target CatalogTarget() { return {"catalog", ReadCatalogRecord, CatalogSeeds}; }

}  // namespace millrace::fuzz
