"""Aggregate functions, which take the steps that `aggregate.rs` sends."""

from __future__ import annotations

import copy
import pickle
import struct
from typing import Any

from .channel import FieldReader, FieldWriter
from .evaluate import Instance
from .views import PROTOCOL, Entries, StoredListView, StoredMapView

ADD, RETRACT, READ, CLEAR = range(4)
UNCHANGED, EMPTY, CHANGED = range(3)
STEP = struct.Struct("<III")


class AggregateInstance(Instance):
    def run(self, request: FieldReader, answer: FieldWriter) -> None:
        rows, columns = self.columns(request)
        groups = [Group(self, position, request) for position in range(request.number())]
        steps = STEP.iter_unpack(request.take(request.number() * STEP.size))
        self.channel.watch(steps.__length_hint__)  # type: ignore[attr-defined]
        function, results = self.function.object, []
        if self.function.takes_series:
            results = self._whole_groups(columns, steps)
        else:
            arguments = list(zip(*map(self.values.of_column, columns))) or [()] * rows
            for action, row, position in steps:
                group = groups[position]
                if action == ADD:
                    function.accumulate(group.to_change(), *arguments[row])
                elif action == RETRACT:
                    function.retract(group.to_change(), *arguments[row])
                elif action == READ:
                    results.append(_frozen(function.get_value(group.to_read())))
                elif action == CLEAR:
                    group.clear()
                else:
                    function.merge(group.to_change(), [groups[row].to_read()])
        self.values.to_column(self.result, results).write(answer)
        for group in groups:
            group.write_changes(answer)

    def _whole_groups(self, columns: list[Any], steps: Any) -> list[Any]:
        """Flott keeps the rows for a function of the pandas kind, and adds, reads and clears each group in turn."""
        from . import series

        function, results = self.function.object, []
        columns = columns or [self.values.to_column(each, []) for each in self.types]
        whole = [series.of_column(column, self.values) for column in columns]
        rows: list[int] = []
        for action, row, _ in steps:
            if action == ADD:
                rows.append(row)
            elif action == READ:
                accumulator = function.create_accumulator()
                function.accumulate(accumulator, *(each.take(rows).reset_index(drop=True) for each in whole))
                value = function.get_value(accumulator)
                results.append(None if series.is_missing(value) else value)
            else:
                rows = []
        return results


def _frozen(value: Any) -> Any:
    """A value may be part of its accumulator, which later steps change."""
    return value if value is None or isinstance(value, (int, float, str)) else copy.deepcopy(value)


class Group:
    """One accumulator, which is made only when a step needs it."""

    def __init__(self, instance: Instance, position: int, request: FieldReader) -> None:
        self._instance, self._position = instance, position
        self._stored = request.buffer() if request.flag() else None
        self._views = self._make_views(request, request.number()) if self._stored else []
        self._accumulator: Any = None
        self._status = UNCHANGED

    def _make_views(self, request: FieldReader | None, count: int) -> list[Any]:
        instance = self._instance
        return [
            (StoredMapView if is_map else StoredListView)(Entries(instance.channel, self._position, view, request))
            for view, (_, is_map) in enumerate(instance.function.views[:count])
        ]

    def to_change(self) -> Any:
        self._status = CHANGED
        return self.to_read() if self._accumulator is None else self._accumulator

    def to_read(self) -> Any:
        if self._accumulator is None:
            if self._stored is None:
                self._views = self._make_views(None, len(self._instance.function.views))
                self._accumulator = self._instance.function.object.create_accumulator()
                self._take_views_out()
            else:
                self._accumulator = pickle.loads(self._stored)
            for (position, _), view in zip(self._instance.function.views, self._views):
                self._accumulator[position] = view
        return self._accumulator

    def clear(self) -> None:
        self._stored, self._views, self._accumulator, self._status = None, [], None, EMPTY

    def write_changes(self, answer: FieldWriter) -> None:
        answer.tag(self._status)
        if self._status == CHANGED:
            self._take_views_out()
            answer.buffer(pickle.dumps(self._accumulator, PROTOCOL)).number(len(self._views))
            for view in self._views:
                view.write_changes(answer)

    def _take_views_out(self) -> None:
        """A view that the function has made itself gives its entries to the stored one."""
        for (position, _), view in zip(self._instance.function.views, self._views):
            own, self._accumulator[position] = self._accumulator[position], None
            if own is not None and own is not view:
                view.replace_with(own)
