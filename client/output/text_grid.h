#pragma once

#include <string>
#include <vector>

namespace millrace {

// Aligned columns between rules. A column widens to fit what is added, and cuts nothing.
class TextGrid {
 public:
  using Row = std::vector<std::string>;

  // `right_aligned` may be shorter than the header.
  explicit TextGrid(Row header, std::vector<bool> right_aligned = {});

  void Add(Row row);
  size_t waiting_rows() const { return rows_.size(); }
  // The rows added since the last call, below the header if that has not been given yet.
  std::string TakeRows();
  std::string Rule() const;
  std::string Whole() {
    std::string text = TakeRows();
    return text + Rule();
  }

 private:
  void Measure(Row& row);
  void AppendLine(const Row& row, std::string& out) const;

  Row header_;
  std::vector<bool> right_aligned_;
  std::vector<size_t> widths_;
  std::vector<Row> rows_;
  bool header_given_ = false;
};

}  // namespace millrace
