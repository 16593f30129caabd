#pragma once

#include <functional>

#include "common/columns/batch.h"

namespace millrace {

// What travels between two subtasks, in order. Only a batch needs a credit.
struct Message {
  enum class Kind : uint8_t {
    kBatch,
    kWatermark,
    kIdle,     // Leave this channel out of the watermark until it sends again.
    kBarrier,  // `value` is the checkpoint.
    kEnd,      // Only barriers follow.
    kCredit,   // Against the stream, between workers: `value` more batches may be sent.
    kMarker,   // Left a source at `value` wall-clock microseconds, behind some rows. It measures latency.
  };

  Kind kind = Kind::kBatch;
  int64_t value = 0;
  Batch batch;
};

using MessageSink = std::function<void(Message)>;

// The batches that a channel may send before it hears from its consumer.
inline constexpr int kInitialCredits = 2;

}  // namespace millrace
