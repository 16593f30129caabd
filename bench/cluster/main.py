"""Measures Millrace as a cluster, each figure beside its target. See ../README.md."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from bench.cluster import footprint, recovery, throughput
from bench.cluster.figures import ROOT, Figures

USUAL = (
    footprint.startup,
    recovery.recovery,
    recovery.backpressure,
    throughput.processes,
    throughput.parallelism,
    throughput.latency,
    footprint.many_workers,
)
PARTS = {part.__name__: part for part in (*USUAL, throughput.scale, footprint.soak)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all but the last two"
    )
    parser.add_argument("--millrace", type=Path, default=ROOT / "build" / "release" / "bin" / "millrace")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    figures = Figures()
    for part in [PARTS[name] for name in options.parts] or USUAL:
        print(part.__name__, flush=True)
        part(options.millrace, figures)
    return min(figures.missed, 1)


if __name__ == "__main__":
    sys.exit(main())
