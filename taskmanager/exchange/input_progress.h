#pragma once

#include <algorithm>
#include <utility>

#include "common/base/clock.h"
#include "taskmanager/exchange/message.h"

namespace millrace {

// What a task's input channels say together: the watermark, idleness, barriers and the end.
class InputProgress {
 public:
  // The channel of a source without splits holds nothing back, even before it has said whether it is idle or has ended.
  void AddChannel(int port, bool has_no_split = false) {
    channels_.push_back({.port = port, .watermark = has_no_split ? kEndOfTime : kNoWatermark, .unheard = has_no_split});
  }
  int port(size_t channel) const { return channels_[channel].port; }

  // Takes in any message but a barrier.
  void Observe(size_t index, const Message& message) {
    Channel& channel = channels_[index];
    if (std::exchange(channel.unheard, false)) channel.watermark = kNoWatermark;
    channel.idle = message.kind == Message::Kind::kIdle;
    if (message.kind == Message::Kind::kWatermark) channel.watermark = message.value;
    if (message.kind == Message::Kind::kEnd) {
      channel.watermark = kEndOfTime;
      channel.ended = true;
    }
  }

  // Whether this barrier was the last of its checkpoint.
  bool Align() { return ++barriers_ % channels_.size() == 0; }

  // No channel has anything to say for now, though some may later.
  bool idle() const {
    return std::ranges::any_of(channels_, &Channel::idle) &&
           std::ranges::all_of(channels_, [](const Channel& c) { return c.idle || c.watermark == kEndOfTime; });
  }

  // The lowest of the active channels'. When idle, the highest that an idle channel reached.
  int64_t watermark() const {
    const bool all_idle = idle();
    int64_t result = all_idle ? kNoWatermark : kEndOfTime;
    for (const Channel& channel : channels_) {
      if (channel.idle != all_idle) continue;
      result = all_idle ? std::max(result, channel.watermark) : std::min(result, channel.watermark);
    }
    return result == kEndOfTime && std::ranges::any_of(channels_, &Channel::unheard) ? kNoWatermark : result;
  }

  bool ended(int port) const {
    return std::ranges::all_of(channels_, [&](const Channel& c) { return c.ended || c.port != port; });
  }
  bool ended() const { return std::ranges::all_of(channels_, &Channel::ended); }

 private:
  struct Channel {
    int port;
    int64_t watermark = kNoWatermark;
    bool unheard = false;
    bool idle = false;
    bool ended = false;
  };

  std::vector<Channel> channels_;
  size_t barriers_ = 0;
};

}  // namespace millrace
