"""Between columns and pandas' series, as PyFlink converts them: through pyarrow."""

from __future__ import annotations

from typing import Any

import pandas
import pyarrow

from .columns import BINARY, MAPS, TEXT, TIMESTAMPS, Column, Type
from .values import MisfitError, Values

UNITS = {10**3: "ms", 10**6: "us", 10**9: "ns"}
PLAIN_TYPES = {
    "Null": pyarrow.null(),
    "Boolean": pyarrow.bool_(),
    "TinyInt": pyarrow.int8(),
    "SmallInt": pyarrow.int16(),
    "Int": pyarrow.int32(),
    "BigInt": pyarrow.int64(),
    "Float": pyarrow.float32(),
    "Double": pyarrow.float64(),
    "Date": pyarrow.date32(),
    "Time": pyarrow.time32("ms"),
    "IntervalYearMonth": pyarrow.int32(),
    "IntervalDayTime": pyarrow.duration("ms"),
    **dict.fromkeys(TEXT, pyarrow.string()),
    **dict.fromkeys(BINARY, pyarrow.binary()),
}


def of_column(column: Column, values: Values) -> Any:
    """A series, or for a row a frame."""
    array = _array(column)
    if column.type.kind == "Row":
        fields = zip(column.type.names, array.flatten())
        return pandas.DataFrame({name: field.to_pandas(date_as_object=True) for name, field in fields})
    series = array.to_pandas(date_as_object=True)
    return series.dt.tz_convert(values.zone) if column.type.kind == "TimestampLtz" else series


def to_column(of: Type, result: Any, rows: int, values: Values) -> Column:
    if not isinstance(result, (pandas.Series, pandas.DataFrame)) or len(result) != rows:
        length = f" of {len(result)}" if hasattr(result, "__len__") else ""
        raise MisfitError(f"it returned a {type(result).__name__}{length} for a Series of {rows}")
    if isinstance(result, pandas.DataFrame):
        if of.kind != "Row" or result.shape[1] != len(of.parts):
            raise MisfitError(f"it returned a DataFrame of {result.shape[1]} columns, which its type has not")
        fields = [to_column(part, result.iloc[:, at], rows, values) for at, part in enumerate(of.parts)]
        return Column(of, rows, b"", [], fields)
    if of.parts or of.kind == "Decimal" or of.kind in TIMESTAMPS:
        return values.to_column(of, [None if missing else value for value, missing in zip(result, result.isnull())])
    try:
        array = pyarrow.Array.from_pandas(result, mask=result.isnull(), type=_arrow_type(of))
    except pyarrow.ArrowException as cause:
        raise MisfitError(f"it returned a Series of {result.dtype}, which is no {of.kind.upper()}: {cause}") from None
    # This leaves one chunk, which starts where its buffers do.
    array = pyarrow.concat_arrays(getattr(array, "chunks", [array]))
    validity, *buffers = [buffer.to_pybytes() if buffer else b"" for buffer in array.buffers()]
    return Column(of, rows, validity, buffers)


def is_missing(value: Any) -> bool:
    """Whether one value is NaN or the like, which stands for NULL."""
    return bool(pandas.api.types.is_scalar(value) and pandas.isna(value))


def _arrow_type(of: Type) -> Any:
    if of.kind in TIMESTAMPS:
        return pyarrow.timestamp(UNITS[of.ticks_per_second()], "UTC" if of.kind == "TimestampLtz" else None)
    if of.kind == "Decimal":
        return pyarrow.decimal128(*of.numbers)
    parts = [_arrow_type(part) for part in of.parts]
    if of.kind == "Row":
        return pyarrow.struct(list(zip(of.names, parts)))
    if of.kind in MAPS:
        return pyarrow.map_(parts[0][0].type, parts[0][1].type)
    return pyarrow.list_(parts[0]) if parts else PLAIN_TYPES[of.kind]


def _array(column: Column) -> Any:
    if column.type.kind == "Null":
        return pyarrow.nulls(column.rows)
    layout = _arrow_type(column.type)
    children = [_array(child) for child in column.children]
    if column.type.kind in MAPS:
        children = [
            pyarrow.StructArray.from_arrays(children[0].flatten(), fields=[layout.key_field, layout.item_field])
        ]
    buffers = [pyarrow.py_buffer(column.validity) if column.validity else None, *map(pyarrow.py_buffer, column.buffers)]
    return pyarrow.Array.from_buffers(layout, column.rows, buffers, children=children or None)
