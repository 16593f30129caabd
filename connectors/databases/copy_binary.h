// The binary format of PostgreSQL's COPY, which costs the server half as much as text.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace millrace::databases {

inline constexpr std::string_view kBinaryCopyHeader{"PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19};

// Moves rows from the front of `copy_text` to `binary`, until that has `enough` bytes. `types` are the columns' object
// ids. False where it has stopped at a row that only the server can judge, or has a type that is not known here.
bool MoveToBinary(std::string_view& copy_text, std::span<const uint32_t> types, size_t enough, std::string& binary);

}  // namespace millrace::databases
