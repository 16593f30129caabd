"""The ways in which users reach Millrace."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.harness.cluster import Cluster
from bench.harness.timing import PARALLELISM, MillraceEngine, Timing


class ClientOfCluster(MillraceEngine):
    def __init__(self, binary: Path, cluster: Cluster):
        super().__init__(binary, ("--cluster", cluster.address))

    def timing(self, script: list[str], timeout: float) -> Timing:
        return super().timing(temporary(script), timeout)


def temporary(script: list[str]) -> list[str]:
    """A cluster's catalog outlives the script."""
    return [statement.replace("CREATE TABLE", "CREATE TEMPORARY TABLE") for statement in script]


@contextmanager
def reach_millrace(binary: Path, on_cluster: bool) -> Iterator[MillraceEngine]:
    if not on_cluster:
        yield MillraceEngine(binary)
        return
    with Cluster(binary, workers=PARALLELISM) as cluster:
        yield ClientOfCluster(binary, cluster)
