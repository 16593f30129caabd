"""Compares Millrace with Apache Flink on random expressions. Needs a JDK 17, and micromamba or FLINK_HOME."""

from __future__ import annotations

import argparse
import json
import math
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from bench.harness.engines import Flink, Result, SqlError, run_millrace
from tools.expression_fuzzer.grammar import Expression, generate
from tools.expression_fuzzer.known import explanation
from tools.expression_fuzzer.table import create_table

PER_QUERY = 40
TOLERANCE = {"DOUBLE": 1e-9, "FLOAT": 1e-6}
FAILED = "failed"

# An expression's type and then its value for each row, or FAILED and the message.
Answer = list[str | None]


class Answers:
    """What one engine says of expressions, asked many at a time."""

    def __init__(self, query: Callable[[str], Result | None], known: dict[str, Answer]):
        self.query = query
        self.known = known

    def learn(self, expressions: list[Expression]) -> None:
        wanted = list(dict.fromkeys(e.sql for e in expressions if e.sql not in self.known))
        for start in range(0, len(wanted), PER_QUERY):
            self._ask(wanted[start:start + PER_QUERY])

    def _ask(self, sqls: list[str]) -> None:
        try:
            result = self.query(f"SELECT id, {', '.join(f'{sql} AS c{i}' for i, sql in enumerate(sqls))} FROM t")
        except SqlError as error:
            if len(sqls) == 1:
                self.known[sqls[0]] = [FAILED, " ".join(str(error).split())[:200]]
            else:
                self._ask(sqls[:len(sqls) // 2])
                self._ask(sqls[len(sqls) // 2:])
            return
        assert result
        rows = sorted(result.table(), key=lambda row: int(row[0] or 0))
        for i, sql in enumerate(sqls, 1):
            self.known[sql] = [plain_type(result.columns[i]["type"]), *(row[i] for row in rows)]


def plain_type(name: str) -> str:
    name = re.sub(r"\b(VAR)?CHAR\(\d+\)", "STRING", name.replace(" NOT NULL", ""))
    return re.sub(r"\b(VAR)?BINARY\(\d+\)", "BYTES", name)


def differences(ours: Answer, flinks: Answer) -> list[tuple[str, str]]:
    """The types, or else the values, on which the two disagree."""
    if ours[0] != flinks[0]:
        return [(" ".join(map(str, ours[:2])) if ours[0] == FAILED else str(ours[0]), str(flinks[0]))]
    tolerance = TOLERANCE.get(ours[0] or "")

    def close(a: str | None, b: str | None) -> bool:
        return bool(tolerance and a and b and math.isclose(float(a), float(b), rel_tol=tolerance, abs_tol=1e-12))

    return [("NULL" if a is None else a, "NULL" if b is None else b)
            for a, b in zip(ours, flinks) if a != b and not close(a, b)]


def compare(expressions: list[Expression], ours: Answers, flinks: Answers) -> Counter[str]:
    """Count the outcomes, and print the smallest part of each expression that differs for no known reason."""
    def differs(expression: Expression) -> list[tuple[str, str]]:
        flink = flinks.known[expression.sql]
        return [] if flink[0] == FAILED else differences(ours.known[expression.sql], flink)

    for answers in (ours, flinks):
        answers.learn(expressions)
    for answers in (ours, flinks):
        answers.learn([part for e in expressions if differs(e) for part in e.parts() if part.operands])
    outcomes: Counter[str] = Counter()
    for expression in expressions:
        if flinks.known[expression.sql][0] == FAILED:
            outcomes["not compared: Flink fails"] += 1
        elif not differs(expression):
            outcomes["the same"] += 1
        else:
            part = next(p for p in expression.parts() if p.sql in flinks.known and p.sql in ours.known and differs(p))
            reasons = {values: explanation(part.sql, *values) for values in differs(part)}
            unexplained = [values for values, reason in reasons.items() if reason is None]
            outcomes["unexplained" if unexplained else f"meant: {next(iter(reasons.values()))}"] += 1
            if unexplained:
                print(f"{part.sql}\n    Millrace: {unexplained[0][0]!r}  Flink: {unexplained[0][1]!r}")
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--time-zone", default="UTC")
    parser.add_argument("--millrace", type=Path, default=Path("build/release/bin/millrace"))
    parser.add_argument("--answers", type=Path, help="keeps Flink's answers between runs of one seed and time zone")
    options = parser.parse_args()

    generator = random.Random(options.seed)
    distinct: dict[str, Expression] = {}
    while len(distinct) < options.count:
        expression = generate(generator, "any", generator.choice([1, 2, 2, 3]))
        distinct[expression.sql] = expression
    kept = json.loads(options.answers.read_text()) if options.answers and options.answers.exists() else {}

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fuzz-")))
        setup = [f"SET 'table.local-time-zone' = '{options.time_zone}'", create_table(folder, options.seed)]
        started: list[Flink] = []

        def ask_flink(sql: str) -> Result:
            if not started:
                started.append(stack.enter_context(Flink()))
                started[0].reset()
                for statement in setup:
                    started[0].execute(statement)
            return started[0].query(sql)

        ours = Answers(lambda sql: run_millrace(options.millrace.resolve(), [*setup, sql], folder), {})
        outcomes = compare(list(distinct.values()), ours, Answers(ask_flink, kept))
    if options.answers:
        options.answers.write_text(json.dumps(kept))
    for outcome, count in outcomes.most_common():
        print(f"{count:6} {outcome}")
    return 1 if outcomes["unexplained"] else 0


if __name__ == "__main__":
    sys.exit(main())
