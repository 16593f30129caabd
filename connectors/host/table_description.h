#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/types/type.h"
#include "proto/table.pb.h"

namespace millrace {

enum class TableRole { kScan, kLookup, kSink };

enum class Guarantee { kAtMostOnce, kAtLeastOnce, kExactlyOnce };
// Such as "exactly once".
std::string_view NameOf(Guarantee guarantee);

// What the binder and the planner need to know of a table in one role.
struct TableDescription {
  std::string connector;
  // One line for EXPLAIN, such as "filesystem: /data/bids as json". It holds no secret.
  std::string summary;
  // Scan: the changes that it gives. Sink: the most that it accepts; one that accepts RETRACT accepts UPSERT too.
  proto::ChangeMode change_mode = proto::INSERT_ONLY;
  // Sink: it takes UPSERT input whatever its key, even with no primary key, so the planner never needs to make -U.
  bool ignores_keys = false;
  // Metadata keys that can be read (scan) or written (sink), the format's included.
  Schema metadata;
  // The table's own parallelism, which overrides the job's, and the highest that is of use. 0 for none.
  int parallelism = 0;
  int max_parallelism = 0;

  Guarantee guarantee = Guarantee::kExactlyOnce;

  bool bounded = true;
  // Whether Scan.filters and Scan.limit can make it read less. Every source takes a projection.
  bool takes_filters = false;
  bool takes_limit = false;
  bool can_be_looked_up = false;
  // Lookup: the columns that the join must have equalities on.
  std::vector<std::string> required_keys;

  bool supports_overwrite = false;
  bool supports_partitions = false;
  // Sink: whether the input should be shuffled by the partition keys.
  bool shuffle_by_partition = false;
};

// Checks the table's options and columns for the role, and throws Error(kUser) with all of the problems at once.
// Call it when a statement uses the table and not at CREATE TABLE, since a LIKE template may be partial.
TableDescription DescribeTable(const proto::Table& table, TableRole role);

// Once for each table when a job is submitted: lets the connector check the outside system. Throws.
void VerifyTable(const proto::Table& table, TableRole role);

// The options as they may be shown: secrets, and passwords inside URLs, are "******". Accepts any options.
std::map<std::string, std::string> RedactOptions(const std::map<std::string, std::string>& options);

}  // namespace millrace
