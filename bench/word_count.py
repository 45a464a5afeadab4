"""The word count: flott beside Flink and DuckDB, and two processes beside two threads."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import engines
import prepare
from measure import Command, Cost, median, print_table, run, run_on_two_processes, spread

WORKERS = str(engines.WORKERS)
# Makes the command that counts the words of one folder into another.
Engine = Callable[[Path, Path], Command]


def flott(program: Path, text: Path, _output: Path) -> Command:
    return [program, "-p", WORKERS, "--input", text]


def duckdb(text: Path, output: Path) -> Command:
    words = f"SELECT unnest(string_split(line, ' ')) AS word FROM {engines.duckdb_lines(text / '*')}"
    counts = f"SELECT '(' || word || ',' || count(*) || ')' FROM ({words}) WHERE word <> '' GROUP BY word"
    plain = "HEADER false, DELIMITER '\x01', QUOTE '', ESCAPE ''"
    return engines.duckdb(f"COPY ({counts}) TO {engines.quoted(output / 'part-0')} ({plain})")


def flink(class_path: str, form: str, text: Path, output: Path) -> Command:
    return ["java", "-Xmx4g", "-XX:+UseParallelGC", "-cp", class_path, "WordCount", form, WORKERS, text, output]


def flink_sql(text: Path, output: Path) -> Command:
    """Unlike the DataStream programs, this counts in part before the exchange, as flott does."""
    script, lines = prepare.empty_folder("word-count") / "job.sql", "'connector' = 'filesystem', 'format' = 'raw'"
    script.write_text(f"""
        CREATE TABLE lines (line STRING) WITH ({lines}, 'path' = {engines.quoted(text)});
        CREATE TABLE counts (line STRING) WITH ({lines}, 'path' = {engines.quoted(output)});
        INSERT INTO counts SELECT '(' || word || ',' || CAST(COUNT(*) AS STRING) || ')'
        FROM lines CROSS JOIN UNNEST(SPLIT(line, ' ')) AS words (word) WHERE word <> '' GROUP BY word;
    """)
    settings = {
        "execution.runtime-mode": "batch",
        "pipeline.object-reuse": "true",
        "taskmanager.memory.managed.size": "2g",
        "table.optimizer.agg-phase-strategy": "TWO_PHASE",
    }
    return engines.flink(script, settings, ["-Xmx4g", "-XX:+UseParallelGC"])


def fingerprint(output: Path) -> tuple[int, int]:
    """The number of `(word,count)` lines under `output`, and a digest of them that ignores their order."""
    lines = digest = 0
    for part in output.rglob("*"):
        if part.is_file() and part.suffix != ".log":
            with part.open("rb") as file:
                for line in file:
                    if line.startswith(b"("):
                        lines += 1
                        digest += int.from_bytes(hashlib.blake2b(line, digest_size=16).digest())
    return lines, digest


def count(engine: Engine, text: Path) -> tuple[Cost, Path]:
    output = prepare.empty_folder("output")
    prepare.warm(text)
    return run(engine(text, output), output / "stdout"), output


def check(name: str, output: Path, expected: tuple[int, int]) -> None:
    found = fingerprint(output)
    if found != expected or found[0] == 0:
        raise SystemExit(f"{name} gave other counts: {found[0]} words against {expected[0]}; see {output}")


def against_peers(repeats: int, flink_repeats: int) -> None:
    text, venv = prepare.english(), prepare.peers()
    class_path = prepare.flink_class_path(venv, "WordCount")
    one_line = prepare.empty_folder("one_line")
    (one_line / "0.txt").write_text("one line\n")

    ours = partial(flott, prepare.example("word_count"))
    expected = fingerprint(count(ours, text)[1])
    contenders: list[tuple[str, Engine, int]] = [
        ("flott", ours, repeats),
        ("DuckDB", duckdb, repeats),
        ("Flink, batch mode", partial(flink, class_path, "BATCH"), flink_repeats),
        ("Flink, a global window", partial(flink, class_path, "WINDOW"), flink_repeats),
        ("Flink, a process function", partial(flink, class_path, "PROCESS"), flink_repeats),
        ("Flink SQL, batch mode", flink_sql, flink_repeats),
    ]
    rows = []
    our_seconds = 0.0
    for name, engine, runs in contenders:
        start_up = 0.0 if engine is ours else count(engine, one_line)[0].seconds
        costs, outputs = zip(*(count(engine, text) for _ in range(runs)), strict=True)
        check(name, outputs[-1], expected)
        cost = median(costs)
        seconds = cost.seconds - start_up
        our_seconds = our_seconds or seconds
        figures = [f"{seconds:.2f}", f"{seconds / our_seconds:.1f}", f"{start_up:.2f}", spread(costs)]
        rows.append([name, *figures, f"{cost.cpu_seconds:.1f}", f"{cost.megabytes:.0f}"])
    size = sum(file.stat().st_size for file in text.iterdir())
    print(f"Word count on {size / 1e6:.0f} MB; all agree on the counts of {expected[0]:,} words.\n")
    header = ["Engine", "Seconds", "Times flott's", "Start-up taken off", "Whole process, s", "CPU s", "Peak MB"]
    print_table(header, rows)


def count_on_two_processes(engine: Engine, text: Path) -> tuple[Cost, Path]:
    output = prepare.empty_folder("output")
    return run_on_two_processes(engine(text, output), output), output


def processes_against_threads(repeats: int) -> None:
    text = prepare.english()
    ours = partial(flott, prepare.example("word_count"))
    expected = fingerprint(count(ours, text)[1])
    threads, processes = [], []
    for _ in range(repeats):
        threads.append(count(ours, text)[0])
        cost, output = count_on_two_processes(ours, text)
        processes.append(cost)
    check("two processes", output, expected)
    rows = [
        [name, f"{median(costs).seconds:.2f}", spread(costs), f"{median(threads).seconds / median(costs).seconds:.0%}"]
        for name, costs in (("Two threads", threads), ("Two processes on loopback", processes))
    ]
    print_table(["Word count", "Seconds", "Spread", "Throughput"], rows)
