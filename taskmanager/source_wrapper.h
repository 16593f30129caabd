#pragma once

#include <functional>
#include <memory>

namespace millrace {

class HostContext;
class TableSource;

// Lets a test cut up what sources give, or make them fail. Empty for none.
using SourceWrapper = std::function<std::unique_ptr<TableSource>(std::unique_ptr<TableSource>, HostContext&)>;

}  // namespace millrace
