"""What ten times the events do to Nexmark's time and memory."""

from __future__ import annotations

from contextlib import closing

from bench.cluster.figures import Figures
from bench.harness.engines import EngineFault, SqlError
from bench.harness.timing import Engine, FlinkEngine, MillraceEngine, Timing, checkpoints, scratch, settings
from bench.nexmark.main import Input, insert, preamble, probe_columns

SMALL, LARGE = Input("json", 1_000_000, 1), Input("json", 10_000_000, 1)
WINDOWED = ("q5", "q7", "q8", "q11")
UNBOUNDED = ("q3", "q4", "q9", "q15", "q16", "q17", "q18", "q19", "q20")
# Buffers that a short run never fills.
SLACK_MIB = 32
# Flink with a heap that is nearly enough collects garbage for a long time before it gives up.
FLINK_TIMEOUT = 120


def timed(engine: Engine, millrace: MillraceEngine, query: str, source: Input, timeout: float) -> Timing:
    with scratch() as folder:
        script = settings(checkpoints(engine, folder) | engine.variants({})[""]) + preamble(query, source)
        return engine.timing(script + insert(query, probe_columns(millrace, query, source), folder), timeout)


def faster_of_two(millrace: MillraceEngine, query: str, source: Input) -> Timing:
    """The first run may have to fetch its input from the disk."""
    runs = [timed(millrace, millrace, query, source, source.timeout) for _ in range(2)]
    return min(runs, key=lambda timing: timing.seconds)


def flink_finishes(millrace: MillraceEngine, query: str, heap_mib: int) -> bool:
    with closing(FlinkEngine((f"-Xmx{heap_mib}m", "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError"))) as flink:
        try:
            timed(flink, millrace, query, LARGE, FLINK_TIMEOUT)
        except (SqlError, EngineFault):
            return False
    return True


def growth(millrace: MillraceEngine, with_flink: bool, figures: Figures) -> None:
    for query in WINDOWED + UNBOUNDED:
        small, large = (faster_of_two(millrace, query, source) for source in (SMALL, LARGE))
        figures.at_most(f"{query}: time for {LARGE.events:,} events, over that for a tenth",
                        large.seconds / small.seconds, 12, "times")
        memory = f"{query}: peak memory, against {small.peak_rss_mib:.0f} MiB for a tenth"
        if query in WINDOWED:
            figures.at_most(memory, large.peak_rss_mib, round(small.peak_rss_mib) + SLACK_MIB, "MiB")
            continue
        figures.show(memory, large.peak_rss_mib, "MiB")
        if with_flink:
            heap_mib = round(3 * large.peak_rss_mib)
            figures.at_most(f"{query}: whether Flink finishes with a heap of {heap_mib} MiB",
                            flink_finishes(millrace, query, heap_mib), 0, "")
