"""Flott's types, and columns of Arrow's buffers as `columns.rs` sends and reads them."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from .channel import FieldReader, FieldWriter

TEXT = ("Char", "VarChar")
BINARY = ("Binary", "VarBinary")
MAPS = ("Map", "Multiset")
TIMESTAMPS = ("Timestamp", "TimestampLtz")

_TO_DIGITS = bytes.maketrans(b"\0\1", b"01")


@dataclass
class Type:
    """A kind as flott names it. A map has one part, the row of its key and its value."""

    kind: str
    numbers: list[int] = field(default_factory=list)
    parts: list[Type] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    @staticmethod
    def parse(text: str) -> Type:
        return Type._of(json.loads(text))

    @staticmethod
    def _of(described: dict[str, Any]) -> Type:
        if described["kind"] in ("Variant", "Bitmap"):
            raise TypeError(f"a Python function cannot take or give a {described['kind'].upper()}")
        if isinstance(described["kind"], str):
            return Type(described["kind"])
        [(kind, detail)] = described["kind"].items()
        if kind == "Row":
            return Type(kind, parts=[Type._of(part["ty"]) for part in detail], names=[part["name"] for part in detail])
        if kind == "Array":
            return Type(kind, parts=[Type._of(detail)])
        if kind in MAPS:
            entry = [Type._of(part) for part in detail] if kind == "Map" else [Type._of(detail), Type("Int")]
            return Type(kind, parts=[Type("Row", parts=entry, names=["key", "value"])])
        return Type(kind, numbers=detail if isinstance(detail, list) else [detail])

    def buffer_count(self) -> int:
        return 0 if self.kind in ("Null", "Row") else 2 if self.kind in TEXT + BINARY else 1

    def ticks_per_second(self) -> int:
        return 10**3 if self.numbers[0] <= 3 else 10**6 if self.numbers[0] <= 6 else 10**9


@dataclass
class Column:
    type: Type
    rows: int
    # Empty if no value is NULL.
    validity: bytes
    buffers: list[bytes]
    children: list[Column] = field(default_factory=list)

    @staticmethod
    def read(of: Type, message: FieldReader) -> Column:
        rows, validity = message.number(), message.buffer()
        buffers = [message.buffer() for _ in range(of.buffer_count())]
        return Column(of, rows, validity, buffers, [Column.read(part, message) for part in of.parts])

    def head(self) -> Column:
        """The first row of a column whose type has no parts."""
        if self.type.buffer_count() == 2:
            buffers = [self.buffers[0][:8], self.buffers[1]]
        else:
            buffers = [buffer[: max(1, len(buffer) // self.rows)] for buffer in self.buffers]
        return Column(self.type, 1, self.validity[:1], buffers)

    def write(self, message: FieldWriter) -> None:
        message.number(self.rows).buffer(self.validity)
        for buffer in self.buffers:
            message.buffer(buffer)
        for child in self.children:
            child.write(message)


def unpack_bits(bitmap: bytes, count: int) -> list[bool]:
    digits = format(int.from_bytes(bitmap, "little"), f"0{len(bitmap) * 8}b")
    return [digit == "1" for digit in digits[::-1][:count]]


def pack_bits(flags: list[bool]) -> bytes:
    return int(b"0" + bytes(flags)[::-1].translate(_TO_DIGITS), 2).to_bytes((len(flags) + 7) // 8, "little")
