"""Runs a script on either engine, and times it."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bench.harness.engines import EngineFault, Flink, Result, SqlError, run_millrace

PARALLELISM = 2
BATCH_MODE = "SET 'execution.runtime-mode' = 'batch'"
BLACKHOLE = "WITH ('connector' = 'blackhole')"
MINI_BATCH = {"table.exec.mini-batch.enabled": "true", "table.exec.mini-batch.allow-latency": "2 s",
              "table.exec.mini-batch.size": "50000"}

Settings = dict[str, str]
Columns = list[tuple[str, str]]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="millrace-bench-") as name:
        yield Path(name)


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """A path to fill, which becomes `target` only once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=target.parent) as name:
        yield Path(name, target.name)
        if not target.exists():
            Path(name, target.name).rename(target)


def settings(values: Settings) -> list[str]:
    return [f"SET '{key}' = '{value}'" for key, value in values.items()]


def script_text(statements: list[str]) -> str:
    return "".join(f"{statement};\n" for statement in statements)


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_rss_mib: float
    variant: str = ""


def for_flink(statement: str) -> str:
    """Flink can look up rows in a file only under its older option names."""
    if statement.startswith("CREATE TABLE side_input"):
        for new, old in (("connector", "connector.type"), ("path", "connector.path"), ("format", "format.type")):
            statement = statement.replace(f"'{new}'", f"'{old}'")
    return statement


class FlinkEngine:
    """One JVM, started on first use and again after a failure."""

    checkpoint_interval = "10 s"

    def __init__(self, jvm_options: tuple[str, ...] | None = None, state: str = "hashmap"):
        self._jvm_options = jvm_options
        self._state = state
        self._flink: Flink | None = None
        self._running = ExitStack()

    def close(self) -> None:
        self._running.close()
        self._flink = None

    @contextmanager
    def _session(self, statements: list[str], timeout: float) -> Iterator[Flink]:
        if self._flink is None:
            self._flink = self._running.enter_context(Flink(self._jvm_options) if self._jvm_options else Flink())
        try:
            self._flink.reset("batch" if BATCH_MODE in statements else "streaming")  # SET alone cannot switch it.
            for statement in statements:
                self._flink.execute(for_flink(statement), timeout)
            yield self._flink
        except (SqlError, EngineFault):
            self.close()
            raise

    def variants(self, tunings: dict[str, Settings]) -> dict[str, Settings]:
        """The settings to time: the usual ones, and those with each of `tunings`."""
        values = {"pipeline.object-reuse": "true", "state.backend.type": self._state,
                  "execution.checkpointing.checkpoints-after-tasks-finish.enabled": "false"}
        if self._state == "rocksdb":
            values |= {"execution.checkpointing.incremental": "true",
                       "state.backend.rocksdb.memory.fixed-per-slot": "1 gb"}
        return {"": values} | {name: values | extra for name, extra in tunings.items()}

    def result(self, script: list[str], timeout: float) -> Result:
        with self._session(script[:-1], timeout) as flink:
            return flink.query(script[-1], timeout)

    def timing(self, script: list[str], timeout: float) -> Timing:
        def cpu_seconds(pid: int) -> float:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        with self._session(script[:-1], timeout) as flink:
            before = cpu_seconds(flink.pid)
            seconds = flink.execute(script[-1], timeout)
            peak_kib = Path(f"/proc/{flink.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            return Timing(seconds, cpu_seconds(flink.pid) - before, int(peak_kib) / 1024)

    def script_timing(self, script: list[str], timeout: float) -> Timing:
        """Of every statement, planning included."""
        with self._session([], timeout):
            start = time.perf_counter()
            last = self.timing(script, timeout)
            return replace(last, seconds=time.perf_counter() - start)


class MillraceEngine:
    """One process for each script."""

    checkpoint_interval = "500 ms"  # At 20 times Flink's speed, as many events for each checkpoint.

    def __init__(self, binary: Path, arguments: tuple[str, ...] = ()):
        if not binary.is_file() or not os.access(binary, os.X_OK):
            sys.exit(f"{binary} is not built")
        self._binary = binary.resolve()
        self._arguments = arguments

    def with_arguments(self, *arguments: str) -> MillraceEngine:
        return MillraceEngine(self._binary, self._arguments + arguments)

    def variants(self, tunings: dict[str, Settings]) -> dict[str, Settings]:
        return {"": {}}

    def result(self, script: list[str], timeout: float) -> Result:
        with scratch() as folder:
            result = run_millrace(self._binary, script, folder, timeout)
        if result is None:
            raise EngineFault("printed no result")
        return result

    def timing(self, script: list[str], timeout: float) -> Timing:
        with scratch() as folder, open(folder / "stderr", "w+", encoding="utf-8", errors="replace") as stderr:
            (folder / "script.sql").write_text(script_text(script), encoding="utf-8")
            start = time.perf_counter()
            process = subprocess.Popen([self._binary, "sql", *self._arguments, "-f", "script.sql"], cwd=folder,
                                       stderr=stderr, env={**os.environ, "TZ": "UTC"}, stdin=subprocess.DEVNULL,
                                       stdout=subprocess.DEVNULL)
            watchdog = threading.Timer(timeout, process.kill)
            watchdog.daemon = True
            watchdog.start()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            watchdog.cancel()
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                stderr.seek(0)
                raise EngineFault(f"no answer in {timeout:.0f} s" if seconds >= timeout
                                  else f"exit status {process.returncode}: {stderr.read()[-300:]}")
        return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

    script_timing = timing


Engine = FlinkEngine | MillraceEngine


def checkpoints(engine: Engine, folder: Path) -> Settings:
    return {"execution.checkpointing.interval": engine.checkpoint_interval,
            "execution.checkpointing.dir": (folder / "checkpoints").as_uri()}


def columns_of(result: Result) -> Columns:
    """Names and types, without nullability, time-attribute marks and string lengths."""
    def plain(name: str) -> str:
        return re.sub(r"\b(VAR)?CHAR\(\d+\)", "STRING", re.sub(r" NOT NULL| \*(ROWTIME|PROCTIME)\*", "", name))
    return [(column["name"], plain(column["type"])) for column in result.columns]


def create_sink(columns: Columns, options: str, table: str = "sink") -> str:
    schema = ", ".join(f"`{name}` {kind}" for name, kind in columns)
    return f"CREATE TABLE {table} ({schema}) {options}"


def brief(message: object) -> str:
    return " ".join(str(message).split())[:300]


def jvm_options(events: int) -> tuple[str, ...]:
    """Full JIT, the throughput collector, and a ready heap of 2.5 KiB an event, up to half of the memory."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    heap_mib = min(max(events * 2560, 3 << 30), memory // 2, 31 << 30) >> 20
    return (f"-Xms{heap_mib}m", f"-Xmx{heap_mib}m", "-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages",
            "-XX:+UseParallelGC", "-XX:ReservedCodeCacheSize=512m", "-XX:MetaspaceSize=1g")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
