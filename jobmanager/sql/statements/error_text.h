#pragma once

#include <span>

#include "jobmanager/sql/logical/position.h"
#include "jobmanager/sql/session.h"

namespace millrace::sql {

// The message after its line and column, and above the text there, which is looked for in `statements`.
std::string PlaceMessage(std::string_view message, logical::Position at, std::span<const StatementText> statements);

}  // namespace millrace::sql
