"""Answers flott's requests."""

from __future__ import annotations

import copy
import importlib
import os
import re
import sys
import traceback
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo

from . import annotated
from .channel import DONE, FAILED, Channel, FieldReader, FieldWriter
from .columns import Column, Type
from .evaluate import Instance
from .function import DeclarationError, Function, Parameter
from .values import MisfitError, Values

CONFIGURE, DESCRIBE, FIT, OPEN, CLOSE = 1, 2, 3, 4, 7
JOB_PARAMETERS = "pipeline.global-job-parameters"
# One `key: value` of a map in Flink's settings. Either may be in quotes.
PAIR = re.compile(r"""\s*('[^']*'|"[^"]*"|[^:,]+?)\s*:\s*('[^']*'|"[^"]*"|[^,]*?)\s*(?:,|$)""")


@dataclass
class Argument:
    type: Type
    is_constant: bool


class Conversation:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._settings: dict[str, str] = {}
        self._instances: dict[int, Instance] = {}

    def serve(self, before_last_answer: Callable[[], None]) -> None:
        tag = 0
        while tag != CLOSE:
            request, answer = self._channel.receive(), FieldWriter(DONE)
            tag = request.tag()
            try:
                self._answer(tag, request, answer)
            except BaseException as failure:  # noqa: BLE001
                answer = FieldWriter(FAILED).text(_explain(failure))
            if tag == CLOSE:
                before_last_answer()
            self._channel.answer(answer)

    def _answer(self, tag: int, request: FieldReader, answer: FieldWriter) -> None:
        if tag == CONFIGURE:
            self._settings = {request.text(): request.text() for _ in range(request.number())}
        elif tag == DESCRIBE:
            _describe(*_load(request), answer)
        elif tag == FIT:
            _fit(*_load(request), _arguments(request), answer)
        elif tag == OPEN:
            self._open(request.number(), *_load(request), request)
        elif tag == CLOSE:
            self._close(list(self._instances.values()))
        else:
            self._instances[request.number()].run(request, answer)

    def _open(self, number: int, name: str, function: Function, request: FieldReader) -> None:
        given = {position: argument for position, argument in enumerate(_arguments(request)) if argument}
        constants = {at for at, argument in enumerate(given.values()) if argument.is_constant}
        types, result = [Type.parse(text) for text in request.texts()], Type.parse(request.text())
        # PyFlink treats a stream and a batch alike.
        request.flag()
        make: type[Instance] = Instance
        if function.kind == "AGGREGATE":
            from .aggregate import AggregateInstance

            make = AggregateInstance
        values = Values(_zone(self._settings["table.local-time-zone"]), function.make_row, function.is_plain)
        self._instances[number] = make(
            function, list(given), types, constants, result, values, self._settings, self._channel
        )
        if function.object is not None:
            from .pyflink_function import open_function

            open_function(function.object, name, self._job_parameters(), request.number(), request.number())

    def _close(self, instances: list[Instance]) -> None:
        """Closes all, even if one fails."""
        if instances:
            try:
                if instances[0].function.object is not None:
                    instances[0].function.object.close()
            finally:
                self._close(instances[1:])

    def _job_parameters(self) -> dict[str, str]:
        def unquoted(text: str) -> str:
            return text[1:-1] if text[:1] in ("'", '"') else text

        whole, prefix = self._settings.get(JOB_PARAMETERS, "").strip(), JOB_PARAMETERS + "."
        pairs = PAIR.findall(whole[1:-1] if whole.startswith("{") else whole)
        single = {key[len(prefix) :]: value for key, value in self._settings.items() if key.startswith(prefix)}
        return {unquoted(key): unquoted(value) for key, value in pairs} or single


def _load(request: FieldReader) -> tuple[str, Function]:
    name, path, files = request.text(), request.text(), request.texts()
    folders = [os.path.dirname(file) if file.endswith(".py") else file for file in files]
    sys.path[1:1] = [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
    module_name, _, attribute = path.rpartition(".")
    if not module_name:
        raise DeclarationError(f"'{path}' must be a module and a name in it, as in 'my_module.my_function'")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as missing:
        if not f"{module_name}.".startswith(f"{missing.name}."):
            raise
        raise DeclarationError(f"there is no module {module_name}; name its file in 'python.files'") from None
    found = getattr(module, attribute, None)
    if any(base.__name__ == "UserDefinedFunctionWrapper" for base in type(found).__mro__):
        from . import pyflink_function

        # Each call has an object of its own, as it has in PyFlink.
        wrapper = copy.copy(found)
        vars(wrapper)["_func"] = copy.deepcopy(vars(found)["_func"])
        return name, pyflink_function.describe(wrapper, path)
    if not callable(found) or isinstance(found, type):
        raise DeclarationError(f"the module {module_name} has no function {attribute}")
    return name, annotated.describe(found)


def _arguments(request: FieldReader) -> list[Argument | None]:
    """Those of a call, with `None` for one that is left out."""

    def read() -> Argument:
        argument = Argument(Type.parse(request.text()), request.flag())
        if argument.is_constant:
            Column.read(argument.type, request)
        return argument

    return [read() if request.flag() else None for _ in range(request.number())]


def _describe(name: str, function: Function, answer: FieldWriter) -> None:
    # PyFlink never folds a call with constant arguments.
    answer.text(function.kind).text(function.signature(name)).flag(function.is_deterministic).flag(False)
    answer.flag(not function.takes_series).flag("retract" in function.methods).flag("merge" in function.methods)
    answer.flag(function.is_plain)
    if function.is_plain:
        answer.number(len(function.parameters or []))
        for parameter in function.parameters or []:
            answer.text(parameter.name).flag(parameter.is_optional)


def _fit(name: str, function: Function, arguments: list[Argument | None], answer: FieldWriter) -> None:
    parameters = [Parameter("", None)] * len(arguments) if function.parameters is None else function.parameters
    if len(parameters) != len(arguments):
        raise DeclarationError(f"it is {function.signature(name)}, and was given {len(arguments)} arguments")
    for parameter, argument in zip(parameters, arguments):
        cast = None if argument is None else parameter.cast_of(argument.type)
        answer.flag(cast is not None)
        if cast is not None:
            answer.text(cast)
    answer.text(f"ARRAY<{function.result} NOT NULL>" if function.kind == "TABLE" else function.result)
    answer.text(function.accumulator).flag(False)


def _zone(name: str) -> tzinfo:
    if name == "UTC":
        return timezone.utc
    offset = datetime.strptime(name[3:], "%z").tzinfo if re.match(r"GMT[+-]\d\d:", name) else None
    return offset or zoneinfo.ZoneInfo(name)


def _explain(failure: BaseException) -> str:
    """The stack trace without this program's frames, or only the message if the fault was found here."""
    if isinstance(failure, (DeclarationError, MisfitError)):
        return str(failure)
    frames, here = failure.__traceback__, os.path.dirname(__file__)
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith((here, "<frozen")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(failure), failure, frames))
