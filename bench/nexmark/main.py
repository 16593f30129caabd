"""Nexmark on Apache Flink and on Millrace, side by side. See README.md."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import geometric_mean

from bench.harness.engines import CACHE, FLINK_VERSION, EngineFault, Row, SqlError
from bench.harness.timing import (BATCH_MODE, BLACKHOLE, MINI_BATCH, PARALLELISM, Columns, Engine, FlinkEngine,
                                  MillraceEngine, Settings, Timing, brief, checkpoints, columns_of, create_sink,
                                  digest, draft_of, jvm_options, positive, scratch, script_text, settings)

HERE = Path(__file__).resolve().parent
# Inputs and answers are kept here. Change the last part whenever generate.cc comes to write other events.
STORE = CACHE / "nexmark" / "ba4272881b7c"
QUERIES = [f"q{number}" for number in range(23)]
BATCH_QUERY, FILE_QUERY, CLOCK_QUERY, LOOKUP_QUERY = "q6", "q10", "q12", "q13"
PROBE_EVENTS, WARM_UP_EVENTS = 1000, 300_000

FILE_SINK = """PARTITIONED BY (bid_day, bid_minute) WITH (
  'connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv',
  'sink.rolling-policy.check-interval' = '1 min', 'sink.rolling-policy.rollover-interval' = '1 min',
  'partition.time-extractor.timestamp-pattern' = '$bid_day $bid_minute:00',
  'sink.partition-commit.trigger' = 'partition-time', 'sink.partition-commit.delay' = '1 min',
  'sink.partition-commit.policy.kind' = 'success-file')"""

DISTINCT_SPLIT = MINI_BATCH | {"table.optimizer.distinct-agg.split.enabled": "true"}
# Whether these help depends on the input and the state backend, so Flink is timed with and without them.
FLINK_VARIANTS = (("mini-batch", MINI_BATCH, {"q4", "q15", "q16", "q17", "q18"}),
                  ("distinct split", DISTINCT_SPLIT, {"q15", "q16"}))
# Without mini-batch, Flink 2.1.0 plans q9's top-1 as insert-only and never retracts a beaten bid.
REFERENCE_SETTINGS = {"q9": MINI_BATCH}


def read_sql(path: Path) -> list[str]:
    text = re.sub(r"(?m)^--.*$", "", path.read_text(encoding="utf-8"))
    return [statement.strip() for statement in text.split(";") if statement.strip()]


def select(query: str) -> str:
    return read_sql(HERE / "queries" / f"{query}.sql")[0]


@dataclass(frozen=True)
class Input:
    """Generated events, with one file for each reader: a reader given two would see the second one late."""
    format: str
    events: int
    seed: int
    readers: int = PARALLELISM

    @property
    def timeout(self) -> float:
        return 180 + self.events / 5000

    @property
    def folder(self) -> Path:
        return STORE / f"{self.format}-{self.events}-seed{self.seed}-files{self.readers}"

    def tables(self, query: str) -> list[str]:
        """The statements that declare what the query reads, which is generated on first use."""
        folder = self.folder
        generator = folder.with_name("generate")
        if not generator.exists():
            with draft_of(generator) as draft:
                subprocess.run([os.environ.get("CXX", "c++"), "-std=c++17", "-O2", "-o", draft, HERE / "generate.cc"],
                               check=True)
        if not folder.exists():
            with draft_of(folder) as draft:
                subprocess.run([generator, self.format, str(self.events), str(self.seed), str(self.readers), draft],
                               check=True)
        files = [f"tables-{self.format}.sql"] + ["side-input.sql"] * (query == LOOKUP_QUERY)
        return [sql.replace("${DIR}", str(folder)) for file in files for sql in read_sql(HERE / file)]


def preamble(query: str, source: Input) -> list[str]:
    mode = [BATCH_MODE] if query == BATCH_QUERY else []
    return mode + settings({"parallelism.default": str(source.readers)}) + source.tables(query)


def probe_columns(engine: Engine, query: str, source: Input) -> Columns:
    probe = replace(source, events=PROBE_EVENTS)
    return columns_of(engine.result([*preamble(query, probe), select(query)], probe.timeout))


def insert(query: str, columns: Columns, folder: Path) -> list[str]:
    options = FILE_SINK.format(path=folder / "sink") if query == FILE_QUERY else BLACKHOLE
    return [create_sink(columns, options), f"INSERT INTO sink\n{select(query)}"]


@dataclass(frozen=True)
class Answer:
    columns: Columns
    rows: Counter[Row]


def answer(engine: Engine, query: str, source: Input, setup: list[str]) -> Answer:
    """The query's final table; for the query that writes files, what is read back from them."""
    with scratch() as folder:
        body = [select(query)]
        if query == FILE_QUERY:
            body = [*insert(query, probe_columns(engine, query, source), folder), "SELECT * FROM sink"]
        result = engine.result(setup + preamble(query, source) + body, source.timeout)
    return Answer(columns_of(result), Counter(result.table()))


def reference(flink: FlinkEngine, query: str, source: Input) -> Answer:
    """Flink's answer with one reader of one file, where nothing depends on timing."""
    source, setup = replace(source, readers=1), settings(REFERENCE_SETTINGS.get(query, {}))
    key = digest(FLINK_VERSION, *setup, preamble(query, source), select(query), FILE_SINK)
    path = source.folder.with_name("answers") / f"{query}-{key}.json"
    if not path.exists():
        fresh = answer(flink, query, source, setup)
        with draft_of(path) as draft:
            draft.write_text(json.dumps([fresh.columns, list(fresh.rows.elements())]), encoding="utf-8")
    columns, rows = json.loads(path.read_text(encoding="utf-8"))
    return Answer([(name, kind) for name, kind in columns], Counter(map(tuple, rows)))


def difference(got: Answer, wanted: Answer) -> str | None:
    if not wanted.rows:
        return "Flink's answer is empty, which proves nothing: use more events"
    if got.columns != wanted.columns:
        return f"columns {got.columns}, expected {wanted.columns}"
    wrong = {"missing": wanted.rows - got.rows, "extra": got.rows - wanted.rows}
    return "; ".join(f"{rows.total()} {word}, such as {brief(list(next(iter(rows))))}"
                     for word, rows in wrong.items() if rows) or None


def verify(options: argparse.Namespace, source: Input, cleanup: ExitStack) -> bool:
    millrace, flink = MillraceEngine(options.millrace), FlinkEngine()
    cleanup.callback(flink.close)
    passed = failed = 0
    for query in options.queries:
        if query == CLOCK_QUERY:
            print(f"{query:<4} skipped: its result depends on the clock", flush=True)
            continue
        blamed = "Flink"
        try:
            wanted = reference(flink, query, source)
            blamed = "Millrace"
            fault = difference(answer(millrace, query, source, []), wanted)
        except (SqlError, EngineFault) as error:
            fault = f"{blamed}: {brief(error)}"
        print(f"{query:<4}", f"FAILED: {fault}" if fault else f"ok, {wanted.rows.total()} rows", flush=True)
        passed, failed = passed + (not fault), failed + bool(fault)
    print(f"{passed} passed, {failed} failed")
    return passed > 0 and failed == 0


def timed_script(engine: Engine, query: str, source: Input, columns: Columns, folder: Path) -> list[str]:
    return settings(checkpoints(engine, folder)) + preamble(query, source) + insert(query, columns, folder)


def print_script(options: argparse.Namespace, source: Input, _: ExitStack) -> bool:
    millrace = MillraceEngine(options.millrace)
    for query in options.queries:
        script = timed_script(millrace, query, source, probe_columns(millrace, query, source), options.folder.resolve())
        print(script_text(script), end="")
    return True


def measure(engine: Engine, query: str, source: Input, runs: int) -> Timing:
    """The fastest of `runs` runs of each of the engine's variants."""
    columns = probe_columns(engine, query, source)

    def once(source: Input, tuning: Settings) -> Timing:
        with scratch() as folder:
            script = timed_script(engine, query, source, columns, folder)
            return engine.timing(settings(tuning) + script, source.timeout)

    timings = []
    tunings = {name: tuning for name, tuning, queries in FLINK_VARIANTS if query in queries}
    for variant, tuning in engine.variants(tunings).items():
        if isinstance(engine, FlinkEngine):
            once(replace(source, events=min(source.events, WARM_UP_EVENTS)), tuning)
        timings += [replace(once(source, tuning), variant=variant) for _ in range(runs)]
    return min(timings, key=lambda timing: timing.seconds)


def print_row(query: str, *cells: str, note: str = "") -> None:
    print(f"{query:<5}{''.join(f'{cell:>16}' for cell in cells)}  {note}".rstrip(), flush=True)


def bench(options: argparse.Namespace, source: Input, cleanup: ExitStack) -> bool:
    engines: dict[str, Engine] = {}
    if options.engine != "millrace":
        engines["flink"] = flink = FlinkEngine(jvm_options(source.events), options.flink_state)
        cleanup.callback(flink.close)
    if options.engine != "flink":
        engines["millrace"] = MillraceEngine(options.millrace)
    both = len(engines) == 2

    def speed(timing: Timing | None) -> tuple[str, str]:
        return (f"{source.events / timing.seconds:,.0f}", f"{timing.cpu_seconds:.2f}") if timing else ("-", "-")

    print(f"{source.events:,} events, {source.format}, seed {source.seed}, parallelism {PARALLELISM}"
          + f", Flink {FLINK_VERSION} with {options.flink_state} state" * ("flink" in engines))
    print_row("query", "Flink events/s", "Flink CPU s", "Millrace ev/s", "Millrace CPU s", "wall ratio", "Millrace MiB")
    timings: dict[str, dict[str, Timing]] = {}
    failures: dict[str, str] = {}
    scores: dict[str, float] = {}  # The wall ratio, or with one engine its events a second.
    for query in options.queries:
        row = timings[query] = {}
        faults = []
        for name, engine in engines.items():
            try:
                row[name] = measure(engine, query, source, options.runs)
            except (SqlError, EngineFault) as error:
                faults.append(f"{name}: {brief(error)}")
        if faults:
            failures[query] = "; ".join(faults)
            note = f"FAILED: {failures[query]}"
        elif query == BATCH_QUERY:
            note = "batch mode, not in the mean"
        else:
            note = row["flink"].variant if "flink" in row else ""
            scores[query] = (row["flink"].seconds / row["millrace"].seconds if both
                             else source.events / row[options.engine].seconds)
        print_row(query, *speed(row.get("flink")), *speed(row.get("millrace")),
                  f"{scores[query]:.2f}x" if both and query in scores else "-",
                  f"{row['millrace'].peak_rss_mib:,.0f}" if "millrace" in row else "-", note=note)

    if peaks := [row["flink"].peak_rss_mib for row in timings.values() if "flink" in row]:
        print(f"Flink's JVM peaked at {max(peaks):,.0f} MiB resident, with its whole heap touched at start")
    mean = geometric_mean(scores.values()) if scores else None
    worst = min(scores, key=lambda query: scores[query], default=None)
    too_slow = options.min_ratio is not None and (mean is None or mean < options.min_ratio)
    show = ("{:.2f}x" if both else "{:,.0f} events/s").format
    print((f"geometric mean {show(mean)} over {len(scores)} queries, worst {worst} at {show(scores[worst])}"
           if worst else "no geometric mean")
          + f"; {len(failures)} failed" * bool(failures) + f"; under the required {options.min_ratio}x" * too_slow)
    if options.json:
        report = {**asdict(source), "flink_version": FLINK_VERSION, "flink_state": options.flink_state,
                  "runs": options.runs, "score": "wall ratio" if both else "events/s", "geometric_mean": mean,
                  "worst": worst, "scores": scores, "failures": failures,
                  "timings": {query: {name: asdict(t) for name, t in row.items()} for query, row in timings.items()}}
        options.json.parent.mkdir(parents=True, exist_ok=True)
        options.json.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    return not failures and not too_slow


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/nexmark/run", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    verifying = commands.add_parser("verify", help="compare Millrace's results with Flink's")
    benching = commands.add_parser("bench", help="time the engines")
    printing = commands.add_parser("script", help="print the script that bench gives Millrace, for a profiler")
    printing.add_argument("queries", nargs=1, metavar="qN")
    printing.add_argument("folder", type=Path, help="for the script's checkpoints and files")
    for command in (verifying, benching):
        command.add_argument("queries", nargs="*", metavar="qN", help="q0 to q22; by default all")
    for command, events in ((verifying, 100_000), (benching, 5_000_000), (printing, 5_000_000)):
        command.add_argument("--events", type=positive, default=events, help="default: %(default)s")
        command.add_argument("--seed", type=int, default=1)
        command.add_argument("--format", choices=("json", "csv"), default="json")
        command.add_argument("--millrace", type=Path, default=Path("build/release/bin/millrace"), metavar="PATH")
    benching.add_argument("--engine", choices=("both", "flink", "millrace"), default="both")
    benching.add_argument("--flink-state", choices=("hashmap", "rocksdb"), default="hashmap")
    benching.add_argument("--runs", type=positive, default=1, help="keep each engine's fastest of this many runs")
    benching.add_argument("--min-ratio", type=float, metavar="X", help="fail if the geometric mean is under X")
    benching.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to FILE")
    options = parser.parse_args()
    options.queries = list(dict.fromkeys(options.queries)) or QUERIES
    if unknown := [query for query in options.queries if query not in QUERIES]:
        parser.error(f"no such query: {' '.join(unknown)}")
    if options.command == "bench" and options.min_ratio is not None and options.engine != "both":
        parser.error("--min-ratio needs both engines")
    return options


def main() -> int:
    options = parse_options()
    command = {"verify": verify, "bench": bench, "script": print_script}[options.command]
    with ExitStack() as cleanup:
        passed = command(options, Input(options.format, options.events, options.seed), cleanup)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
