"""What the host needs of a function, however it was declared."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .columns import Type


class DeclarationError(Exception):
    """A function or a call that cannot be taken. The message needs no stack trace."""


@dataclass
class Parameter:
    name: str
    # As SQL. Without one, any argument is taken as it is.
    type: str | None
    is_optional: bool = False
    # The same type, with the fields of its rows in the order that an argument has them in.
    ordered_like: Callable[[Type], str] | None = None

    def cast_of(self, argument: Type) -> str | None:
        return self.ordered_like(argument) if self.ordered_like else self.type


@dataclass
class Function:
    # Flink's name for it.
    kind: str
    # As SQL. For a table function, the type of a row.
    result: str
    # `None` if it takes any arguments.
    parameters: list[Parameter] | None
    # Gives what to call with the arguments that a call has, given which of its parameters those are for.
    bind: Callable[[list[int]], Callable[..., Any]]
    # What a ROW is passed as.
    make_row: Callable[[list[str], Sequence[Any]], Any]
    # The rows in what a table function has returned.
    rows_of: Callable[[Any], Iterable[Any]] = list
    # Whether its annotations declare it, and not PyFlink's decorators.
    is_plain: bool = False
    is_deterministic: bool = True
    takes_series: bool = False
    # One of PyFlink's classes, with `open` and `close`, and an aggregate's methods.
    object: Any = None
    methods: set[str] = field(default_factory=set)
    accumulator: str = ""
    # For each of the accumulator's views, its position and whether it is a map.
    views: list[tuple[int, bool]] = field(default_factory=list)

    def signature(self, name: str) -> str:
        if self.parameters is None:
            return f"{name}(*)"
        return name + "(" + ", ".join(f"{each.name} => {each.type or 'ANY'}" for each in self.parameters) + ")"


def row_type(fields: Iterable[tuple[str, str]]) -> str:
    return "ROW<" + ", ".join(f"`{name.replace('`', '``')}` {sql}" for name, sql in fields) + ">"
