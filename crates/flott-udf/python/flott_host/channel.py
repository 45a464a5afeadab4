"""Whole messages to and from flott. Their form is given in `protocol.rs`."""

from __future__ import annotations

import socket
import struct
import threading
import time
from collections.abc import Callable

DONE, FAILED, PROGRESS, FETCH = 1, 2, 3, 4
BEAT_SECONDS = 0.2
MAX_BYTES = 2**31 - 16
NUMBER = struct.Struct("<I")


class FieldReader:
    def __init__(self, message: bytes) -> None:
        self._message = message
        self._position = 0

    def tag(self) -> int:
        self._position += 1
        return self._message[self._position - 1]

    def flag(self) -> bool:
        return self.tag() != 0

    def number(self) -> int:
        self._position += NUMBER.size
        return int(NUMBER.unpack_from(self._message, self._position - NUMBER.size)[0])

    def take(self, length: int) -> bytes:
        self._position += length
        return self._message[self._position - length : self._position]

    def buffer(self) -> bytes:
        return self.take(self.number())

    def text(self) -> str:
        return self.buffer().decode(errors="surrogateescape")

    def texts(self) -> list[str]:
        return [self.text() for _ in range(self.number())]


class FieldWriter:
    def __init__(self, tag: int) -> None:
        self._message = bytearray(NUMBER.size)
        self.tag(tag)

    def tag(self, tag: int) -> FieldWriter:
        self._message.append(tag)
        return self

    def flag(self, flag: bool) -> FieldWriter:
        return self.tag(int(flag))

    def number(self, number: int) -> FieldWriter:
        self._message += NUMBER.pack(number)
        return self

    def buffer(self, data: bytes) -> FieldWriter:
        if len(self._message) + len(data) > MAX_BYTES:
            raise OverflowError("its results for one batch of rows are over 2 GB")
        self.number(len(data))._message.extend(data)
        return self

    def text(self, text: str) -> FieldWriter:
        return self.buffer(text.encode(errors="backslashreplace"))

    def sealed(self) -> bytearray:
        NUMBER.pack_into(self._message, 0, len(self._message) - NUMBER.size)
        return self._message


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._input = connection.makefile("rb")
        self._sending = threading.Lock()
        self._progress: Callable[[], object] | None = None
        threading.Thread(target=self._report_progress, daemon=True).start()

    def receive(self) -> FieldReader:
        """The next message, from its tag on."""
        head = self._input.read(NUMBER.size)
        if len(head) < NUMBER.size:
            raise SystemExit
        return FieldReader(self._input.read(NUMBER.unpack(head)[0]))

    def send(self, message: FieldWriter) -> None:
        with self._sending:
            self._connection.sendall(message.sealed())

    def answer(self, message: FieldWriter) -> None:
        with self._sending:
            self._progress = None
        self.send(message)

    def watch(self, progress: Callable[[], object]) -> None:
        """Until the answer, tells flott whenever `progress` has changed, so that only a call that hangs times out."""
        self._progress = progress

    def _report_progress(self) -> None:
        last: object = None
        while True:
            time.sleep(BEAT_SECONDS)
            with self._sending:
                now = (self._progress, self._progress()) if self._progress else None
                if now not in (None, last):
                    self._connection.sendall(FieldWriter(PROGRESS).sealed())
                last = now
