#pragma once

#include <algorithm>
#include <cmath>
#include <deque>

#include "jobmanager/job/job_settings.h"

namespace millrace {

// Decides whether, and how soon, a job that has failed starts again.
class RestartBackoff {
 public:
  explicit RestartBackoff(const RestartStrategy& strategy) : strategy_(strategy) {}

  // The delay in milliseconds, or nullopt to give up.
  std::optional<int64_t> OnFailure(int64_t now_ms) {
    if (!failures_.empty() && now_ms - restarted_at_ > strategy_.reset_after_ms) failures_.clear();
    while (!failures_.empty() && now_ms - failures_.front() > strategy_.memory_ms) failures_.pop_front();
    if (std::ssize(failures_) >= strategy_.most_failures) return std::nullopt;
    const double growth = std::pow(strategy_.multiplier, std::min<double>(failures_.size(), kMostSteps));
    const auto delay =
        static_cast<int64_t>(std::min<double>(strategy_.first_delay_ms * growth, strategy_.longest_delay_ms));
    failures_.push_back(now_ms);
    restarted_at_ = now_ms + delay;
    return delay;
  }

 private:
  static constexpr int kMostSteps = 64;

  const RestartStrategy strategy_;
  std::deque<int64_t> failures_;
  int64_t restarted_at_ = 0;
};

}  // namespace millrace
