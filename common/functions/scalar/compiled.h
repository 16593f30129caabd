#pragma once

#include <map>

#include "common/functions/function.h"

namespace millrace {

// What is made from a text argument, such as a pattern: made once for a constant, and else kept for recent texts.
template <typename T>
class Compiled {
 public:
  Compiled(const CallSite& site, size_t arg) : is_constant_(site.call.args[arg]->IsLiteral()) {}
  explicit Compiled(bool is_constant) : is_constant_(is_constant) {}
  Compiled(Compiled&&) noexcept = default;

  // `settings` go to T's constructor after the text, and must be the same each time.
  template <typename... Settings>
  T& For(std::string_view text, const Settings&... settings) {
    if (last_ == nullptr || (!is_constant_ && last_->first != text)) [[unlikely]] {
      Find(text, settings...);
    }
    return last_->second;
  }

 private:
  static constexpr size_t kMostKept = 256;

  template <typename... Settings>
  [[gnu::noinline]] void Find(std::string_view text, const Settings&... settings) {
    last_ = nullptr;
    auto found = made_.find(text);
    if (found == made_.end()) {
      if (made_.size() == kMostKept) made_.clear();
      found = made_.try_emplace(std::string(text), text, settings...).first;
    }
    last_ = &*found;
  }

  bool is_constant_;
  std::map<std::string, T, std::less<>> made_;
  std::pair<const std::string, T>* last_ = nullptr;
};

}  // namespace millrace
