#include "tests/streams/stream_support.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "tests/support/paths.h"

namespace millrace::testing {

std::unique_ptr<Process> StartFixture(const std::string& script, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"/usr/bin/python3", "-B", SourcePath("tests/streams/fixtures/" + script)});
  auto process = std::make_unique<Process>(arguments);
  WaitUntil(script + " is ready", [&] {
    if (!process->is_running()) throw std::runtime_error(script + " has ended: " + process->errors());
    return process->output().starts_with("ready\n");
  });
  return process;
}

Lines Numbers(int first, int end) {
  Lines lines;
  for (int number = first; number < end; ++number) lines.push_back(std::to_string(number));
  return lines;
}

Lines Sorted(Lines lines) {
  std::ranges::sort(lines);
  return lines;
}

Lines Distinct(Lines lines) {
  std::ranges::sort(lines);
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return lines;
}

Lines LinesOf(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Certificate::Certificate() {
  const std::string key = folder.path() + "/key.pem";
  const Finished made = RunToEnd({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                                  "-nodes", "-days", "2", "-subj", "/CN=127.0.0.1", "-addext",
                                  "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", alone});
  if (made.status != 0) throw std::runtime_error("cannot make a certificate: " + made.errors);
  WriteFile(with_key, ReadFile(alone) + ReadFile(key));
}

std::string NumbersTable(int count, int per_second) {
  return fmt::format(
      "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '{}', "
      "'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '{}');",
      per_second, count - 1);
}

std::string FilesTable(const std::string& folder) {
  return "CREATE TABLE files (n BIGINT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '" + folder +
         "');";
}

}  // namespace millrace::testing
