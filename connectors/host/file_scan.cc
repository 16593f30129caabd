#include "connectors/host/file_scan.h"

#include <algorithm>

#include "common/functions/analysis.h"
#include "connectors/host/byte_stream.h"
#include "connectors/host/split_cursor.h"

namespace millrace {
namespace {

// A block stays in the cache while it is parsed. Several make a batch that is still large after a shuffle.
constexpr size_t kBlockBytes = 256 << 10;
constexpr int kBlocksInBatch = 4;
constexpr int64_t kSmallestRange = 4 << 20;
constexpr int64_t kFileEnd = INT64_MAX;

struct Range {
  sdk::Split file;
  formats::Cut begin;
  int64_t end = kFileEnd;

  sdk::Split ToSplit() const {
    return {begin.offset == 0 ? file.id : fmt::format("{} from byte {}", file.id, begin.offset),
            sdk::Pack({file.id, file.description, std::to_string(file.size), std::to_string(begin.offset), begin.state,
                       std::to_string(end)}),
            std::min(end, file.size) - begin.offset};
  }
  static Range Of(const sdk::Split& split) {
    const std::vector<std::string> parts = sdk::Unpack(split.description);
    return {{parts.at(0), parts.at(1), std::stoll(parts.at(2))},
            {std::stoll(parts.at(3)), parts.at(4)},
            std::stoll(parts.at(5))};
  }
};

class OpenFile {
 public:
  OpenFile(const OpenScan& scan, const sdk::Split& file)
      : name_(file.id), instance_(scan.table, scan.use, scan.context) {
    const sdk::Position start;
    instance_.Open(file, &start);
  }

  std::unique_ptr<ByteStream> StreamFrom(int64_t start) const {
    const auto read_at = [this](int64_t offset, std::span<char> into) {
      size_t size = into.size();
      instance_.Call(&MrExtension::read_bytes, offset, into.data(), &size);
      return size;
    };
    return OpenByteStream(name_, read_at, start);
  }
  const std::string& name() const { return name_; }
  const Instance& instance() const { return instance_; }

 private:
  const std::string name_;
  Instance instance_;
};

// Finds line numbers by reading the file a second time, so that only a bad record pays for them.
class LineCounter {
 public:
  explicit LineCounter(const OpenFile& file) : file_(file) {}

  std::string Locate(int64_t offset) {
    if (!stream_ || offset < offset_) {
      stream_ = file_.StreamFrom(0);
      offset_ = 0;
      line_ = 1;
    }
    std::vector<char> bytes(std::min<int64_t>(offset - offset_, kBlockBytes));
    while (offset_ < offset) {
      const size_t size = stream_->Read(std::span(bytes).first(std::min<int64_t>(offset - offset_, std::ssize(bytes))));
      if (size == 0) break;
      line_ += std::count(bytes.data(), bytes.data() + size, '\n');
      offset_ += static_cast<int64_t>(size);
    }
    return fmt::format("{}:{}", file_.name(), line_);
  }

 private:
  const OpenFile& file_;
  std::unique_ptr<ByteStream> stream_;
  int64_t offset_ = 0;
  int64_t line_ = 1;
};

}  // namespace

// Strings point into the block that they were read into. Once the last of them is gone, on whichever thread, the block
// comes back here, so that a scan touches no new memory.
class FileScan::BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  std::shared_ptr<char> Take(size_t size) {
    const size_t padded = std::max(size, kBlockBytes) + formats::kChunkPadding;
    if (size > kBlockBytes) return {new char[padded], std::default_delete<char[]>()};
    std::unique_ptr<char[]> block;
    if (const std::lock_guard lock(mutex_); !free_.empty()) {
      block = std::move(free_.back());
      free_.pop_back();
    }
    return {block ? block.release() : new char[padded],
            [pool = shared_from_this()](char* used) { pool->Return(used); }};
  }

 private:
  void Return(char* used) {
    constexpr size_t kMostKept = 32;
    std::unique_ptr<char[]> block(used);
    const std::lock_guard lock(mutex_);
    if (free_.size() < kMostKept) free_.push_back(std::move(block));
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<char[]>> free_;
};

namespace {

class RangeReader final : public SplitReader {
 public:
  RangeReader(const OpenScan& scan, const Range& range, const sdk::Position& start, Batch constants,
              FileScan::BlockPool& blocks)
      : scan_(scan),
        file_(scan, range.file),
        lines_(file_),
        constants_(std::move(constants)),
        blocks_(blocks),
        decoder_(scan.assembler.MakeDecoder()),
        stream_(file_.StreamFrom(start.offset)),
        begin_(range.begin.offset),
        offset_(start.offset),
        end_(range.end),
        likely_end_(IsCompressed(range.file.id) ? kFileEnd : range.file.size) {
    decoder_->RestoreState(start.cursor);
    chunk_.locate = [this](size_t offset) { return lines_.Locate(offset_ + static_cast<int64_t>(offset)); };
  }

  Progress Read(Batch& batch) override {
    if (ended_) return Progress::kEnd;
    const int64_t start = offset_;
    for (int blocks = 0; !ended_ && decoder_->rows() < kBatchRows;) {
      if (!chunk_.owner && blocks++ == kBlocksInBatch) break;
      if (!chunk_.owner) Fill();
      const size_t used = decoder_->DecodeStream(chunk_, at_end_);
      chunk_.bytes.remove_prefix(used);
      offset_ += static_cast<int64_t>(used);
      if (used > 0 && !chunk_.bytes.empty()) continue;
      ended_ = at_end_;
      unfinished_ = chunk_.bytes;
      chunk_.owner.reset();
    }
    scan_.context.Count("read_bytes", offset_ - start);
    batch = scan_.assembler.FromFile(decoder_->TakeBatch(), constants_);
    return Progress::kRows;
  }

  std::string Position() const override { return EncodePosition({offset_, decoder_->SaveState()}); }
  // A compressed file's offsets do not count its own bytes.
  int64_t weight_read() const override { return likely_end_ == kFileEnd ? 0 : std::min(offset_, likely_end_) - begin_; }

 private:
  // The next chunk starts with the record that the last one left unfinished.
  void Fill() {
    const size_t kept = unfinished_.size();
    if (kept > formats::kMaxRecordBytes) {
      file_.instance().Refuse(Fault::kData,
                              fmt::format("{}: a record is longer than {} MiB. Is a quote or a bracket left open?",
                                          lines_.Locate(offset_), formats::kMaxRecordBytes >> 20));
    }
    const size_t capacity = std::max(kBlockBytes, 2 * kept);
    const std::shared_ptr<char> block = blocks_.Take(capacity);
    unfinished_.copy(block.get(), kept);
    const size_t wanted = std::min<int64_t>(capacity - kept, end_ - offset_ - kept);
    const size_t size = kept + stream_->Read({block.get() + kept, wanted});
    at_end_ = size < capacity;
    chunk_.bytes = {block.get(), size};
    chunk_.owner = block;
    if (at_end_ && offset_ + std::ssize(chunk_.bytes) < std::min(end_, likely_end_) && likely_end_ != kFileEnd) {
      file_.instance().Refuse(Fault::kData, fmt::format("{} has become shorter since the job found it", file_.name()));
    }
    // A small file must not hold a whole block for as long as one of its strings lives.
    if (at_end_ && size < kBlockBytes / 4) {
      const formats::Chunk copy = formats::CopyToChunk(chunk_.bytes);
      chunk_.bytes = copy.bytes;
      chunk_.owner = copy.owner;
    }
  }

  const OpenScan& scan_;
  const OpenFile file_;
  LineCounter lines_;
  const Batch constants_;
  FileScan::BlockPool& blocks_;
  const std::unique_ptr<formats::Decoder> decoder_;
  const std::unique_ptr<ByteStream> stream_;
  formats::Chunk chunk_;
  std::string unfinished_;
  const int64_t begin_;
  int64_t offset_;  // Of the first byte that has not been decoded.
  const int64_t end_;
  const int64_t likely_end_;
  bool at_end_ = false;
  bool ended_ = false;
};

}  // namespace

FileScan::FileScan(const OpenScan& scan, const Instance& lister, const std::vector<ExprPtr>& filters)
    : scan_(scan), lister_(lister), writer_(lister), blocks_(std::make_shared<BlockPool>()) {
  for (const ExprPtr& filter : filters) {
    bool decided_by_file = IsDeterministic(*filter);
    ExprPtr on_slots = RewriteExpr(filter, [&](const ExprPtr& expr) -> ExprPtr {
      if (!expr->IsColumn()) return nullptr;
      const int slot = lister.SlotOf(MR_BIND_COLUMN, scan.table->columns[expr->column].name);
      decided_by_file &= slot >= 0 && lister.bindings()[slot].used;
      return ColumnRef(slot, expr->type);
    });
    if (decided_by_file) filters_.push_back(std::move(on_slots));
  }
}

Batch FileScan::Describe(const sdk::Split& file) {
  lister_.Open(file, nullptr);
  MrPosition reached{};
  int32_t ended = 0;
  lister_.Call(&MrExtension::read, writer_.Start(), &reached, &ended);
  const Batch slots = writer_.Finish();
  try {
    return scan_.assembler.Cast(slots);
  } catch (const Error& error) {
    lister_.Refuse(error.fault(), fmt::format("{}: {}", file.id, error.what()));
  }
}

void FileScan::Prune(std::vector<sdk::Split>& files) {
  if (filters_.empty()) return;
  const EvalContext context{.time_zone = scan_.context.info().time_zone};
  Evaluator conditions(filters_, context);
  std::erase_if(files, [&](const sdk::Split& file) {
    const Batch constants = Describe(file);
    try {
      return std::ranges::any_of(conditions.Evaluate(constants), [](const ColumnPtr& holds) {
        return holds->IsNull(0) || holds->values<uint8_t>()[0] == 0;
      });
    } catch (const Error&) {
      return false;  // The query may guard this condition with another, so it decides.
    }
  });
}

std::vector<formats::Cut> FileScan::Cut(const sdk::Split& file, int64_t ranges) const {
  if (ranges < 2 || IsCompressed(file.id)) return {};
  std::vector<int64_t> near;
  for (int64_t range = 1; range < ranges; ++range) near.push_back(file.size / ranges * range);
  const OpenFile opened(scan_, file);
  const auto read = [&](int64_t offset, std::span<char> into) { opened.StreamFrom(offset)->Read(into); };
  return scan_.assembler.MakeDecoder()->CutFile({file.size, read}, near);
}

std::vector<sdk::Split> FileScan::Plan(std::vector<sdk::Split> files, int readers) {
  Prune(files);
  int64_t total = 0;
  for (const sdk::Split& file : files) total += file.size;
  // Ranges of about a quarter of a reader's share can be dealt out evenly.
  const int64_t range_bytes = readers == 1 ? kFileEnd : std::max(kSmallestRange, total / (int64_t{4} * readers));
  std::vector<sdk::Split> splits;
  for (sdk::Split& file : files) {
    std::vector<formats::Cut> cuts = Cut(file, file.size / range_bytes);
    Range range{.file = std::move(file)};
    for (formats::Cut& cut : cuts) {
      range.end = cut.offset;
      splits.push_back(range.ToSplit());
      range.begin = std::move(cut);
    }
    range.end = kFileEnd;
    splits.push_back(range.ToSplit());
  }
  return splits;
}

std::unique_ptr<SplitReader> FileScan::Open(const sdk::Split& split, const std::string& position) {
  const Range range = Range::Of(split);
  const sdk::Position start =
      position.empty() ? sdk::Position{range.begin.offset, range.begin.state} : DecodePosition(position);
  return std::make_unique<RangeReader>(scan_, range, start, Describe(range.file), *blocks_);
}

}  // namespace millrace
