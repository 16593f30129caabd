#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// A regular expression in Java's syntax over valid UTF-8, with its latest match. For one thread.
class Regex {
 public:
  enum class Extent : uint8_t { kAnywhere, kWhole };

  // Throws Error(kUser) for a malformed pattern.
  explicit Regex(std::string_view pattern, Extent extent = Extent::kAnywhere);
  Regex(Regex&&) noexcept;
  Regex& operator=(Regex&&) noexcept;
  ~Regex();

  // Looks for a match from the character at byte `from` on. Throws Error(kData) if that takes too much backtracking.
  bool Find(std::string_view text, size_t from = 0);
  // The match after the latest one, in the same text.
  bool FindNext();
  // After a match: its byte offsets.
  size_t begin() const { return offsets_[0]; }
  size_t end() const { return offsets_[1]; }
  // After a match: a part of its text, or nothing if the group took no part. Group 0 is the whole match.
  std::optional<std::string_view> Group(size_t number) const {
    if (offsets_[2 * number] == std::string_view::npos) return std::nullopt;
    return std::string_view(text_.data() + offsets_[2 * number], text_.data() + offsets_[2 * number + 1]);
  }

  // By number, from 0 on, with "" for a group that has no name.
  std::vector<std::string> GroupNames() const;

 private:
  struct Compiled;

  std::unique_ptr<Compiled> compiled_;
  std::string_view text_;
  const size_t* offsets_;
};

}  // namespace millrace
