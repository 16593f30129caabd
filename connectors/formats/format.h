#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/columns/batch.h"
#include "connectors/host/host_context.h"
#include "connectors/sdk/options.h"

// Formats turn bytes into batches and back. They know nothing of where the bytes come from or go to.
namespace millrace::formats {

// This many bytes after a chunk's end must be readable. They may hold anything.
inline constexpr size_t kChunkPadding = 128;
// A longer record fails the job, which bounds what a reader must buffer.
inline constexpr size_t kMaxRecordBytes = size_t{64} << 20;

// Input for a decoder: one message, or the next bytes of a stream.
struct Chunk {
  std::string_view bytes;
  // Decoded strings point into `bytes`, and their columns hold this. So the bytes must never change while it is shared.
  Owner owner;
  // Names the place of `bytes[offset]` for a message, such as "orders.csv:17". Called only for bad records, in order.
  std::function<std::string(size_t offset)> locate;
};

// Copies `bytes` to memory that is padded and owned.
Chunk CopyToChunk(std::string_view bytes);

// Random access to an uncompressed file.
struct FileBytes {
  int64_t size = 0;
  // Fills `into` with the bytes from `offset` on, which all exist.
  std::function<void(int64_t offset, std::span<char> into)> read;
};

// A place between two records where a decoder can start, after RestoreState(state).
struct Cut {
  int64_t offset = 0;
  std::string state;
};

// Gathers rows from messages, or from one stream. For one thread.
//
// A bad record throws Error(kData), unless the table ignores parse errors or the job keeps dead letters.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Adds the rows, any number, of one whole message such as Kafka's.
  virtual void DecodeMessage(const Chunk& message) = 0;
  // A fast path for many messages. In their order, it adds one row for a message, or else calls `otherwise` with its
  // index, which may call DecodeMessage. It never reads an empty one.
  virtual void DecodeMessages(std::span<const StringRef> messages, const std::function<void(size_t)>& otherwise) {
    for (size_t i = 0; i < messages.size(); ++i) otherwise(i);
  }

  // Adds the rows of whole records from the chunk's start, stopping at about kBatchRows, and returns the bytes
  // consumed. Call again with the rest; 0 asks for a longer chunk. `at_end` says that the stream or range ends where
  // the chunk does: then a chunk that is not empty never gives 0. The stream's last call has `at_end`, with no bytes if
  // need be.
  virtual size_t DecodeStream(const Chunk& chunk, bool at_end) = 0;

  // How many rows have been added since the last TakeBatch.
  virtual size_t rows() const = 0;
  // Its columns are DecoderSpec's `projection`, then `metadata`.
  virtual Batch TakeBatch() = 0;

  // What the consumed bytes have taught, such as a CSV header. With their count, it is the position to resume from.
  // A new decoder, or the state "", is at the start of a stream.
  virtual std::string SaveState() const { return {}; }
  virtual void RestoreState(std::string_view /*state*/) {}

  // Cuts a file at or soon after each of the ascending offsets `near`, so that decoding each range by itself, the first
  // from the state "", gives the rows of the whole. The cuts ascend strictly and lie inside the file. There may be
  // fewer than asked for, and none if the file cannot be cut safely. Call it on a decoder that has no other use.
  virtual std::vector<Cut> CutFile(const FileBytes& /*file*/, std::span<const int64_t> /*near*/) { return {}; }
};

// For one thread. A value that the format cannot write throws Error(kData).
class Encoder {
 public:
  virtual ~Encoder() = default;
  // Appends one record for each row to `bytes`, and the size of `bytes` after each record to `ends`.
  virtual void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) = 0;
  // What each file starts with, such as a CSV header.
  virtual std::string FileHeader() const { return {}; }
  // Whether it packs rows into blocks, each of which counts as the record of its last row and leaves the others' empty.
  // Rows for different files must then come in different calls.
  virtual bool writes_blocks() const { return false; }
};

struct DecoderSpec {
  std::string table;  // For messages.
  // The format as the WITH clause spells it before an option, such as "json." or "value.csv.". For messages.
  std::string option_prefix;
  Schema columns;     // What the records hold: the physical columns, without partition keys.
  Schema projection;  // Those that are wanted, by name, in any order. A ROW lists only its wanted fields.
  Schema metadata;    // Some of Format::metadata.
  // Gives the time zone, counts skipped records and takes dead letters. It outlives the decoder.
  HostContext* context = nullptr;
};

struct EncoderSpec {
  std::string table;
  std::string option_prefix;
  Schema columns;
  // For a file or another stream: each record ends with a line break. Messages have none.
  bool as_stream = true;
  // The schema's name in a registry, unless an option gives one: Kafka's is "<topic>-key" or "<topic>-value".
  std::string subject;
};

struct Format {
  std::string name;
  std::string description;
  // Their keys lack the prefix: "ignore-parse-errors".
  std::vector<sdk::Option> options;
  // Reads and writes all four kinds of change, and not inserts alone.
  bool is_changelog = false;
  // Readable metadata: keys and their types.
  Schema metadata;

  // Both are cheap, and throw Error(kUser) for options or columns that do not fit, so planning should call them too.
  std::function<std::unique_ptr<Decoder>(const DecoderSpec&, const sdk::Options&)> make_decoder;
  // Empty if the format cannot be written.
  std::function<std::unique_ptr<Encoder>(const EncoderSpec&, const sdk::Options&)> make_encoder;
};

const std::vector<Format>& BuiltInFormats();
// nullptr if there is none.
const Format* FindFormat(std::string_view name);

}  // namespace millrace::formats
