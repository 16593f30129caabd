#pragma once

#include "common/storage/checkpoint_storage.h"
#include "connectors/host/job_files.h"

namespace millrace {

// The part of a job's checkpoint storage that its push sources may use.
std::shared_ptr<JobFiles> JournalFiles(std::shared_ptr<CheckpointStorage> storage);

}  // namespace millrace
