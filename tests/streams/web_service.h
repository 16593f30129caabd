#pragma once

#include <fmt/core.h>

#include <fstream>

#include "tests/streams/stream_support.h"

namespace millrace::testing {

// See fixtures/web_service.py.
class WebService {
 public:
  explicit WebService(const std::string& certificate = "") : certificate_(certificate) { Start(); }

  // Also after a kill, on the same port.
  void Start() {
    Lines arguments = {std::to_string(port_), folder_.path()};
    if (!certificate_.empty()) arguments.push_back(certificate_);
    process_ = StartFixture("web_service.py", arguments);
  }
  void Kill() { process_.reset(); }

  std::string Url(const std::string& target, const std::string& login = "") const {
    return fmt::format("http{}://{}127.0.0.1:{}{}", certificate_.empty() ? "" : "s", login, port_, target);
  }
  void Append(const std::string& file, const std::string& text) const {
    std::ofstream(Path(file), std::ios::app) << text;
  }
  // Two in a row have the same "at".
  void AddRecords(int first, int end) const {
    std::string text;
    for (int id = first; id < end; ++id) text += fmt::format("{{\"id\":{},\"at\":{}}}\n", id, id / 2);
    Append("records", text);
  }
  Lines Read(const std::string& file) const {
    Append(file, "");
    return LinesOf(ReadFile(Path(file)));
  }

 private:
  std::string Path(const std::string& file) const { return folder_.path() + '/' + file; }

  const TemporaryFolder folder_;
  const std::string certificate_;
  const int port_ = FreePort();
  std::unique_ptr<Process> process_;
};

}  // namespace millrace::testing
