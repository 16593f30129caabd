"""Scripts that grow with one number. Each is given that number and an empty folder."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Script = list[str]
ROWS = 1000
NUMBERS = f"""CREATE TABLE t (x INT, s AS CAST(x AS STRING)) WITH ('connector' = 'datagen',
    'fields.x.kind' = 'sequence', 'fields.x.start' = '1', 'fields.x.end' = '{ROWS}', 'rows-per-second' = '1000000')"""


@dataclass(frozen=True)
class Case:
    name: str
    size: int
    script: Callable[[int, Path], Script]


def each(pattern: str, count: int, separator: str = ", ") -> str:
    """The pattern with each number below `count` in place of #."""
    return separator.join(pattern.replace("#", str(i)) for i in range(count))


def files(name: str, columns: str, path: Path, form: str) -> str:
    return f"CREATE TABLE {name} ({columns}) WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = '{form}')"


def wide(name: str, query: Callable[[int], str], form: str = "csv") -> Case:
    def script(count: int, folder: Path) -> Script:
        with open(folder / "in", "w", encoding="utf-8") as file:
            for row in range(ROWS):
                values = {f"c{i}": row + i for i in range(count)}
                print(json.dumps(values) if form == "json" else ",".join(map(str, values.values())), file=file)
        columns = each("c# INT", count)
        return [files("w", columns, folder / "in", form), files("o", columns, folder / "out", form), query(count)]
    return Case(f"columns/{name}", 2000, script)


def long(name: str, size: int, query: Callable[[int], str]) -> Case:
    return Case(name, size, lambda count, _: [NUMBERS, query(count)])


def many_files(per_folder: int) -> Callable[[int, Path], Script]:
    def script(count: int, folder: Path) -> Script:
        for i in range(count):
            partition = folder / f"p={i // per_folder}"
            partition.mkdir(exist_ok=True)
            (partition / f"{i}.csv").write_text(f"{i}\n")
        return [files("f", "x INT, p INT", folder, "csv").replace(") WITH", ") PARTITIONED BY (p) WITH"),
                "SET 'execution.runtime-mode' = 'batch'", "SELECT COUNT(*), MAX(x), MAX(p) FROM f"]
    return script


def many_inserts(count: int, _: Path) -> Script:
    return [NUMBERS, "CREATE TABLE o (x INT) WITH ('connector' = 'blackhole')", "BEGIN STATEMENT SET",
            *(f"INSERT INTO o SELECT x + {i} FROM t" for i in range(count)), "END"]


CASES = [
    wide("csv", lambda n: "INSERT INTO o SELECT * FROM w"),
    wide("json", lambda n: "INSERT INTO o SELECT * FROM w", "json"),
    wide("computed", lambda n: f"INSERT INTO o SELECT {each('c# + #', n)} FROM w WHERE {each('c# >= 0', n, ' AND ')}"),
    wide("aggregates", lambda n: f"SELECT {each('SUM(c#)', n)} FROM w GROUP BY MOD(c0, 2)"),
    wide("distinct", lambda n: "SELECT COUNT(*) FROM (SELECT DISTINCT * FROM w)"),
    wide("join", lambda n: f"INSERT INTO o SELECT a.* FROM w a JOIN w b ON {each('a.c# = b.c#', n, ' AND ')}"),
    wide("order", lambda n: f"SELECT * FROM w ORDER BY {each('c#', n)} LIMIT 1"),
    long("list/in-numbers", 100_000, lambda n: f"SELECT x FROM t WHERE x IN ({each('#', n)})"),
    long("list/in-strings", 100_000, lambda n: "SELECT x FROM t WHERE s NOT IN (" + each("'#'", n) + ")"),
    long("list/in-rows", 10_000, lambda n: f"SELECT x FROM t WHERE (x, x + 1) IN ({each('(#, 7)', n)})"),
    long("list/or", 10_000, lambda n: f"SELECT x FROM t WHERE {each('x = #', n, ' OR ')}"),
    long("list/or-of-and", 10_000, lambda n: f"SELECT x FROM t WHERE {each('x > # AND x < # + 2', n, ' OR ')}"),
    long("list/and", 10_000, lambda n: f"SELECT x FROM t WHERE {each('x + # > 0', n, ' AND ')}"),
    long("list/case", 10_000, lambda n: f"SELECT CASE {each('WHEN x = # THEN # + 1', n, ' ')} END FROM t"),
    long("list/array", 100_000, lambda n: f"SELECT ARRAY[{each('#', n)}][x] FROM t"),
    long("list/values", 100_000, lambda n: f"SELECT MAX(a) FROM (VALUES {each('(#, #.5)', n)}) v(a, b)"),
    long("list/with", 5_000, lambda n: f"WITH {each('q# AS (SELECT x + # FROM t)', n)} SELECT * FROM q0"),
    long("chain/views", 900, lambda n: "WITH q0 AS (SELECT x FROM t), " + ", ".join(
        f"q{i + 1} AS (SELECT {each('x', 50, ' + ')} AS x FROM q{i})" for i in range(n)) + f" SELECT * FROM q{n}"),
    long("union/constants", 10_000, lambda n: each("SELECT # AS x", n, " UNION ALL ")),
    long("union/one-table", 10_000, lambda n: each("SELECT x, # FROM t WHERE x = #", n, " UNION ALL ")),
    Case("script/tables", 10_000, lambda n, _: [f"CREATE TABLE t{i} (x INT) WITH ('connector' = 'datagen')"
                                                for i in range(n)] + ["SHOW TABLES"]),
    Case("script/statement-set", 2000, many_inserts),
    Case("files/one-folder", 100_000, many_files(100_000)),
    Case("files/partitions", 100_000, many_files(10)),
]
