"""Running a program and reading what it cost."""

import os
import secrets
import signal
import socket
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    """What one run of a process took."""

    seconds: float
    cpu_seconds: float
    megabytes: float


class Failed(SystemExit):
    """A program ended with an error."""


class Process:
    """A running program whose standard output goes to a file. Leaving the `with` block ends it."""

    def __init__(self, command: Command, output: Path, env: Mapping[str, str] | None = None) -> None:
        self.command = command
        self.log = output.with_suffix(".log")
        # A child inherits this process's peak memory as its own, so that is first brought down to what is held now.
        Path("/proc/self/clear_refs").write_text("5")
        self.started = time.monotonic()
        with output.open("wb") as stdout, self.log.open("wb") as stderr:
            self.child = subprocess.Popen(command, stdout=stdout, stderr=stderr, env={**os.environ, **(env or {})})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.kill()
        self.child.wait()

    def wait(self) -> Cost:
        cost = self.reap()
        if self.child.returncode != 0:
            raise Failed(f"{self.command[0]} failed:\n{self.log.read_text()[-4000:]}")
        return cost

    def kill(self) -> Cost:
        os.kill(self.child.pid, signal.SIGKILL)
        return self.reap()

    def has_ended(self) -> bool:
        """Unlike `poll`, this leaves the cost for `wait` to read."""
        return os.waitid(os.P_PID, self.child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def reap(self) -> Cost:
        _, status, usage = os.wait4(self.child.pid, 0)
        seconds = time.monotonic() - self.started
        self.child.returncode = os.waitstatus_to_exitcode(status)
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)

    def cpu_seconds(self) -> float:
        """The CPU time of all its threads so far."""
        threads = Path(f"/proc/{self.child.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def run(command: Command, output: Path) -> Cost:
    with Process(command, output) as process:
        return process.wait()


def free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


def run_on_two_processes(job: Command, output: Path) -> Cost:
    """The cost of both, which write to the folder `output`."""
    command = [*job, "--hosts", ",".join(free_addresses(2)), "--process"]
    env = {"FLOTT_CLUSTER_TOKEN": secrets.token_hex()}
    with Process([*command, "0"], output / "0", env) as first, Process([*command, "1"], output / "1", env) as second:
        b = second.wait()
        a = first.wait()
    return Cost(a.seconds, a.cpu_seconds + b.cpu_seconds, a.megabytes + b.megabytes)


def median(costs: Sequence[Cost]) -> Cost:
    """The median times, and the highest memory."""
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
        max(cost.megabytes for cost in costs),
    )


def spread(costs: Sequence[Cost]) -> str:
    seconds = [cost.seconds for cost in costs]
    return f"{min(seconds):.2f} to {max(seconds):.2f} ({len(costs)} runs)" if len(costs) > 1 else "1 run"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)
