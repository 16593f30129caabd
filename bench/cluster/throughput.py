"""What checkpoints, separate processes, parallelism and size do to Nexmark's throughput; and latency."""

from __future__ import annotations

import itertools
import statistics
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from bench.cluster.figures import Figures, probes
from bench.harness.cluster import Cluster
from bench.harness.timing import MillraceEngine, Settings, Timing, scratch, settings
from bench.nexmark.main import Input, insert, preamble, probe_columns

SOURCE = Input("json", 5_000_000, 1)
LARGE = replace(SOURCE, events=50_000_000)
QUERIES = ("q0", "q3", "q4", "q5", "q9", "q11", "q17", "q18", "q20")


def fastest(engine: MillraceEngine, query: str, source: Input, values: Settings, runs: int = 3) -> Timing:
    columns = probe_columns(engine, query, source)

    def once() -> Timing:
        with scratch() as folder:
            script = preamble(query, source) + settings(values) + insert(query, columns, folder)
            return engine.timing(
                [
                    sql.replace("CREATE TABLE", "CREATE TEMPORARY TABLE").replace(
                        "CREATE VIEW", "CREATE TEMPORARY VIEW"
                    )
                    for sql in script
                ],
                source.timeout,
            )

    return min((once() for _ in range(runs)), key=lambda timing: timing.seconds)


def processes(binary: Path, figures: Figures) -> None:
    embedded = MillraceEngine(binary)
    with Cluster(binary, workers=2) as cluster:
        remote = embedded.with_arguments("--cluster", cluster.address)
        for query in QUERIES:
            ratio = (
                fastest(embedded, query, SOURCE, {}).seconds
                / fastest(remote, query, SOURCE, {"table.dml-sync": "true"}).seconds
            )
            figures.at_least(f"{query}: two worker processes, of embedded", ratio * 100, 70, "%")


def parallelism(binary: Path, figures: Figures) -> None:
    """At parallelism 1 a job with a shuffle still has a thread for each side of it."""
    engine = MillraceEngine(binary)
    for query in QUERIES:
        ratio = (
            fastest(engine, query, replace(SOURCE, readers=1), {}).seconds / fastest(engine, query, SOURCE, {}).seconds
        )
        figures.at_least(f"{query}: parallelism 2 over parallelism 1", ratio, 1.7, "times")


def scale(binary: Path, figures: Figures) -> None:
    engine = MillraceEngine(binary)
    for query in QUERIES:
        small = fastest(engine, query, SOURCE, {"execution.checkpointing.interval": "1 s"})
        large = fastest(engine, query, LARGE, {"execution.checkpointing.interval": "1 s"}, 1)
        unchecked = fastest(engine, query, LARGE, {"execution.checkpointing.interval": "0"}, 1)
        figures.at_most(
            f"{query}: ten times the events; peak MiB {small.peak_rss_mib:.0f}, then {large.peak_rss_mib:.0f}",
            large.seconds / small.seconds,
            12,
            "times",
        )
        figures.at_least(
            f"{query}: checkpoints every second for {large.seconds:.0f} s, of none",
            unchecked.seconds / large.seconds * 100,
            80,
            "%",
        )


def quantile(counts: Counter[int], share: float) -> float:
    ordered = sorted(counts)
    running = itertools.accumulate(counts[value] for value in ordered)
    return next(value for value, below in zip(ordered, running) if below >= share * counts.total())


def latency(binary: Path, figures: Figures) -> None:
    rate, seconds = 1_000_000, 20
    with Cluster(binary, workers=2) as cluster:
        cluster.submit(
            f"""
            SET 'table.dml-sync' = 'true';
            SET 'execution.checkpointing.interval' = '1 s';
            CREATE TABLE events (id BIGINT, due BIGINT, k AS MOD(id, 10000), t AS PROCTIME())
              WITH ('connector' = 'schedule', 'rows-per-second' = '{rate}', 'rows' = '{rate * seconds}');
            CREATE TABLE arrivals (due BIGINT, n BIGINT) WITH ('connector' = 'lateness', 'folder' = '{cluster.folder}');
            INSERT INTO arrivals SELECT due, COUNT(*) OVER (PARTITION BY k ORDER BY t) FROM events""",
            "-j",
            str(probes(cluster.folder)),
        )
        counts: Counter[int] = Counter()
        for file in cluster.folder.glob("lateness-*"):
            counts.update({int(line.split()[0]): int(line.split()[1]) for line in file.read_text().splitlines()})
    figures.at_least("events that arrived", counts.total(), rate * seconds, "")
    figures.show("latency at 1,000,000 events/s, median", quantile(counts, 0.5) / 1000, "ms")
    figures.at_most("p99", quantile(counts, 0.99) / 1000, 5, "ms")
    figures.at_most("p99.99", quantile(counts, 0.9999) / 1000, 16, "ms")

    overshoots = []
    for _ in range(10_000):
        start = time.perf_counter()
        time.sleep(0.0005)
        overshoots.append((time.perf_counter() - start - 0.0005) * 1000)
    figures.show(
        "the idle machine's own jitter: a sleep's overshoot, p99", statistics.quantiles(overshoots, n=100)[-1], "ms"
    )
    figures.show("the longest of 10,000", max(overshoots), "ms")
