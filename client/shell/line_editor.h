#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

struct Completions {
  size_t typed_bytes = 0;  // Before the cursor, which a choice replaces.
  std::vector<std::string> choices;
};

// Edits entries of several lines on the terminal of standard input and standard error, with libedit.
class LineEditor {
 public:
  struct Options {
    std::string prompt;
    std::string history_file;  // May be empty.
    // Whether Enter ends the entry, or else starts another line of it.
    std::function<bool(const std::string& text)> is_complete;
    std::function<Completions(const std::string& text, size_t cursor)> complete;
  };

  explicit LineEditor(Options options);
  ~LineEditor();

  // Empty after Ctrl-C. Nothing at the end of the input, or after a stop signal other than that.
  std::optional<std::string> Read();
  // Only `for_good` writes it to the history file.
  void Remember(const std::string& entry, bool for_good);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
