"""Write a Millrace connector in Python. Millrace puts this module on the path of every script that it runs.

    from millrace_plugin import Option, Plugin

    plugin = Plugin()

    @plugin.source("counter", "Counts upwards.", columns="n BIGINT", parallel=True, bounded=True,
                   options=[Option("rows", "integer", "How many.", required=True)])
    def read(options, split, position):
        for n in range(position or split.number, options["rows"], split.count):
            yield {"n": n}, n + split.count

    plugin.run()
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TextIO

PROTOCOL = 1
MOST_ROWS = 4096
FLUSH_SECONDS = 0.005


class InvalidTable(Exception):
    """The options or columns are wrong. It fails the job, where any other exception restarts it."""


class InvalidData(Exception):
    """A record is malformed. It fails the job too."""


class Option(NamedTuple):
    """One key of the WITH clause.

    The type is string, integer, number, boolean, duration (read as milliseconds), size (bytes), enum, list or secret.
    The default is written as a user would write it.
    """

    name: str
    type: str
    description: str
    required: bool = False
    default: str | None = None
    choices: Sequence[str] = ()


class Split(NamedTuple):
    """A piece of a table that one reader reads in order. The id is unique, and the same each time it is listed."""

    id: str
    description: str = ""

    @property
    def number(self) -> int:
        """Of a numbered split: which one it is, from 0."""
        return int(self.id)

    @property
    def count(self) -> int:  # type: ignore[override]
        """Of a numbered split: how many there are."""
        return int(self.description)


class Change(NamedTuple):
    """A row that is not an insert. The op is '-U', '+U' or '-D'."""

    op: str
    row: Row


Options = dict[str, Any]
# Values by column, or the text of a message in the table's format.
Row = dict[str, Any] | str
Reader = Callable[[Options, Split, Any], Iterable[tuple[Row | Change | None, Any]]]
Finder = Callable[[Options, list[dict[str, Any]]], Iterable[Sequence[Row]]]
Lister = Callable[[Options, int], Iterable[Split]]


def _plain(value: object) -> str:
    """Spell what JSON has no type for as the json format reads it."""
    import base64
    import datetime
    import decimal
    import uuid

    if isinstance(value, (bytes, bytearray, memoryview)):
        return base64.b64encode(value).decode()
    if isinstance(value, (datetime.date, datetime.time, decimal.Decimal, uuid.UUID)):
        return str(value)
    raise InvalidData(f"a {type(value).__name__} is no SQL value")


class _Engine:
    """The other end of the standard streams."""

    def __init__(self) -> None:
        # Whatever the script or its libraries print goes to standard error, and cannot garble the protocol.
        self._out: TextIO = os.fdopen(os.dup(1), "w", encoding="ascii")
        os.dup2(2, 1)
        self._encode = json.JSONEncoder(separators=(",", ":"), default=_plain, allow_nan=False).encode

    def encode(self, value: object) -> str:
        try:
            return self._encode(value)
        except (TypeError, ValueError) as error:
            raise InvalidData(f"a value cannot be sent: {error}") from None

    def send(self, message: dict[str, Any]) -> None:
        self._out.write(self.encode(message) + "\n")
        self._out.flush()

    def fail(self, error: Exception) -> None:
        import traceback

        kind = "table" if isinstance(error, InvalidTable) else "data" if isinstance(error, InvalidData) else "other"
        place = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in place if frame.filename != __file__]
        where = f" ({os.path.basename(own[-1].filename)}:{own[-1].lineno})" if own else ""
        self.send({"error": f"{type(error).__name__}: {error}{where}" if kind == "other" else str(error), "kind": kind})


class _Batches:
    """Sends rows in batches. A thread sends those that wait, so a reader may block for as long as it likes."""

    def __init__(self, engine: _Engine, has_changes: bool) -> None:
        self._engine = engine
        self._has_changes = has_changes
        self._waiting: list[tuple[Row | Change | None, Any]] = []
        self._lock = threading.Lock()

    def send_all(self, reader: Iterable[tuple[Row | Change | None, Any]]) -> None:
        threading.Thread(target=self._send_now_and_then, daemon=True).start()
        waiting = self._waiting
        limit = 1
        try:
            for item in reader:
                waiting.append(item)
                if len(waiting) >= limit:
                    self._send()
                    limit = min(2 * limit, MOST_ROWS)
        finally:
            self._send()
        with self._lock:
            self._engine.send({"end": True})

    def _send_now_and_then(self) -> None:
        try:
            while True:
                time.sleep(FLUSH_SECONDS)
                self._send()
        except Exception as error:
            self._engine.fail(error)
            os._exit(1)

    def _send(self) -> None:
        with self._lock:
            items = self._waiting[:]
            if not items:
                return
            if not all(type(item) is tuple and len(item) == 2 for item in (items[0], items[-1])):
                raise InvalidTable("a source must yield pairs: a row, and the position after it")
            rows = [row for row, _ in items if row is not None]
            message: dict[str, Any] = {"rows": rows, "position": self._engine.encode(items[-1][1])}
            if self._has_changes:
                message["changes"] = [row.op if isinstance(row, Change) else "+I" for row in rows]
                message["rows"] = [row.row if isinstance(row, Change) else row for row in rows]
            self._engine.send(message)
            del self._waiting[:len(items)]


def _exit_with_engine() -> None:
    """Standard input closes when the read is cancelled, or its worker has died."""
    while os.read(0, 1):
        pass
    os._exit(0)


class Plugin:
    """The connectors of one script. A name may have both a source and a lookup."""

    def __init__(self) -> None:
        self._declared: dict[str, dict[str, Any]] = {}
        self._listers: dict[str, Lister] = {}
        self._readers: dict[str, Reader] = {}
        self._finders: dict[str, Finder] = {}

    def source(self, name: str, description: str, *, options: Sequence[Option] = (), columns: str = "",
               parallel: bool = False, splits: Lister | None = None, bounded: bool | str = False,
               discovery_seconds: float = 0, changes: str = "inserts",
               guarantee: str = "exactly-once") -> Callable[[Reader], Reader]:
        """Declare read(options, split, position), which yields each row with the position that follows it.

        A position is any JSON value, and None at the start. A row of None only moves the position. Neither may be
        changed once it has been yielded. There is one split; or one for each subtask if `parallel`; or those that
        splits(options, parallelism) gives, which is asked again every `discovery_seconds`. `bounded` may be the name of
        an option that ends the table where it is set and not false. `changes` is 'inserts', 'upserts' or 'all'.
        """

        def numbered(_: Options, parallelism: int) -> list[Split]:
            count = parallelism if parallel else 1
            return [Split(str(number), str(count)) for number in range(count)]

        def register(read: Reader) -> Reader:
            self._declare(name, description, options, columns)["source"] = {
                "bounded": bounded, "discovery_ms": round(discovery_seconds * 1000), "changes": changes,
                "guarantee": guarantee, "max_parallelism": 0 if parallel or splits else 1}
            self._listers[name] = splits or numbered
            self._readers[name] = read
            return read

        return register

    def lookup(self, name: str, description: str, *, options: Sequence[Option] = (), columns: str = "",
               keys: Sequence[str] = (), concurrency: int = 1) -> Callable[[Finder], Finder]:
        """Declare find(options, keys), which gives a list of rows for each key, in order.

        Each key is a dict of the columns `keys`, or else of all that the join has equalities on. A subtask runs up to
        `concurrency` copies of the script.
        """

        def register(find: Finder) -> Finder:
            self._declare(name, description, options, columns)["lookup"] = {"keys": keys, "concurrency": concurrency}
            self._finders[name] = find
            return find

        return register

    def run(self) -> None:
        """Serve the one request that this process was started for."""
        if sys.stdin.isatty():
            sys.exit("This is a Millrace plugin. Load it with: millrace sql -j " + sys.argv[0])
        engine = _Engine()
        try:
            self._serve(json.loads(sys.stdin.buffer.readline()), engine)
        except BrokenPipeError:
            os._exit(0)
        except Exception as error:
            engine.fail(error)

    def _declare(self, name: str, description: str, options: Sequence[Option], columns: str) -> dict[str, Any]:
        declared = self._declared.setdefault(name, {"name": name, "description": description, "options": []})
        declared["options"] += [option._asdict() for option in options if option._asdict() not in declared["options"]]
        declared["columns"] = columns or declared.get("columns", "")
        return declared

    def _serve(self, request: dict[str, Any], engine: _Engine) -> None:
        if request["request"] == "describe":
            return engine.send({"protocol": PROTOCOL, "connectors": list(self._declared.values())})
        name, options = request["connector"], request["options"]
        if request["request"] == "splits":
            engine.send({"splits": [split._asdict() for split in self._listers[name](options, request["parallelism"])]})
        elif request["request"] == "read":
            threading.Thread(target=_exit_with_engine, daemon=True).start()
            position = json.loads(request["position"] or "null")
            batches = _Batches(engine, self._declared[name]["source"]["changes"] != "inserts")
            batches.send_all(self._readers[name](options, Split(**request["split"]), position))
        else:
            for line in sys.stdin.buffer:
                engine.send({"matches": list(self._finders[name](options, json.loads(line)["keys"]))})
