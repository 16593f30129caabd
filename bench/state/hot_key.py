"""Every keyed operator with all rows under one key. Ten times the rows would cost a quadratic one 100 times the CPU."""

from __future__ import annotations

from dataclasses import replace

from bench.cluster.figures import Figures
from bench.harness.timing import BATCH_MODE, BLACKHOLE, PARALLELISM, MillraceEngine, settings
from bench.wide.cases import INPUTS, KEYED, TIMED, TUMBLE, VERSIONS
from bench.wide.tables import TABLES

ROWS = 1_000_000
MOST_GROWTH = 20
TIMEOUT = 120


def ranked(function: str, order: str, bound: str, table: str = "{input}") -> str:
    return (f"SELECT id, place FROM (SELECT id, {function}() OVER (PARTITION BY one ORDER BY {order}) AS place "
            f"FROM {table}) WHERE place {bound}")


def pattern(variables: str, conditions: str) -> str:
    return ("SELECT * FROM facts MATCH_RECOGNIZE (PARTITION BY one ORDER BY ts MEASURES COUNT(A.id) AS taken "
            f"AFTER MATCH SKIP PAST LAST ROW PATTERN ({variables}) DEFINE {conditions})")


def pairs(condition: str) -> str:
    return f"SELECT a.id, b.id AS other FROM {{input}} a JOIN {{input}} b ON a.one = b.one AND {condition}"


# Each runs on insert-only and on updating {input}. No output is larger than a few times the input.
ANY_INPUT = {name: query.replace("{key}", "one") for name, query in KEYED.items()} | {
    "distinct ids": "SELECT one, COUNT(DISTINCT id), SUM(DISTINCT many) FROM {input} GROUP BY one",
    "first and last": "SELECT one, FIRST_VALUE(id), LAST_VALUE(word) FROM {input} GROUP BY one",
    "top-3 of ties": ranked("ROW_NUMBER", "few", "<= 3"),
    "top-3 of ever better rows": ranked("ROW_NUMBER", "id DESC", "<= 3"),
    "rank of ties": ranked("RANK", "few", "<= 3"),
    "dense rank of ties": ranked("DENSE_RANK", "few", "<= 16"),
    "semi join of two hot sides": "SELECT id FROM {input} WHERE one IN (SELECT one FROM {input} WHERE id > 0)",
    "anti join with a condition": "SELECT id FROM {input} a WHERE NOT EXISTS "
                                  "(SELECT 1 FROM facts b WHERE a.one = b.one AND b.id BETWEEN a.id + 1 AND a.id + 2)",
    "band join of two hot sides": pairs("b.id BETWEEN a.id AND a.id + 1"),
    "intersect all": "SELECT one FROM {input} INTERSECT ALL SELECT one FROM facts",
}
EVENT_TIME = {name: query.replace("{key}", "one") for name, query in TIMED.items()} | {
    "window lists": f"SELECT one, LISTAGG(word), ARRAY_AGG(n), COLLECT(id) FROM {TUMBLE} "
                    "GROUP BY window_start, window_end, one",
    "over with distinct": "SELECT id, COUNT(DISTINCT many) OVER (PARTITION BY one ORDER BY ts RANGE BETWEEN "
                          "INTERVAL '1' HOUR PRECEDING AND CURRENT ROW) FROM facts",
    "interval join of two hot sides": "SELECT a.id, b.id AS other FROM facts a JOIN facts b ON a.one = b.one "
                                      "AND a.few = 0 AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '0.001' SECOND",
    "temporal join of two hot sides": "SELECT f.id, v.n FROM facts f JOIN hot_versions FOR SYSTEM_TIME AS OF f.ts v "
                                      "ON f.one = v.one",
    "pattern that never ends": pattern("A+ B", "A AS A.n >= 0, B AS B.n < 0"),
}
HOT_VERSIONS = ("CREATE VIEW hot_versions AS SELECT one, n, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY one "
                "ORDER BY ts DESC) AS place FROM facts) WHERE place = 1")
BATCH = {
    "ranks": "SELECT id, RANK() OVER w, LEAD(n) OVER w FROM facts WINDOW w AS (PARTITION BY one ORDER BY n)",
    "frames that look ahead": "SELECT id, MAX(n) OVER (PARTITION BY one ORDER BY id ROWS BETWEEN CURRENT ROW AND "
                              "UNBOUNDED FOLLOWING) FROM facts",
    "percentile": "SELECT one, PERCENTILE(x, 0.5) FROM facts GROUP BY one",
}


def cpu_seconds(millrace: MillraceEngine, query: str, batch: bool, rows: int) -> float:
    # The planner cannot know that `one` is always 0.
    tables = [replace(table, columns=f"one AS few / 16, {table.columns}") if table.name in INPUTS.values() else table
              for table in TABLES if table.name in ("dimension", *INPUTS.values())]
    script = [*[BATCH_MODE] * batch, *settings({"parallelism.default": str(PARALLELISM)}),
              *(table.declare(rows, 1) for table in tables), VERSIONS, HOT_VERSIONS,
              f"CREATE TABLE sink {BLACKHOLE} AS {query}"]
    return millrace.timing(script, TIMEOUT).cpu_seconds


def hot_key(millrace: MillraceEngine, _with_flink: bool, figures: Figures) -> None:
    cases = [(f"{name}, {kind}", query.format(input=table), False)
             for name, query in ANY_INPUT.items() for kind, table in INPUTS.items()]
    cases += [(name, query, False) for name, query in EVENT_TIME.items()]
    cases += [(f"{name}, batch mode", query, True) for name, query in BATCH.items()]
    for name, query, batch in cases:
        small, large = (cpu_seconds(millrace, query, batch, rows) for rows in (ROWS // 10, ROWS))
        figures.at_most(f"{name}: {large:.2f} s of CPU, over that of a tenth", large / small, MOST_GROWTH, "times")
