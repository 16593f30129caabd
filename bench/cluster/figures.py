"""Prints measured figures beside their targets."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Figures:
    def __init__(self) -> None:
        self.missed = 0

    def show(self, name: str, value: float, unit: str, remark: str = "") -> None:
        print(f"  {name:<66}{value:>10,.{0 if abs(value) >= 100 else 2}f} {unit:<6}{remark}", flush=True)

    def _judge(self, name: str, value: float, unit: str, target: str, holds: bool) -> None:
        self.missed += not holds
        self.show(name, value, unit, target + ("" if holds else "  MISSED"))

    def at_most(self, name: str, value: float, limit: float, unit: str) -> None:
        self._judge(name, value, unit, f"at most {limit:g}", value <= limit)

    def at_least(self, name: str, value: float, limit: float, unit: str) -> None:
        self._judge(name, value, unit, f"at least {limit:g}", value >= limit)


def probes(folder: Path) -> Path:
    """Builds the plugin probes.cc into the folder."""
    (folder / "millrace").symlink_to(ROOT / "connectors" / "sdk")
    subprocess.run(
        [
            os.environ.get("CXX", "c++"),
            "-std=c++20",
            "-O2",
            "-shared",
            "-fPIC",
            f"-I{folder}",
            Path(__file__).with_name("probes.cc"),
            "-o",
            folder / "probes.so",
        ],
        check=True,
    )
    return folder / "probes.so"
