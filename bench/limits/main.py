"""Times each case at a tenth of its size and at its size. Linear cost grows at most tenfold."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

from bench.harness.cluster import Cluster
from bench.harness.engines import EngineFault
from bench.harness.timing import MillraceEngine, Timing, brief, scratch
from bench.limits.cases import CASES, Case

JOBS = 200
JOB_TABLES = """SET 'parallelism.default' = '1'; SET 'execution.checkpointing.interval' = '1 s';
    CREATE TABLE t (x INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');
    CREATE TABLE o (x INT, n BIGINT) WITH ('connector' = 'blackhole');"""


def time_case(case: Case, size: int, binary: Path, timeout: float) -> Timing:
    with scratch() as folder:
        return MillraceEngine(binary, ("--output", "changelog")).timing(case.script(size, folder), timeout)


def time_jobs(count: int, binary: Path) -> Timing:
    """Until all run at once, and the last has completed three checkpoints. CPU and memory are the two daemons'."""
    with Cluster(binary, workers=1, slots=count) as cluster:
        start = time.perf_counter()
        last = cluster.submit(JOB_TABLES + "INSERT INTO o SELECT x, COUNT(*) FROM t GROUP BY x;" * count)
        cluster.await_checkpoints(last, 3)
        seconds = time.perf_counter() - start
        if cluster.run("list").count("RUNNING") != count:
            raise EngineFault("not every job runs")
        daemons = [cluster.job_manager, *cluster.workers]
        return Timing(seconds, sum(d.cpu_seconds() for d in daemons), sum(d.rss_mib() for d in daemons))


def report(name: str, size: int, tenth: Timing, whole: Timing) -> None:
    print(f"{name:22} {size:8,} {tenth.cpu_seconds:11.3f} {whole.cpu_seconds:7.3f} "
          f"{whole.cpu_seconds / tenth.cpu_seconds:7.1f} {whole.seconds:8.2f} {whole.peak_rss_mib:6.0f}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/limits/run", description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="run the cases whose names hold one of these")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "build/release/bin/millrace")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for each script")
    given = parser.parse_args()
    failures = 0
    print(f"{'case':22} {'size':>8} {'tenth CPU s':>11} {'CPU s':>7} {'growth':>7} {'seconds':>8} {'MiB':>6}")
    for case in CASES:
        if not any(name in case.name for name in given.names):
            continue
        try:
            report(case.name, case.size,
                   *(time_case(case, size, given.binary, given.timeout) for size in (case.size // 10, case.size)))
        except EngineFault as fault:
            print(f"{case.name:22} {case.size:8,} {brief(fault)}", flush=True)
            failures += 1
    if any(name in "jobs" for name in given.names):
        report("jobs", JOBS, time_jobs(JOBS // 10, given.binary), time_jobs(JOBS, given.binary))
    return min(failures, 1)


if __name__ == "__main__":
    raise SystemExit(main())
