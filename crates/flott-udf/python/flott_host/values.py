"""Between columns and lists of Python's values."""

from __future__ import annotations

import dataclasses
import decimal
import operator
import struct
from array import array
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from itertools import accumulate
from typing import Any

from .columns import BINARY, MAPS, TEXT, TIMESTAMPS, Column, Type, pack_bits, unpack_bits

# The codes of the module `array`.
CODES = {
    "TinyInt": "b",
    "SmallInt": "h",
    "Float": "f",
    "Double": "d",
    **dict.fromkeys(("Int", "Date", "Time", "IntervalYearMonth"), "i"),
    **dict.fromkeys(("BigInt", "IntervalDayTime", *TIMESTAMPS), "q"),
}
EPOCH = datetime(1970, 1, 1)
MILLISECOND, MICROSECOND = timedelta(milliseconds=1), timedelta(microseconds=1)
DECIMAL_BYTES = 16
EXACT = decimal.Context(prec=38)

Convert = Callable[[Any], Any]


class MisfitError(Exception):
    """A function's result that its type cannot hold."""


@dataclasses.dataclass
class Values:
    zone: tzinfo
    make_row: Callable[[list[str], Sequence[Any]], Any]
    # PyFlink cuts off fractions and zones that a result's type has no room for. A plain function loses nothing.
    is_plain: bool

    def of_column(self, column: Column) -> list[Any]:
        values = self._stored(column)
        if column.validity:
            values = [
                value if valid else None for value, valid in zip(values, unpack_bits(column.validity, column.rows))
            ]
        return _each(self._reader(column.type), values)

    def to_column(self, of: Type, values: Sequence[Any]) -> Column:
        try:
            return self._column(of, values)
        except (TypeError, ValueError, ArithmeticError, AttributeError, struct.error) as cause:
            if len(values) > 1:
                for value in values:
                    self.to_column(of, [value])
            raise MisfitError(f"it returned {values[0]!r:.200}, which is no {of.kind.upper()}: {cause}") from None

    def _stored(self, column: Column) -> list[Any]:
        kind, buffers = column.type.kind, column.buffers
        if kind == "Null":
            return [None] * column.rows
        if kind == "Boolean":
            return unpack_bits(buffers[0], column.rows)
        if kind in CODES:
            return array(CODES[kind], buffers[0]).tolist()
        if kind == "Decimal":
            starts = range(0, column.rows * DECIMAL_BYTES, DECIMAL_BYTES)
            return [int.from_bytes(buffers[0][at : at + DECIMAL_BYTES], "little", signed=True) for at in starts]
        if kind == "Row":
            return list(zip(*map(self.of_column, column.children))) or [()] * column.rows
        whole: Sequence[Any]
        if kind in MAPS:
            whole = self._stored(column.children[0])
        elif kind == "Array":
            whole = self.of_column(column.children[0])
        else:
            # Offsets count bytes, which only in ASCII are characters.
            whole = buffers[1].decode() if kind in TEXT and buffers[1].isascii() else buffers[1]
        offsets = array("i", buffers[0]).tolist()
        parts: list[Any] = [whole[start:end] for start, end in zip(offsets, offsets[1:])]
        return list(map(bytes.decode, parts)) if kind in TEXT and isinstance(whole, bytes) else parts

    def _reader(self, of: Type) -> Convert | None:
        def moment(ticks: int) -> datetime:
            return EPOCH + MICROSECOND * (ticks * 10**6 // of.ticks_per_second())

        readers: dict[str, Convert] = {
            "Decimal": lambda digits: decimal.Decimal(digits).scaleb(-of.numbers[1], EXACT),
            "Date": lambda days: date.fromordinal(EPOCH.toordinal() + days),
            "Time": lambda millis: (EPOCH + MILLISECOND * millis).time(),
            "Timestamp": moment,
            "TimestampLtz": lambda ticks: moment(ticks).replace(tzinfo=timezone.utc).astimezone(self.zone),
            "IntervalDayTime": lambda millis: MILLISECOND * millis,
            "Row": lambda fields: self.make_row(of.names, fields),
            **dict.fromkeys(MAPS, dict),
        }
        return readers.get(of.kind)

    def _writer(self, of: Type) -> Convert | None:
        def ticks(moment: datetime) -> int:
            return (moment.replace(tzinfo=None) - EPOCH) // MICROSECOND * of.ticks_per_second() // 10**6

        def instant_ticks(moment: datetime) -> int:
            return ticks((moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).astimezone(timezone.utc))

        def local_ticks(moment: datetime) -> int:
            return ticks(moment.astimezone(self.zone) if moment.tzinfo else moment)

        writers: dict[str, Convert] = {
            "Boolean": _truth if self.is_plain else lambda number: _whole(number) != 0,
            "Decimal": lambda number: _digits(number, *of.numbers),
            "Date": lambda day: day.toordinal() - EPOCH.toordinal(),
            "Time": lambda moment: _millis_of_day(moment if self.is_plain else moment.replace(tzinfo=None)),
            "Timestamp": local_ticks if self.is_plain else ticks,
            "TimestampLtz": instant_ticks,
            "IntervalDayTime": lambda span: span // MILLISECOND,
            "Row": lambda row: _fields(row, of.names),
            "Array": _elements,
            **dict.fromkeys(MAPS, lambda entries: list(dict(entries).items())),
            **dict.fromkeys(BINARY, lambda data: bytes(memoryview(data))),
        }
        return writers.get(of.kind)

    def _column(self, of: Type, given: Sequence[Any]) -> Column:
        kind, values = of.kind, _each(self._writer(of), given)
        valid = [value is not None for value in values]
        column = Column(of, len(values), b"" if all(valid) else pack_bits(valid), [])
        if column.validity:
            blanks = {"Row": [None] * len(of.parts), **dict.fromkeys(TEXT, ""), **dict.fromkeys(BINARY, b"")}
            blank = blanks.get(kind, [] if of.parts else 0)
            values = [blank if value is None else value for value in values]
        if kind == "Boolean":
            column.buffers = [pack_bits(values)]
        elif kind in CODES:
            column.buffers = [self._numbers(CODES[kind], values)]
        elif kind == "Decimal":
            column.buffers = [b"".join(digits.to_bytes(DECIMAL_BYTES, "little", signed=True) for digits in values)]
        elif kind == "Row":
            column.children = [self._column(part, [row[at] for row in values]) for at, part in enumerate(of.parts)]
        else:
            if kind in TEXT:
                whole = "".join(values)
                data, values = whole.encode(), values if whole.isascii() else [text.encode() for text in values]
            column.buffers = [array("i", accumulate(map(len, values), initial=0)).tobytes()]
            if of.parts:
                column.children = [self._column(of.parts[0], [element for part in values for element in part])]
            else:
                column.buffers.append(data if kind in TEXT else b"".join(values))
        return column

    def _numbers(self, code: str, values: list[Any]) -> bytes:
        try:
            return array(code, values).tobytes()
        except TypeError:
            if self.is_plain or code in "fd":
                raise
            return array(code, map(_whole, values)).tobytes()


def _each(convert: Convert | None, values: Sequence[Any]) -> list[Any]:
    return list(values) if convert is None else [None if value is None else convert(value) for value in values]


def _truth(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError("it is not a bool")
    return bool(value)


def _whole(number: Any) -> int:
    if not hasattr(number, "__int__"):
        raise TypeError("it is not a number")
    return int(number)


def _digits(number: Any, precision: int, scale: int) -> int:
    """Rounds half to even, as PyFlink does."""
    exact = decimal.Decimal(repr(float(number)) if isinstance(number, float) else number)
    rounded = exact.quantize(decimal.Decimal(1).scaleb(-scale), context=decimal.Context(prec=precision))
    return int(rounded.scaleb(scale, EXACT))


def _millis_of_day(value: time) -> int:
    if value.tzinfo:
        raise ValueError("it has a time zone")
    return (datetime.combine(EPOCH, value) - EPOCH) // MILLISECOND


def _elements(value: Any) -> list[Any]:
    if isinstance(value, (str, bytes, Mapping)):
        raise TypeError("it is not a list")
    return list(value)


def _fields(row: Any, names: list[str]) -> list[Any]:
    if isinstance(row, Mapping):
        if row.keys() - set(names):
            raise ValueError(f"the fields are {', '.join(names)}")
        return [row.get(name) for name in names]
    if dataclasses.is_dataclass(row):
        return [operator.attrgetter(name)(row) for name in names]
    # PyFlink's rows go by their names, if they have any.
    fields = _elements(row.get_fields_by_names(names) if hasattr(type(row), "get_fields_by_names") else row)
    if len(fields) != len(names):
        raise ValueError(f"it has {len(fields)} fields for {len(names)}")
    return fields
