#pragma once

#include <unordered_set>

#include "jobmanager/sql/logical/algebra.h"

// Which changes each node must give. Whether it updates at all is Rel::updates.
namespace millrace::physical {

// Whether each row of an updating `rel` is alone with its values in `columns`, and these rows' changes come in order
// and are complete without -U. `alone` says that the job has no other query.
bool IsUpsertKey(const logical::Rel& rel, const std::vector<int>& columns, bool alone);

// The nodes of which some reader needs the old row of an update. `takes_upserts` has one for each root.
std::unordered_set<const logical::Rel*> FindRetracting(const logical::Rels& roots,
                                                       const std::vector<bool>& takes_upserts);

}  // namespace millrace::physical
