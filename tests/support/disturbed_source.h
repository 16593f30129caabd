#pragma once

#include <string>

#include "taskmanager/source_wrapper.h"

namespace millrace::testing {

SourceWrapper RowByRowSources();
// In a job's first attempt, each source gives half of its first batch and waits until a checkpoint holds that. Then it
// gives one more row, which the job must forget, calls `before_failing` with the job's id, and fails.
SourceWrapper FailingSources(std::function<void(const std::string&)> before_failing);

}  // namespace millrace::testing
