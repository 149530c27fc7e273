"""How each SQL dialect spells the few things that transpiling gets wrong. Needs no driver, so any can be exported."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

lazy from sqlglot import exp

from sqlcart.errors import SqlcartError, suggest
from sqlcart.tree.features import NUMBERS, TIMES, Feature, Kind, Threshold, Value


@dataclass(frozen=True, eq=False)
class Dialect:
    """In each template, `{x}` is a column and `{text}` is a quoted literal."""

    name: str  # sqlglot's
    exact_text: str = "{x}"  # text that compares and sorts by its bytes, whatever the column's collation
    not_a_number: str | None = None  # a condition for the values, other than NULL, that count as missing
    nan_kinds: tuple[str, ...] = ("float",)
    infinity: str = repr(sys.float_info.max)
    float_format: str = "{!r}"
    float_literal: str = "{digits}"
    exact_literal: str = "{digits}"  # a decimal, or an integer past 64 bits, of `{scale}` places
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    text_prefix: str = ""
    text_escapes: Mapping[str, str] = field(default_factory=dict)  # what quoting alone does not keep as it is
    exact_text_literal: str = "{text}"  # to set against `exact_text`
    comparable: Mapping[str, str] = field(default_factory=dict)  # by kind, where the column will not do as it is
    time_literal: str = "CAST({text} AS {type})"
    zone: str = "+00:00"
    types: Mapping[str, str] = field(default_factory=dict)  # where this dialect's name is not DuckDB's
    max_nesting: int = 12  # of CASE expressions
    lookup: str = ""  # the item of a constant list at a position from 0, where that is cheap
    # Only dialects that train need the rest.
    days: str = ""  # a date, and a timestamp, as whole ticks since 1970
    microseconds: str = ""
    zoned_microseconds: str = ""  # where a timestamp with a time zone needs another formula
    nanoseconds: str = ""
    infinite_times: bool = False
    uniform: str = "RANDOM()"
    has_bit: str = ""  # whether a long constant, in hex, has a 1 at a position from the left, where that is cheap
    fence: str = ""  # ends a subquery whose columns would otherwise be worked out again at each mention

    def type(self, name: str) -> str:
        return self.types.get(name, name)

    def quote(self, *parts: str | None) -> str:
        """A name, qualified if it has several parts."""
        return ".".join(_quoted(self.name, part, '"') for part in parts if part is not None)

    def column(self, name: str) -> str:
        """A column in exported SQL. It runs under others' settings, so a name may need the escapes of text."""
        quoted = self.quote(name)
        return f"IDENTIFIER({self.text(quoted)})" if self.name == "spark" and "${" in name else quoted

    def text(self, value: str) -> str:
        if "\0" in value:
            raise SqlcartError(f"The value {value!r} holds a NUL character, which SQL text cannot.")
        quoted = _quoted(self.name, value, "'")
        for unsafe, safe in self.text_escapes.items():
            quoted = quoted.replace(unsafe, safe)
        return self.text_prefix + quoted

    def double(self, value: float) -> str:
        """With an exponent, or most engines would read it as a decimal."""
        if math.isinf(value):
            return self.infinity if value > 0 else f"-{self.infinity}"
        text = self.float_format.format(value)
        return self.float_literal.format(digits=text if "e" in text else f"{text}e0")

    def as_double(self, x: str) -> str:
        return f"CAST({x} AS {self.type('DOUBLE')})"

    def cast_type(self, kind: Kind) -> str:
        name = "DOUBLE" if kind in NUMBERS else kind.upper()
        return self.types.get(f"CAST {name}") or self.type(name)

    def retime(self, x: str, kind: Kind) -> str:
        """A date as a timestamp, or the reverse. Where times are text, `compared` does that."""
        return x if self.time_literal == "{text}" else f"CAST({x} AS {self.cast_type(kind)})"

    def literal(self, feature: Feature, value: Value | Threshold) -> str:
        """One of a feature's values or thresholds."""
        if isinstance(value, str):
            return self.text(value)
        if feature.kind == "boolean":
            return self.booleans[bool(value)]
        if feature.kind == "float":
            return self.double(float(value))
        if feature.kind in ("integer", "decimal"):
            plain = feature.kind == "integer" and abs(int(value)) < 2**63
            digits = feature.show(value)
            return digits if plain else self.exact_literal.format(digits=digits, scale=len(digits.partition(".")[2]))
        text = feature.show(value).replace("+00", self.zone)
        name = "TIMESTAMP_NS" if feature.scale > 6 and "TIMESTAMP_NS" in self.types else feature.kind.upper()
        return self.time_literal.format(text=self.text(text), type=self.type(name))

    def category(self, feature: Feature, value: Value) -> str:
        """A category, to set against `compared`."""
        literal = self.literal(feature, value)
        return self.exact_text_literal.format(text=literal) if feature.kind == "text" else literal

    def compared(self, x: str, kind: Kind) -> str:
        """A column in the form that compares exactly with a literal."""
        return (self.exact_text if kind == "text" else self.comparable.get(kind, "{x}")).format(x=x)

    def nan_test(self, x: str, kind: Kind) -> str | None:
        return self.not_a_number.format(x=x) if self.not_a_number and kind in self.nan_kinds else None

    def missing(self, x: str, kind: Kind) -> str:
        """A condition that is never NULL."""
        nan = self.nan_test(x, kind)
        return f"({x} IS NULL OR {nan})" if nan else f"{x} IS NULL"

    def clean(self, x: str, kind: Kind) -> str:
        """A column with NULL for every missing value."""
        nan = self.nan_test(x, kind)
        return f"CASE WHEN {nan} THEN NULL ELSE {x} END" if nan else x

    def key(self, x: str, kind: Kind, scale: int = 0) -> str:
        """A column as training reads it: exact text, or an exact number in the same order. NULL if missing."""
        if kind in TIMES:
            formula = {"date": self.days, "timestamptz": self.zoned_microseconds}.get(kind) or self.microseconds
            ticks = (self.nanoseconds if scale > 6 else formula).format(x=self.clean(x, kind))
            if self.infinite_times:
                first, last = Feature("", kind, scale).extremes
                return f"CASE WHEN {x} = '-infinity' THEN {first} WHEN {x} = 'infinity' THEN {last} ELSE {ticks} END"
            return ticks
        if kind == "boolean":
            return f"CASE WHEN {self.compared(x, kind)} THEN 1 WHEN NOT {self.compared(x, kind)} THEN 0 END"
        if kind == "text":
            return self.compared(x, kind)
        return self.as_double(self.clean(x, kind)) if kind == "float" else self.clean(x, kind)


def plain_type(kind: Kind) -> str:
    """The type, by DuckDB's name, for values of a kind that need no DECIMAL."""
    return {"float": "DOUBLE", "integer": "BIGINT"}.get(kind, kind.upper())


@lru_cache(maxsize=65_536)
def _quoted(dialect: str, text: str, mark: str) -> str:
    if dialect == "duckdb":  # standard quoting; skipping sqlglot's import takes a third off a small command
        return mark + text.replace(mark, mark * 2) + mark
    return (exp.Literal.string(text) if mark == "'" else exp.to_identifier(text, quoted=True)).sql(dialect)


_SQLITE_TIME = "STRFTIME('%Y-%m-%d %H:%M:%S', SUBSTR({x}, 1, 19) || {zone})"
_SQLITE_FRACTION = "CAST('0' || CASE WHEN SUBSTR({x}, 20, 1) = '.' THEN SUBSTR({x}, 20) ELSE '' END AS REAL)"
_SQLITE_ZONE = "CASE WHEN {x} GLOB '*:*[+-]??:??' THEN SUBSTR({x}, -6) ELSE '' END"
_MYSQL_ZERO_DATE = "(MONTH({x}) = 0 OR DAYOFMONTH({x}) = 0)"  # such as 0000-00-00

DUCKDB = Dialect(
    "duckdb",
    exact_text='CAST({x} AS VARCHAR) COLLATE "binary"',
    not_a_number="ISNAN({x})",
    infinity="CAST('Infinity' AS DOUBLE)",
    types={"TIMESTAMP_NS": "TIMESTAMP_NS"},
    lookup="[{values}][({at}) + 1]",
    days="({x} - DATE '1970-01-01')",
    microseconds="EPOCH_US({x})",
    nanoseconds="EPOCH_NS({x})",
    infinite_times=True,
)
SQLITE = Dialect(
    "sqlite",
    exact_text="CAST({x} AS TEXT) COLLATE BINARY",
    not_a_number="(TYPEOF({x}) = 'text')",  # any column can hold '' or 'NA'; other text is refused when it is read
    nan_kinds=("float", "integer", "decimal", "boolean"),
    infinity="9e999",
    float_format="{:.17e}",  # SQLite misreads a few doubles from their shortest text
    # Times are ISO text. Its date functions round to milliseconds, so the fraction is handled apart.
    comparable={
        "date": "DATE({x})",
        "boolean": "({x} <> 0)",
        **dict.fromkeys(
            ("timestamp", "timestamptz"),
            f"({_SQLITE_TIME.replace('{zone}', _SQLITE_ZONE)}"
            f" || RTRIM(RTRIM(SUBSTR(PRINTF('%.6f', {_SQLITE_FRACTION}), 2), '0'), '.'))",
        ),
    },
    time_literal="{text}",
    zone="",
    types={"DOUBLE": "REAL", "BIGINT": "INTEGER", "TIMESTAMPTZ": "TIMESTAMP"},
    max_nesting=6,  # its parser's stack overflows at 19, and the statement around the tree uses some
    days="CAST(JULIANDAY(DATE({x})) - 2440587.5 AS INTEGER)",
    microseconds=f"(STRFTIME('%s', SUBSTR({{x}}, 1, 19) || {_SQLITE_ZONE}) * 1000000"
    f" + CAST(ROUND({_SQLITE_FRACTION} * 1000000) AS INTEGER))",
    uniform="(RANDOM() / 18446744073709551616.0 + 0.5)",
)
POSTGRES = Dialect(
    "postgres",
    exact_text='CAST({x} AS TEXT) COLLATE "C"',
    not_a_number="({x} = CAST('NaN' AS NUMERIC))",
    nan_kinds=("float", "decimal"),
    infinity="CAST('Infinity' AS DOUBLE PRECISION)",
    types={"DOUBLE": "DOUBLE PRECISION"},
    days="({x} - DATE '1970-01-01')",
    microseconds="CAST(EXTRACT(EPOCH FROM {x}) * 1000000 AS BIGINT)",
    infinite_times=True,
    has_bit="GET_BIT(X'{digits}', {at}) > 0",
    fence="OFFSET 0",
)
MYSQL = Dialect(
    "mysql",
    exact_text="CAST(CONVERT({x} USING utf8mb4) AS BINARY)",
    not_a_number=_MYSQL_ZERO_DATE,
    nan_kinds=TIMES,
    # Unlike NaN, a zero date sorts low, so it must not meet a threshold.
    comparable={"boolean": "({x} <> 0)", **dict.fromkeys(TIMES, f"IF({_MYSQL_ZERO_DATE}, NULL, {{x}})")},
    zone="",
    types={
        "TIMESTAMP": "DATETIME(6)",
        "TIMESTAMPTZ": "DATETIME(6)",
        "TEXT": "LONGTEXT",
        "CAST TEXT": "CHAR",
        "CAST BOOLEAN": "SIGNED",
    },
    days="DATEDIFF({x}, '1970-01-01')",
    microseconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', {x})",
    uniform="RAND()",
)
SPARK = Dialect(
    "spark",
    exact_text="CAST({x} AS STRING) COLLATE UTF8_BINARY",
    text_escapes={"${": "$\\{"},  # or Spark puts a variable's value there, even inside quotes
    not_a_number="ISNAN({x})",
    infinity="CAST('Infinity' AS DOUBLE)",
    types={"TEXT": "STRING", "TIMESTAMP": "TIMESTAMP_NTZ", "TIMESTAMPTZ": "TIMESTAMP_LTZ"},
    days="UNIX_DATE({x})",
    # An interval casts to its seconds. Going through TIMESTAMP would bring in the session's time zone.
    microseconds="CAST(CAST({x} - TIMESTAMP_NTZ '1970-01-01 00:00:00' AS DECIMAL(20, 6)) * 1000000 AS BIGINT)",
    zoned_microseconds="UNIX_MICROS({x})",
    uniform="RAND()",
)

DIALECTS = {
    "duckdb": DUCKDB,
    "sqlite": SQLITE,
    "postgresql": POSTGRES,
    "mysql": MYSQL,
    "mariadb": MYSQL,
    "spark": SPARK,
    "bigquery": Dialect(
        "bigquery",
        exact_text="COLLATE(CAST({x} AS STRING), '')",
        not_a_number="IS_NAN({x})",
        infinity="CAST('inf' AS FLOAT64)",
        exact_literal="CAST('{digits}' AS BIGNUMERIC)",  # bare digits would be a double
        types={
            "DOUBLE": "FLOAT64",
            "TEXT": "STRING",
            "BOOLEAN": "BOOL",
            "TIMESTAMP": "DATETIME",
            "TIMESTAMPTZ": "TIMESTAMP",
        },
    ),
    "snowflake": Dialect(
        "snowflake",
        exact_text="COLLATE(CAST({x} AS VARCHAR), 'utf8')",
        not_a_number="({x} = CAST('NaN' AS DOUBLE))",
        infinity="CAST('inf' AS DOUBLE)",
        float_literal="CAST('{digits}' AS DOUBLE)",  # bare digits would be a decimal, even with an exponent
        types={"TIMESTAMP": "TIMESTAMP_NTZ", "TIMESTAMPTZ": "TIMESTAMP_TZ", "TIMESTAMP_NS": "TIMESTAMP_NTZ"},
    ),
    "trino": Dialect(
        "trino",
        exact_text="CAST({x} AS VARCHAR)",
        not_a_number="IS_NAN({x})",
        infinity="INFINITY()",
        exact_literal="DECIMAL '{digits}'",
        types={
            "TEXT": "VARCHAR",
            "TIMESTAMP": "TIMESTAMP(6)",
            "TIMESTAMPTZ": "TIMESTAMP(6) WITH TIME ZONE",
            "TIMESTAMP_NS": "TIMESTAMP(9)",
        },
    ),
    "clickhouse": Dialect(
        "clickhouse",
        exact_text="toString({x})",
        not_a_number="isNaN({x})",
        infinity="inf",
        exact_literal="CAST('{digits}' AS Decimal(76, {scale}))",  # bare digits would be a double
        zone="",
        types={
            "DOUBLE": "Nullable(Float64)",
            "DATE": "Date32",
            "TIMESTAMP": "DateTime64(6)",
            "TIMESTAMPTZ": "DateTime64(6, 'UTC')",
            "TIMESTAMP_NS": "DateTime64(9)",
        },
    ),
    "sqlserver": Dialect(
        "tsql",
        # Binary collations still ignore trailing spaces, so compare the bytes.
        exact_text="CAST(CAST({x} AS NVARCHAR(MAX)) AS VARBINARY(MAX))",
        exact_text_literal="CAST({text} AS VARBINARY(MAX))",  # or the bytes would be turned back into text
        booleans=("0", "1"),
        text_prefix="N",
        # A backslash and a line break vanish from text, so such a pair goes between the two that must stay.
        text_escapes={"\\\n": "\\\\\n\n", "\\\r\n": "\\\\\n\r\n"},
        types={"DOUBLE": "FLOAT", "TIMESTAMP": "DATETIME2", "TIMESTAMPTZ": "DATETIMEOFFSET"},
        max_nesting=6,  # the server allows 10, and surrogates and regressors use some
    ),
}


def named(name: str) -> Dialect:
    """The dialect that a user, or sqlglot, calls `name`."""
    known = {dialect.name: dialect for dialect in DIALECTS.values()} | DIALECTS
    if (dialect := known.get(name.lower().replace(" ", ""))) is None:
        raise SqlcartError(f"There is no SQL dialect {name!r}.{suggest(name, DIALECTS)}")
    return dialect
