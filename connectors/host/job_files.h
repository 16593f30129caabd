#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// Small named files in a job's checkpoint storage, removed when the job ends. Thread-safe. Throws Error(kExternal).
// Names hold letters, digits, '-' and '.'.
class JobFiles {
 public:
  virtual ~JobFiles() = default;
  // Whole and durable once it returns.
  virtual void Put(const std::string& name, std::string_view content) = 0;
  virtual std::string Get(const std::string& name) = 0;
  virtual std::vector<std::string> List(const std::string& prefix) = 0;
  virtual void Remove(const std::string& name) = 0;
};

}  // namespace millrace
