"""The cost of plugins and of udp-log, each beside its goal. The exit status is 1 if one is missed."""

from __future__ import annotations

import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from bench.harness.timing import MillraceEngine, scratch, script_text

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/release"
MILLRACE = BUILD / "bin/millrace"
PYTHON_ROWS = 2_000_000


def numbers_from(*command: object) -> list[float]:
    return [float(word) for word in subprocess.check_output([str(part) for part in command], text=True).split()]


def into_blackhole(columns: str, options: str) -> list[str]:
    return [f"CREATE TABLE source ({columns}) WITH ({options})",
            f"CREATE TABLE sink ({columns}) WITH ('connector' = 'blackhole')",
            "INSERT INTO sink SELECT * FROM source"]


def cpp_plugin() -> tuple[str, bool]:
    built_in, plugin = numbers_from(BUILD / "bin/source_speed", BUILD / "bench/libcounter.so")
    return (f"C++ plugin     {plugin:,.0f} rows/s, {plugin / built_in:.1%} of the same source built in (goal: 95%)",
            plugin >= 0.95 * built_in)


def python_source() -> tuple[str, bool]:
    engine = MillraceEngine(MILLRACE, ("-j", str(ROOT / "examples/plugins/squares.py"), "-D", "parallelism.default=1"))
    script = into_blackhole("id BIGINT, square BIGINT", f"'connector' = 'squares', 'rows' = '{PYTHON_ROWS}'")
    rate = PYTHON_ROWS / engine.timing(script, timeout=60).seconds
    return f"Python source  {rate:,.0f} rows/s from one process, starting included (goal: 200,000)", rate >= 200_000


def free_port() -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def await_listener(port: int, job: subprocess.Popen[str]) -> None:
    while f":{port:04X} " not in Path("/proc/net/udp").read_text():
        if job.poll() is not None:
            sys.exit("the udp-log job has ended")
        time.sleep(0.01)


def udp_log() -> tuple[str, bool]:
    port = free_port()
    [bare] = numbers_from(BUILD / "bin/udp_load", port)
    with scratch() as folder:
        # An INSERT, so that the journal is written.
        script = [f"CREATE TABLE log (data STRING) WITH ('connector' = 'udp-log', 'host' = '127.0.0.1', "
                  f"'port' = '{port}')",
                  "CREATE TABLE total (n BIGINT) WITH ('connector' = 'print')",
                  "INSERT INTO total SELECT COUNT(data) FROM log"]
        command = [str(MILLRACE), "sql", "--data-dir", str(folder / "data"), "-e", script_text(script)]
        with open(folder / "totals", "w") as totals, subprocess.Popen(command, stdout=totals, text=True) as job:
            try:
                await_listener(port, job)
                sent, seconds = numbers_from(BUILD / "bin/udp_load", port, 0.8 * bare)
                time.sleep(1)
            finally:
                job.send_signal(signal.SIGINT)
        lost = sent - int(re.findall(r"\[(\d+)]", (folder / "totals").read_text())[-1])
    share = sent / seconds / bare
    return (f"udp-log        lost {lost:,.0f} of {sent:,.0f} at {share:.0%} of a bare loop's {bare:,.0f} a second "
            "(goal: none at 80%)", lost == 0 and share >= 0.79)


def main() -> int:
    subprocess.run(["cmake", "--build", BUILD, "--target", "counter", "source_speed", "udp_load"], check=True,
                   stdout=subprocess.DEVNULL)
    all_met = True
    for measure in (cpp_plugin, python_source, udp_log):
        line, met = measure()
        print(line if met else f"{line}  MISSED", flush=True)
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
