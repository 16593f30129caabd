#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/base/text.h"
#include "common/values/json_text.h"
#include "common/values/terminal_text.h"

namespace millrace {
namespace {

constexpr size_t kLongestMessage = 4000;

spdlog::logger* logger = nullptr;  // Set before there are threads, and never freed, as they may log until the exit.
bool json_lines = false;

}  // namespace

void StartLogging(bool as_json) {
  json_lines = as_json;
  logger = new spdlog::logger("millrace", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern(as_json ? R"({"time":"%Y-%m-%dT%T.%e%z","level":"%l","message":%v})" : "%Y-%m-%d %T.%e %-7l %v");
}

bool IsLogging() { return logger != nullptr; }

void WriteLog(LogLevel level, fmt::string_view format, fmt::format_args args) {
  if (logger == nullptr) return;
  // Messages quote users' text, which must not forge a line or drive the terminal.
  std::string line = ForTerminal(Excerpt(fmt::vformat(format, args), kLongestMessage));
  if (json_lines) {
    std::string quoted;
    AppendJsonString(line, quoted);
    line = std::move(quoted);
  }
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  logger->log(kLevels[static_cast<size_t>(level)], line);
}

}  // namespace millrace
