"""A pandas, Polars or Arrow frame, made ready for DuckDB to read with the types that its owner sees."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

lazy import numpy
lazy import pandas
lazy import polars
lazy from pyarrow.types import is_dictionary

from sqlcart.errors import SqlcartError

_DIGITS = 38  # of a DECIMAL or HUGEINT


@dataclass
class Frame:
    """`data` is what to register. The other fields go by column name."""

    data: Any
    names: list[str] | None = None  # None for a bare Arrow stream
    categorical: list[str] = field(default_factory=list)  # declared so, whatever their values' type
    casts: dict[str, str] = field(default_factory=dict)  # held as text, to be cast to this type
    unusable: dict[str, str] = field(default_factory=dict)  # held as text, but really of this type
    strays: dict[str, str] = field(default_factory=dict)  # numbers, but for this text


class _Stream:
    """Shows DuckDB only a frame's Arrow stream, which it reads without pyarrow."""

    def __init__(self, frame: Any) -> None:
        self.__arrow_c_stream__ = frame.__arrow_c_stream__


def library(data: Any) -> str | None:
    """Which library's frame this is, found without importing any. None if it is no frame."""
    packages = {ancestor.__module__.partition(".")[0] for ancestor in type(data).__mro__}
    known = packages & {"pandas", "polars", "pyarrow", "pyspark"}
    return min(known, default="arrow" if hasattr(data, "__arrow_c_stream__") else None)


def prepare(data: Any, wanted: Collection[str] | None = None) -> Frame:
    """Given `wanted`, which holds casefolded names, other columns may be left out."""
    match library(data):
        case "pyspark":
            raise SqlcartError(
                "Name a Spark DataFrame with createOrReplaceTempView, then give that name and db=, its SparkSession."
            )
        case "pandas" if hasattr(data, "columns"):
            return _pandas(data, wanted)
        case "polars" if hasattr(data, "lazy"):
            return _polars(data)
        case "pyarrow" if hasattr(data, "schema"):
            return Frame(data, _checked(data.schema.names), [f.name for f in data.schema if is_dictionary(f.type)])
        case "arrow":
            return Frame(_Stream(data))
    raise SqlcartError(f"The data must be a DataFrame, not a {type(data).__name__}.")


def _checked(names: list[str]) -> list[str]:
    if not names:
        raise SqlcartError("The frame has no columns.")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise SqlcartError(f"Two columns of the frame are called {twice!r}. Rename one of them.")
    return names


def _polars(data: Any) -> Frame:
    typed = data.lazy().with_columns(polars.col(polars.Null).cast(polars.String)).collect()  # DuckDB rejects Null
    return Frame(_Stream(typed), _checked(typed.columns))


def _pandas(data: Any, wanted: Collection[str] | None) -> Frame:
    places = {name: at for at, name in enumerate(_checked([str(name) for name in data.columns]))}
    if wanted and set(wanted) <= set(map(str.casefold, places)):  # else a message will want the near matches
        places = {name: at for name, at in places.items() if name.casefold() in wanted}
    frame = Frame(None, list(places))
    columns = {name: _column(frame, name, data.iloc[:, at].reset_index(drop=True)) for name, at in places.items()}
    frame.data = pandas.DataFrame(columns, copy=False)
    return frame


def _column(frame: Frame, name: str, column: Any) -> Any:
    """The Series in a type that DuckDB reads exactly. What DuckDB cannot know is noted in `frame`."""
    dtype = column.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        frame.categorical.append(name)
        if dtype.categories.inferred_type == "string":
            return column
        if dtype.categories.inferred_type not in ("integer", "floating", "boolean", "date", "datetime64"):
            return _as_text(column)
        return _objects(frame, name, column.astype(object) if column.hasnans else column.astype(dtype.categories.dtype))
    if isinstance(dtype, pandas.ArrowDtype):
        if dtype.name.startswith("dictionary"):
            frame.categorical.append(name)
        return column
    if isinstance(dtype, pandas.SparseDtype):
        return _column(frame, name, column.sparse.to_dense())
    if isinstance(dtype, pandas.PeriodDtype):
        return column.dt.start_time
    if isinstance(dtype, pandas.IntervalDtype):
        return _as_text(column)
    if isinstance(dtype, numpy.dtype) and not dtype.isnative:
        return column.astype(dtype.newbyteorder())
    if dtype.kind == "c":
        frame.unusable[name] = dtype.name
        return _as_text(column)
    return _objects(frame, name, column)


def _objects(frame: Frame, name: str, column: Any) -> Any:
    """Type a column of Python objects by all of its values. DuckDB goes by a sample, and rounds the rest to fit."""
    if column.dtype != object:
        return column
    present = column.dropna()
    types = set(map(type, present))

    def all_are(*kinds: type) -> bool:
        return all(issubclass(each, kinds) for each in types)

    if all_are(str):
        return column if types == {str} else _as_text(column)
    if all_are(bool, numpy.bool_):
        return column.astype("boolean")
    if all_are(Integral, Decimal) and (exact := _exact_type(present, all_are(Integral))):
        frame.casts[name] = exact
        return _as_text(column.map(lambda x: int(x) if isinstance(x, bool) else x) if bool in types else column)
    if all_are(Real, Decimal):
        return present.astype(float).reindex(column.index)
    if all_are(date, numpy.datetime64):
        if not any(issubclass(each, datetime | numpy.datetime64) for each in types):
            return column
        zoned = any(getattr(value, "tzinfo", None) for value in present)
        return pandas.to_datetime(column, utc=zoned)
    words = [value for value in present if isinstance(value, str)]
    if all_are(Real, Decimal, str) and len(words) <= len(present) / 2:
        frame.strays[name] = words[0]
    elif any(issubclass(each, Collection) and not issubclass(each, str) for each in types):
        frame.unusable[name] = " or ".join(sorted(each.__name__ for each in types))
    return _as_text(column)


def _exact_type(numbers: Any, whole: bool) -> str | None:
    """The type that holds these integers or decimals, if one does."""
    largest = max(abs(numbers.min()), abs(numbers.max()))
    if whole:
        return "BIGINT" if largest < 2**63 else "HUGEINT" if largest < 10**_DIGITS else None
    if largest >= 10**_DIGITS:
        return None
    scale = max(0, *(-int(value.as_tuple().exponent) for value in numbers if isinstance(value, Decimal)))
    return f"DECIMAL({_DIGITS}, {scale})" if scale <= _DIGITS and largest < 10 ** (_DIGITS - scale) else None


def _as_text(column: Any) -> Any:
    values = [None if gap else str(value) for value, gap in zip(column, column.isna(), strict=True)]
    return pandas.Series(values, dtype="string")
