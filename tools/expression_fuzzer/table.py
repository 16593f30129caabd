"""The table that the expressions read: edge values of each type, mixed by a seed."""

import json
import random
from pathlib import Path

ROWS = 12

TEXTS = ["", " ", "a", "abc", "Hello World", "  padded  ", "a,b,,c", "k=v,x=1", "ÉcOlE ß", "流式计算", "banana", "100%",
         "a_b", "The quick brown fox jumps over the lazy dog, twice over and then some more", 'say "hi"\\', "tab\there"]
NUMERALS = ["0", "42", " -7 ", "3.99", "1e3", "+005", "128", "2147483648", "-.5", "abc", "", "true", "N", "1.",
            "12345.678"]
TIME_TEXTS = ["2024-02-29", "2024-03-10 02:30:00", "1999-12-31 23:59:59.999", "2024-3-9 7:05:01", "12:34:56", "7:05",
              "2024-13-01", "2021-01-03 00:00:00", "soon", "2024-11-03 01:30:00.5"]
DOCUMENTS = ['{"a":1,"b":{"c":"x","d":[1,2.50,null]},"e":true}', '{"a":"text","b":{"c":null,"d":[]}}',
             "[1,[2,3],{\"a\":4}]",
             '{"b":{"d":[{"n":1},{"n":2,"a":0}]},"a":-1.5e2}', '"s"', "17", "{broken", "{}",
             '{"a":"é\\n","e":false,"a2":[[]]}']
URLS = ["https://shop.example/a/b.html?x=1&y=two#top", "http://ann:pw@files.example:8080",
        "ftp://files.example/?y=&xx=2",
        "no url", "https://shop.example?x=%20", "file:///tmp/a b", "http://[::1]:80/x#"]
TIMESTAMPS = ["2024-01-31 13:45:30", "2024-02-29 00:00:00", "2021-01-03 23:59:59", "2024-12-30 12:05:09",
              "1999-08-02 06:30:00", "2038-01-19 03:14:08", "2024-03-10 02:30:00", "2024-11-03 01:30:00",
              "2000-01-01 00:00:00"]

# Each column's name, SQL type and values, as JSON.
COLUMNS: list[tuple[str, str, list[object]]] = [
    ("p", "BOOLEAN", [True, False]),
    ("q", "BOOLEAN", [True, False]),
    ("ti", "TINYINT", [0, 1, -1, 7, 100, 127, -128]),
    ("si", "SMALLINT", [0, 2, -300, 999, 32767, -32768]),
    ("i", "INT", [0, 1, -1, 17, -125, 1999, 65536, 2147483647, -2147483648]),
    ("n", "INT", [0, 1, 2, 3, 5, -1, -2, 12]),
    ("b", "BIGINT", [0, 3, -15, 4294967296, -10000000001, 9223372036854775807, -9223372036854775808]),
    ("secs", "BIGINT", [0, 86399, 1710054000, 1730611800, 1714979289, 951782400]),
    ("f", "FLOAT", [0.0, 1.5, -0.1, 2.5, 1234.5, 1e-4, 16777216.0]),
    ("x", "DOUBLE", [0.0, 0.5, -2.5, 1.005, 1234.5678, -1e-7, 12345678.9, 3e9]),
    ("d", "DECIMAL(7, 2)", ["0.00", "0.05", "-0.99", "12.50", "-5.55", "99999.99"]),
    ("r", "DECIMAL(5, 4)", ["0.0001", "0.5000", "-0.1250", "9.9999"]),
    ("w", "DECIMAL(38, 18)",
     ["1.5", "-0.000000000000000001", "12345678901234567890.123456789012345678", "-777.000000005"]),
    ("g", "DECIMAL(30, 0)", ["0", "12", "-999999999999999999999999999999", "18446744073709551616"]),
    ("s", "STRING", list(TEXTS)),
    ("u", "STRING", list(TEXTS)),
    ("num", "STRING", list(NUMERALS)),
    ("tt", "STRING", list(TIME_TEXTS)),
    ("j", "STRING", list(DOCUMENTS)),
    ("url", "STRING", list(URLS)),
    ("dt", "DATE", [stamp[:10] for stamp in TIMESTAMPS]),
    ("tm", "TIME", [stamp[11:] for stamp in TIMESTAMPS]),
    ("ts", "TIMESTAMP(3)", [stamp + fraction for stamp in TIMESTAMPS for fraction in ("", ".123", ".5")]),
    ("t9", "TIMESTAMP(9)", [stamp + fraction for stamp in TIMESTAMPS for fraction in (".999999999", ".001002003")]),
    ("xs", "ARRAY<INT>", [[], [1], [3, 1, 2, 3], [5, None, -1], [None], [2, 2, 17, 0]]),
    ("ss", "ARRAY<STRING>", [[], ["a"], ["b", "a", "b"], ["", None, "流"], ["abc", "banana"]]),
    ("m", "MAP<STRING, INT>", [{}, {"a": 1}, {"abc": None}, {"a": 2, "b": 3}]),
]


def create_table(folder: Path, seed: int) -> str:
    """Write the rows, and return the statement that declares the table `t`."""
    generator = random.Random(seed)
    rows: list[dict[str, object]] = [{"id": number} for number in range(ROWS)]
    for name, _, values in COLUMNS:
        mixed = (generator.sample(values, len(values)) * ROWS)[:ROWS - 1] + [None]
        generator.shuffle(mixed)
        for row, value in zip(rows, mixed):
            row[name] = value
    path = folder / "rows.json"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    columns = ", ".join(f"{name} {sql_type}" for name, sql_type, _ in COLUMNS)
    return (f"CREATE TABLE t (id INT, {columns}, lz AS TO_TIMESTAMP_LTZ(secs, 0)) "
            f"WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'json')")
