"""What a cluster costs as it grows, for a keyed window on 2 to 16 processes of one worker each, over loopback.

The input is the same at every size, so whatever grows is the cluster's own cost. Each size runs four times: under load,
the same with a buffer timeout, idle, and idle with frequent checkpoints, whose cost is what that run takes beyond the
third. Traffic is read with `ss`. A message is a TCP segment with data, which on loopback is about one write.
"""

import re
import secrets
import subprocess
import time
import urllib.request
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import engines
import prepare
from measure import Failed, Process, free_addresses, print_table

SIZES = (2, 4, 8, 16)
ROWS_PER_SECOND = 100_000
KEYS = 10_000
WARM_UP_SECONDS = 1.5
SECONDS = 4
START_SECONDS = 60


@dataclass(frozen=True)
class Totals:
    """What all processes have done, so far or in a second."""

    cpu_ms: float
    messages: float
    kilobytes: float
    checkpoints: float
    rows: float


@dataclass(frozen=True)
class Run:
    """A second of a cluster, and what it holds. Files and memory are the most of any process."""

    rates: Totals
    connections: int
    threads: list[int]
    files: int
    megabytes: float


def script(folder: Path, is_idle: bool) -> Path:
    (folder / "input").mkdir()
    watched = f"""'connector' = 'filesystem', 'path' = {engines.quoted(folder / "input")}, 'format' = 'csv',
        'source.monitor-interval' = '1 s'"""
    generated = f"""'connector' = 'datagen', 'rows-per-second' = '{ROWS_PER_SECOND}',
        'fields.k.min' = '1', 'fields.k.max' = '{KEYS}', 'fields.v.min' = '1', 'fields.v.max' = '1000'"""
    (folder / "job.sql").write_text(f"""
        CREATE TABLE events (k BIGINT, v BIGINT, t TIMESTAMP(3), WATERMARK FOR t AS t - INTERVAL '1' SECOND)
        WITH ({watched if is_idle else generated});
        CREATE TABLE results WITH ('connector' = 'blackhole') AS
        SELECT window_start, k, COUNT(*) AS n, SUM(v) AS total
        FROM TUMBLE(TABLE events, DESCRIPTOR(t), INTERVAL '1' SECOND) GROUP BY window_start, window_end, k;
    """)
    return folder / "job.sql"


def sockets(processes: Sequence[Process]) -> list[str]:
    """What `ss` says of each end of the processes' connections."""
    lines = subprocess.run(["ss", "-tinpOH", "state", "established"], check=True, capture_output=True, text=True).stdout
    return [line for line in lines.splitlines() if any(f"pid={process.child.pid}," in line for process in processes)]


def cpu_ms(process: Process) -> float:
    """From the process's CPU clock, which unlike `Process.cpu_seconds` keeps the threads that have ended."""
    # The id is made as in clock_getcpuclockid(3).
    return time.clock_gettime(~process.child.pid << 3 | 2) * 1000


def rows_read(web: str) -> float:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{web}/metrics") as response:
        metrics = response.read().decode()
    return sum(map(float, re.findall(r'_operator_numRecordsOut\{.*operator_name="source_events".*\} (\S+)', metrics)))


def totals(processes: Sequence[Process], folder: Path, web: str | None) -> Totals:
    ends = "\n".join(sockets(processes))
    messages, sent = (sum(map(int, re.findall(rf"\b{name}:(\d+)", ends))) for name in ("data_segs_out", "bytes_sent"))
    stored = (int(path.name.removeprefix("chk-")) for path in folder.glob("state/*/*/chk-*"))
    return Totals(
        sum(map(cpu_ms, processes)), messages, sent / 1000, max(stored, default=0), rows_read(web) if web else 0
    )


def status(processes: Sequence[Process], field: str) -> list[int]:
    statuses = "\n".join(Path(f"/proc/{process.child.pid}/status").read_text() for process in processes)
    return list(map(int, re.findall(rf"^{field}:\s+(\d+)", statuses, re.MULTILINE)))


def check(processes: Sequence[Process]) -> None:
    for process in processes:
        if process.has_ended() or "warning" in process.log.read_text():
            raise Failed(f"a process of the cluster failed:\n{process.log.read_text()[-4000:]}")


def measure(size: int, is_idle: bool, interval: str = "1h", buffer_timeout: str = "0") -> Run:
    folder = prepare.empty_folder("many-processes")
    *hosts, address = free_addresses(size + 1)
    web = None if is_idle else address
    job = [*engines.flott(script(folder, is_idle), size), "--hosts", ",".join(hosts)]
    job += [f"-Dexecution.checkpointing.dir={folder / 'state'}", f"-Dexecution.checkpointing.interval={interval}"]
    job += [f"-Dexecution.buffer-timeout.interval={buffer_timeout}"]
    env = {"FLOTT_CLUSTER_TOKEN": secrets.token_hex()}
    with ExitStack() as stack:
        processes = []
        for number in range(size):
            command = [*job, "--process", str(number), *(["--web", web] if web and number == 0 else [])]
            processes.append(stack.enter_context(Process(command, folder / str(number), env)))
        deadline = time.monotonic() + START_SECONDS
        while len(sockets(processes)) < size * (size - 1):
            check(processes)
            if time.monotonic() > deadline:
                raise Failed(f"{size} processes did not meet within {START_SECONDS} s")
            time.sleep(0.2)
        time.sleep(WARM_UP_SECONDS)
        before, since = totals(processes, folder, web), time.monotonic()
        time.sleep(SECONDS)
        after, seconds = totals(processes, folder, web), time.monotonic() - since
        check(processes)
        return Run(
            Totals(*((vars(after)[name] - then) / seconds for name, then in vars(before).items())),
            len(sockets(processes)) // 2,
            status(processes, "Threads"),
            max(len(list(Path(f"/proc/{process.child.pid}/fd").iterdir())) for process in processes),
            max(status(processes, "VmHWM")) * 1024 / 1e6,
        )


def for_each(unit: str, rates: Totals, count: int = 1, less: Totals | None = None) -> Totals:
    """What `count` rows or checkpoints take."""
    if vars(rates)[unit] == 0:
        raise Failed(f"the cluster got no {unit} done in {SECONDS} s")
    own = (rate - (vars(less)[name] if less else 0) for name, rate in vars(rates).items())
    return Totals(*(rate * count / vars(rates)[unit] for rate in own))


def column(size: int) -> dict[str, str]:
    loaded, buffered = measure(size, False), measure(size, False, buffer_timeout="100ms")
    idle, checkpointing = measure(size, True), measure(size, True, "100ms")
    counts = {
        "Connections": idle.connections,
        "Threads of process 0": idle.threads[0],
        "Threads of another": max(idle.threads[1:]),
        "Open files of process 0": idle.files,
        "MB of a process, idle": idle.megabytes,
        "MB of a process, under load": loaded.megabytes,
        "Rows a second, under load": loaded.rates.rows,
    }
    figures = {name: f"{count:,.0f}" for name, count in counts.items()}
    for name, cost in {
        "1,000 rows": for_each("rows", loaded.rates, 1000),
        "The same with a buffer timeout": for_each("rows", buffered.rates, 1000),
        "An idle second": idle.rates,
        "A checkpoint": for_each("checkpoints", checkpointing.rates, less=idle.rates),
    }.items():
        for unit, figure in (("CPU ms", cost.cpu_ms), ("messages", cost.messages), ("kB", cost.kilobytes)):
            figures[f"{name}: {unit}"] = f"{figure:,.1f}"
    return figures


def costs() -> None:
    columns = [column(size) for size in SIZES]
    print_table(["Processes", *map(str, SIZES)], [[name, *(each[name] for each in columns)] for name in columns[0]])
