"""Differences from Flink that are meant. docs/compatibility.md lists each."""

import re
from collections.abc import Callable

# A reason, a pattern of the smallest subexpression that differs, and a test of Millrace's value and Flink's.
KNOWN: list[tuple[str, str, Callable[[str, str], bool]]] = [
    ("Flink's CEIL rounds down on a period's first day", r"CEIL\(.* TO (WEEK|MONTH|YEAR)\)",
     lambda ours, flink: ours > flink),
    ("Flink counts months backwards one off", r"TIMESTAMPDIFF\((MONTH|QUARTER|YEAR).*",
     lambda ours, flink: int(flink) < 0 and abs(int(ours) - int(flink)) == 1),
    ("Flink's CEIL gives the time 24:00", r"CEIL\(.*", lambda ours, flink: (ours, flink) == ("00:00:00", "24:00:00")),
    ("Flink reads ' ' and '100%' as DECIMAL", r"TRY_CAST\(.* AS DECIMAL.*",
     lambda ours, flink: ours == "NULL" and flink in ("0.0", "100.0")),
    ("Flink rounds an instant an hour off when clocks change", r"(FLOOR|CEIL)\(.*(lz|LTZ).*",
     lambda ours, flink: "00:00:00" in ours and ("23:00:00" in flink or "01:00:00" in flink)),
    ("Flink is a day late before 1970", r"(EXTRACT|FLOOR|CAST)\(.*(lz|LTZ).*",
     lambda ours, flink: ours.startswith("1969") or (ours, flink) in [("31", "1"), ("12", "1"), ("19", "-5")]),
    ("Flink's EPOCH of an instant depends on the time zone", r"EXTRACT\(EPOCH .*(lz|LTZ).*",
     lambda ours, flink: (int(ours) - int(flink)) % 900 == 0),
    ("Flink rounds decimals to compare them with a DECIMAL(38, 0)", r"NULLIF\(.*DECIMAL\(38, 0\).*",
     lambda ours, flink: flink == "NULL"),
    ("Flink reads a 13th month", r"UNIX_TIMESTAMP\(tt.*", lambda ours, flink: int(ours) == -2**63),
    ("Flink cuts a wide DECIMAL to the divisor's type before MOD", r"MOD\(.*\b[gw]\b.*, 3\)",
     lambda ours, flink: "." not in ours + flink),
    ("Flink trims only spaces if the characters start with one", r"[LRB]TRIM\(.*, .*",
     lambda ours, flink: len(ours) < len(flink) and ours in flink),
    ("Flink takes a NULL made from constants for a value", r".*(\b[LR]PAD\('|MAP\[|CAST\(\d+ AS DECIMAL).*",
     lambda ours, flink: ours == "NULL"),
]


def explanation(sql: str, ours: str, flink: str) -> str | None:
    return next((reason for reason, pattern, holds in KNOWN if re.fullmatch(pattern, sql) and holds(ours, flink)), None)
