"""PyFlink's views over the entries that flott keeps. One lives for a request, and fetches what the function asks for."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterator, MutableMapping
from typing import Any

from pyflink.table.data_view import ListView, MapView

from .channel import FETCH, Channel, FieldReader, FieldWriter

# Checkpoints hold pickles, so this is fixed for good.
PROTOCOL = 4

Entry = tuple[bytes, bytes]


def dump_key(key: Any) -> bytes:
    """Equal keys must give equal bytes, so no object is written as a reference to an earlier one."""
    output = io.BytesIO()
    pickler = pickle.Pickler(output, PROTOCOL)
    pickler.fast = True
    pickler.dump(key)
    return output.getvalue()


class Entries:
    """What flott had of a view when the request began. Without a request, that of a new accumulator."""

    def __init__(self, channel: Channel, group: int, view: int, request: FieldReader | None) -> None:
        self._channel, self._place = channel, (group, view)
        self.size = request.number() if request else 0
        self.sent = [] if request is None else _read(request) if request.flag() else None
        self.is_cleared = request is None

    def all(self) -> list[Entry]:
        return self.fetch(None) if self.sent is None else self.sent

    def fetch(self, key: bytes | None) -> list[Entry]:
        question = FieldWriter(FETCH).number(self._place[0]).number(self._place[1]).flag(key is not None)
        self._channel.send(question if key is None else question.buffer(key))
        answer = self._channel.receive()
        answer.tag()
        return _read(answer)

    def clear(self) -> None:
        self.size, self.sent, self.is_cleared = 0, [], True

    def write(self, changes: list[tuple[bytes, bytes | None]], answer: FieldWriter) -> None:
        answer.flag(self.is_cleared).number(len(changes))
        for key, value in changes:
            answer.buffer(key).flag(value is not None)
            if value is not None:
                answer.buffer(value)


def _read(message: FieldReader) -> list[Entry]:
    return [(message.buffer(), message.buffer()) for _ in range(message.number())]


class StoredDict(MutableMapping[Any, Any]):
    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._present: dict[Any, Any] = {}
        # For each key that has been looked for, its stored entry if it has one.
        self._known: dict[Any, Entry | None] = {}
        self._is_whole = False

    def _whole(self) -> dict[Any, Any]:
        if not self._is_whole:
            touched, self._present = self._present, {}
            for entry in self._entries.all():
                key = pickle.loads(entry[0])
                if key not in self._known:
                    self._known[key], self._present[key] = entry, pickle.loads(entry[1])
                elif key in touched:
                    self._present[key] = touched[key]
            self._present.update(touched)
            self._is_whole = True
        return self._present

    def _with(self, key: Any) -> dict[Any, Any]:
        if self._is_whole or self._entries.sent is not None:
            return self._whole()
        if key not in self._known:
            self._known[key] = None
            for entry in self._entries.fetch(dump_key(key)):
                self._known[key], self._present[key] = entry, pickle.loads(entry[1])
        return self._present

    def __getitem__(self, key: Any) -> Any:
        return self._with(key)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._with(key)[key] = value

    def __delitem__(self, key: Any) -> None:
        self._with(key).pop(key, None)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._whole())

    def __len__(self) -> int:
        if self._is_whole:
            return len(self._present)
        return self._entries.size - sum(entry is not None for entry in self._known.values()) + len(self._present)

    def clear(self) -> None:
        self._entries.clear()
        self._present, self._known = {}, {}

    def write_changes(self, answer: FieldWriter) -> None:
        """A value is compared, since the function may have changed it in place."""
        changes: list[tuple[bytes, bytes | None]] = [
            (entry[0], None) for key, entry in self._known.items() if entry and key not in self._present
        ]
        for key, value in self._present.items():
            entry, data = self._known.get(key), pickle.dumps(value, PROTOCOL)
            if entry is None or entry[1] != data:
                changes.append((entry[0] if entry else dump_key(key), data))
        self._entries.write(changes, answer)


class StoredMapView(MapView):  # type: ignore[misc]
    def __init__(self, entries: Entries) -> None:
        self._dict = StoredDict(entries)

    def get(self, key: Any) -> Any:
        """PyFlink's stored map gives None for a key that it lacks."""
        return self._dict.get(key)

    def items(self) -> list[tuple[Any, Any]]:
        return list(self._dict.items())

    def keys(self) -> list[Any]:
        return list(self._dict)

    def replace_with(self, other: Any) -> None:
        self.clear()
        self.put_all(dict(other.items()))

    def write_changes(self, answer: FieldWriter) -> None:
        self._dict.write_changes(answer)


class StoredListView(ListView):  # type: ignore[misc]
    """Its keys are its positions."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        # Those that have been added, and before them the stored ones once they have been fetched.
        self._list: list[Any] = []
        self._fetched: list[bytes] | None = None

    def get(self) -> list[Any]:
        if self._fetched is None:
            self._fetched = [value for _, value in self._entries.all()]
            self._list[:0] = map(pickle.loads, self._fetched)
        return self._list

    def clear(self) -> None:
        self._entries.clear()
        self._list, self._fetched = [], []

    def replace_with(self, other: Any) -> None:
        self.clear()
        self.add_all(list(other.get()))

    def write_changes(self, answer: FieldWriter) -> None:
        old, first = self._fetched or [], self._entries.size if self._fetched is None else 0
        new: list[bytes | None] = [pickle.dumps(value, PROTOCOL) for value in self._list]
        new += [None] * (len(old) - len(new))
        changed = [(at, data) for at, data in enumerate(new) if at >= len(old) or data != old[at]]
        self._entries.write([((first + at).to_bytes(4, "big"), data) for at, data in changed], answer)
