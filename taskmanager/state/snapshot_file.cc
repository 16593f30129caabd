#include "taskmanager/state/snapshot_file.h"

#include "common/base/copy.h"
#include "common/base/error.h"

namespace millrace {
namespace {

constexpr uint32_t kFormatVersion = 1;
constexpr size_t kBlockSize = size_t{64} << 10;
constexpr std::string_view kIndexKey = "I";
constexpr char kBlockTag = 'R';

template <typename T>
void Append(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

std::string GroupPrefix(int key_group) { return {kBlockTag, static_cast<char>(key_group)}; }

std::string EncodeIndex(const SnapshotIndex& index) {
  std::string out;
  Append(out, kFormatVersion);
  Append(out, index.key_groups);
  for (const auto* names : {&index.dropped, &index.sections}) {
    Append(out, static_cast<uint32_t>(names->size()));
    for (const SliceName& name : *names) {
      Append(out, name.time);
      Append(out, static_cast<uint32_t>(name.state.size()));
      out += name.state;
    }
  }
  return out;
}

SnapshotIndex DecodeIndex(std::string_view bytes) {
  const auto take = [&](size_t size) {
    if (size > bytes.size()) Fail(Fault::kData, "its index is missing or cut short");
    bytes.remove_prefix(size);
    return bytes.data() - size;
  };
  if (const auto version = Load<uint32_t>(take(4)); version != kFormatVersion) {
    Fail(Fault::kData, "it has format version {}, and this build reads version {}", version, kFormatVersion);
  }
  SnapshotIndex index{Load<KeyGroupRange>(take(sizeof(KeyGroupRange)))};
  for (auto* names : {&index.dropped, &index.sections}) {
    for (auto count = Load<uint32_t>(take(4)); count != 0; --count) {
      const auto time = Load<int64_t>(take(8));
      const auto size = Load<uint32_t>(take(4));
      names->push_back({std::string(take(size), size), time});
    }
  }
  return index;
}

const Capture::Step* StepsOf(const RecordHead* head) { return reinterpret_cast<const Capture::Step*>(head + 1); }
const StoredRow& RowOf(Capture::Step step) { return *reinterpret_cast<const StoredRow*>(step & ~Capture::Step{1}); }

}  // namespace

Capture::Step* Capture::Add(const RecordHead& head, const char* key, const char* value) {
  char* bytes = memory_.Allocate(sizeof(head) + head.steps * sizeof(Step) + head.key_size + head.value_size);
  if (groups_.empty()) groups_.resize(kKeyGroups);
  groups_[KeyGroupOf(head.hash)].push_back(new (bytes) RecordHead(head));
  char* after_steps = bytes + sizeof(head) + head.steps * sizeof(Step);
  CopyBytes(after_steps, key, head.key_size);
  if (head.value_size != 0) CopyBytes(after_steps + head.key_size, value, head.value_size);
  return reinterpret_cast<Step*>(bytes + sizeof(head));
}

// A key group's records and rows lie all over memory, so each is fetched well before it is copied.
void Capture::Write(int key_group, RecordWriter& out) {
  constexpr size_t kAhead = 12;
  constexpr size_t kRecordsAtOnce = 1024;
  const std::span<const RecordHead* const> group = groups_[key_group];
  for (size_t begin = 0; begin < group.size(); begin += kRecordsAtOnce) {
    const size_t end = std::min(group.size(), begin + kRecordsAtOnce);
    steps_.clear();
    for (size_t i = begin; i < end; ++i) {
      if (i + kAhead < group.size()) {
        __builtin_prefetch(group[i + kAhead]);
        __builtin_prefetch(group[i + kAhead] + 2);
      }
      for (const Step step : std::span(StepsOf(group[i]), group[i]->steps)) steps_.push_back(step);
    }
    size_t next = 0;
    for (const RecordHead* head : group.subspan(begin, end - begin)) {
      const char* key = reinterpret_cast<const char*>(StepsOf(head) + head->steps);
      out.Begin(*head, key, key + head->key_size);
      for (const size_t last = next + head->steps; next < last; ++next) {
        if (next + kAhead < steps_.size()) {
          __builtin_prefetch(&RowOf(steps_[next + kAhead]));
          const StoredRow& soon = RowOf(steps_[next + kAhead / 2]);
          const size_t size = std::min<size_t>(soon.footprint(), 1024);
          for (size_t at = 48; at < size + 32; at += 64) __builtin_prefetch(soon.data() + at);
        }
        out.AddStep(RowOf(steps_[next]), (steps_[next] & 1) != 0);
      }
    }
  }
}

size_t WriteSnapshotFile(const std::string& path, const SnapshotIndex& index, const std::vector<Section>& sections,
                         const std::atomic<bool>& abandoned) {
  SortedFileWriter file(path, SortedFileWriter::Use::kSnapshot);
  file.Put(kIndexKey, EncodeIndex(index));
  int key_group = index.key_groups.begin;
  uint32_t section = 0;
  uint32_t blocks = 0;
  RecordWriter records(kBlockSize, [&](std::string_view block) {
    if (abandoned.load(std::memory_order_relaxed)) Fail(Fault::kExternal, "the snapshot was abandoned");
    std::string key = GroupPrefix(key_group);
    Append(key, __builtin_bswap32(section));
    Append(key, __builtin_bswap32(blocks++));
    file.Put(key, block);
  });
  for (; key_group < index.key_groups.end; ++key_group) {
    for (section = 0; section < sections.size(); ++section) {
      for (const auto& source : sections[section]) source->Write(key_group, records);
      records.Flush();
    }
  }
  return file.Finish();
}

SnapshotFileReader::SnapshotFileReader(const std::string& path) : cursor_(ReadSortedFile(path)) {
  std::string bytes;
  cursor_->ForEach(kIndexKey, [&](std::string_view, std::string_view value) { bytes = value; });
  index_ = DecodeIndex(bytes);
}

void SnapshotFileReader::Read(int key_group, const std::function<void(size_t, std::string_view)>& visit) {
  cursor_->ForEach(GroupPrefix(key_group), [&](std::string_view key, std::string_view block) {
    const size_t section = key.size() == 10 ? __builtin_bswap32(Load<uint32_t>(key.data() + 2)) : SIZE_MAX;
    if (section >= index_.sections.size()) Fail(Fault::kData, "it has records that its index does not list");
    visit(section, block);
  });
}

}  // namespace millrace
