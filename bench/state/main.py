"""Measures how Millrace's state behaves when it is large, lopsided or growing. See ../README.md."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from bench.cluster.figures import ROOT, Figures
from bench.harness.timing import MillraceEngine
from bench.state.beyond_memory import beyond_memory
from bench.state.growth import growth
from bench.state.hot_key import hot_key

PARTS = {part.__name__: part for part in (beyond_memory, hot_key, growth)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/state/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--engine", choices=("both", "millrace"), default="both")
    parser.add_argument("--millrace", type=Path, default=ROOT / "build" / "release" / "bin" / "millrace")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    figures = Figures()
    for name in options.parts or PARTS:
        print(name, flush=True)
        PARTS[name](MillraceEngine(options.millrace), options.engine == "both", figures)
    return min(figures.missed, 1)


if __name__ == "__main__":
    sys.exit(main())
