"""Measures what watching a job costs, each figure beside the same work unwatched. See ../README.md."""

from __future__ import annotations

import argparse
import contextlib
import http.client
import os
import pty
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from bench.cluster.figures import ROOT, Figures
from bench.harness.cluster import Cluster, Daemon

JOBS = 50
ROWS = 20_000_000
COUNTS = "SELECT k, COUNT(*) FROM numbers GROUP BY k"


def numbers(options: str) -> str:
    return f"""CREATE TEMPORARY TABLE numbers (k INT)
        WITH ('connector' = 'datagen', 'fields.k.min' = '1', 'fields.k.max' = '100', {options});"""


def median_ms(work: Callable[[], object], runs: int = 15) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds) * 1000


def getter(daemon: Daemon, path: str) -> Callable[[], bytes]:
    address = daemon.await_log(r"on (\S+) for HTTP")[1]

    def get() -> bytes:
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read()

    return get


def monitoring(binary: Path, figures: Figures) -> None:
    with Cluster(binary, workers=1, slots=JOBS) as cluster:
        script = f"""SET 'parallelism.default' = '1'; {numbers("'rows-per-second' = '10'")}
            CREATE TEMPORARY TABLE void (k INT, c BIGINT) WITH ('connector' = 'blackhole'); INSERT INTO void {COUNTS}"""
        jobs = [cluster.submit(script) for _ in range(JOBS)]
        cluster.await_checkpoints(jobs[-1], 1)
        for name, daemon in (("the JobManager", cluster.job_manager), ("the worker", cluster.workers[0])):
            scrape = getter(daemon, "/metrics")
            remark = f"{len(scrape().splitlines()):,} lines; /healthz: {median_ms(getter(daemon, '/healthz')):.2f} ms"
            figures.show(f"/metrics of {name}, with {JOBS} jobs", median_ms(scrape), "ms", remark)
        start_ms = median_ms(lambda: subprocess.run([binary, "--version"], capture_output=True, check=True))
        status_ms = median_ms(lambda: cluster.run("status", jobs[0]))
        figures.show("millrace status", status_ms, "ms", f"millrace --version: {start_ms:.0f} ms")


def cpu_seconds_of(command: list[str], on_terminal: bool) -> float:
    child, terminal = pty.fork()
    if child == 0:
        os.execve(command[0], command, {**os.environ, "TERM": "xterm" if on_terminal else "dumb"})
    with contextlib.suppress(OSError):  # How a terminal reports its end.
        while os.read(terminal, 1 << 16):
            pass
    os.close(terminal)
    _, status, usage = os.wait4(child, 0)
    if status != 0:
        raise RuntimeError("the query failed")
    return float(usage.ru_utime + usage.ru_stime)


def live_table(binary: Path, figures: Figures) -> None:
    source = numbers(f"'rows-per-second' = '1000000000', 'number-of-rows' = '{ROWS}'")
    command = [str(binary), "sql", "-e", source + COUNTS]
    live, plain = (min(cpu_seconds_of(command, on_terminal) for _ in range(3)) for on_terminal in (True, False))
    figures.show(f"CPU for a live table over {ROWS:,} rows", live, "s", f"the final table alone: {plain:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millrace", type=Path, default=ROOT / "build" / "release" / "bin" / "millrace")
    binary, figures = parser.parse_args().millrace, Figures()
    live_table(binary, figures)
    monitoring(binary, figures)


if __name__ == "__main__":
    main()
