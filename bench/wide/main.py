"""Times every family of functions, format and operator on Millrace, beside Apache Flink. See ../README.md."""

from __future__ import annotations

import argparse
import json
import re
import sys
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean

from bench.harness.engines import FLINK_VERSION, EngineFault, Result, SqlError
from bench.harness.timing import (BATCH_MODE, PARALLELISM, Engine, FlinkEngine, MillraceEngine, Settings, Timing,
                                  brief, checkpoints, columns_of, create_sink, jvm_options, positive, scratch, settings)
from bench.wide.cases import CASES, Case, flink_can_run
from bench.wide.interfaces import reach_millrace
from bench.wide.tables import TABLES, Table

PROBE_ROWS, WARM_UP_ROWS = 100, 100_000


@dataclass
class Outcome:
    rows: int
    timings: dict[str, Timing] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        return self.timings["flink"].seconds / self.timings["millrace"].seconds if len(self.timings) == 2 else None


def tables_of(case: Case) -> list[Table]:
    names = set(re.findall(r"\w+", " ".join((*case.setup, case.query, *(case.copy or ())))))
    return [table for table in TABLES if table.name in names]


class Runner:
    """Runs one case. Millrace works out the columns and makes the copies for both engines."""

    def __init__(self, case: Case, options: argparse.Namespace):
        self._case = case
        self._options = options
        self._millrace = MillraceEngine(options.millrace)
        self.rows = max(round(options.rows * case.scale), PROBE_ROWS)
        probed = case.copy[0] if case.copy else case.query
        self._columns = columns_of(self._run([*self._preamble(PROBE_ROWS), probed])) if case.sink else []

    def _run(self, script: list[str]) -> Result:
        return self._millrace.result(script, self._options.timeout)

    def _preamble(self, rows: int) -> list[str]:
        return [*[BATCH_MODE] * self._case.batch, *settings({"parallelism.default": str(PARALLELISM)}),
                *(table.declare(rows, self._options.seed) for table in tables_of(self._case)),
                *(statement.replace("{rows}", str(rows)) for statement in self._case.setup)]

    def _once(self, engine: Engine, rows: int, tuning: Settings) -> Timing:
        case, timeout = self._case, self._options.timeout
        with scratch() as folder:
            script = self._preamble(rows)
            if case.copy:
                query, place = case.copy
                script.append(create_sink(self._columns, place.format(path=folder / "copied"), "copied"))
                self._millrace.timing([*script, f"INSERT INTO copied {query}"], timeout)
            script = settings(checkpoints(engine, folder) | {"table.dml-sync": "true"} | tuning) + script
            if case.sink is None:
                return engine.script_timing([*script, case.query], timeout)
            script.append(create_sink(self._columns, case.sink.format(path=folder / "sink")))
            return engine.timing([*script, f"INSERT INTO sink {case.query}"], timeout)

    def measure(self, engine: Engine, warms_up: bool) -> Timing:
        """The fastest run of each of the engine's variants."""
        if self._case.output and isinstance(engine, MillraceEngine):
            engine = engine.with_arguments("--output", self._case.output)
        timings = []
        for variant, tuning in engine.variants(self._case.flink_tunings).items():
            if warms_up:
                self._once(engine, min(self.rows, WARM_UP_ROWS), tuning)
            timings += [replace(self._once(engine, self.rows, tuning), variant=variant)
                        for _ in range(self._options.runs)]
        return min(timings, key=lambda timing: timing.seconds)


def run_case(flink: FlinkEngine | None, case: Case, options: argparse.Namespace, warm: set[str]) -> Outcome:
    try:
        runner = Runner(case, options)
    except (SqlError, EngineFault) as error:
        return Outcome(0, failures={"millrace": brief(error)})
    outcome = Outcome(runner.rows // max((table.divisor for table in tables_of(case)[:1]), default=1))
    # Cases that differ only in their input run the same code, so Flink is warmed up for the first of them.
    family = "/".join(case.name.split("/")[:2])
    is_cold = family not in warm
    warm.add(family)
    with ExitStack() as cleanup:
        engines: dict[str, Engine] = {"flink": flink} if flink and flink_can_run(case) else {}
        if options.engine != "flink":
            engines["millrace"] = cleanup.enter_context(reach_millrace(options.millrace, case.on_cluster))
        for name, engine in engines.items():
            try:
                outcome.timings[name] = runner.measure(engine, is_cold and name == "flink")
            except (SqlError, EngineFault) as error:
                outcome.failures[name] = brief(error)
    return outcome


def print_row(name: str, *cells: str, note: str = "") -> None:
    print(f"{name:<42}{''.join(f'{cell:>12}' for cell in cells)}  {note}".rstrip(), flush=True)


def print_outcome(case: Case, outcome: Outcome) -> None:
    flink, millrace = outcome.timings.get("flink"), outcome.timings.get("millrace")
    notes = [f"FAILED on {name}: {failure}" for name, failure in outcome.failures.items()]
    print_row(case.name, f"{flink.seconds:.3f}" if flink else "-",
              *((f"{millrace.seconds:.3f}", f"{millrace.cpu_seconds * 1e9 / outcome.rows:,.0f}",
                 f"{millrace.peak_rss_mib:,.0f}") if millrace else "---"),
              f"{outcome.ratio:.1f}x" if outcome.ratio else "-",
              note="; ".join(notes) or (flink.variant if flink else ""))


def summarise(outcomes: dict[str, Outcome], min_ratio: float | None) -> bool:
    """A case that Flink alone fails has no ratio, and does not count against Millrace."""
    ratios = {name: outcome.ratio for name, outcome in outcomes.items() if outcome.ratio}
    if ratios:
        worst = min(ratios, key=lambda name: ratios[name])
        print(f"geometric mean {geometric_mean(ratios.values()):.1f}x over {len(ratios)} cases, "
              f"worst {worst} at {ratios[worst]:.1f}x")
    failed = [name for name, outcome in outcomes.items() if "millrace" in outcome.failures]
    slow = [name for name, ratio in ratios.items() if min_ratio and ratio < min_ratio]
    for label, names in (("failed", failed), (f"under {min_ratio}x", slow)):
        if names:
            print(f"{label}: {' '.join(names)}")
    return not failed and not slow and (min_ratio is None or bool(ratios))


def parse_options() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(prog="bench/wide/run", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="TEXT", help="run only the cases whose names hold one")
    parser.add_argument("--list", action="store_true", help="print the cases and their SQL, and run none")
    parser.add_argument("--rows", type=positive, default=1_000_000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--engine", choices=("both", "flink", "millrace"), default="both")
    parser.add_argument("--millrace", type=Path, default=Path("build/release/bin/millrace"), metavar="PATH")
    parser.add_argument("--runs", type=positive, default=1, help="keep each engine's fastest of this many runs")
    parser.add_argument("--timeout", type=positive, default=180, metavar="SECONDS", help="for each run")
    parser.add_argument("--min-ratio", type=float, metavar="X", help="fail if any case is under X times Flink")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to FILE")
    options = parser.parse_args()
    if unknown := [text for text in options.patterns if not any(text in case.name for case in CASES)]:
        parser.error(f"no case's name holds {' or '.join(unknown)}")
    if options.rows < PROBE_ROWS:
        parser.error(f"--rows is at least {PROBE_ROWS}")
    if options.min_ratio is not None and options.engine != "both":
        parser.error("--min-ratio needs both engines")
    return options, [case for case in CASES if any(text in case.name for text in options.patterns or [""])]


def main() -> int:
    options, cases = parse_options()
    if options.list:
        print("\n".join(f"{case.name}\t{case.query}" for case in cases))
        return 0
    outcomes: dict[str, Outcome] = {}
    warm: set[str] = set()
    with closing(FlinkEngine(jvm_options(options.rows * 3))) as flink:
        print(f"{options.rows:,} rows, seed {options.seed}, parallelism {PARALLELISM}")
        print_row("case", "Flink s", "Millrace s", "CPU ns/row", "MiB", "ratio")
        for case in cases:
            outcomes[case.name] = run_case(flink if options.engine != "millrace" else None, case, options, warm)
            print_outcome(case, outcomes[case.name])
    if options.json:
        report = {"rows": options.rows, "seed": options.seed, "flink_version": FLINK_VERSION,
                  "cases": {name: asdict(outcome) | {"ratio": outcome.ratio} for name, outcome in outcomes.items()}}
        options.json.parent.mkdir(parents=True, exist_ok=True)
        options.json.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    return 0 if summarise(outcomes, options.min_ratio) else 1


if __name__ == "__main__":
    sys.exit(main())
