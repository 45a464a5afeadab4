"""Scalar and table functions, a batch at a time."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .channel import Channel, FieldReader, FieldWriter
from .columns import Column, Type
from .function import Function
from .values import Values

ASYNC_KEYS = "table.exec.async-scalar."


@dataclass
class Instance:
    """An open function, with the types of one call."""

    function: Function
    # The positions of the arguments that were not left out, and their types.
    given: list[int]
    types: list[Type]
    # Which of those have the same value in every row.
    constants: set[int]
    result: Type
    values: Values
    settings: dict[str, str]
    channel: Channel

    def columns(self, request: FieldReader) -> tuple[int, list[Column]]:
        rows = request.number()
        return rows, [Column.read(each, request) for each in self.types if rows]

    def run(self, request: FieldReader, answer: FieldWriter) -> None:
        rows, columns = self.columns(request)
        call = self.function.bind(self.given)
        if self.function.takes_series:
            from . import series

            result = call(*self._series(columns))
            series.to_column(self.result, result, rows, self.values).write(answer)
            return
        arguments = [self.values.of_column(column) for column in columns]
        results: list[Any] = []
        if self.function.kind == "ASYNC_SCALAR":
            results = _event_loop().run_until_complete(self._gather(call, list(zip(*arguments)) or [()] * rows))
        else:
            self.channel.watch(results.__len__)
            each: Iterable[Any] = map(call, *arguments) if arguments else (call() for _ in range(rows))
            results.extend(map(self.function.rows_of, each) if self.function.kind == "TABLE" else each)
            # A StopIteration that escapes the function would end the batch in silence.
            if len(results) < rows:
                raise RuntimeError("it raised StopIteration")
        self.values.to_column(self.result, results).write(answer)

    def _series(self, columns: list[Column]) -> list[Any]:
        """As in PyFlink, a constant is passed as one value, unless it is a collection or a row."""
        from . import series

        single = {at for at in self.constants if not self.types[at].parts}
        # Some argument must tell the number of rows.
        if len(single) == len(columns):
            single = set()
        return [
            self.values.of_column(column.head())[0] if at in single else series.of_column(column, self.values)
            for at, column in enumerate(columns)
        ]

    async def _gather(self, call: Callable[..., Awaitable[Any]], rows: list[tuple[Any, ...]]) -> list[Any]:
        def setting(name: str, default: int) -> int:
            return int(self.settings.get(ASYNC_KEYS + name, default))

        retries = self.settings.get(ASYNC_KEYS + "retry-strategy", "").upper() != "NO_RETRY"
        pending = enumerate(rows)
        results: dict[int, Any] = {}
        self.channel.watch(results.__len__)

        async def retrying(row: tuple[Any, ...]) -> Any:
            for _ in range(setting("max-attempts", 3) if retries else 0):
                try:
                    return await call(*row)
                except Exception:  # noqa: BLE001
                    await asyncio.sleep(setting("retry-delay", 100) / 1000)
            return await call(*row)

        async def work() -> None:
            for position, row in pending:
                results[position] = await asyncio.wait_for(retrying(row), setting("timeout", 180_000) / 1000 or None)

        await asyncio.gather(*(work() for _ in range(max(1, setting("max-concurrent-operations", 10)))))
        return [results[position] for position in range(len(rows))]


@functools.cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for all batches, since a function's clients belong to the loop that made them."""
    return asyncio.new_event_loop()
