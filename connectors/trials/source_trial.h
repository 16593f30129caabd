#pragma once

#include <functional>
#include <string>
#include <vector>

#include "proto/table.pb.h"

namespace millrace::trials {

// The rows that one split gave, each value as text.
struct SplitRows {
  std::string id;
  std::vector<std::vector<std::string>> rows;
  bool ended = false;
};
using TrialRows = std::vector<SplitRows>;

struct Trial {
  int parallelism = 1;
  // How often each split fails and goes back to its last checkpoint.
  int crashes = 0;
  // Whether it then goes on in another subtask, at another parallelism.
  bool rescales = false;
  // If given, each split is read as far as it was there. Otherwise all are read to their ends, or for a short while.
  const TrialRows* as_far_as = nullptr;
};

// Reads a table as a job would. `beat` is called whenever the connector has returned from a call.
TrialRows RunTrial(const proto::Scan& scan, const Trial& trial, const std::function<void()>& beat);

}  // namespace millrace::trials
