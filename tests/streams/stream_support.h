#pragma once

#include <memory>

#include "tests/support/process.h"

namespace millrace::testing {

using Lines = std::vector<std::string>;

// Runs a script of tests/streams/fixtures with Debian's Python, and returns once it has printed "ready".
std::unique_ptr<Process> StartFixture(const std::string& script, std::vector<std::string> arguments);

// "first", ..., "end - 1", in the order of numbers.
Lines Numbers(int first, int end);
Lines Sorted(Lines lines);
Lines Distinct(Lines lines);
Lines LinesOf(const std::string& text);

// A self-signed certificate for 127.0.0.1.
struct Certificate {
  Certificate();

  TemporaryFolder folder;
  const std::string alone = folder.path() + "/certificate.pem";
  const std::string with_key = folder.path() + "/both.pem";
};

// Tables for jobs: `numbers (n BIGINT)` counts from 0, and `files (n BIGINT)` is written exactly once.
std::string NumbersTable(int count, int per_second);
std::string FilesTable(const std::string& folder);
inline constexpr char kFastCheckpoints[] = "SET 'execution.checkpointing.interval' = '100 ms';";

}  // namespace millrace::testing
