#include <unistd.h>

#include <cstdio>

#include "common/base/error.h"
#include "common/columns/batch.h"
#include "common/values/terminal_text.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace {

class PrintSink final : public sdk::Sink {
 public:
  explicit PrintSink(sdk::Table& table)
      : stream_(table.options().Boolean("standard-error") ? stderr : stdout),
        prefix_(table.options().String("print-identifier")) {
    table.traits().summary = stream_ == stderr ? "standard error" : "standard output";
    table.traits().changes = sdk::Changes::kAll;
    table.traits().ignores_keys = table.traits().supports_partitions = true;
    for (size_t i = 0; i < table.columns().size(); ++i)
      columns_.push_back(table.Bind<sdk::AsText>(table.columns()[i].name()));
    for (const auto& [column, value] : table.static_partition()) AddToPrefix(column + '=' + value);
    if (table.subtask().parallelism > 1) AddToPrefix(std::to_string(table.subtask().index + 1));
    if (!prefix_.empty()) prefix_ += "> ";
  }

  void Write(const sdk::Input& rows) override {
    text_.clear();
    for (size_t row = 0; row < rows.size(); ++row) {
      text_.append(prefix_).append(ShortName(static_cast<Change>(rows.change(row)))).append("[");
      for (const auto& column : columns_) {
        if (&column != columns_.data()) text_ += ", ";
        text_ += rows.IsNull(column, row) ? "null" : rows.Get(column, row);
      }
      text_ += "]\n";
    }
    if (is_terminal_) text_ = ForTerminal(text_, true);
    // One call, so that subtasks do not mix their lines.
    if (std::fwrite(text_.data(), 1, text_.size(), stream_) != text_.size() || std::fflush(stream_) != 0) {
      Fail(Fault::kExternal, "cannot print: {}", std::strerror(errno));
    }
  }

 private:
  void AddToPrefix(const std::string& part) { prefix_ += (prefix_.empty() ? "" : ":") + part; }

  std::FILE* stream_;
  const bool is_terminal_ = isatty(fileno(stream_)) != 0;
  std::string prefix_;
  std::vector<sdk::Column<sdk::AsText>> columns_;
  std::string text_;
};

}  // namespace

void RegisterPrint(sdk::Registry& registry) {
  registry.AddConnector<PrintSink>(
      "print", "Writes each change as a line such as +I[1, tea] to its worker's standard output.",
      {sdk::Option::String("print-identifier", "Put before each line."),
       sdk::Option::Boolean("standard-error", "Whether to write to standard error instead.").Default("false")});
}

}  // namespace millrace
