"""What the wide benchmark times. A case reads the tables of tables.py that its SQL names."""

from __future__ import annotations

from dataclasses import dataclass, field

from bench.harness.timing import BLACKHOLE, MINI_BATCH, Settings


@dataclass(frozen=True)
class Case:
    name: str
    query: str
    # The sink's WITH clause, where {path} is a fresh folder. Without one, the query is timed with its whole script.
    sink: str | None = BLACKHOLE
    setup: tuple[str, ...] = ()
    batch: bool = False
    # Flink is also timed with each of these, and its fastest run counts.
    flink_tunings: dict[str, Settings] = field(default_factory=dict)
    # The client prints the result in this form, which Flink has no match for.
    output: str | None = None
    # Of --rows.
    scale: float = 1
    # Millrace first fills the table `copied`, untimed: a query, and what follows the table's columns.
    copy: tuple[str, str] | None = None
    # Flink's distribution lacks the format or the connector.
    only_millrace: bool = False
    # Millrace runs as a JobManager and two TaskManagers, and not embedded.
    on_cluster: bool = False


FUNCTIONS = {
    "integers": ("facts", "id + n, id * 3 - many, many / (few + 1), MOD(many, 97), ABS(n - 50000), -n"),
    "decimals": ("facts", "amount * 1.19, amount / 7, amount + n, ROUND(amount, 1), CEIL(amount)"),
    "math": ("facts", "SQRT(x), LN(x + 1), EXP(x / 1000), POWER(x, 1.5), SIN(x), ROUND(x, 2), FLOOR(x)"),
    "predicates": ("facts", "n BETWEEN 100 AND 5000 OR x > 900, few IN (1, 3, 5, 7, 11), word IN ('ab', 'cd', 'efg'), "
                            "word > 'm' AND id <> many"),
    "conditionals": ("with_nulls", "CASE WHEN n < 100 THEN 'low' WHEN n < 50000 THEN word ELSE 'high' END, "
                                   "COALESCE(many, skewed, id), NULLIF(few, 3), IF(x > 5, n, few), "
                                   "GREATEST(many, skewed)"),
    "casts-to-text": ("facts", "CAST(id AS STRING), CAST(amount AS STRING), CAST(x AS STRING), CAST(ts AS STRING)"),
    "casts-from-text": ("texts", "CAST(digits AS DOUBLE), CAST(digits AS DECIMAL(12, 2)), CAST(stamp AS TIMESTAMP(3)), "
                                 "TRY_CAST(SUBSTRING(stamp, 1, 4) AS INT)"),
    "letter-case": ("texts", "UPPER(sentence), LOWER(url), INITCAP(sentence)"),
    "slicing": ("texts", "SUBSTRING(sentence, 5, 20), TRIM(sentence), LEFT(url, 12), CHAR_LENGTH(sentence), "
                         "SPLIT_INDEX(url, '/', 3)"),
    "building": ("texts", "word || '-' || digits, CONCAT_WS(',', word, url), LPAD(word, 20, '*'), REPEAT(word, 3), "
                          "REPLACE(sentence, ' ', '__'), REVERSE(word)"),
    "searching": ("texts", "sentence LIKE '%ab%', url LIKE 'https://a%item%', word LIKE '_a%', "
                           "POSITION('e' IN sentence), INSTR(url, 'ref')"),
    "unicode": ("escapes", "UPPER(a), SUBSTRING(b, 4, 12), CHAR_LENGTH(a), REVERSE(b)"),
    "long-strings": ("long_strings", "UPPER(body), body LIKE '%needle%', REPLACE(body, 'ab', 'xyz'), "
                                     "CHAR_LENGTH(body)"),
    "regexp": ("texts", "REGEXP(sentence, 'a[b-f]+c'), REGEXP_EXTRACT(url, 'id=([0-9]+)', 1), "
                        "REGEXP_REPLACE(sentence, '[aeiou]+', '_')"),
    "urls": ("texts", "PARSE_URL(url, 'HOST'), PARSE_URL(url, 'QUERY', 'ref'), URL_ENCODE(url)"),
    "hashes": ("texts", "MD5(sentence), SHA256(sentence), HASH_CODE(word)"),
    "encodings": ("texts", "TO_BASE64(sentence), HEX(word), ENCODE(sentence, 'UTF-8')"),
    "time-fields": ("facts", "YEAR(ts), HOUR(ts), DAYOFWEEK(ts), FLOOR(ts TO MINUTE), CAST(ts AS DATE), "
                             "TIMESTAMPADD(MONTH, few, ts), "
                             "TIMESTAMPDIFF(SECOND, TIMESTAMP '2025-01-01 00:00:00', ts)"),
    "time-formatting": ("facts", "DATE_FORMAT(ts, 'yyyy-MM-dd HH:mm'), FROM_UNIXTIME(many * 60)"),
    "time-parsing": ("texts", "TO_TIMESTAMP(stamp), UNIX_TIMESTAMP(stamp), CONVERT_TZ(stamp, 'UTC', 'Europe/Oslo')"),
    "json-paths": ("texts", "JSON_VALUE(doc, '$.user.name'), JSON_QUERY(doc, '$.tags'), "
                            "JSON_EXISTS(doc, '$.user.age')"),
    "json-building": ("facts", "JSON_OBJECT('id' VALUE id, 'word' VALUE word, 'x' VALUE x), JSON_ARRAY(n, word)"),
    "arrays": ("nested", "CARDINALITY(nums), tags[2], ARRAY_CONTAINS(nums, 7), ARRAY_DISTINCT(nums), ARRAY_SORT(nums), "
                         "ARRAY_JOIN(tags, ',')"),
    "maps-and-rows": ("nested", "attrs['colour'], MAP_KEYS(attrs), MAP['id', id], place.city, ARRAY[id, id + 1]"),
}

# Each runs for every {key}, on insert-only and on updating {input}.
KEYED = {
    "sum": "SELECT {key}, COUNT(*), SUM(n), AVG(x), SUM(amount) FROM {input} GROUP BY {key}",
    "min-max": "SELECT {key}, MIN(n), MAX(word) FROM {input} GROUP BY {key}",
    "count-distinct": "SELECT {key}, COUNT(DISTINCT word) FROM {input} GROUP BY {key}",
    "top-3": "SELECT * FROM (SELECT {key}, id, n, ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY n DESC, id) AS place "
             "FROM {input}) WHERE place <= 3",
    "inner-join": "SELECT id, n, label FROM {input} JOIN dimension ON {key} = k",
    "left-join": "SELECT id, n, label FROM {input} LEFT JOIN dimension ON {key} = k",
    "semi-join": "SELECT k, label FROM dimension WHERE k IN (SELECT CAST({key} AS BIGINT) FROM {input})",
    "anti-join": "SELECT id, n FROM {input} WHERE NOT EXISTS (SELECT 1 FROM dimension WHERE k = {key})",
}
# These and the timed ones are many, and take Flink seconds for each million rows.
KEYED_SCALE = 0.25
AGGREGATIONS = {"sum", "min-max", "count-distinct"}
# Flink sorts a key's rows again at each change, and would not finish.
TOO_SLOW_FOR_FLINK = {"top-3/updating/few", "top-3/updating/skewed"}


def window(function: str, sizes: str, table: str = "facts") -> str:
    return f"TABLE({function}(TABLE {table}, DESCRIPTOR(ts), {sizes}))"


def window_sum(source: str) -> str:
    return f"SELECT window_end, {{key}}, COUNT(*), SUM(n) FROM {source} GROUP BY window_start, window_end, {{key}}"


def over(frame: str) -> str:
    return f"SELECT id, SUM(n) OVER w, MAX(n) OVER w FROM facts WINDOW w AS (PARTITION BY {{key}} ORDER BY ts {frame})"


TUMBLE = window("TUMBLE", "INTERVAL '10' SECOND")
VERSIONS = ("CREATE VIEW versions AS SELECT k, label, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k "
            "ORDER BY ts DESC) AS place FROM dimension) WHERE place = 1")
# Each runs for every {key}. They need event time, and so insert-only input.
TIMED = {
    "tumble": window_sum(TUMBLE),
    "hop": window_sum(window("HOP", "INTERVAL '2' SECOND, INTERVAL '10' SECOND")),
    "cumulate": window_sum(window("CUMULATE", "INTERVAL '2' SECOND, INTERVAL '10' SECOND")),
    "session": window_sum(window("SESSION", "INTERVAL '1' SECOND", "facts PARTITION BY {key}")),
    "window-top-3": "SELECT {key}, id, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, "
                    f"{{key}} ORDER BY n DESC) AS place FROM {TUMBLE}) WHERE place <= 3",
    "over-rows": over("ROWS BETWEEN 10 PRECEDING AND CURRENT ROW"),
    "over-range": over("RANGE BETWEEN INTERVAL '1' SECOND PRECEDING AND CURRENT ROW"),
    "over-unbounded": over("ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"),
    "lag": "SELECT id, LAG(n) OVER (PARTITION BY {key} ORDER BY ts) FROM facts",
    "keep-last": "SELECT {key}, id, word FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY ts DESC) AS "
                 "place FROM facts) WHERE place = 1",
    "interval-join": "SELECT id, label FROM facts f JOIN dimension d ON {key} = k "
                     "AND f.ts BETWEEN d.ts - INTERVAL '10' SECOND AND d.ts + INTERVAL '10' SECOND",
    "window-join": f"SELECT id, label FROM (SELECT * FROM {TUMBLE}) f JOIN (SELECT * FROM "
                   + window("TUMBLE", "INTERVAL '10' SECOND", "dimension")
                   + ") d ON {key} = k AND f.window_start = d.window_start AND f.window_end = d.window_end",
    "temporal-join": "SELECT id, label FROM (SELECT id, CAST({key} AS BIGINT) AS wanted, ts FROM facts) f "
                     "JOIN versions FOR SYSTEM_TIME AS OF f.ts ON wanted = k",
    "pattern": "SELECT * FROM facts MATCH_RECOGNIZE (PARTITION BY {key} ORDER BY ts MEASURES A.id AS first_id, "
               "C.n AS last_n AFTER MATCH SKIP PAST LAST ROW PATTERN (A B+ C) WITHIN INTERVAL '10' SECOND "
               "DEFINE B AS B.n < A.n, C AS C.n >= A.n)",
}

# Each runs on insert-only and on updating {input}.
UNKEYED = {
    "filter": "SELECT id, word FROM {input} WHERE n < 1000",
    "total": "SELECT COUNT(*), SUM(amount), MAX(x) FROM {input}",
    "distinct": "SELECT DISTINCT word, few FROM {input}",
    "rollup": "SELECT few, word, SUM(n) FROM {input} GROUP BY ROLLUP (few, word)",
    "union-all": "SELECT id, word FROM {input} UNION ALL SELECT k, label FROM dimension",
    "intersect": "SELECT many FROM {input} INTERSECT SELECT k FROM dimension",
    "except-all": "SELECT many FROM {input} EXCEPT ALL SELECT k FROM dimension",
    "full-join": "SELECT id, word, label FROM {input} FULL JOIN dimension ON many = k AND word < label",
    "lookup-join": "SELECT id, label FROM (SELECT *, PROCTIME() AS arrived FROM {input}) f "
                   "JOIN side_input FOR SYSTEM_TIME AS OF f.arrived ON k = MOD(many, 120000)",
}

OTHERS = {
    "unnest": "SELECT id, num FROM nested CROSS JOIN UNNEST(nums) AS t (num)",
    "top-100": "SELECT id, n FROM facts ORDER BY n DESC, id LIMIT 100",
    "join-wide-rows": "SELECT w.*, label FROM wide w JOIN dimension ON i0 = k",
    "join-long-strings": "SELECT body, label FROM long_strings JOIN dimension ON id = k",
    "join-on-text": "SELECT id, k FROM facts JOIN dimension ON word = label AND k < 20000",
    "group-long-strings": "SELECT body, COUNT(*) FROM long_strings GROUP BY body",
    "group-nulls": "SELECT few, word, SUM(n), COUNT(x) FROM with_nulls GROUP BY few, word",
}

BATCH = {
    "sort": "SELECT id, word, n FROM facts ORDER BY word, n",
    "rank": "SELECT id, RANK() OVER (PARTITION BY few ORDER BY n) FROM facts",
    "sum": "SELECT many, COUNT(*), SUM(n) FROM facts GROUP BY many",
    "left-join": "SELECT id, label FROM facts LEFT JOIN dimension ON many = k",
    "not-in": "SELECT k FROM dimension WHERE k NOT IN (SELECT many FROM facts WHERE n < 100)",
}

SHAPES = ("facts", "wide", "long_strings", "escapes", "with_nulls")
INPUTS = {"inserts": "facts", "updating": "changes"}
KEYS = ("few", "many", "skewed")


def files(format: str, options: str = "") -> str:
    return f"WITH ('connector' = 'filesystem', 'path' = '{{path}}', 'format' = '{format}'{options})"


def format_cases() -> list[Case]:
    # A writer's figure includes reading its rows.
    tables = {(format, shape): shape + suffix
              for format, suffix in (("csv", ""), ("json", "_json")) for shape in SHAPES}
    tables |= {("json", "nested"): "nested", ("raw", "lines"): "raw_lines", ("debezium-json", "changes"): "changes",
               ("canal-json", "changes"): "changes_canal", ("maxwell-json", "changes"): "changes_maxwell"}
    return [Case(f"{direction}/{format}/{shape}", f"SELECT * FROM {table}", sink)
            for (format, shape), table in tables.items()
            for direction, sink in (("read", BLACKHOLE), ("write", files(format)))]


PLAIN_FACTS = "SELECT id, few, many, n, x, word FROM facts"
PROTOBUF = files("protobuf", ", 'protobuf.message-class-name' = 'Fact', 'protobuf.schema' = 'syntax = \"proto3\"; "
                             "message Fact {{ int64 id = 1; int32 few = 2; int64 many = 3; int32 n = 4; double x = 5; "
                             "string word = 6; }}'")
# The name, the rows, where they go, and whether Flink can run it.
COPIES = [
    *((f"avro/{shape}", f"SELECT * FROM {shape}", files("avro"), False) for shape in (*SHAPES, "nested")),
    ("protobuf/facts", PLAIN_FACTS, PROTOBUF, False),
    ("csv/partitioned", PLAIN_FACTS, "PARTITIONED BY (few) " + files("csv"), True),
]


def copy_cases() -> list[Case]:
    """Files that Millrace writes, and then reads."""
    cases = [Case("read/regex/lines", "SELECT * FROM matched_lines", only_millrace=True)]
    for name, rows, place, on_flink in COPIES:
        cases += [Case(f"read/{name}", "SELECT * FROM copied", copy=(rows, place), only_millrace=not on_flink),
                  Case(f"write/{name}", rows, place, only_millrace=not on_flink)]
    return cases


def operator_cases() -> list[Case]:
    cases = [Case(f"operator/{name}/{kind}/{key}", query.format(input=table, key=key), scale=KEYED_SCALE,
                  flink_tunings={"mini-batch": MINI_BATCH} if name in AGGREGATIONS else {})
             for name, query in KEYED.items() for kind, table in INPUTS.items() for key in KEYS]
    cases += [Case(f"operator/{name}/{key}", query.format(key=key), scale=KEYED_SCALE,
                   setup=(VERSIONS,) * ("versions" in query))
              for name, query in TIMED.items() for key in KEYS]
    cases += [Case(f"operator/{name}/{kind}", query.format(input=table))
              for name, query in UNKEYED.items() for kind, table in INPUTS.items()]
    cases += [Case(f"operator/{name}", query) for name, query in OTHERS.items()]
    return cases + [Case(f"batch/{name}", query, batch=True) for name, query in BATCH.items()]


TEN_TIMES = {
    "sum": "SELECT k, COUNT(*), SUM(n) FROM unique_keys GROUP BY k",
    "top-1": "SELECT k, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY n) AS place FROM unique_keys) "
             "WHERE place = 1",
    "join": "SELECT n, label FROM unique_keys u JOIN (SELECT k + n AS k, n AS label FROM unique_keys WHERE n < 100) v "
            "ON u.k = v.k",
}
# These stand for the rest where the size of the input or the interface varies.
SAMPLES = {"filter": UNKEYED["filter"], "sum": KEYED["sum"], "inner-join": KEYED["inner-join"], "hop": TIMED["hop"]}
DATAGEN = ("CREATE TABLE generated (id BIGINT, x DOUBLE, word STRING) WITH ('connector' = 'datagen', "
           "'rows-per-second' = '1000000000', 'number-of-rows' = '{rows}', 'fields.word.length' = '10')")


def size_and_interface_cases() -> list[Case]:
    samples = {name: query.format(input="facts", key="many") for name, query in SAMPLES.items()}
    return [*(Case(f"large/{name}", query, scale=10) for name, query in TEN_TIMES.items()),
            *(Case(f"small/{name}", query, scale=0.01) for name, query in samples.items()),
            *(Case(f"cluster/{name}", query, on_cluster=True) for name, query in samples.items())]


def planning_case() -> Case:
    """500 lines: ten pipelines of ten views, of five lines each, and one query over them all."""
    views = []
    for pipeline in range(10):
        source = "facts"
        for step in range(10):
            if step % 5 == 3:
                body = f"a.id, a.few,\n a.n, label AS word\nFROM {source} a\nJOIN dimension ON a.id + {pipeline} = k"
            elif step == 9:
                body = f"id, few,\n SUM(n) AS n, MAX(word) AS word\nFROM {source}\nGROUP BY id, few"
            else:
                body = (f"id, few,\n n + {step} AS n, CASE WHEN few > {step} THEN word ELSE 'other' END AS word\n"
                        f"FROM {source}\nWHERE id <> {pipeline * 10 + step}")
            source = f"v{pipeline}_{step}"
            views.append(f"CREATE VIEW {source} AS\nSELECT {body}")
    query = "EXPLAIN " + " UNION ALL ".join(f"SELECT * FROM v{pipeline}_9" for pipeline in range(10))
    return Case("client/plan-500-lines", query, sink=None, setup=tuple(views))


PRINTED = "SELECT id, amount, x, word, ts FROM facts"
CASES = [
    *(Case(f"function/{name}", f"SELECT {columns} FROM {table}") for name, (table, columns) in FUNCTIONS.items()),
    *format_cases(),
    *copy_cases(),
    Case("read/datagen", "SELECT * FROM generated", setup=(DATAGEN,)),
    *operator_cases(),
    *size_and_interface_cases(),
    planning_case(),
    Case("client/print-connector", PRINTED, sink="WITH ('connector' = 'print')"),
    *(Case(f"client/print-{output}", PRINTED, sink=None, output=output)
      for output in ("table", "csv", "json", "changelog")),
]


def flink_can_run(case: Case) -> bool:
    return not (case.only_millrace or case.output or case.name.removeprefix("operator/") in TOO_SLOW_FOR_FLINK)
