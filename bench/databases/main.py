"""The database connectors, each beside its baseline. The exit status is 1 if a goal is missed."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.databases.servers import Server, mariadb, postgres, postgres_client
from bench.harness.timing import BLACKHOLE, MillraceEngine, positive, scratch, script_text

MILLRACE = Path(__file__).resolve().parents[2] / "build/release/bin/millrace"
ONE_SUBTASK = ("-D", "parallelism.default=1")  # As each baseline has one connection.
ROUNDS = 3
ROWS_IN_TRANSACTION = 100
LATENCY_LOAD = 100_000
LATENCY_SECONDS = 8

STORED = "id bigint, customer int, amount decimal(12, 2), note varchar(80), placed timestamp(3)"
DECLARED = "id BIGINT, customer INT, amount DECIMAL(12, 2), note STRING, placed TIMESTAMP(3)"
KEY = ", PRIMARY KEY (id)"
VALUES = "n, n % 100000, n % 99991 / 100.0, concat('a note on the order number ', n), now()"
VOID = f"CREATE TABLE void ({DECLARED}) {BLACKHOLE}"

Results = Iterator[tuple[str, bool]]


def seconds_of(command: list[str], stdin: Path = Path("/dev/null")) -> float:
    with open(stdin) as source:
        start = time.perf_counter()
        subprocess.run(command, check=True, stdin=source, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def job_seconds(script: list[str]) -> float:
    return MillraceEngine(MILLRACE, ONE_SUBTASK).timing(script, timeout=600).seconds


def compare(name: str, rows: int, ours: Callable[[], float], baseline: str, theirs: Callable[[], float],
            goal: float | None) -> tuple[str, bool]:
    """The best of a few rounds, taken in turns."""
    rounds = [(theirs(), ours()) for _ in range(ROUNDS)]
    their_rate, our_rate = (rows / min(seconds) for seconds in zip(*rounds))
    ratio = our_rate / their_rate
    return (f"{name:<24}{our_rate:>10,.0f} rows/s, {ratio:.2f} times the {their_rate:,.0f} of {baseline}"
            + (f" (goal: {goal:g})" if goal else ""), ratio >= (goal or 0))


def jdbc(server: Server, table: str, more: str = "") -> str:
    return (f"WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1:{server.port}/postgres', "
            f"'username' = 'bench', 'table-name' = '{table}'{more})")


def create_orders(server: Server, rows: int) -> None:
    server.ask(f"CREATE TABLE orders ({STORED}{KEY}); "
               f"INSERT INTO orders SELECT {VALUES} FROM generate_series(1, {rows}) n")
    server.ask("VACUUM ANALYZE orders")


def scan(rows: int) -> Results:
    rows *= 4  # So that it lasts as long as the others.
    with postgres() as server:
        create_orders(server, rows)
        script = [f"CREATE TABLE orders ({DECLARED}) {jdbc(server, 'orders')}", VOID,
                  "INSERT INTO void SELECT * FROM orders"]
        yield compare("scan", rows, lambda: job_seconds(script),
                      "COPY TO", lambda: seconds_of([*server.client, "COPY orders TO STDOUT"]), 0.8)


def sink(rows: int) -> Results:
    with postgres() as server, scratch() as folder:
        file = folder / "orders.csv"
        file.write_text(server.ask(f"COPY (SELECT {VALUES}::timestamp(3) FROM generate_series(1, {rows}) n) "
                                   "TO STDOUT CSV") + "\n")

        def into_new_table(key: str, write: Callable[[], float]) -> float:
            server.ask(f"SET client_min_messages = error; DROP TABLE IF EXISTS copied, millrace_staged_rows; "
                       f"CREATE TABLE copied ({STORED}{key})")
            seconds = write()
            if server.ask("SELECT count(*) FROM copied") != str(rows):
                sys.exit("rows are missing")
            return seconds

        copy = [*server.client, "COPY copied FROM STDIN CSV"]
        merge = [*server.client, "CREATE TEMP TABLE t (LIKE copied); COPY t FROM STDIN CSV; INSERT INTO copied TABLE t "
                 "ON CONFLICT (id) DO UPDATE SET note = excluded.note"]
        for name, key, guarantee, goal in (("append, exactly once", "", "exactly-once", 0.7),
                                           ("append, at least once", "", "at-least-once", 0.7),
                                           ("upsert, exactly once", KEY, "exactly-once", None)):
            script = [f"CREATE TABLE file ({DECLARED}) WITH ('connector' = 'filesystem', 'path' = '{file}', "
                      "'format' = 'csv')",
                      f"CREATE TABLE copied ({DECLARED}{key and key + ' NOT ENFORCED'}) "
                      + jdbc(server, "copied", f", 'sink.delivery-guarantee' = '{guarantee}'"),
                      "INSERT INTO copied SELECT * FROM file"]
            yield compare(name, rows, lambda: into_new_table(key, lambda: job_seconds(script)),
                          "COPY FROM and ON CONFLICT" if key else "COPY FROM",
                          lambda: into_new_table(key, lambda: seconds_of(merge if key else copy, file)), goal)


def pgbench_rate(server: Server, script: str, *flags: str) -> float:
    report = subprocess.run([*postgres_client("pgbench", server.port), "--no-vacuum", "--protocol=prepared", "--file=-",
                             *flags, "postgres"], input=script + ";\n", text=True, stdout=subprocess.PIPE,
                            check=True).stdout
    return float(re.findall(r"tps = ([\d.]+)", report)[0])


def lookup(rows: int) -> Results:
    with postgres() as server:
        create_orders(server, rows)
        script = [f"CREATE TABLE orders ({DECLARED}) {jdbc(server, 'orders')}", VOID,
                  f"CREATE TABLE asks (wanted BIGINT, p AS PROCTIME()) WITH ('connector' = 'datagen', "
                  f"'rows-per-second' = '1000000000', 'number-of-rows' = '{rows}', 'fields.wanted.min' = '1', "
                  f"'fields.wanted.max' = '{rows}')",
                  "INSERT INTO void SELECT o.* FROM asks JOIN orders FOR SYSTEM_TIME AS OF p AS o ON id = wanted"]
        one_by_one = f"\\set id random(1, {rows})\nSELECT * FROM orders WHERE id = :id"
        yield compare("uncached lookups", rows, lambda: job_seconds(script), "a prepared query for each row",
                      lambda: rows / pgbench_rate(server, one_by_one, "--time=2"), 10)


@contextmanager
def running(script: list[str]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([str(MILLRACE), "sql", *ONE_SUBTASK, "-e", script_text(script)], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        try:
            yield job
        finally:
            job.kill()


def into_void_and(insert: str) -> str:
    return (f"EXECUTE STATEMENT SET BEGIN INSERT INTO void SELECT id, customer, amount, note, placed FROM orders; "
            f"{insert}; END")


def seconds_to_last_row(options: str, rows: int) -> float:
    start = time.perf_counter()
    with running([f"CREATE TABLE orders ({DECLARED}) {options}", VOID,
                  "CREATE TABLE done (id BIGINT) WITH ('connector' = 'print')",
                  into_void_and(f"INSERT INTO done SELECT id FROM orders WHERE id = {rows}")]) as job:
        if job.stdout is None or not job.stdout.readline():
            sys.exit(job.communicate()[1])
        return time.perf_counter() - start


def prepare_capture(server: Server) -> None:
    server.ask(f"CREATE TABLE orders ({STORED}{KEY}); ALTER TABLE orders REPLICA IDENTITY FULL; "
               "CREATE PUBLICATION orders FOR TABLE orders")
    server.ask("SELECT pg_create_logical_replication_slot('start', 'pgoutput')")


def from_slot(server: Server, slot: str) -> str:
    return (f"WITH ('connector' = 'postgres-cdc', 'hostname' = '127.0.0.1', 'port' = '{server.port}', "
            f"'username' = 'bench', 'database-name' = 'postgres', 'schema-name' = 'public', 'table-name' = 'orders', "
            f"'slot.name' = '{slot}', 'publication.name' = 'orders', 'scan.startup.mode' = 'committed-offset')")


def capture(rows: int) -> Results:
    with postgres() as server:
        prepare_capture(server)
        server.ask(f"DO $$ BEGIN FOR i IN 1..{rows} BY {ROWS_IN_TRANSACTION} LOOP INSERT INTO orders SELECT {VALUES} "
                   f"FROM generate_series(i, least(i + {ROWS_IN_TRANSACTION - 1}, {rows})) n; COMMIT; END LOOP; END $$")
        end = server.ask("SELECT pg_current_wal_lsn()")

        def fresh_slot() -> str:
            return server.ask(f"SELECT slot_name FROM pg_copy_logical_replication_slot('start', 's{time.time_ns()}')")

        def receive() -> float:
            return seconds_of([*postgres_client("pg_recvlogical", server.port), "--dbname=postgres", "--start",
                               f"--slot={fresh_slot()}", f"--endpos={end}", "--file=/dev/null", "--fsync-interval=0",
                               "--option=proto_version=1", "--option=publication_names=orders"])

        yield compare("postgres-cdc", rows, lambda: seconds_to_last_row(from_slot(server, fresh_slot()), rows),
                      "pg_recvlogical", receive, 0.9)


def latency(_: int) -> Results:
    """Every row is decoded. The last of each transaction is written back, where the server notes when it arrives."""
    with postgres() as server:
        prepare_capture(server)
        server.ask("CREATE TABLE probes (committed timestamptz, arrived timestamptz DEFAULT clock_timestamp()); "
                   f"CREATE SEQUENCE firsts INCREMENT {ROWS_IN_TRANSACTION}")
        insert = (f"INSERT INTO orders SELECT {VALUES} FROM nextval('firsts') f, "
                  f"generate_series(f, f + {ROWS_IN_TRANSACTION - 1}) n")
        script = [f"CREATE TABLE orders ({DECLARED}, op_ts TIMESTAMP_LTZ(3) METADATA) "
                  + from_slot(server, "start")[:-1] + ", 'scan.read-changelog-as-append-only.enabled' = 'true')", VOID,
                  "CREATE TABLE probes (committed TIMESTAMP_LTZ(3)) "
                  + jdbc(server, "probes", ", 'sink.delivery-guarantee' = 'at-least-once'"),
                  into_void_and(f"INSERT INTO probes SELECT op_ts FROM orders WHERE id % {ROWS_IN_TRANSACTION} = 0")]
        with running(script) as job:
            def catch_up() -> None:
                while server.ask(f"SELECT count(*) * {ROWS_IN_TRANSACTION} = (SELECT count(*) FROM orders) "
                                 "FROM probes") != "t":
                    if job.poll() is not None:
                        sys.exit(job.communicate()[1])

            server.ask(insert)
            catch_up()
            rate = ROWS_IN_TRANSACTION * pgbench_rate(server, insert, "--client=4", f"--time={LATENCY_SECONDS}",
                                                      f"--rate={LATENCY_LOAD // ROWS_IN_TRANSACTION}")
            catch_up()
        p50, p99 = (float(server.ask(f"SELECT 1000 * extract(epoch FROM percentile_disc({share}) WITHIN GROUP "
                                     "(ORDER BY arrived - committed)) FROM probes")) for share in (0.5, 0.99))
        yield (f"{'commit to sink':<24}p50 {p50:.0f} ms, p99 {p99:.0f} ms at {rate:,.0f} rows/s "
               f"(goal: p99 under 100 ms at {LATENCY_LOAD:,})", p99 < 100 and rate > 0.95 * LATENCY_LOAD)


def binlog(rows: int) -> Results:
    with mariadb() as server:
        count = rows // ROWS_IN_TRANSACTION
        server.ask(f"SET GLOBAL innodb_flush_log_at_trx_commit = 0 // CREATE TABLE orders ({STORED}{KEY}) // "
                   f"FOR i IN 0..{count - 1} DO INSERT INTO orders SELECT {VALUES} FROM (SELECT i * "
                   f"{ROWS_IN_TRANSACTION} + seq AS n FROM seq_1_to_{ROWS_IN_TRANSACTION}) s; END FOR")
        options = (f"WITH ('connector' = 'mysql-cdc', 'hostname' = '127.0.0.1', 'port' = '{server.port}', "
                   "'username' = 'bench', 'database-name' = 'bench', 'table-name' = 'orders', "
                   "'scan.startup.mode' = 'earliest-offset')")
        dump = ["mariadb-binlog", "--no-defaults", "--read-from-remote-server", "--host=127.0.0.1", "--user=bench",
                f"--port={server.port}", "--verbose", "--base64-output=decode-rows", "--to-last-log", "binlog.000001"]
        total = count * ROWS_IN_TRANSACTION
        yield compare("mysql-cdc", total, lambda: seconds_to_last_row(options, total),
                      "mariadb-binlog --verbose", lambda: seconds_of(dump), None)


def main() -> int:
    cases = {case.__name__: case for case in (scan, sink, lookup, capture, latency, binlog)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; all by default")
    parser.add_argument("--rows", type=positive, default=1_000_000)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    all_met = True
    for name in arguments.cases or cases:
        for line, met in cases[name](arguments.rows):
            print(line if met else f"{line}  MISSED", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
