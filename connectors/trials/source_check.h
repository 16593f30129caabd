#pragma once

#include <map>
#include <string>
#include <vector>

namespace millrace::trials {

struct SourceUnderTest {
  std::string connector;
  std::vector<std::string> plugins;
  std::map<std::string, std::string> options;
  std::string columns;  // Such as "id BIGINT, name STRING". If empty, those that the connector binds.
};

struct Verdict {
  std::string check;
  bool passed = true;
  std::string detail;
};

// Reads a source at several parallelisms, crashes, rescales and cancels it. It compares rows and counts threads, so
// nothing else should start threads meanwhile. Throws Error(kUser) if the table is wrong.
std::vector<Verdict> CheckSource(const SourceUnderTest& source);

}  // namespace millrace::trials
