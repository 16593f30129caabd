#!/usr/bin/env python3
"""A parallel, exactly-once source."""
import time
from collections.abc import Iterator
from millrace_plugin import Option, Options, Plugin, Row, Split

plugin = Plugin()


@plugin.source("squares", "Numbers and their squares.", columns="id BIGINT, square BIGINT", parallel=True, bounded=True,
               options=[Option("rows", "integer", "How many.", default="10000"),
                        Option("pause", "duration", "Before each row.", default="0 ms")])
def read(options: Options, split: Split, position: int | None) -> Iterator[tuple[Row, int]]:
    for number in range(position or split.number, options["rows"], split.count):
        if options["pause"]:
            time.sleep(options["pause"] / 1000)
        yield {"id": number, "square": number * number}, number + split.count


plugin.run()
