#pragma once

#include <fmt/core.h>

// The daemons' log, on standard error. Silent until StartLogging, so that an embedded cluster prints nothing.
namespace millrace {

enum class LogLevel { kInfo, kWarning, kError };

void StartLogging(bool as_json);
bool IsLogging();
void WriteLog(LogLevel level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void LogInfo(fmt::format_string<Args...> format, Args&&... args) {
  WriteLog(LogLevel::kInfo, format, fmt::make_format_args(args...));
}

template <typename... Args>
void LogWarning(fmt::format_string<Args...> format, Args&&... args) {
  WriteLog(LogLevel::kWarning, format, fmt::make_format_args(args...));
}

template <typename... Args>
void LogError(fmt::format_string<Args...> format, Args&&... args) {
  WriteLog(LogLevel::kError, format, fmt::make_format_args(args...));
}

}  // namespace millrace
