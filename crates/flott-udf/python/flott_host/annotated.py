"""Plain functions, whose annotations give their types."""

from __future__ import annotations

import collections.abc
import dataclasses
import inspect
import types
import typing
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, repeat
from typing import Any, get_args, get_origin

from .columns import MAPS, Type
from .function import DeclarationError, Function, Parameter, row_type

SQL_TYPES = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    str: "STRING",
    bytes: "BYTES",
    Decimal: "DECIMAL(38, 18)",
    date: "DATE",
    time: "TIME(3)",
    datetime: "TIMESTAMP(6)",
    timedelta: "INTERVAL DAY TO SECOND",
}
UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))
ITERATORS = (collections.abc.Iterator, collections.abc.Iterable, collections.abc.Generator)
LISTS = (list, collections.abc.Sequence)
DICTS = (dict, collections.abc.Mapping)
UNKNOWN = Type("Null")
Kind = inspect.Parameter


def describe(function: Callable[..., Any]) -> Function:
    hints = typing.get_type_hints(inspect.unwrap(function), include_extras=True)
    if "return" not in hints:
        raise DeclarationError("its result needs an annotation, such as `-> str`")
    declared = list(inspect.signature(function).parameters.values())
    if any(each.kind in (Kind.VAR_POSITIONAL, Kind.VAR_KEYWORD) for each in declared):
        raise DeclarationError("a plain function cannot have *args or **kwargs")
    wanted = [hints.get(each.name, Any) for each in declared]
    parameters = list(map(_parameter, declared, wanted))
    is_async = inspect.iscoroutinefunction(function)

    def bind(given: list[int]) -> Callable[..., Any]:
        required = [at for at, position in enumerate(given) if not _admits_none(wanted[position])]
        builders = [(at, build) for at, position in enumerate(given) if (build := _builder(wanted[position]))]
        by_position = given == list(range(len(given))) and all(declared[at].kind != Kind.KEYWORD_ONLY for at in given)
        names = [declared[position].name for position in given]

        def call(*arguments: Any) -> Any:
            for at in required:
                if arguments[at] is None:
                    return _nothing() if is_async else None
            if by_position and not builders:
                return function(*arguments)
            values = list(arguments)
            for at, build in builders:
                values[at] = None if values[at] is None else build(values[at])
            return function(*values) if by_position else function(**dict(zip(names, values)))

        return call

    result = hints["return"]
    described = Function("ASYNC_SCALAR" if is_async else "SCALAR", "", parameters, bind, lambda n, v: dict(zip(n, v)))
    if get_origin(result) not in ITERATORS:
        return dataclasses.replace(described, result=_sql(result), is_plain=True)
    row = get_args(result)[0]
    is_atom = _fields(_bare(row)) is None

    def rows_of(rows: Iterable[Any] | None) -> list[Any]:
        return [(each,) if is_atom else each for each in rows or () if is_atom or each is not None]

    sql = row_type([("EXPR$0", _sql(row))]) if is_atom else _sql(row)
    return dataclasses.replace(described, kind="TABLE", result=sql, rows_of=rows_of, is_plain=True)


def _parameter(declared: inspect.Parameter, hint: Any) -> Parameter:
    is_optional = declared.default is not Kind.empty
    if hint is Any:
        return Parameter(declared.name, None, is_optional)
    return Parameter(declared.name, _sql(hint), is_optional, lambda argument: _sql(hint, argument))


async def _nothing() -> None:
    return None


def _admits_none(hint: Any) -> bool:
    if get_origin(hint) is typing.Annotated:
        return _admits_none(get_args(hint)[0])
    return hint is Any or get_origin(hint) in UNIONS and type(None) in get_args(hint)


def _bare(hint: Any) -> Any:
    """Without `Optional` and `Annotated`."""
    members = [member for member in get_args(hint) if member is not type(None)]
    if get_origin(hint) is typing.Annotated or get_origin(hint) in UNIONS and len(members) == 1:
        return _bare(members[0])
    return hint


def _fields(hint: Any) -> dict[str, Any] | None:
    """Those of a tuple, a named tuple, a typed dict or a data class."""
    if get_origin(hint) is tuple and ... not in get_args(hint):
        return {f"f{position}": member for position, member in enumerate(get_args(hint))}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints = typing.get_type_hints(hint, include_extras=True)
        return {each.name: hints[each.name] for each in dataclasses.fields(hint)}
    if inspect.isclass(hint) and not get_origin(hint) and issubclass(hint, (tuple, dict)):
        return typing.get_type_hints(hint, include_extras=True) or None
    return None


def _sql(hint: Any, argument: Type = UNKNOWN, within: tuple[Any, ...] = ()) -> str:
    """A cast goes by position, so a row whose fields have the names that `argument` has takes its order too."""
    origin, members = get_origin(hint), [member for member in get_args(hint) if member is not type(None)]
    if hint in within:
        raise DeclarationError(f"the annotation {hint} holds itself")
    if origin is typing.Annotated and isinstance(members[-1], str):
        return members[-1]
    if origin is typing.Annotated or origin in UNIONS and len(members) == 1:
        return _sql(members[0], argument, within)
    parts = chain((argument.parts[0] if argument.kind in MAPS else argument).parts, repeat(UNKNOWN))
    if origin in LISTS and members:
        return f"ARRAY<{_sql(members[0], next(parts), within)}>"
    if origin in DICTS and members:
        return f"MAP<{_sql(members[0], next(parts), within)}, {_sql(members[1], next(parts), within)}>"
    if (fields := _fields(hint)) is not None:
        names = argument.names if sorted(argument.names) == sorted(fields) else list(fields)
        return row_type((name, _sql(fields[name], part, (*within, hint))) for name, part in zip(names, parts))
    if hint not in SQL_TYPES:
        raise DeclarationError(f"the annotation {hint} has no SQL type; write one, as in Annotated[int, 'INT']")
    return SQL_TYPES[hint]


def _builder(annotation: Any) -> Callable[[Any], Any] | None:
    """What turns the dicts that rows are read as into the annotated classes, if the value has any."""
    hint = _bare(annotation)
    origin, fields = get_origin(hint), _fields(hint)

    def nullable(member: Any) -> Callable[[Any], Any]:
        build = _builder(member)
        return lambda value: value if value is None or build is None else build(value)

    if fields is not None:
        builders = {name: nullable(field) for name, field in fields.items()}
        make = (lambda **row: tuple(row.values())) if origin is tuple else hint

        def build_row(row: dict[str, Any]) -> Any:
            values = map(row.get, builders) if row.keys() == builders.keys() else row.values()
            return make(**{name: build(value) for (name, build), value in zip(builders.items(), values)})

        return build_row
    if origin not in LISTS + DICTS or not any(map(_builder, get_args(hint))):
        return None
    first, last = nullable(get_args(hint)[0]), nullable(get_args(hint)[-1])
    if origin in LISTS:
        return lambda elements: list(map(first, elements))
    return lambda entries: {first(key): last(value) for key, value in entries.items()}
