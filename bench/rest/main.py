"""Times SQL through the REST API beside the same SQL through the CLI, on one cluster."""

from __future__ import annotations

import argparse
import http.client
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.cluster.figures import ROOT, Figures
from bench.harness.cluster import Cluster

ROWS = 1_000_000
MANY_ROWS = f"""CREATE TEMPORARY TABLE t (id BIGINT, price DECIMAL(10, 2), name STRING) WITH (
  'connector' = 'datagen', 'rows-per-second' = '1000000000', 'number-of-rows' = '{ROWS}', 'fields.name.length' = '16');
  SELECT * FROM t"""


def lines_of(command: list[str]) -> int:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        lines = sum(block.count(b"\n") for block in iter(partial(os.read, process.stdout.fileno(), 1 << 20), b""))
    if process.returncode != 0:
        raise RuntimeError(f"{command[0]} has failed")
    return lines


def clients_of(cluster: Cluster) -> dict[str, Callable[[str], int]]:
    """Each runs a script, and counts the lines of the answer."""
    address = cluster.job_manager.await_log(r"and on (\S+) for HTTP")[1]
    authorization = f"Bearer {os.environ['MILLRACE_TOKEN']}"
    connection = http.client.HTTPConnection(address)
    curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--header", f"Authorization: {authorization}"]
    certificate = str(cluster.folder / "daemons/jobmanager/http/certificate.pem")

    def on_open_connection(sql: str) -> int:
        connection.request("POST", "/v1/sql", sql, {"Authorization": authorization})
        return sum(block.count(b"\n") for block in iter(partial(connection.getresponse().read, 1 << 20), b""))

    return {
        "millrace sql --output json":
            lambda sql: lines_of([cluster.binary, "sql", "--cluster", cluster.address, "--output", "json", "-e", sql]),
        "curl, HTTP": lambda sql: lines_of([*curl, "--data-binary", sql, f"http://{address}/v1/sql"]),
        "curl, HTTPS":
            lambda sql: lines_of([*curl, "--cacert", certificate, "--data-binary", sql, f"https://{address}/v1/sql"]),
        "HTTP on an open connection": on_open_connection,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millrace", type=Path, default=ROOT / "build" / "release" / "bin" / "millrace")
    with Cluster(parser.parse_args().millrace, workers=1) as cluster:
        clients = clients_of(cluster)
        for title, sql, rows, runs in (("SELECT 1", "SELECT 1", 1, 21), ("a million rows", MANY_ROWS, ROWS, 5)):
            print(f"{title}, median of {runs}")
            seconds: dict[str, list[float]] = {name: [] for name in clients}
            for _ in range(runs):
                for name, run in clients.items():
                    start = time.perf_counter()
                    lines = run(sql)
                    seconds[name].append(time.perf_counter() - start)
                    if lines < rows:
                        raise RuntimeError(f"{name} gave {lines} lines")
            for name, samples in seconds.items():
                Figures().show(name, statistics.median(samples) * 1000, "ms")


if __name__ == "__main__":
    main()
