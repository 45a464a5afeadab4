"""Functions that import nothing of Flink's."""

import dataclasses
import datetime
import decimal
from collections.abc import Iterator
from typing import Annotated, NamedTuple


def wrap(text: str, before: str = "<", after: str | None = ">") -> str:
    return f"{before}{text}{after}"


class Word(NamedTuple):
    text: str
    size: Annotated[int, "INT"]


def words(line: str) -> Iterator[Word]:
    return (Word(word, len(word)) for word in line.split())


def count_down(n: int) -> Iterator[int]:
    yield from range(n, 0, -1)


@dataclasses.dataclass
class Point:
    x: float
    y: float


def centre(points: list[Point]) -> Point | None:
    return Point(*(sum(getattr(point, axis) for point in points) / len(points) for axis in "xy"))


def across(point: Point) -> float:
    return point.x


def moment(text: str) -> datetime.datetime:
    return datetime.datetime.fromisoformat(text)


def clock(text: str) -> datetime.time:
    return datetime.time.fromisoformat(text)


def half(n: int) -> int:
    return n / 2


def due(day: datetime.date, amount: Annotated[decimal.Decimal, "DECIMAL(6, 2)"]) -> dict[datetime.date, str]:
    return {day + datetime.timedelta(days=30): f"{amount} €"}


def wrong(n: int) -> int:
    return str(n) if n == 2 else n


def exhausted(n: int) -> int:
    return next(iter([])) if n == 2 else n


def bare(n):
    return n
