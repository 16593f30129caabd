#pragma once

#include <string>

#include "proto/status.pb.h"

// A job's figures, and how they are written for people.
namespace millrace {

int64_t CounterOf(const proto::NodeStatus& node, const std::string& name);
// Over all nodes.
int64_t CounterOf(const proto::JobStatus& job, const std::string& name);
int64_t RowsRead(const proto::JobStatus& job);
int64_t RowsWritten(const proto::JobStatus& job);

// "1,234,567".
std::string WithSeparators(int64_t number);
// "1 row", "1,200 rows".
std::string Counted(int64_t number, std::string_view noun);
// "340 ms", "12.5 s", "3 min 20 s", "2 h 5 min".
std::string DurationText(int64_t millis);
// "2026-03-01 09:00:00.000", in UTC.
std::string TimeText(int64_t millis);
// Its text and its advice.
std::string Sentence(const proto::Finding& finding);

}  // namespace millrace
