"""A Millrace cluster of real processes on loopback."""

from __future__ import annotations

import json
import os
import re
import secrets
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def wait_until(what: str, holds: Callable[[], object], pause: float = 0.005, timeout: float = 120) -> None:
    deadline = time.monotonic() + timeout
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(pause)


class Daemon:
    """One process. It notes when each piece of its standard output arrives, which is where `print` sinks write."""

    def __init__(self, command: list[str], log: Path, output_times: list[float]):
        self.log = log
        with open(log, "w", encoding="utf-8") as errors:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, stdin=subprocess.DEVNULL)
        threading.Thread(target=self._follow, args=(output_times,), daemon=True).start()

    def _follow(self, times: list[float]) -> None:
        assert self.process.stdout is not None
        while os.read(self.process.stdout.fileno(), 1 << 16):
            times.append(time.monotonic())

    def await_log(self, pattern: str) -> re.Match[str]:
        wait_until(f"a daemon logs '{pattern}'", lambda: re.search(pattern, self.log.read_text()))
        found = re.search(pattern, self.log.read_text())
        assert found is not None
        return found

    def kill(self) -> None:
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def _status(self, field: str) -> int:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().partition(f"{field}:")[2].split()[0])

    def rss_mib(self) -> float:
        return self._status("VmRSS") / 1024

    def threads(self) -> int:
        return self._status("Threads")

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def cpu_seconds(self) -> float:
        return time.clock_gettime((~self.process.pid << 3) | 2)  # The id of a process's CPU clock.


class Cluster:
    def __init__(self, binary: Path, workers: int, slots: int = 1):
        os.environ.setdefault("MILLRACE_TOKEN", secrets.token_hex(16))
        self.binary = str(binary.resolve())
        self._folder = tempfile.TemporaryDirectory(prefix="millrace-bench-")
        self.folder = Path(self._folder.name)
        self.output_times: list[float] = []
        self.workers: list[Daemon] = []
        self._started: list[Daemon] = []
        self.address = "127.0.0.1:0"
        self.job_manager = self.start_job_manager()
        for _ in range(workers):
            self.add_worker(slots)

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
        for daemon in self._started:
            daemon.kill()
        self._folder.cleanup()

    def _start(self, role: str, name: str, *flags: str) -> Daemon:
        command = [self.binary, role, "--data-dir", str(self.folder / "daemons" / name), "--http-port", "0", *flags]
        self._started.append(Daemon(command, self.folder / f"{name}.log", self.output_times))
        return self._started[-1]

    def start_job_manager(self) -> Daemon:
        """Also after a kill, on the same folder and port."""
        self.job_manager = self._start("jobmanager", "jobmanager", "--rpc-port", self.address.rpartition(":")[2])
        self.address = self.job_manager.await_log(r"listens on (\S+) for RPC")[1]
        return self.job_manager

    def add_worker(self, slots: int = 1, name: str = "") -> Daemon:
        worker = self._start("taskmanager", name or f"worker-{len(self._started)}", "--jobmanager", self.address,
                             "--slots", str(slots))
        worker.await_log("registered with")
        self.workers.append(worker)
        return worker

    def run(self, *arguments: str) -> str:
        done = subprocess.run([self.binary, *arguments, "--cluster", self.address], capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout

    def submit(self, script: str, *arguments: str) -> str:
        return self.run("sql", *arguments, "-e", script).split()[-1]

    def status(self, job: str) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self.run("status", job, "--json"))
        return status

    def await_checkpoints(self, job: str, count: int) -> dict[str, Any]:
        wanted = int(self.status(job)["completed_checkpoints"]) + count
        wait_until("checkpoints complete", lambda: int(self.status(job)["completed_checkpoints"]) >= wanted, 0.25)
        return self.status(job)
