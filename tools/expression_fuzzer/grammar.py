"""Random expressions, well typed. In a form, <kind> is an expression of that kind and {a|b} is one of the words."""

from __future__ import annotations

import random
import re
from dataclasses import dataclass

# Kinds that stand for any of several others.
UNIONS = {
    "any": ["bool", "bool", "int", "long", "tiny", "float", "double", "math", "dec", "dec", "text", "text", "text",
            "bytes",
            "date", "time", "stamp", "instant", "ints", "texts", "map", "json"],
    "whole": ["tiny", "int", "int", "long"],
    "exact": ["whole", "dec", "dec"],
    "number": ["exact", "exact", "double", "float"],
    "scalar": ["bool", "exact", "text"],
}

LEAVES = {
    "bool": "p|q|p|q|TRUE|FALSE",
    "tiny": "ti|si",
    "int": "i|n|i|n|0|1|-3|10|1000",
    "small": "n|n|0|1|2|3|7|-1|-2",
    "long": "b|secs|b|5000000000",
    "float": "f",
    "double": "x|x|2e0|-0.25e0",
    "math": "x",
    "dec": "d|r|w|g|d|r|1.5|0.908|-100.00",
    "text": "s|u|s|u|num|'a'|'an'|''|' '|'Hello'",
    "bytes": "CAST(s AS BYTES)|CAST(u AS BYTES)|x'6162'",
    "date": "dt|dt|DATE '2024-03-01'",
    "time": "tm|tm|TIME '12:00:00'",
    "stamp": "ts|ts|t9|TIMESTAMP '2024-02-29 12:00:00.250'",
    "instant": "lz",
    "ints": "xs",
    "texts": "ss",
    "map": "m",
    "json": "j",
}

COMPARE = "{=|<>|<|<=|>|>=}"
REGEX = (r"'{\d+|[a-z]+|(a)(n)?|^\s*|o\b|(\w+) (\w+)|[^a-m&&[^ ]]|(?i)hello|.$|a*|(^|,)x=([^,]*)|\p{Lu}|(?<=a)n|"
         r"[\w-.]+}'")
PATH = ("'{|lax |strict }${|.a|.b|.b.c|.b.d|.b.d[1]|.b.d[-1]|[0]|[1][0]|.e|.*|[*]|..a|.b.d[*].n|.b.d[0:2]|.none|"
        ".b.d[?(@.n > 1)]|[2].a}'")
PATTERN = "'{yyyy-MM-dd|HH:mm|yy/M/d h:m:s a|EEE, dd MMM yyyy|EEEE MMMM|yyyyMMddHHmmss|DDD|YYYY-ww|HH:mm:ss.SSS|k K}'"
SHIFT = "INTERVAL {'1' DAY|'90' MINUTE|'36' HOUR|'-7' DAY|'45' SECOND|'1 02:03:04' DAY TO SECOND}"
MONTHS = "INTERVAL {'1' MONTH|'11' MONTH|'1' YEAR|'1-1' YEAR TO MONTH}"
ZONE = "'{UTC|Asia/Kolkata|America/New_York|GMT+08:00|Europe/Berlin}'"


def choices_among(kind: str) -> list[str]:
    return [f"CASE WHEN <bool> THEN <{kind}> ELSE <{kind}> END", f"CASE WHEN <bool> THEN <{kind}> END",
            f"COALESCE(<{kind}>, <{kind}>)"]


def rounded(kind: str) -> list[str]:
    return [f"{{ROUND|TRUNCATE}}(<{kind}>{{|, 0|, 1|, 2|, -1|, 5}})", f"{{ABS|FLOOR|CEIL|SIGN}}(<{kind}>)",
            f"(- <{kind}>)"]


FORMS = {
    "bool": [
        *(f"(<{kind}> {COMPARE} <{kind}>)"
          for kind in ("number", "exact", "text", "date", "time", "stamp", "instant", "bytes")),
        "(<bool> {AND|OR} <bool>)", "(<bool> AND <bool> OR <bool>)", "(NOT <bool>)", "(<bool> {=|<>} <bool>)",
        "(<bool> IS {|NOT }{TRUE|FALSE|UNKNOWN})", "(<any> IS {|NOT }NULL)",
        "(<exact> IS {|NOT }DISTINCT FROM <exact>)",
        "(<exact> {|NOT }BETWEEN {|SYMMETRIC }<exact> AND <exact>)", "(<text> BETWEEN <text> AND <text>)",
        "(<int> {|NOT }IN (<int>, 1, 17))", "(<text> {|NOT }IN ('a', 'abc', 'banana', '42'))",
        "(<long> IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, -15))",
        "(<text> {|NOT }LIKE '{a%|%a|%an%|_|%_b%|H_llo%d|%o%o%|__|%流_%|% }')", "(<text> LIKE '%!{%|_}%' ESCAPE '!')",
        "(<text> SIMILAR TO '{[a-z]+|%(an)+_|[0-9]*|(a|b)%}')", f"REGEXP(<text>, {REGEX})",
        "{STARTSWITH|ENDSWITH}(<text>, <text>)", "{IS_DIGIT|IS_ALPHA|IS_DECIMAL}(<text>)",
        "TRY_CAST(<text> AS BOOLEAN)",
        "CAST(<whole> AS BOOLEAN)", "ARRAY_CONTAINS(<ints>, <int>)", "(<json> IS JSON {VALUE|OBJECT|ARRAY|SCALAR})",
        f"JSON_EXISTS(j, {PATH}{{| TRUE ON ERROR| UNKNOWN ON ERROR}})", *choices_among("bool"),
    ],
    "tiny": ["(<tiny> {+|-|*} <tiny>)", "CAST(<number> AS {TINYINT|SMALLINT})", "TRY_CAST(<text> AS TINYINT)",
             "ABS(<tiny>)"],
    "int": [
        "(<int> {+|-|*} <int>)", "(<int> {+|*} <tiny>)", "(<int> / NULLIF(<int>, 0))", "MOD(<whole>, {7|-3|123})",
        "CAST(<number> AS INT)", "CAST(<bool> AS INT)", "TRY_CAST(<text> AS INT)", "CHAR_LENGTH(<text>)",
        "POSITION(<text> IN <text>)", "LOCATE(<text>, <text>, <small>)", "INSTR(<text>, <text>)",
        "INSTR(<text>, '{a|o|an}', <small>, {1|2})", f"{{REGEXP_COUNT|REGEXP_INSTR}}(<text>, {REGEX})",
        "{GREATEST|LEAST|IFNULL|NULLIF}(<int>, <int>)", "IF(<bool>, <int>, <int>)", "HASH_CODE(<scalar>)",
        "CARDINALITY({<ints>|<texts>|<map>})", "<ints>[{1|2|n}]", "<map>[{'a'|'abc'|s}]",
        "{ARRAY_MIN|ARRAY_MAX}(<ints>)",
        "ARRAY_POSITION(<ints>, <int>)", "TIMESTAMPDIFF({SECOND|MINUTE|HOUR|DAY|WEEK}, <stamp>, <stamp>)",
        "TIMESTAMPDIFF({DAY|MONTH|QUARTER|YEAR}, <date>, <date>)", "TIMESTAMPDIFF({MONTH|YEAR}, <stamp>, <stamp>)",
        "TIMESTAMPDIFF({HOUR|DAY}, <instant>, <instant>)", "CASE <int> WHEN 0 THEN <int> WHEN 1, 2 THEN <int> END",
        *rounded("int"), *choices_among("int"),
    ],
    "long": [
        "(<long> {+|-|*} <whole>)", "(<long> / NULLIF(<whole>, 0))", "CAST(<number> AS BIGINT)",
        "TRY_CAST(<text> AS BIGINT)",
        "EXTRACT({YEAR|QUARTER|MONTH|WEEK|DAY|DOY|DOW|ISODOW|ISOYEAR|DECADE|CENTURY|EPOCH} FROM {<date>|<stamp>})",
        "EXTRACT({HOUR|MINUTE|SECOND|MILLISECOND|MICROSECOND} FROM <stamp>)", "{HOUR|MINUTE|SECOND}(<time>)",
        "EXTRACT({YEAR|MONTH|DAY|DOW|DOY|WEEK|HOUR|MINUTE|EPOCH} FROM <instant>)",
        "UNIX_TIMESTAMP(tt{|, 'yyyy-MM-dd'})",
        "UNIX_TIMESTAMP(CAST(<stamp> AS STRING))", f"EXTRACT({{DAY|HOUR|MINUTE|SECOND}} FROM {SHIFT} * n)",
        *rounded("long"), *choices_among("long"),
    ],
    "float": ["(<float> {+|-|*|/} <float>)", "(<float> {+|*} <whole>)", "CAST(<number> AS FLOAT)",
              "{ABS|FLOOR|CEIL}(<float>)"],
    "double": [
        "(<double> {+|-|*|/} <number>)", "(<dec> {+|*} <float>)", "CAST(<number> AS DOUBLE)",
        "TRY_CAST(<text> AS DOUBLE)",
        "{GREATEST|LEAST}(<double>, <int>)", "COALESCE(<double>, <exact>)", *rounded("double"),
        *choices_among("double"),
    ],
    # Their last digit may differ between libraries, so nothing is computed from them.
    "math": ["{SQRT|EXP|LN|LOG10|LOG2|ASIN|ACOS|ATAN|SINH|COSH|TANH|DEGREES|RADIANS}(<number>)",
             "{SIN|COS|TAN|COT}({x|n|d})",
             "{POWER|ATAN2|LOG}(<number>, <number>)"],
    "dec": [
        "(<dec> {+|-|*} <exact>)", "(<whole> {+|-|*} <dec>)", "(<exact> / NULLIF(<dec>, 0))", "(<dec> / {3|-7|0.03})",
        "MOD(<dec>, {3|0.07|2.5})", "CAST(<exact> AS DECIMAL({5, 2|10, 0|18, 6|38, 10|38, 0}))",
        "CAST({x|f} AS DECIMAL({10, 2|20, 8}))", "TRY_CAST(<text> AS DECIMAL(8, 1))", "IF(<bool>, <dec>, <exact>)",
        "CASE WHEN <bool> THEN <dec> ELSE <exact> END", "{COALESCE|IFNULL|NULLIF}(<dec>, <exact>)", *rounded("dec"),
    ],
    "text": [
        "(<text> || <text>)", "CONCAT(<text>, <text>, <text>)", "CONCAT_WS(<text>, <text>, <text>)",
        "{UPPER|LOWER|INITCAP|REVERSE|TRIM|LTRIM|RTRIM|BTRIM|HEX|TO_BASE64|URL_ENCODE|URL_DECODE|MD5|SHA1|SHA256}"
        "(<text>)",
        "SUBSTRING(<text>, <small>{|, <small>})", "{LEFT|RIGHT|REPEAT}(<text>, <small>)",
        "{LTRIM|RTRIM|BTRIM}(<text>, <text>)",
        "TRIM({BOTH|LEADING|TRAILING} '{a| |H}' FROM <text>)", "{LPAD|RPAD}(<text>, <small>, <text>)",
        "REPLACE(<text>, <text>, <text>)", "TRANSLATE(<text>, <text>, <text>)", "CHR(<whole>)", "{BIN|HEX}(<whole>)",
        "OVERLAY(<text> PLACING '{*|--}' FROM <small>{| FOR 1| FOR 3})", "SPLIT_INDEX(<text>, '{,| |an|a}', <small>)",
        f"REGEXP_EXTRACT(<text>, {REGEX}{{|, 0|, 1|, 2}})", f"REGEXP_REPLACE(<text>, {REGEX}, <text>)",
        f"REGEXP_SUBSTR(<text>, {REGEX})", "ELT(<small>, <text>, <text>)", "FROM_BASE64(TO_BASE64(<text>))",
        "CAST({<exact>|<bool>|<date>|<time>|<stamp>|<instant>|<ints>|<texts>|x|f} AS STRING)",
        "CAST(<scalar> AS {VARCHAR(3)|CHAR(5)})", "PRINTF('{%s: %d|%5s/%-4d|%.2s %x|%S %,d|%s %08d}', <text>, <whole>)",
        "PRINTF('{%f|%.1f|%10.3f|%e|%.0f|%,.2f|%g|%s}', {x|f})", f"DATE_FORMAT({{<stamp>|<instant>|tt}}, {PATTERN})",
        f"FROM_UNIXTIME(secs{{|, {PATTERN}}})", f"CONVERT_TZ(tt, {ZONE}, {ZONE})", "<texts>[{1|2}]",
        "ARRAY_MAX(<texts>)",
        "ARRAY_JOIN(<texts>, <text>{|, '?'})",
        "PARSE_URL(url, '{HOST|PATH|QUERY|REF|PROTOCOL|FILE|AUTHORITY|USERINFO}')",
        "PARSE_URL(url, 'QUERY', '{x|y}')", "STR_TO_MAP(<text>)['{k|x|a}']", "JSON_UNQUOTE({<json>|<text>})",
        "JSON_QUOTE(<text>)",
        f"JSON_VALUE(j, {PATH}{{| DEFAULT 'empty' ON EMPTY DEFAULT 'error' ON ERROR}})",
        "DECODE(<bytes>, '{UTF-8|ISO-8859-1|US-ASCII}')", "{GREATEST|LEAST|NULLIF|IFNULL}(<text>, <text>)",
        "IF(<bool>, <text>, <text>)", *choices_among("text"),
    ],
    "json": [
        f"JSON_QUERY(j, {PATH}{{| WITH CONDITIONAL ARRAY WRAPPER| WITH UNCONDITIONAL ARRAY WRAPPER}}"
        "{| EMPTY ARRAY ON EMPTY EMPTY OBJECT ON ERROR})",
        "JSON_STRING({<scalar>|<ints>|<texts>|<map>|<stamp>|<instant>|<bytes>|x|f})",
        "JSON_OBJECT('z' VALUE <scalar>, 'a' VALUE {<json>|<ints>}{| ABSENT ON NULL})",
        "JSON_ARRAY(<scalar>, <json>{| NULL ON NULL})",
    ],
    "bytes": ["CAST(<text> AS {BYTES|VARBINARY(3)|BINARY(4)})", "UNHEX({<text>|HEX(<text>)})"],
    "date": [
        f"(<date> {{+|-}} {{{SHIFT}|{MONTHS}}})", "TIMESTAMPADD({DAY|WEEK|MONTH|QUARTER|YEAR}, <small>, <date>)",
        "CAST({<stamp>|<instant>} AS DATE)", "{FLOOR|CEIL}(<date> TO {YEAR|QUARTER|MONTH|WEEK})",
        "TRY_CAST(tt AS DATE)",
        "TO_DATE(tt)", "{GREATEST|LEAST}(<date>, <date>)", *choices_among("date"),
    ],
    "time": [f"(<time> {{+|-}} {SHIFT})", "{FLOOR|CEIL}(<time> TO {HOUR|MINUTE})",
             "CAST(FLOOR(<stamp> TO SECOND) AS TIME)"],
    "stamp": [
        f"(<stamp> {{+|-}} {{{SHIFT}|{MONTHS}}})", f"(<stamp> + {SHIFT} * <small>)",
        "TIMESTAMPADD({SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|YEAR}, <small>, <stamp>)",
        "TIMESTAMPADD(HOUR, <small>, <date>)",
        "{FLOOR|CEIL}(<stamp> TO {YEAR|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND})", "TRY_CAST(tt AS TIMESTAMP({0|3|6}))",
        "CAST({<stamp>|<date>|<instant>} AS TIMESTAMP({0|2|3|6}))", "TO_TIMESTAMP(tt{|, 'yyyy-MM-dd'|, 'HH:mm:ss'})",
        "TO_TIMESTAMP(DATE_FORMAT(<stamp>, 'dd MMM yy hh:mm a'), 'dd MMM yy hh:mm a')", *choices_among("stamp"),
    ],
    "instant": [
        f"(<instant> {{+|-}} {{{SHIFT}|{MONTHS}}})", "CAST({<stamp>|<date>|<instant>} AS TIMESTAMP_LTZ({0|3|6}))",
        "TO_TIMESTAMP_LTZ(secs * {1|1000}, {0|3})", "{FLOOR|CEIL}(<instant> TO {MONTH|DAY|HOUR|MINUTE})",
        "TRY_CAST(tt AS TIMESTAMP_LTZ(3))", *choices_among("instant"),
    ],
    "ints": [
        "ARRAY[<int>, <int>, <int>]", "{ARRAY_APPEND|ARRAY_PREPEND|ARRAY_REMOVE}(<ints>, <int>)",
        "{ARRAY_CONCAT|ARRAY_UNION|ARRAY_INTERSECT|ARRAY_EXCEPT}(<ints>, <ints>)",
        "{ARRAY_DISTINCT|ARRAY_REVERSE}(<ints>)",
        "ARRAY_SORT(<ints>{|, <bool>|, <bool>, <bool>})", "ARRAY_SLICE(<ints>, <small>{|, <small>})",
        "ARRAY_SORT(MAP_VALUES(<map>))", *choices_among("ints"),
    ],
    "texts": [
        "ARRAY[<text>, s]", "SPLIT(<text>, <text>)", f"REGEXP_EXTRACT_ALL(<text>, {REGEX}{{|, 0}})",
        "CAST(<ints> AS ARRAY<STRING>)", "{ARRAY_DISTINCT|ARRAY_SORT}(<texts>)", "ARRAY_UNION(<texts>, <texts>)",
        "ARRAY_SORT(MAP_KEYS(<map>))", f"JSON_QUERY(j, {PATH} RETURNING ARRAY<STRING>)",
    ],
    "map": ["MAP['a', <int>]", "MAP_FROM_ARRAYS(ARRAY[COALESCE(s, '')], ARRAY[<int>])"],
}


@dataclass(frozen=True)
class Expression:
    sql: str
    operands: tuple[Expression, ...]

    def parts(self) -> list[Expression]:
        """Every subexpression, inner ones first, and then itself."""
        return [part for operand in self.operands for part in operand.parts()] + [self]


def choose_words(generator: random.Random, form: str) -> str:
    """Resolve each {a|b}, inner ones first. Braces with no bar, and bars in parentheses, are a pattern's own."""
    def choose(found: re.Match[str]) -> str:
        words = re.split(r"\|(?![^(]*\))", found[1])
        return generator.choice(words) if len(words) > 1 else f"\0{found[1]}\1"

    while "{" in form:
        form = re.sub(r"\{([^{}]*)\}", choose, form)
    return form.replace("\0", "{").replace("\1", "}")


def generate(generator: random.Random, kind: str, depth: int) -> Expression:
    while kind in UNIONS:
        kind = generator.choice(UNIONS[kind])
    if depth <= 0 or kind not in FORMS:
        return Expression(generator.choice(LEAVES[kind].split("|")), ())
    operands = []

    def fill(hole: re.Match[str]) -> str:
        operands.append(generate(generator, hole[1], depth - generator.choice([1, 1, 2])))
        return operands[-1].sql

    sql = re.sub(r"<([a-z]+)>", fill, choose_words(generator, generator.choice(FORMS[kind])))
    return Expression(sql, tuple(operands))
