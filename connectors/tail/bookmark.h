#pragma once

#include "connectors/tail/log_folder.h"

namespace millrace::tail {

// How far one log has been read, and how to know its content again under another name or inode.
struct Bookmark {
  static Bookmark Decode(const std::string& encoded);
  std::string Encode() const;

  // Whether the file holds what was read: the same first bytes, and the same bytes before the offset.
  bool Fits(const Descriptor& file) const;
  // Whether the file could be a copy that was taken before the last of those were written.
  bool FitsEarlierCopy(const Descriptor& file, int64_t size) const;
  // Past `bytes`, which lie at the offset.
  void Advance(std::string_view bytes);
  void JumpTo(const Descriptor& file, int64_t to);

  std::string name;  // When it was first seen.
  uint64_t inode = 0;
  int64_t offset = 0;
  bool skips_line = false;   // The offset lies inside a line that is left out.
  bool is_complete = false;  // No more was to be expected, so the file may go.
  std::string first_bytes;
  std::string last_bytes;
};

// Whether `copy`, of that size, starts and ends as `original` does up to there.
bool RepeatsStartOf(const Descriptor& copy, int64_t size, const Descriptor& original);

}  // namespace millrace::tail
