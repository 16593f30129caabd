"""A join whose state is ten times the memory budget, with keys in no order."""

from __future__ import annotations

import base64
from contextlib import closing

from bench.cluster.figures import Figures
from bench.harness.timing import (BLACKHOLE, PARALLELISM, Engine, FlinkEngine, MillraceEngine, Timing, checkpoints,
                                  jvm_options, scratch, settings)
from bench.wide.tables import Draw, Records, Table

BUDGET_MIB = 256
PAYLOAD_BYTES = 512
ROWS = 10 * (BUDGET_MIB << 20) // (2 * PAYLOAD_BYTES)
TIMEOUT = 1800
JOINED = "FROM offers o JOIN replies r ON o.k = r.k"


def shuffled_payloads(draw: Draw, rows: int) -> Records:
    """Each key once. A payload starts with its key, so that a wrong pair shows, and the rest does not compress."""
    for row, key in enumerate(draw.sample(range(rows), rows)):
        filler = base64.b64encode(draw.randbytes((PAYLOAD_BYTES - 8) // 4 * 3)).decode()
        yield row, {"k": key, "payload": f"{key:08}{filler}"}


def tables() -> list[str]:
    return [*settings({"parallelism.default": str(PARALLELISM)}),
            *(Table(name, "k BIGINT, payload STRING", shuffled_payloads).declare(ROWS, seed)
              for seed, name in enumerate(("offers", "replies")))]


def timed_join(engine: Engine) -> Timing:
    with scratch() as folder:
        script = [*settings(checkpoints(engine, folder) | engine.variants({})[""]), *tables(),
                  f"CREATE TABLE sink (k BIGINT, offer STRING, reply STRING) {BLACKHOLE}",
                  f"INSERT INTO sink SELECT o.k, o.payload, r.payload {JOINED}"]
        return engine.timing(script, TIMEOUT)


def wrong_totals(millrace: MillraceEngine) -> int:
    """The join's totals must be those of the two tables, each read on its own."""
    def totals(query: str) -> list[str | None]:
        return list(millrace.result([*tables(), query], TIMEOUT).table()[0])

    def digest(payload: str) -> str:
        return f"SUM(CAST(HASH_CODE({payload}) AS BIGINT))"

    wanted = [str(ROWS), str(ROWS * (ROWS - 1) // 2)]
    wanted += [str(totals(f"SELECT {digest('payload')} FROM {table}")[0]) for table in ("offers", "replies")]
    got = totals("SELECT COUNT(*) FILTER (WHERE LEFT(o.payload, 8) = LEFT(r.payload, 8)), SUM(o.k), "
                 f"{digest('o.payload')}, {digest('r.payload')} {JOINED}")
    return sum(one != other for one, other in zip(got, wanted, strict=True))


def beyond_memory(millrace: MillraceEngine, with_flink: bool, figures: Figures) -> None:
    millrace = millrace.with_arguments("--memory", f"{BUDGET_MIB}m")
    figures.show("the rows that the join keeps", 2 * ROWS * PAYLOAD_BYTES / 2**20, "MiB")
    figures.at_most("wrong totals", wrong_totals(millrace), 0, "")
    ours = timed_join(millrace)
    figures.at_most(f"peak resident memory under --memory {BUDGET_MIB}m", ours.peak_rss_mib, 1.5 * BUDGET_MIB, "MiB")
    figures.show("Millrace", ours.seconds, "s")
    if with_flink:
        with closing(FlinkEngine(jvm_options(0), "rocksdb")) as flink:
            theirs = timed_join(flink)
        figures.show("Flink, with 1 GiB for each slot's RocksDB", theirs.seconds, "s")
        figures.at_least("faster than Flink", theirs.seconds / ours.seconds, 1, "times")
