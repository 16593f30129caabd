#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>

#include "tests/formats/format_table.h"

namespace millrace::formats {
namespace {

// Short numbers have paths of their own, both ways. The C library and fmt are the judges.
TEST(FormatProperties, ShortNumbersAreReadAndWrittenExactly) {
  std::mt19937_64 random;
  std::string text;
  Rows expected;
  for (int row = 0; row < 20'000; ++row) {
    const int64_t whole = static_cast<int64_t>(random()) >> random() % 64;
    const int decimals = static_cast<int>(random() % 10);
    const double real = static_cast<double>(whole % 10'000'000) + static_cast<double>(random() % 1000 + 10) / 1024;
    const std::string number = fmt::format("{:.{}f}", real, decimals);
    text += fmt::format("{},{},{}\n", whole, number, number);
    const double value = std::strtod(number.c_str(), nullptr);
    const std::string padded = (value == 0 ? "0" : number) + (value == 0 || decimals == 0 ? "." : "") +
                               std::string(value == 0 ? 9 : 9 - decimals, '0');
    expected.push_back(fmt::format("{}|{}{}|{}", whole, value, value == std::trunc(value) ? ".0" : "", padded));
  }
  const FormatTable table{"csv",
                          {{"whole", Type::BigInt()}, {"real", Type::Double()}, {"exact", Type::Decimal(17, 9)}}};
  const Rows rows = table.Read(text);
  ASSERT_EQ(rows.size(), expected.size());
  for (size_t row = 0; row < rows.size(); ++row) ASSERT_EQ(rows[row], expected[row]);
}

}  // namespace
}  // namespace millrace::formats
