"""What Millrace costs when it has little to do, when it has many workers, and when it runs for long."""

from __future__ import annotations

import statistics
import subprocess
import time
from pathlib import Path

from bench.cluster.figures import Figures
from bench.harness.cluster import Cluster, Daemon

SOAK_MINUTES = 30
SOAK_JOBS = 1000


def windowed_job(rows_per_second: int, options: str = "") -> str:
    return f"""
        CREATE TEMPORARY TABLE events (k INT, t AS PROCTIME()) WITH ('connector' = 'datagen', {options}
          'rows-per-second' = '{rows_per_second}', 'fields.k.min' = '1', 'fields.k.max' = '10000');
        CREATE TEMPORARY TABLE void (k INT, n BIGINT) WITH ('connector' = 'blackhole');
        INSERT INTO void SELECT k, COUNT(*) FROM TUMBLE(TABLE events, DESCRIPTOR(t), INTERVAL '5' SECOND)
        GROUP BY window_start, window_end, k"""


def cpu_share(daemons: list[Daemon], seconds: float) -> float:
    before = sum(daemon.cpu_seconds() for daemon in daemons)
    time.sleep(seconds)
    return (sum(daemon.cpu_seconds() for daemon in daemons) - before) / seconds


def startup(binary: Path, figures: Figures) -> None:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run([binary, "sql", "-e", "SELECT 1"], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    figures.at_most(
        "millrace sql -e 'SELECT 1', median of 21", statistics.median(once() for _ in range(21)) * 1000, 100, "ms"
    )
    with Cluster(binary, workers=1, slots=2) as cluster:
        time.sleep(2)
        figures.at_most("resident memory of an idle JobManager", cluster.job_manager.rss_mib(), 50, "MiB")
        figures.at_most("resident memory of an idle TaskManager", cluster.workers[0].rss_mib(), 50, "MiB")
        cluster.submit(windowed_job(1))
        time.sleep(1)
        figures.at_most(
            "CPU of both daemons with an idle job", cpu_share([cluster.job_manager, *cluster.workers], 10) * 100, 1, "%"
        )


def many_workers(binary: Path, figures: Figures) -> None:
    workers = 16
    with Cluster(binary, workers=0) as cluster:
        alone = cluster.job_manager.rss_mib()
        for _ in range(workers):
            cluster.add_worker(slots=2)
        figures.show(
            "JobManager's memory for each of 16 workers", (cluster.job_manager.rss_mib() - alone) / workers, "MiB"
        )
        figures.show("JobManager's threads", cluster.job_manager.threads(), "")
        figures.show(
            "JobManager's CPU for each idle worker", cpu_share([cluster.job_manager], 5) / workers * 1000, "ms/s"
        )

        start = time.monotonic()
        job = cluster.submit("SET 'execution.checkpointing.interval' = '1 s';" + windowed_job(10_000))
        while cluster.status(job)["state"] != "RUNNING":
            time.sleep(0.02)
        figures.show("from submission to running, at parallelism 32", (time.monotonic() - start) * 1000, "ms")
        before = int(cluster.await_checkpoints(job, 1)["completed_checkpoints"])
        cpu_seconds = cpu_share([cluster.job_manager], 10) * 10
        status = cluster.status(job)
        figures.at_least("parallelism", status["parallelism"], 2 * workers, "")
        figures.at_most(
            "restarts and failed checkpoints", status["restarts"] + int(status["failed_checkpoints"]), 0, ""
        )
        figures.show(
            "median checkpoint", statistics.median(int(one["duration_ms"]) for one in status["checkpoints"]), "ms"
        )
        figures.show(
            "JobManager's CPU for each checkpoint, files and metrics included",
            cpu_seconds / (int(status["completed_checkpoints"]) - before) * 1000,
            "ms",
        )


def soak(binary: Path, figures: Figures) -> None:
    """A job that runs throughout, short jobs beside it, and a third worker that is killed again and again."""
    with Cluster(binary, workers=2, slots=2) as cluster:
        daemons = {
            "JobManager": cluster.job_manager,
            "first worker": cluster.workers[0],
            "second worker": cluster.workers[1],
        }
        job = cluster.submit("SET 'execution.checkpointing.interval' = '1 s';" + windowed_job(20_000))
        samples: dict[str, list[float]] = {}
        doomed = cluster.add_worker(name="doomed")
        start = time.monotonic()
        for number in range(SOAK_JOBS):
            cluster.submit("SET 'table.dml-sync' = 'true';" + windowed_job(10**6, "'number-of-rows' = '20000',"))
            time.sleep(max(0.0, start + (number + 1) * SOAK_MINUTES * 60 / SOAK_JOBS - time.monotonic()))
            if number % 10 != 9:
                continue
            disk = subprocess.run(["du", "-sk", cluster.folder / "daemons"], capture_output=True, text=True).stdout
            samples.setdefault("disk use, MiB", []).append(int(disk.split()[0]) / 1024)
            for name, daemon in daemons.items():
                for what, value in (
                    ("MiB", daemon.rss_mib()),
                    ("threads", daemon.threads()),
                    ("descriptors", daemon.descriptors()),
                ):
                    samples.setdefault(f"{name}, {what}", []).append(value)
            doomed.kill()
            doomed = cluster.add_worker(name="doomed")

        status = cluster.await_checkpoints(job, 1)
        figures.show("restarts of the long job", status["restarts"], "")
        figures.show("its checkpoints", int(status["completed_checkpoints"]), "")
        for name, values in samples.items():
            quarter = len(values) // 4
            early, late = statistics.median(values[quarter:][:quarter]), statistics.median(values[-quarter:])
            figures.at_most(
                f"{name}: last quarter, against {early:.1f} in the second", late, round(early * 1.15 + 2, 1), ""
            )
