#pragma once

#include <string>
#include <vector>

#include "tests/support/sql.h"

// The format of the .slt files is in README.md.
namespace millrace::testing {

struct SltRecord {
  int line = 0;
  std::string comments;
  std::vector<std::string> header;
  std::vector<std::string> body;
  std::vector<std::string> expected;

  bool Has(const std::string& word) const;
  bool is_case() const { return header[0] == "query" || Has("error"); }
};

std::vector<SltRecord> ReadSltFile(const std::string& path);
// Runs one case after the statements above it, and says what is wrong; "" if nothing is.
std::string CheckCase(const std::vector<SltRecord>& records, size_t index, Disturbance disturbance);

}  // namespace millrace::testing
