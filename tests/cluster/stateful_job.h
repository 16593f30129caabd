#pragma once

#include <string>
#include <vector>

namespace millrace::testing {

// A job with a window, a join and an unbounded aggregate, each into an exactly-once sink, and its input.
class StatefulJob {
 public:
  // Writes the input into the folder, and runs the job there undisturbed.
  explicit StatefulJob(std::string folder);

  // Undisturbed, it runs for about this long. Its output of an earlier run is removed.
  std::string Script(double seconds) const;
  bool has_output() const;
  // How its output differs from the undisturbed run's; "" if it does not.
  std::string Difference() const;

 private:
  std::vector<std::vector<std::string>> Output() const;

  const std::string folder_;
  std::vector<std::vector<std::string>> expected_;
};

}  // namespace millrace::testing
