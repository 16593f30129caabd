"""tail, http, websocket and webhook, each beside a baseline that moves the same bytes."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench.harness.timing import BLACKHOLE, MillraceEngine, scratch, script_text
from bench.kafka.main import COLUMNS, MILLRACE, bids

PAGE_ROWS, PAGES = 1000, 2000
ROWS = PAGE_ROWS * PAGES
LINES = bids(PAGE_ROWS).encode().splitlines()
LAST = b'{"auction":-1}'
ENGINE = MillraceEngine(MILLRACE, ("-D", "parallelism.default=1"))


class Service(BaseHTTPRequestHandler):
    """/N is a page, /feed a WebSocket, and a POST is discarded."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    page = b"[" + b",".join(LINES) + b"]"

    def log_message(self, *_: object) -> None:
        pass

    def answer(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        if self.path != "/feed":
            following = int(self.path[1:]) + 1
            return self.answer(200, self.page, {"Link": f"</{following}>; rel=next"} if following < PAGES else {})
        key = self.headers.get("Sec-WebSocket-Key", "") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.answer(101, b"", {"Sec-WebSocket-Accept": base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()})
        frames = b"".join(b"\x81\x7e" + len(line).to_bytes(2, "big") + line for line in LINES)
        for _ in range(PAGES):
            self.wfile.write(frames)
        self.wfile.write(bytes([0x81, len(LAST)]) + LAST)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(200, b"", {})


def table(name: str, connector: str, options: str) -> str:
    return f"CREATE TABLE {name} ({COLUMNS}) WITH ('connector' = '{connector}', 'format' = 'json', {options})"


@contextmanager
def running(*script: str, data_dir: Path | None = None) -> Iterator[subprocess.Popen[bytes]]:
    command = [str(MILLRACE), "sql", "-D", "parallelism.default=1", "--output", "json", "-e", script_text([*script])]
    with subprocess.Popen(command + (["--data-dir", str(data_dir)] if data_dir else []), stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as job:
        try:
            yield job
        finally:
            job.kill()


def until_last_row(connector: str, options: str) -> float:
    start = time.perf_counter()
    with running(table("t", connector, options), "SELECT * FROM t WHERE auction < 0") as job:
        assert job.stdout is not None and b"-1" in job.stdout.readline(), f"{connector} has failed"
        return time.perf_counter() - start


def seconds_of(*command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def bare_feed(port: int) -> float:
    start = time.perf_counter()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"GET /feed HTTP/1.0\r\n\r\n")
        while connection.recv(1 << 16):
            pass
    return time.perf_counter() - start


async def post_all(port: int, body: bytes, status: bytes, senders: int, each: int) -> float:
    async def send() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(each):
            writer.write(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.split()[1] == status, head
            await reader.readexactly(int(head.partition(b"Content-Length:")[2].split()[0]))
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(send() for _ in range(senders)))
    return time.perf_counter() - start


def report(name: str, count: int, seconds: float, baseline: str, baseline_seconds: float) -> None:
    print(f"{name:<12}{count / seconds:>12,.0f} a second, {baseline_seconds / seconds:>5.0%} of {baseline}", flush=True)


def webhook(folder: Path) -> None:
    senders, each = 256, 100
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with running(table("t", "webhook", f"'port' = '{port}'"), f"CREATE TABLE sink ({COLUMNS}) {BLACKHOLE}",
                 "INSERT INTO sink SELECT * FROM t", data_dir=folder / "data") as job:
        while job.poll() is None and f":{port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text():
            time.sleep(0.01)
        report("webhook", senders * each, asyncio.run(post_all(port, LINES[0], b"200", senders, each)),
               f"the same {senders} senders being refused, with no journal",
               asyncio.run(post_all(port, b"?", b"400", senders, each)))


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"127.0.0.1:{server.server_port}"
    curl = ("curl", "--silent", "--fail", "--noproxy", "*")
    with scratch() as folder:
        (folder / "bids.log").write_bytes(b"".join(line + b"\n" for line in LINES) * PAGES + LAST + b"\n")
        (folder / "page").write_bytes(Service.page)
        path = f"'path' = '{folder}/bids.log'"
        report("tail", ROWS, until_last_row("tail", path), "filesystem", until_last_row("filesystem", path))
        read = [table("t", "http", f"'url' = 'http://{address}/0', 'paging' = 'link'"),
                f"CREATE TABLE sink ({COLUMNS}) {BLACKHOLE}", "INSERT INTO sink SELECT * FROM t"]
        report("http source", ROWS, ENGINE.timing(read, 60).seconds, "curl discarding the pages",
               seconds_of(*curl, f"http://{address}/[0-{PAGES - 1}]"))
        write = [table("t", "filesystem", path),
                 table("sink", "http", f"'url' = 'http://{address}/', 'sink.batch.max-rows' = '{PAGE_ROWS}'"),
                 "INSERT INTO sink SELECT * FROM t"]
        report("http sink", ROWS, ENGINE.timing(write, 60).seconds, "curl posting ready bodies",
               seconds_of(*curl, "--data-binary", f"@{folder}/page", f"http://{address}/[1-{PAGES}]"))
        report("websocket", ROWS, until_last_row("websocket", f"'url' = 'ws://{address}/feed'"),
               "a loop that discards the bytes", bare_feed(server.server_port))
        webhook(folder)


if __name__ == "__main__":
    main()
