#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/shell/line_editor.h"

// What the shell needs to know of SQL that is being typed.
namespace millrace {

// Whether a semicolon has ended its last statement, if it has one.
bool EndsStatement(const std::string& text);
// Whether it gives a password or the like as an option or a setting.
bool HoldsSecret(const std::string& text);

// Gives the first column of a SHOW statement's rows; nothing if it is refused.
using NameLister = std::function<std::vector<std::string>(const std::string& statement)>;
// Keywords, functions, tables, and the columns of the tables that the text names; in quotes, connectors and options.
Completions CompleteSql(const std::string& text, size_t cursor, const NameLister& list);

}  // namespace millrace
