"""Differences from Flink that are meant. docs/compatibility.md lists each."""

import re
from collections.abc import Callable

# A reason, a pattern of the smallest subexpression that differs, and a test of Millrace's value and Flink's.
KNOWN: list[tuple[str, str, Callable[[str, str], bool]]] = [
    ("Flink's CEIL rounds down on a period's first day", r"CEIL\(.* TO (WEEK|MONTH|YEAR)\)", lambda ours, flink: ours > flink),
    ("Flink counts months backwards one off", r"TIMESTAMPDIFF\((MONTH|QUARTER|YEAR).*",
     lambda ours, flink: int(flink) < 0 and abs(int(ours) - int(flink)) == 1),
    ("Flink reads blank text as a DECIMAL 0", r"TRY_CAST\(.* AS DECIMAL.*", lambda ours, flink: (ours, flink) == ("NULL", "0.0")),
]


def explanation(sql: str, ours: str, flink: str) -> str | None:
    return next((reason for reason, pattern, holds in KNOWN if re.fullmatch(pattern, sql) and holds(ours, flink)), None)
