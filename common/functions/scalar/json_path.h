#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/values/json_tape.h"

namespace millrace {

// A path such as "lax $.items[?(@.n > 1)].sku", in the dialect that Flink reads: members, indices, slices, `*`, `..`,
// filters, and a final length().
class JsonPath {
 public:
  struct Selection {
    enum class Kind : uint8_t { kMissing, kOne, kList };
    Kind kind = Kind::kMissing;
    std::vector<const JsonToken*> values;
  };

  explicit JsonPath(std::string_view text);
  ~JsonPath();

  bool is_valid() const { return is_valid_; }
  bool is_lax() const { return is_lax_; }
  // Valid until the next call. A path that could name several values gives a list.
  const Selection& Select(const JsonToken& root);

  struct Step;

 private:
  bool is_valid_ = true;
  bool is_lax_ = false;
  bool counts_ = false;
  std::vector<Step> steps_;

  Selection selection_;
  std::string count_text_;
  JsonToken count_{};
};

}  // namespace millrace
