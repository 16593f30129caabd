// Scripts are parsed, bound and planned, which also computes their constant expressions. No job is started.
#include <filesystem>
#include <set>

#include "common/base/text.h"
#include "jobmanager/catalog/catalog.h"
#include "jobmanager/sql/session.h"
#include "tests/sql/slt_file.h"
#include "tests/support/paths.h"
#include "tools/fuzz/target.h"

namespace millrace::fuzz {
namespace {

void Plan(std::string_view script) {
  Session session(std::make_shared<Catalog>(nullptr));
  session.Set("table.local-time-zone", "UTC");
  for (const StatementText& statement : SplitScript(script)) session.Execute(statement, 2);
}

// The name that a CREATE TABLE or CREATE VIEW gives, or "".
std::string NameDefinedBy(const std::string& statement) {
  const std::vector<std::string> words = Split(statement.substr(0, statement.find_first_of("(\n")), ' ');
  return words.size() > 2 && words[0] == "CREATE" && (words[1] == "TABLE" || words[1] == "VIEW") ? words[2] : "";
}

// A case, after those of the statements above it that it may need.
std::string ScriptOf(const std::vector<testing::SltRecord>& records, size_t index) {
  std::string script = Join(records[index].body, "\n");
  while (index-- > 0) {
    const testing::SltRecord& above = records[index];
    if (above.header[0] == "mode") script.insert(0, "SET 'execution.runtime-mode' = '" + above.header[1] + "';\n");
    if (above.header[0] != "statement" || !above.Has("ok")) continue;
    const std::string statement = Join(above.body, "\n");
    if (script.find(NameDefinedBy(statement)) != std::string::npos) script.insert(0, statement + ";\n");
  }
  return script;
}

Inputs Seeds() {
  std::set<std::string> scripts;
  for (const auto& file : std::filesystem::recursive_directory_iterator(testing::SourcePath("tests/sql"))) {
    if (file.path().extension() != ".slt") continue;
    const std::vector<testing::SltRecord> records = testing::ReadSltFile(file.path());
    for (size_t index = 0; index < records.size(); ++index) {
      if (records[index].is_case()) scripts.insert(ScriptOf(records, index));
    }
  }
  return {scripts.begin(), scripts.end()};
}

}  // namespace

Target SqlTarget() { return {"sql", Plan, Seeds}; }

}  // namespace millrace::fuzz
