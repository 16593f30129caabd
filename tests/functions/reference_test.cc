#include <gtest/gtest.h>

#include <cstdlib>

#include "common/base/files.h"
#include "common/functions/registry.h"
#include "tests/support/paths.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

constexpr std::string_view kIntroduction = R"(# Scalar functions

This page is generated from the declarations in `common/functions/scalar/`, and a test runs each example. After a change:
`MILLRACE_WRITE_DOCS=1 build/release/bin/millrace_tests --gtest_filter='FunctionReference.*'`.

A result is NULL if an argument is, unless the description says otherwise. In a signature, `INTEGER` is any integer type,
`DOUBLE` takes any number, `TIMESTAMP` includes `TIMESTAMP_LTZ`, and a `KEYWORD` is written without quotes. `= value` gives
a default, and `...` repeats. Operators and special forms are written as their examples show. Positions count characters,
from 1. See also [aggregate functions](aggregates.md) and the [differences from Flink](compatibility.md).
)";

std::string TableCell(std::string_view text, bool as_code) {
  std::string cell;
  for (const char c : text) cell.append(c == '|' ? "\\" : "") += c;
  return as_code && !cell.empty() ? '`' + cell + '`' : cell;
}

std::string Reference() {
  std::string page(kIntroduction);
  for (const Family& family : Families()) {
    std::string rows;
    for (const Function& function : family.functions) {
      const Function::Doc& doc = function.doc;
      if (doc.description.empty()) continue;
      rows += fmt::format("| {} | {} | {} | {} |\n", TableCell(doc.signature, true), TableCell(doc.description, false),
                          TableCell(doc.example, true), TableCell(doc.value, true));
    }
    if (rows.empty()) continue;
    page += fmt::format("\n## {}\n\n| Function | Description | Example | Gives |\n| --- | --- | --- | --- |\n{}",
                        family.title, rows);
  }
  return page;
}

TEST(FunctionReference, IsCurrent) {
  const std::string path = SourcePath("docs/functions.md");
  if (std::getenv("MILLRACE_WRITE_DOCS") != nullptr) WriteFile(path, Reference());
  EXPECT_TRUE(ReadFile(path) == Reference()) << "Run this test with MILLRACE_WRITE_DOCS=1.";
}

TEST(FunctionReference, ExamplesGiveTheirValues) {
  SqlSession session;
  for (const Family& family : Families()) {
    for (const Function& function : family.functions) {
      const Function::Doc& doc = function.doc;
      if (doc.example.empty()) continue;
      try {
        EXPECT_EQ(session.Run(fmt::format("SELECT {}", doc.example)).Lines().at(0), doc.value) << doc.example;
      } catch (const Error& error) {
        ADD_FAILURE() << doc.example << ": " << error.what();
      }
    }
  }
}

}  // namespace
}  // namespace millrace::testing
