#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/values/json_tape.h"

namespace millrace::http {

// A response's body, read as JSON. A path is keys joined by dots, such as "data.items"; "" is the whole.
class JsonAnswer {
 public:
  // Throws Error(kExternal) if it is not JSON, as a proxy's page or an answer that was cut short is not.
  JsonAnswer(std::string body, const std::string& origin);
  JsonAnswer(const JsonAnswer&) = delete;

  bool is_object() const { return tape_.root().kind == JsonKind::kObject; }
  // The elements of an array, or one object, or none for null. Throws Error(kData) if the path leads to none of these.
  std::vector<const JsonToken*> Records(const std::string& path) const;
  std::optional<std::string> Scalar(const std::string& path) const;

 private:
  const std::string origin_;
  std::string text_;
  JsonTape tape_;
};

// The text of a string, number or boolean; nothing if it is missing or null.
std::optional<std::string> ScalarAt(const JsonToken& object, const std::string& path);

}  // namespace millrace::http
