#pragma once

#include "common/types/type.h"

namespace millrace {

// What a job says of each record that it rejects. A dead-letter table takes any of these columns, by name.
inline const Schema& DeadLetterSchema() {
  static const Schema kSchema = {{"kind", Type::String()},
                                 {"reason", Type::String()},
                                 {"origin", Type::String()},
                                 {"record", Type::String()},
                                 {"rejected_at", Type::TimestampLtz(3)}};
  return kSchema;
}

}  // namespace millrace
