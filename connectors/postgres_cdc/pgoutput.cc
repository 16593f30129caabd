#include "connectors/postgres_cdc/pgoutput.h"

#include "connectors/databases/capture/wire.h"

namespace millrace::postgres_cdc {
namespace {

using databases::ByteCursor;
using databases::TakeBigEndian;
using databases::TakeTerminated;
using enum Message::Kind;

constexpr int64_t kEpochMs = 946'684'800'000;
const char kUnchanged = 0;

void DecodeRow(ByteCursor& bytes, std::vector<Text>& row) {
  row.resize(TakeBigEndian(bytes, 2));
  for (Text& value : row) {
    const char form = bytes.Fixed<char>();
    if (form != 't' && form != 'n' && form != 'u')
      Fail(Fault::kData, "a replicated value has the unknown form {:d}", form);
    value = form == 't' ? bytes.Take(TakeBigEndian(bytes, 4)) : (form == 'u' ? Text(&kUnchanged, 1) : Text());
  }
}

void DecodeChange(ByteCursor& bytes, Message::Kind kind, Message& message) {
  message.kind = kind;
  message.table = TakeBigEndian(bytes, 4);
  message.before.clear();
  message.after.clear();
  char part = bytes.Fixed<char>();
  message.before_is_key = part != 'O';
  if (kind != kInsert && (part == 'K' || part == 'O')) {
    DecodeRow(bytes, message.before);
    if (kind == kDelete) return;
    part = bytes.Fixed<char>();
  }
  if (part != 'N' || kind == kDelete) Fail(Fault::kData, "a replicated change lacks its row");
  DecodeRow(bytes, message.after);
}

void DecodeRelation(ByteCursor& bytes, Message& message) {
  message.kind = kRelation;
  message.table = TakeBigEndian(bytes, 4);
  message.relation = {{std::string(TakeTerminated(bytes)), std::string(TakeTerminated(bytes))}, bytes.Fixed<char>()};
  for (uint64_t left = TakeBigEndian(bytes, 2); left > 0; --left) {
    bytes.Take(1);
    message.relation.columns.push_back({std::string(TakeTerminated(bytes)),
                                        static_cast<uint32_t>(TakeBigEndian(bytes, 4)),
                                        static_cast<int32_t>(TakeBigEndian(bytes, 4))});
  }
}

void DecodeLogical(ByteCursor& bytes, Message& message) {
  switch (const char tag = bytes.Fixed<char>()) {
    case 'B':
      message.kind = kBegin;
      message.position = TakeBigEndian(bytes, 8);
      message.commit_time_ms = static_cast<int64_t>(TakeBigEndian(bytes, 8)) / 1000 + kEpochMs;
      return;
    case 'C':
      message.kind = kCommit;
      bytes.Take(1 + 8);
      message.position = TakeBigEndian(bytes, 8);
      return;
    case 'R':
      return DecodeRelation(bytes, message);
    case 'I':
      return DecodeChange(bytes, kInsert, message);
    case 'U':
      return DecodeChange(bytes, kUpdate, message);
    case 'D':
      return DecodeChange(bytes, kDelete, message);
    case 'T': {
      message.kind = kTruncate;
      message.truncated.clear();
      uint64_t left = TakeBigEndian(bytes, 4);
      for (bytes.Take(1); left > 0; --left) message.truncated.push_back(TakeBigEndian(bytes, 4));
      return;
    }
    case 'O':
    case 'Y':
    case 'M':
      message.kind = kOther;
      return;
    default:
      Fail(Fault::kData, "pgoutput has sent a message of the unknown kind {:d}", tag);
  }
}

}  // namespace

bool IsUnchanged(Text value) { return value.data() == &kUnchanged; }

void Decode(std::string_view text, Message& message) {
  ByteCursor bytes(text);
  const char tag = bytes.Fixed<char>();
  if (tag == 'w') {
    bytes.Take(8 + 8 + 8);
    return DecodeLogical(bytes, message);
  }
  if (tag != 'k') Fail(Fault::kData, "PostgreSQL has sent a replication message of the unknown kind {:d}", tag);
  message.kind = kKeepalive;
  message.position = TakeBigEndian(bytes, 8);
  bytes.Take(8);
  message.wants_reply = bytes.Fixed<char>() != 0;
}

std::string EncodeStatus(uint64_t received, uint64_t flushed, int64_t now_ms, bool wants_reply) {
  std::string status = "r";
  for (const uint64_t number : {received, flushed, flushed, static_cast<uint64_t>(now_ms - kEpochMs) * 1000}) {
    for (int shift = 56; shift >= 0; shift -= 8) status += static_cast<char>(number >> shift);
  }
  return status + static_cast<char>(wants_reply);
}

std::string FormatLsn(uint64_t position) { return fmt::format("{:X}/{:X}", position >> 32, position & UINT32_MAX); }

uint64_t ParseLsn(const std::string& text) {
  return std::stoull(text, nullptr, 16) << 32 | std::stoull(text.substr(text.find('/') + 1), nullptr, 16);
}

}  // namespace millrace::postgres_cdc
