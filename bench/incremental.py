"""What a checkpoint writes, and how long it holds up the output, after a hundredth of a large state has changed."""

import json
import random
import socket
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import IO, Any

import large_state
import prepare
from measure import free_addresses, print_table

KEYS = 10_000_000
CHANGED = KEYS // 100
ROUNDS = 5
# Enough keys that every worker has some.
PROBES = range(-8, 0)
PROBE_SECONDS = 0.002

SCRIPT = """
CREATE TABLE lines (k BIGINT, sent BIGINT) WITH (
    'connector' = 'socket', 'hostname' = '127.0.0.1', 'port' = '{port}', 'format' = 'csv');
CREATE TABLE shown (k BIGINT, sent BIGINT, n BIGINT, note STRING, PRIMARY KEY (k) NOT ENFORCED)
    WITH ('connector' = 'print');
INSERT INTO shown
SELECT * FROM (SELECT k, MAX(sent) AS sent, COUNT(*), MAX(REPEAT(MD5(CAST(k AS STRING)), 4)) FROM lines GROUP BY k)
WHERE sent > 0;
"""


class Job:
    """An aggregation that prints only its probes: rows that hold the time at which they were sent."""

    def __init__(self, feed: socket.socket, output: IO[bytes], address: str) -> None:
        self.feed, self.address = feed, address
        self.longest_delay = 0
        self.answered = dict.fromkeys(PROBES, 0)
        self.direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        feed.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self.read, args=[output], daemon=True).start()
        self.path = f"/jobs/{self.ask('/jobs')['jobs'][0]['id']}/checkpoints"

    def read(self, output: IO[bytes]) -> None:
        for line in output:
            if b"-U[" not in line:
                key, sent = map(int, line[line.index(b"[") + 1 :].split(b",")[:2])
                # Probes that have queued come out as one row, so the wait counts from the one before them.
                self.longest_delay = max(self.longest_delay, time.monotonic_ns() - self.answered[key])
                self.answered[key] = sent

    def ask(self, path: str, body: bytes | None = None) -> Any:
        request = urllib.request.Request(f"http://{self.address}{path}", body, {"Content-Type": "application/json"})
        with self.direct.open(request, timeout=60) as reply:
            return json.load(reply)

    def probe(self) -> int:
        now = time.monotonic_ns()
        self.feed.sendall(b"".join(b"%d,%d\n" % (key, now) for key in PROBES))
        time.sleep(PROBE_SECONDS)
        return now

    def drain(self) -> None:
        sent = self.probe()
        while min(self.answered.values()) < sent:
            if time.monotonic_ns() - sent > 120e9:
                raise SystemExit("the job has stopped answering")
            time.sleep(PROBE_SECONDS)

    def change(self, keys: Iterable[int]) -> None:
        lines = (b"%d,0\n" % key for key in keys)
        while chunk := b"".join(islice(lines, 100_000)):
            self.feed.sendall(chunk)
        self.drain()

    def trigger_and_wait(self, completed: int) -> Any:
        self.ask(self.path, b"{}")
        while (status := self.ask(self.path))["counts"]["completed"] == completed:
            if status["counts"]["failed"]:
                raise SystemExit(status["latest"]["failed"]["failure_message"])
            time.sleep(0.05)
        return status["latest"]["completed"]

    def checkpoint(self) -> tuple[int, int, float]:
        """Its size, the bytes that it wrote, and the longest delay of a probe meanwhile in milliseconds."""
        before = self.ask(self.path)["counts"]["completed"]
        self.drain()
        self.longest_delay = 0
        with ThreadPoolExecutor() as beside:
            completed = beside.submit(self.trigger_and_wait, before)
            while not completed.done():
                self.probe()
        self.drain()
        latest = completed.result()
        return latest["state_size"], latest["checkpointed_size"], self.longest_delay / 1e6


def measure(budget: str) -> list[str]:
    script, [address] = prepare.empty_folder("output") / "job.sql", free_addresses(1)
    folder = f"execution.checkpointing.dir={prepare.empty_folder('checkpoints')}"
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        script.write_text(SCRIPT.format(port=server.getsockname()[1]))
        command = [*large_state.flott(script, budget, folder), "--web", address, "--log-level", "error"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout is not None
                job, draws, rounds = Job(server.accept()[0], process.stdout, address), random.Random(1), []
                job.change(range(KEYS))
                size, _, first_delay = job.checkpoint()
                for _ in range(ROUNDS):
                    job.change(draws.sample(range(KEYS), CHANGED))
                    rounds.append(job.checkpoint())
            finally:
                process.kill()
    shares = ", ".join(f"{written / size:.1%}" for _, written, _ in rounds)
    return [budget, f"{size / 1e9:.2f}", f"{first_delay:.0f}", shares, ", ".join(f"{ms:.0f}" for *_, ms in rounds)]


def after_a_small_change() -> None:
    header = ["Budget", "State, GB", "First checkpoint's pause, ms", "Written by the next ones", "Their pauses, ms"]
    print_table(header, [measure(budget) for budget in (large_state.AMPLE_BUDGET, large_state.BUDGET)])
