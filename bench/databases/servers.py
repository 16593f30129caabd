"""Database servers on loopback, in temporary folders, with their makers' durability."""

from __future__ import annotations

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.harness.timing import scratch


@dataclass(frozen=True)
class Server:
    port: int
    client: list[str]  # A statement follows it.

    def ask(self, statement: str) -> str:
        return subprocess.check_output([*self.client, statement], text=True).strip()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def postgres_program(name: str) -> str:
    return str(Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip(), name))


def postgres_client(name: str, port: int) -> list[str]:
    return [postgres_program(name), "--host=127.0.0.1", f"--port={port}", "--username=bench"]


@contextmanager
def serving(command: list[str], server: Server, folder: Path, stop: signal.Signals) -> Iterator[Server]:
    with open(folder / "log", "w") as log, subprocess.Popen(command, stderr=log, cwd="/") as process:
        try:
            while subprocess.run([*server.client, "SELECT 1"], capture_output=True).returncode != 0:
                if process.poll() is not None:
                    sys.exit((folder / "log").read_text())
                time.sleep(0.05)
            yield server
        finally:
            process.send_signal(stop)


@contextmanager
def postgres() -> Iterator[Server]:
    with scratch() as folder:
        owner = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            owner = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=QUIT"]
        subprocess.run([*owner, postgres_program("initdb"), "--no-sync", "--encoding=UTF8", "--locale=C",
                        "--username=bench", "--auth=trust", f"{folder}/data"], check=True, capture_output=True, cwd="/")
        port = free_port()
        command = [*owner, postgres_program("postgres"), "-D", f"{folder}/data", f"--port={port}",
                   "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--wal_level=logical",
                   "--shared_buffers=1GB", "--max_wal_size=8GB", "--autovacuum=off"]
        client = [*postgres_client("psql", port), "--dbname=postgres", "--no-psqlrc", "-qAt", "--command"]
        with serving(command, Server(port, client), folder, signal.SIGQUIT) as server:
            yield server


@contextmanager
def mariadb() -> Iterator[Server]:
    with scratch() as folder:
        flags = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        subprocess.run(["mariadb-install-db", *flags, "--skip-test-db"], check=True, capture_output=True)
        (folder / "init.sql").write_text("CREATE USER bench;\nGRANT ALL ON *.* TO bench;\nCREATE DATABASE bench;\n")
        port = free_port()
        command = ["/usr/sbin/mariadbd", *flags, f"--port={port}", "--bind-address=127.0.0.1",
                   f"--socket={folder}/socket", f"--init-file={folder}/init.sql", "--character-set-server=utf8mb4",
                   "--log-bin=binlog", "--binlog-format=ROW", "--binlog-row-metadata=FULL"]
        client = ["mariadb", "--no-defaults", "--host=127.0.0.1", f"--port={port}", "--user=bench", "--database=bench",
                  "--delimiter=//", "--skip-column-names", "--execute"]
        with serving(command, Server(port, client), folder, signal.SIGKILL) as server:
            yield server
