#pragma once

#include <string>
#include <vector>

#include "proto/status.pb.h"

// A job's status in words.
namespace millrace {

int64_t CounterOf(const proto::NodeStatus& node, const std::string& name);
// Over all nodes.
int64_t CounterOf(const proto::JobStatus& job, const std::string& name);
int64_t RowsRead(const proto::JobStatus& job);
int64_t RowsWritten(const proto::JobStatus& job);

// "1,234,567".
std::string WithSeparators(int64_t number);
// "340 ms", "12.5 s", "3 min 20 s", "2 h 5 min".
std::string DurationText(int64_t millis);

std::string ClosingSummary(const proto::JobStatus& job);
// A sentence for each kind of row that the job has left out.
std::vector<std::string> DroppedRows(const proto::JobStatus& job);

}  // namespace millrace
