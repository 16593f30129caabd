"""The wide benchmark's inputs: seeded files, made on first use."""

from __future__ import annotations

import csv
import json
import random
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from string import ascii_lowercase

from bench.harness.engines import CACHE
from bench.harness.timing import PARALLELISM, digest, draft_of

Record = dict[str, object]
# A record, and the number that picks its file.
Records = Iterator[tuple[int, Record]]

START = datetime(2025, 1, 1, 23, 59)
ROWS_PER_MS = 10
FEW_KEYS = 16
LOOKUP_ROWS = 100_000
WIDE_TRIPLES = 33
WATERMARK = "WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"


class Draw(random.Random):
    def __init__(self, seed: str):
        super().__init__(seed)
        self._words = ["".join(self.choices(ascii_lowercase, k=self.randint(2, 14))) for _ in range(20_000)]

    def below(self, bound: int) -> int:
        return int(self.random() * bound)

    def skewed(self, bound: int) -> int:
        """A third are 0, and the others fall off as Zipf's law has it."""
        return 0 if self.random() < 1 / 3 else int(bound ** self.random())

    def word(self) -> str:
        return self._words[self.below(len(self._words))]

    def words(self, count: int) -> list[str]:
        return self.choices(self._words, k=count)

    def amount(self) -> float:
        return self.below(1_000_000) / 100


def timestamp(row: int) -> str:
    return (START + timedelta(milliseconds=row // ROWS_PER_MS)).isoformat(" ", "milliseconds")


def measures(draw: Draw, row: int, rows: int) -> Record:
    return {"id": row, "few": draw.below(FEW_KEYS), "many": draw.below(rows), "skewed": draw.skewed(rows),
            "n": draw.below(100_000), "amount": draw.amount(), "x": round(draw.random() * 1000, 6), "word": draw.word()}


def facts(draw: Draw, rows: int) -> Records:
    for row in range(rows):
        yield row, measures(draw, row, rows) | {"ts": timestamp(row)}


def dimension(draw: Draw, rows: int) -> Records:
    for row in range(rows):
        yield row, {"k": row, "label": draw.word(), "ts": timestamp(row)}


def unique_keys(draw: Draw, rows: int) -> Records:
    """Each key once, in no order."""
    for row, key in enumerate(draw.sample(range(rows), rows)):
        yield row, {"k": key, "n": row % 1000}


def side_input(draw: Draw, _rows: int) -> Records:
    for row in range(LOOKUP_ROWS):
        yield 0, {"k": row, "label": draw.word()}


def texts(draw: Draw, rows: int) -> Records:
    for row in range(rows):
        host, path, value = draw.words(3)
        yield row, {"word": draw.word(), "sentence": " ".join(draw.words(8)),
                    "url": f"https://{host}.example.com/{path}/item?id={row}&ref={value}",
                    "doc": json.dumps({"user": {"name": host, "age": draw.below(90)}, "tags": [path, value]}),
                    "digits": str(draw.amount()), "stamp": timestamp(row)[:19]}


def nested(draw: Draw, rows: int) -> Records:
    for row in range(rows):
        yield row, {"id": row, "nums": [draw.below(20) for _ in range(draw.below(9))], "tags": draw.words(3),
                    "attrs": {key: draw.word() for key in ("size", "colour", "shape")},
                    "place": {"city": draw.word(), "zip": draw.below(100_000)}}


def wide(draw: Draw, rows: int) -> Records:
    for row in range(rows):
        record: Record = {"id": row}
        for column in range(WIDE_TRIPLES):
            record |= {f"i{column}": draw.below(1_000_000), f"d{column}": draw.amount(), f"s{column}": draw.word()}
        yield row, record


def long_strings(draw: Draw, rows: int) -> Records:
    for row in range(rows):
        yield row, {"id": row, "body": " ".join(draw.words(100 + draw.below(250)))}


def escapes(draw: Draw, rows: int) -> Records:
    marks = ['"', ",", "\\", "\t", "é", "漢字", "🙂"]
    for row in range(rows):
        yield row, {"id": row} | {name: "".join(word + draw.choice(marks) for word in draw.words(3)) for name in "ab"}


def nulls(draw: Draw, rows: int) -> Records:
    for row in range(rows):
        yield row, {name: value if name == "id" or draw.random() < 0.5 else None
                    for name, value in measures(draw, row, rows).items()}


def changes(draw: Draw, rows: int) -> Records:
    """Half insert a row, two fifths update one, and a tenth delete one. A row's changes share a file."""
    live: list[tuple[int, Record]] = []
    for row in range(rows):
        chance = draw.random()
        if chance < 0.5 or not live:
            live.append((row, measures(draw, row, rows)))
            yield row, {"before": None, "after": live[-1][1], "op": "c"}
            continue
        place = draw.below(len(live))
        live[place], live[-1] = live[-1], live[place]
        key, before = live.pop()
        after = before | {"n": draw.below(100_000), "amount": draw.amount()} if chance < 0.9 else None
        if after:
            live.append((key, after))
        yield key, {"before": before, "after": after, "op": "u" if after else "d"}


def lines(draw: Draw, rows: int) -> Records:
    for row in range(rows):
        yield row, {"line": " ".join(draw.words(10))}


def as_canal(change: Record) -> Record:
    kind = {"c": "INSERT", "u": "UPDATE", "d": "DELETE"}[str(change["op"])]
    return {"data": [change["after"] or change["before"]], "old": [change["before"]] if kind == "UPDATE" else None,
            "type": kind}


def as_maxwell(change: Record) -> Record:
    kind = {"c": "insert", "u": "update", "d": "delete"}[str(change["op"])]
    return {"data": change["after"] or change["before"], "old": change["before"] if kind == "update" else None,
            "type": kind}


ENVELOPES: dict[str, Callable[[Record], Record]] = {"canal-json": as_canal, "maxwell-json": as_maxwell}
MEASURES = "id BIGINT, few INT, many BIGINT, skewed BIGINT, n INT, amount DECIMAL(12, 2), x DOUBLE, word STRING"


@dataclass(frozen=True)
class Table:
    name: str
    columns: str
    records: Callable[[Draw, int], Records]
    format: str = "csv"
    # Large records come in smaller numbers.
    divisor: int = 1
    options: str = ""

    def declare(self, rows: int, seed: int) -> str:
        version = digest(Path(__file__).read_bytes())
        folder = CACHE / "wide" / version / f"{self.records.__name__}-{self.format}-{rows // self.divisor}-seed{seed}"
        if not folder.exists():
            # In another process, since Linux counts the runner's peak memory for each program that it starts.
            with draft_of(folder) as draft, ProcessPoolExecutor(1) as writer:
                writer.submit(self._write, draft, rows // self.divisor, seed).result()
        return (f"CREATE TABLE {self.name} ({self.columns}) WITH ('connector' = 'filesystem', 'path' = '{folder}', "
                f"'format' = '{self.format}'{self.options})")

    def _write(self, folder: Path, rows: int, seed: int) -> None:
        records = self.records(Draw(f"{self.records.__name__} {seed}"), rows)
        folder.mkdir()
        with ExitStack() as stack:
            files = [stack.enter_context(open(folder / f"part-{part}", "w", encoding="utf-8", newline=""))
                     for part in range(PARALLELISM)]
            writers = [csv.writer(file, lineterminator="\n") for file in files]
            encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
            wrap = ENVELOPES.get(self.format, lambda record: record)
            for number, record in records:
                if self.format.endswith("json"):
                    files[number % PARALLELISM].write(encode(wrap(record)) + "\n")
                else:
                    writers[number % PARALLELISM].writerow(record.values())


def in_both_formats(name: str, columns: str, records: Callable[[Draw, int], Records], divisor: int = 1) -> list[Table]:
    return [Table(name, columns, records, "csv", divisor, ", 'csv.null-literal' = ''"),
            Table(f"{name}_json", columns, records, "json", divisor)]


WIDE_COLUMNS = "id BIGINT, " + ", ".join(f"i{n} INT, d{n} DOUBLE, s{n} STRING" for n in range(WIDE_TRIPLES))
TABLES = [
    *in_both_formats("facts", f"{MEASURES}, ts TIMESTAMP(3), {WATERMARK}", facts),
    *in_both_formats("wide", WIDE_COLUMNS, wide, 10),
    *in_both_formats("long_strings", "id BIGINT, body STRING", long_strings, 10),
    *in_both_formats("escapes", "id BIGINT, a STRING, b STRING", escapes),
    *in_both_formats("with_nulls", MEASURES, nulls),
    Table("dimension", f"k BIGINT, label STRING, ts TIMESTAMP(3), {WATERMARK}", dimension),
    Table("unique_keys", "k BIGINT, n INT", unique_keys),
    Table("side_input", "k BIGINT, label STRING", side_input),
    Table("texts", "word STRING, sentence STRING, url STRING, doc STRING, digits STRING, stamp STRING", texts),
    Table("nested", "id BIGINT, nums ARRAY<INT>, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, "
                    "place ROW<city STRING, zip INT>", nested, "json"),
    Table("raw_lines", "line STRING", lines, "raw"),
    Table("matched_lines", "head STRING, tail STRING", lines, "regex",
          options=", 'regex.pattern' = '^(?<head>\\w+) .* (?<tail>\\w+)$'"),
    Table("changes", MEASURES, changes, "debezium-json"),
    Table("changes_canal", MEASURES, changes, "canal-json"),
    Table("changes_maxwell", MEASURES, changes, "maxwell-json"),
]
