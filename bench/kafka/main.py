"""Kafka with JSON beside kcat, on librdkafka's mock cluster. The exit status is 1 if the goal is missed."""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench.harness.timing import BLACKHOLE, MillraceEngine, Timing, positive, scratch

MILLRACE = Path(__file__).resolve().parents[2] / "build/release/bin/millrace"
COLUMNS = "auction BIGINT, bidder BIGINT, price DECIMAL(12, 2), channel STRING, url STRING, at_time TIMESTAMP(3)"
PARTITION_MESSAGES = 25_000  # The mock keeps 5 MiB of a partition.
# With its default queue kcat pauses for a second at a time, which would flatter Millrace.
KCAT_TUNINGS: list[list[str]] = [[], ["-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2000000"]]


class MockCluster:
    """One broker, on a thread of this process."""

    def __init__(self) -> None:
        self._library = library = ctypes.CDLL("librdkafka.so.1")
        for name in ("rd_kafka_conf_new", "rd_kafka_new", "rd_kafka_mock_cluster_new"):
            getattr(library, name).restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        settings = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"3", None, ctypes.c_size_t(0))
        client = ctypes.c_void_p(library.rd_kafka_new(0, settings, None, ctypes.c_size_t(0)))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(client, 1))
        self.address: str = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()

    def create_topic(self, name: str, partitions: int) -> None:
        self._library.rd_kafka_mock_topic_create(self._cluster, name.encode(), partitions, 1)


def bids(count: int) -> str:
    draw = random.Random(1)
    return "".join(json.dumps({
        "auction": draw.randrange(10**6), "bidder": draw.randrange(10**6), "price": draw.randrange(10**7) / 100,
        "channel": draw.choice(["Apple", "Google", "Facebook", "Baidu"]),
        "url": f"https://www.example.com/{draw.getrandbits(64):x}/item.htm",
        "at_time": f"2024-01-01 10:00:{number // 1000 % 60:02}.{number % 1000:03}"}, separators=(",", ":")) + "\n"
        for number in range(count))


def time_kcat(*arguments: object) -> Timing:
    start = time.perf_counter()
    process = subprocess.Popen(["kcat", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit("kcat has failed")
    return Timing(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(messages: int, rounds: int, contestants: dict[str, list[Callable[[], Timing]]]) -> list[float]:
    """Prints each one's best run, and gives its share of the first one's rate."""
    runs: dict[str, list[Timing]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, variants in contestants.items():
            runs[name] += [run() for run in variants]
    best = {name: min(timings, key=lambda timing: timing.seconds) for name, timings in runs.items()}
    baseline = next(iter(best.values())).seconds
    for name, timing in best.items():
        print(f"{name:<34}{messages / timing.seconds:>12,.0f} messages/s {baseline / timing.seconds:>6.0%}"
              f"{timing.cpu_seconds / messages * 1e9:>7.0f} CPU ns each", flush=True)
    return [baseline / timing.seconds for timing in best.values()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--partitions", type=positive, default=128)
    parser.add_argument("--rounds", type=positive, default=3)
    arguments = parser.parse_args()
    messages = arguments.partitions * PARTITION_MESSAGES
    cluster = MockCluster()
    engine = MillraceEngine(MILLRACE)
    single = engine.with_arguments("-D", "parallelism.default=1")

    def topic(name: str, options: str) -> str:
        return (f"CREATE TABLE topic ({COLUMNS}) WITH ('connector' = 'kafka', 'topic' = '{name}', 'format' = 'json', "
                f"'properties.bootstrap.servers' = '{cluster.address}', {options})")

    def consume(tuning: list[str]) -> Callable[[], Timing]:
        return lambda: time_kcat("-C", "-b", cluster.address, "-t", "in", "-c", messages, "-q", "-f", "", "-X",
                                 "fetch.wait.max.ms=10", *tuning)

    with scratch() as folder:
        lines = bids(PARTITION_MESSAGES)
        (folder / "partition.json").write_text(lines)
        (folder / "all.json").write_text(lines * arguments.partitions)
        cluster.create_topic("in", arguments.partitions)
        cluster.create_topic("out", 8)
        for partition in range(arguments.partitions):
            time_kcat("-P", "-b", cluster.address, "-t", "in", "-p", partition, "-l", folder / "partition.json")
        source = topic("in", "'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'")
        [[count]] = engine.result(["SET 'execution.runtime-mode' = 'batch'", source, "SELECT COUNT(url) FROM topic"],
                                  60).table()
        if count != str(messages):
            sys.exit(f"{count} of {messages} messages were read")

        print(f"{messages:,} messages of {len(lines) // PARTITION_MESSAGES} bytes in {arguments.partitions} partitions."
              " Times include starting.")
        read = [source, f"CREATE TABLE sink ({COLUMNS}) {BLACKHOLE}", "INSERT INTO sink SELECT * FROM topic"]
        _, share, _ = compare(messages, arguments.rounds, {
            "kcat, discarding": [consume(tuning) for tuning in KCAT_TUNINGS],
            "source, every field (goal: 80%)": [lambda: engine.timing(read, 60)],
            "source at parallelism 1": [lambda: single.timing(read, 60)]})

        def write(guarantee: str) -> Callable[[], Timing]:
            return lambda: engine.timing([
                f"CREATE TABLE file ({COLUMNS}) WITH ('connector' = 'filesystem', 'format' = 'json', "
                f"'path' = '{folder}/all.json')", topic("out", f"'sink.delivery-guarantee' = '{guarantee}'"),
                "INSERT INTO topic SELECT * FROM file"], 60)

        compare(messages, 1, {
            "kcat, sending a file's lines": [lambda: time_kcat("-P", "-b", cluster.address, "-t", "out", "-X",
                                                               "enable.idempotence=true", "-l", folder / "all.json")],
            "sink, from that file": [write("at-least-once")],
            "sink, exactly once": [write("exactly-once")]})
    return 0 if share >= 0.8 else 1


if __name__ == "__main__":
    sys.exit(main())
