// Random nested queries over random changelogs must end with the table that SQLite gives for the final inputs.
#include <gtest/gtest.h>
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <random>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

class Sqlite {
 public:
  Sqlite() {
    sqlite3* opened = nullptr;
    sqlite3_open(":memory:", &opened);
    database_.reset(opened);
  }

  std::vector<TextRow> Run(const std::string& sql) {
    std::vector<TextRow> rows;
    const auto collect = [](void* target, int count, char** values, char** /*names*/) {
      TextRow& row = static_cast<std::vector<TextRow>*>(target)->emplace_back(count);
      for (int i = 0; i < count; ++i) {
        if (values[i] != nullptr) row[i] = values[i];
      }
      return 0;
    };
    if (sqlite3_exec(database_.get(), sql.c_str(), collect, &rows, nullptr) != SQLITE_OK) {
      Fail(Fault::kBug, "SQLite refuses {}: {}", sql, sqlite3_errmsg(database_.get()));
    }
    std::ranges::sort(rows);
    return rows;
  }

 private:
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
};

// Every table and every query has the BIGINT columns a, b and c, so that any can feed any other.
class Generator {
 public:
  Generator(int seed, bool insert_only) : random_(seed), insert_only_(insert_only) {}

  // Writes the table's changes to a file and its final rows to SQLite, and gives its DDL.
  std::string Table(const std::string& name, const std::string& folder, Sqlite& sqlite) {
    using Row = std::array<std::string, 3>;
    const bool keyed = name == "keyed";
    const bool updates = !insert_only_ && name != "plain";
    const auto json = [](const Row& row) { return fmt::format(R"({{"a":{},"b":{},"c":{}}})", row[0], row[1], row[2]); };
    const auto value = [&] { return Below(8) == 0 ? "null" : std::to_string(Below(5)); };
    std::vector<Row> rows;
    std::string lines;
    for (int step = 0, steps = 4 + Below(updates ? 30 : 8); step < steps; ++step) {
      const Row after = {keyed ? std::to_string(Below(7)) : value(), value(), value()};
      const auto same_key = std::ranges::find(rows, after[0], [](const Row& row) { return row[0]; });
      const size_t old = keyed ? same_key - rows.begin() : updates ? Below(2 * std::ssize(rows) + 1) : rows.size();
      if (old >= rows.size()) {
        rows.push_back(after);
        lines += updates ? fmt::format(R"({{"after":{},"op":"c"}})", json(after)) + "\n" : json(after) + "\n";
      } else if (updates && Below(3) == 0) {
        lines += fmt::format(R"({{"before":{},"op":"d"}})", json(rows[old])) + "\n";
        rows.erase(rows.begin() + static_cast<int>(old));
      } else if (updates) {
        lines += fmt::format(R"({{"before":{},"after":{},"op":"u"}})", json(rows[old]), json(after)) + "\n";
        rows[old] = after;
      }
    }
    WriteFile(folder + "/" + name, lines);
    sqlite.Run(fmt::format("CREATE TABLE {} (a BIGINT, b BIGINT, c BIGINT)", name));
    for (const Row& row : rows)
      sqlite.Run(fmt::format("INSERT INTO {} VALUES ({}, {}, {})", name, row[0], row[1], row[2]));
    return fmt::format(
        "CREATE TABLE {0} (a BIGINT, b BIGINT, c BIGINT{1}) WITH ('connector' = 'filesystem', 'path' = '{2}/{0}', "
        "'format' = '{3}');",
        name, keyed ? ", PRIMARY KEY (a) NOT ENFORCED" : "", folder, updates ? "debezium-json" : "json");
  }

  std::string Query(int depth) { return Expand(Pick(kQueries), depth); }

 private:
  // In a pattern, @ is an input, {x|y} is one of x and y, and ? is one of the columns.
  static constexpr std::array kQueries = {
      "SELECT ? AS a, {? + ?|COALESCE(?, 1)|?} AS b, ? AS c FROM @ l WHERE {? < 3|? <> ?|? IS NULL OR ? > 1}",
      "SELECT l.? AS a, r.? AS b, {l|r}.? AS c FROM @ l {|LEFT|RIGHT|FULL} JOIN @ r ON l.? = r.?",
      "SELECT l.a, {l|r}.b, r.c FROM @ l {|LEFT|RIGHT|FULL} JOIN @ r ON l.{a|b} = r.a {|WHERE r.? > 0|WHERE l.? IS "
      "NULL}",
      "SELECT l.? AS a, r.? AS b, {l|r}.? AS c FROM @ l {|LEFT|RIGHT|FULL} JOIN @ r ON "
      "l.? {=|=|IS NOT DISTINCT FROM} r.? AND {l.? <= r.?|l.? = r.?|l.? > 1|r.? <> 2}",
      "SELECT l.? AS a, r.? AS b, l.? AS c FROM @ l, @ r WHERE l.? = r.? AND l.? >= r.?",
      "SELECT a, b, c FROM @ l WHERE {|NOT} EXISTS (SELECT 1 FROM @ r WHERE {r.? = l.?|r.? = l.? AND r.? > l.?|r.? < "
      "l.?})",
      "SELECT a, b, c FROM @ l WHERE ? {|NOT} IN (SELECT ? FROM @ r {|WHERE r.? = l.?|WHERE r.? > 1}){|| OR ? = 0}",
      "SELECT a, b, c FROM @ l WHERE (a, b) {|NOT} IN (SELECT ?, ? FROM @ r)",
      "SELECT a, b, CAST(CASE ? IN (SELECT ? FROM @ r) WHEN TRUE THEN 1 WHEN FALSE THEN 0 END AS BIGINT) AS c FROM @ l",
      "SELECT a, b, (SELECT {COUNT(*)|MAX(r.?)|SUM(r.?)} FROM @ r {|WHERE r.? = l.?}) AS c FROM @ l",
      "SELECT a, {COUNT(*)|SUM(?)|COUNT(DISTINCT ?)} AS b, {MIN|MAX}(l.?) AS c FROM @ l GROUP BY a {|HAVING COUNT(*) > "
      "1}",
      "SELECT b AS a, c AS b, {COUNT|SUM|MAX}(l.a) AS c FROM @ l GROUP BY l.b, l.c",
      "SELECT DISTINCT a, b, ? AS c FROM @ l",
      "SELECT a, b, {c|rn} AS c FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY ? ORDER BY {c DESC, b, a|b, a DESC, "
      "c}) "
      "AS rn FROM @ l) ranked WHERE rn {= 1|<= 2|<= 3}",
      "SELECT a, b, c FROM @ l ORDER BY {a, b, c|c DESC, a, b} LIMIT {1|4}",
      "SELECT a, b, c FROM @ l {UNION|UNION ALL|INTERSECT|EXCEPT} SELECT a, ? AS b, ? AS c FROM @ r",
  };

  int Below(int64_t bound) { return static_cast<int>(random_() % bound); }
  template <typename List>
  std::string Pick(const List& list) {
    return list[Below(std::ssize(list))];
  }

  std::string Expand(const std::string& pattern, int depth) {
    std::string sql;
    for (size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] == '{') {
        const size_t end = pattern.find('}', at);
        sql += Expand(Pick(Split(pattern.substr(at + 1, end - at - 1), '|')), depth);
        at = end;
      } else if (pattern[at] == '@') {
        sql += depth > 0 && Below(3) != 0 ? "(" + Query(depth - 1) + ")" : Pick(std::array{"plain", "keyed", "bag"});
      } else {
        sql += pattern[at] == '?' ? "abc"[Below(3)] : pattern[at];
      }
    }
    return sql;
  }

  std::mt19937_64 random_;
  bool insert_only_;
};

// --gtest_random_seed=N draws other queries.
TEST(RandomQueries, AgreeWithSqlite) {
  constexpr int kRounds = 24;
  constexpr int kQueriesInRound = 8;
  constexpr std::array kDisturbances = {Disturbance::kNone, Disturbance::kRowByRow, Disturbance::kParallel,
                                        Disturbance::kFailover};
  for (int round = 0; round < kRounds; ++round) {
    const bool batch_mode = round % 5 == 4;
    const TemporaryFolder folder;
    Sqlite sqlite;
    Generator generator(GTEST_FLAG_GET(random_seed) * kRounds + round, batch_mode);
    // A batch job takes no checkpoint to fail over to.
    const Disturbance disturbance = kDisturbances[round % (batch_mode ? 3 : 4)];
    SqlSession session({{"execution.runtime-mode", batch_mode ? "batch" : "streaming"}}, disturbance);
    for (const char* name : {"plain", "keyed", "bag"}) session.Run(generator.Table(name, folder.path(), sqlite));
    for (int i = 0; i < kQueriesInRound; ++i) {
      const std::string query = generator.Query(i % 3);
      try {
        const QueryResult result = session.Run(query);
        EXPECT_TRUE(result.Table() == sqlite.Run(query) && (!batch_mode || result.append_only()))
            << "round " << round << ": " << query;
      } catch (const std::exception& error) {
        ADD_FAILURE() << "round " << round << ": " << query << "\n" << error.what();
      }
    }
  }
}

}  // namespace
}  // namespace millrace::testing
