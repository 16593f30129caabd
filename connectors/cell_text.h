#pragma once

#include "connectors/sdk/rows.h"

namespace millrace {

// Returns false if the text is no value of the field's type, which is not nested. Unlike CAST it rounds no integer, and
// takes every spelling of a timestamp; one with no offset is in UTC.
bool SetFromText(sdk::Cell cell, sdk::Field field, std::string_view text);

}  // namespace millrace
