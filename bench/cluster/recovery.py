"""How long a job's output pauses for a failure or a rescale, and how checkpoints fare under backpressure."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from bench.cluster.figures import Figures, probes
from bench.harness.cluster import Cluster, wait_until

STATE_BYTES = 100_000_000


def counting_job(keys: int) -> str:
    """A count for each key, of which a thousandth is printed."""
    return f"""
        SET 'parallelism.default' = '2';
        SET 'execution.checkpointing.interval' = '1 s';
        CREATE TABLE events (k BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '500000',
          'fields.k.min' = '1', 'fields.k.max' = '{keys}');
        CREATE TABLE seen (k BIGINT, n BIGINT, highest BIGINT) WITH ('connector' = 'print');
        INSERT INTO seen SELECT * FROM (SELECT k, COUNT(*) AS n, MAX(k) AS highest FROM events GROUP BY k)
        WHERE MOD(highest + n, 1000) = 0"""


def pause_around(cluster: Cluster, job: str, action: Callable[[], object]) -> float:
    """The longest silence of the sink, from the action until two more checkpoints have completed."""
    cluster.await_checkpoints(job, 1)
    start = time.monotonic()
    action()
    time.sleep(3)
    cluster.await_checkpoints(job, 1)
    times = [start, *sorted(moment for moment in cluster.output_times if moment > start)]
    return max(later - earlier for earlier, later in zip(times, times[1:]))


def recovery(binary: Path, figures: Figures) -> None:
    with Cluster(binary, workers=3) as cluster:
        job = cluster.submit(counting_job(keys=10_000))
        pause = pause_around(cluster, job, lambda: cluster.run("rescale", job, "3"))
        figures.at_most("pause of a rescale, little state", pause * 1000, 100, "ms")

    with Cluster(binary, workers=3) as cluster:
        job = cluster.submit(counting_job(keys=2_500_000))

        def state_bytes() -> int:
            return sum(
                int(node["metrics"]["state_bytes"]) for node in cluster.status(job)["nodes"] if "metrics" in node
            )

        def restart_job_manager() -> None:
            cluster.job_manager.kill()
            cluster.start_job_manager()

        wait_until("the state has grown", lambda: state_bytes() >= STATE_BYTES, 0.25)
        figures.show("state", state_bytes() / 1e6, "MB")
        busy = next(worker for worker in cluster.workers if "starting attempt" in worker.log.read_text())
        figures.at_most("pause after a worker's SIGKILL", pause_around(cluster, job, busy.kill) * 1000, 1000, "ms")
        figures.at_most(
            "pause after a JobManager's SIGKILL and restart",
            pause_around(cluster, job, restart_job_manager) * 1000,
            3000,
            "ms",
        )
        cluster.add_worker()
        figures.at_most(
            "pause of a rescale",
            pause_around(cluster, job, lambda: cluster.run("rescale", job, "3")) * 1000,
            1000,
            "ms",
        )
        figures.show("state at the end", state_bytes() / 1e6, "MB")


def backpressure(binary: Path, figures: Figures) -> None:
    with Cluster(binary, workers=2) as cluster:
        job = cluster.submit(
            """
            SET 'execution.checkpointing.interval' = '1 s';
            CREATE TABLE events (k INT, t AS PROCTIME()) WITH ('connector' = 'datagen', 'rows-per-second' = '100000',
              'fields.k.min' = '1', 'fields.k.max' = '1000');
            CREATE TABLE slow (k INT, n BIGINT) WITH ('connector' = 'slow', 'rows-per-second' = '500');
            INSERT INTO slow SELECT k, COUNT(*) OVER (PARTITION BY k ORDER BY t) FROM events""",
            "-j",
            str(probes(cluster.folder)),
        )
        durations = [int(checkpoint["duration_ms"]) for checkpoint in cluster.await_checkpoints(job, 8)["checkpoints"]]
        figures.at_most("longest checkpoint, sink 100 times slower than the source", max(durations), 2000, "ms")
