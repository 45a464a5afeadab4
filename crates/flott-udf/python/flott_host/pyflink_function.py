"""What PyFlink's `udf`, `udtf` and `udaf` make. Their public methods need a JVM, so their fields are read."""

from __future__ import annotations

import inspect
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from pyflink.common import Row
from pyflink.table import udf

from .function import DeclarationError, Function, Parameter, row_type

# The SQL for each of PyFlink's classes of type, with the fields that it shows.
SQL_TYPES = {
    "CharType": "CHAR({0.length})",
    "VarCharType": "VARCHAR({0.length})",
    "BinaryType": "BINARY({0.length})",
    "VarBinaryType": "VARBINARY({0.length})",
    "DecimalType": "DECIMAL({0.precision}, {0.scale})",
    "TimeType": "TIME({0.precision})",
    "TimestampType": "TIMESTAMP({0.precision})",
    "LocalZonedTimestampType": "TIMESTAMP_LTZ({0.precision})",
    "ZonedTimestampType": "TIMESTAMP({0.precision}) WITH TIME ZONE",
    "YearMonthIntervalType": "INTERVAL YEAR TO MONTH",
    "DayTimeIntervalType": "INTERVAL DAY TO SECOND",
}
# The fields that hold the types within each.
PARTS = {
    "ArrayType": ["element_type"],
    "MultisetType": ["element_type"],
    "MapType": ["key_type", "value_type"],
    "ListViewType": ["_element_type"],
    "MapViewType": ["_key_type", "_value_type"],
}


def describe(wrapper: Any, class_name: str) -> Function:
    code = wrapper._func
    is_object = isinstance(code, udf.UserDefinedFunction)
    types = wrapper._input_types
    function = Function(
        kind="SCALAR",
        result="",
        parameters=None if types is None else [Parameter(f"arg{at}", _sql(each)) for at, each in enumerate(types)],
        bind=lambda _: code.eval if is_object else code,
        make_row=_row,
        rows_of=_rows,
        is_deterministic=wrapper._deterministic,
        takes_series=wrapper._func_type == "pandas",
        object=code if is_object else None,
    )
    if isinstance(wrapper, udf.UserDefinedTableFunctionWrapper):
        function.kind, function.result = "TABLE", _table_row(wrapper._result_types)
        return function
    function.result = _sql(wrapper._result_type)
    if isinstance(wrapper, udf.UserDefinedAggregateFunctionWrapper):
        _describe_aggregate(wrapper, class_name, function)
    elif inspect.iscoroutinefunction(function.bind([])):
        function.kind = "ASYNC_SCALAR"
    return function


def open_function(function: Any, name: str, parameters: dict[str, str], subtask: int, subtasks: int) -> None:
    context = udf.FunctionContext(_Metrics(), parameters)
    # Releases before 2.3 take none of these in the constructor.
    vars(context).update(
        _task_name=name,
        _task_name_with_subtasks=f"{name} ({subtask + 1}/{subtasks})",
        _number_of_parallel_subtasks=subtasks,
        _max_number_of_parallel_subtasks=max(subtasks, 128),
        _index_of_this_subtask=subtask,
        _attempt_number=0,
    )
    function.open(context)


class _Metrics:
    """Stands for any group or metric, and keeps nothing."""

    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: 0 if name == "get_count" else self


def _describe_aggregate(wrapper: Any, class_name: str, function: Function) -> None:
    function.kind = "TABLE_AGGREGATE" if wrapper._is_table_aggregate else "AGGREGATE"
    if function.object is None:
        function.object = udf.DelegatingPandasAggregateFunction(wrapper._func)
    if function.takes_series:
        function.accumulator = class_name
        return
    own, base = type(function.object), udf.ImperativeAggregateFunction
    function.methods = {name for name in ("retract", "merge") if getattr(own, name) is not getattr(base, name)}
    declared = wrapper._accumulator_type
    function.accumulator = f"{_sql(declared)} of {class_name}"
    for position, field in enumerate(getattr(declared, "fields", [])):
        kind = type(field.data_type).__name__
        if kind in ("ListViewType", "MapViewType"):
            function.views.append((position, kind == "MapViewType"))


def _sql(declared: Any) -> str:
    if isinstance(declared, str):
        return declared
    kind = type(declared).__name__
    word = kind.removesuffix("Type").upper()
    if kind == "RowType":
        return row_type((field.name, _sql(field.data_type)) for field in declared.fields)
    if kind in PARTS:
        return f"{word}<{', '.join(_sql(getattr(declared, part)) for part in PARTS[kind])}>"
    return SQL_TYPES.get(kind, word).format(declared)


def _table_row(declared: Any) -> str:
    if isinstance(declared, str):
        is_row = declared.lstrip().upper().startswith("ROW")
        return declared.strip().removesuffix("NOT NULL") if is_row else row_type([("EXPR$0", declared)])
    if not declared:
        raise DeclarationError("it has no result types")
    return row_type((f"f{position}", _sql(each)) for position, each in enumerate(declared))


def _row(names: list[str], values: Sequence[Any]) -> Any:
    row = Row(*values)
    row.set_field_names(names)
    return row


def _rows(result: Any) -> list[Any]:
    """As in PyFlink, fields go by position, and what is not a list, a range or a generator is one row."""
    if result is None:
        return []
    rows = result if isinstance(result, (list, range, Generator, Iterator)) else [result]
    return [tuple(row) if isinstance(row, (tuple, Row)) else (row,) for row in rows]
