"""The time from a line's being sent on a socket to its row's being printed."""

import random
import socket
import subprocess
import threading
import time
from dataclasses import dataclass

import nexmark
import prepare
from measure import print_table

RECORDS_PER_SECOND = 100_000
# Records are sent in bursts this far apart, all of a burst with the same time in them.
PAUSE_SECONDS = 0.0005


@dataclass(frozen=True)
class Job:
    name: str
    select: str
    # How many keys it is given before the timed lines, each of which has any one of them.
    keys: int
    warm_up_seconds: int
    seconds: int


# The warm-up of the second outlasts the checkpoint that writes all keys.
JOBS = [
    Job("No state", "SELECT k, sent, UPPER('page') FROM lines", 1, 1, 10),
    Job(
        "1 GB of state",
        "SELECT k, MAX(sent) AS sent, MAX(REPEAT(MD5(CAST(k AS STRING)), 4)) FROM lines GROUP BY k",
        6_500_000,
        25,
        30,
    ),
]


def send(connection: socket.socket, job: Job) -> None:
    with connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for first in range(0, job.keys, RECORDS_PER_SECOND):
            connection.sendall(
                b"".join(b"%d,0\n" % key for key in range(first, min(job.keys, first + RECORDS_PER_SECOND)))
            )
        start, sent, draws = time.monotonic(), 0, random.Random(1)
        total, keys = (job.warm_up_seconds + job.seconds) * RECORDS_PER_SECOND, range(job.keys)
        while sent < total:
            time.sleep(PAUSE_SECONDS)
            due = min(total, int((time.monotonic() - start) * RECORDS_PER_SECOND))
            line = b"%%d,%d\n" % time.monotonic_ns()
            connection.sendall(b"".join(line % key for key in draws.choices(keys, k=due - sent)))
            sent = due


def delays(job: Job) -> list[float]:
    """In milliseconds, ascending."""
    script, chunks = prepare.empty_folder("latency") / "job.sql", []
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        script.write_text(f"""
            CREATE TABLE lines (k BIGINT, sent BIGINT) WITH (
                'connector' = 'socket', 'hostname' = '127.0.0.1', 'port' = '{server.getsockname()[1]}', 'format' = 'csv');
            CREATE TABLE shown (k BIGINT, sent BIGINT, note STRING) WITH ('connector' = 'print');
            INSERT INTO shown SELECT k, sent, LEFT(note, 4) FROM ({job.select}) AS t (k, sent, note) WHERE sent > 0;
        """)
        with subprocess.Popen(nexmark.flott(script), stdout=subprocess.PIPE, bufsize=0) as process:
            assert process.stdout is not None
            threading.Thread(target=send, args=[server.accept()[0], job], daemon=True).start()
            while chunk := process.stdout.read(1 << 20):
                chunks.append((time.monotonic_ns(), chunk))
    printed, partial = [], b""
    for received, chunk in chunks:
        *lines, partial = (partial + chunk).split(b"\n")
        printed += [(int(line.split(b",")[1]), received) for line in lines if b"-U[" not in line]
    start = min(printed)[0] + job.warm_up_seconds * 10**9
    timed = sorted((received - sent) / 1e6 for sent, received in printed if sent >= start)
    # Two lines of one key may come out as one row.
    if len(timed) < 0.95 * job.seconds * RECORDS_PER_SECOND:
        raise SystemExit(f"only {len(timed)} rows were printed after the warm-up")
    return timed


def socket_to_print() -> None:
    shares, rows = [0.5, 0.95, 0.99, 1.0], []
    for job in JOBS:
        timed = delays(job)
        rows.append([job.name, *(f"{timed[int(share * len(timed)) - 1]:.2f}" for share in shares)])
    print(f"{RECORDS_PER_SECOND:,} records a second, with a checkpoint every {nexmark.INTERVAL}.\n")
    print_table(["Job", *(f"{share:.0%} within, ms" for share in shares)], rows)
