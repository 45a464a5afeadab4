"""What state costs once it is larger than its share of memory."""

import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import engines
import nexmark
import prepare
from engines import quoted
from measure import Command, median, print_table, run
from nexmark_queries import Events, Query

STATEFUL = ["q3", "q4", "q5", "q7", "q8", "q9", "q11", "q15", "q16", "q17", "q18", "q19", "q20"]
NEXMARK_BUDGET = "64mb"
FLINK_HEAP = "2g"
ROCKSDB = {
    "state.backend.type": "rocksdb",
    "taskmanager.memory.managed.size": "1g",
    "execution.checkpointing.incremental": "true",
}

BUDGET, AMPLE_BUDGET = "256mb", "16gb"
KEYS = 12_000_000
# A hash picks each row's key, so that no key comes again while it is still in memory.
SCATTERED = {
    "Aggregation": "SELECT id, COUNT(*) AS n, SUM(cents) AS total, MAX(note) AS note"
    " FROM (SELECT * FROM orders UNION ALL SELECT * FROM payments) GROUP BY id",
    "Join": "SELECT o.id, o.cents - p.cents AS owed, o.note, p.note AS reference"
    " FROM orders AS o JOIN payments AS p ON o.id = p.id",
}


def flott(script: Path, budget: str, *settings: str) -> Command:
    scratch = f"io.tmp.dirs={prepare.empty_folder('scratch')}"
    options = [f"flott.state.memory-limit={budget}", scratch, *settings]
    return [*engines.flott(script), *(f"-D{option}" for option in options)]


def flott_with_checkpoints(script: Path) -> Command:
    return flott(script, NEXMARK_BUDGET, *map("=".join, nexmark.checkpoints().items()))


def flink_on_rocksdb(script: Path) -> Command:
    folders = nexmark.checkpoints() | {"io.tmp.dirs": str(prepare.empty_folder("scratch"))}
    java = [f"-Xmx{FLINK_HEAP}", "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError"]
    return engines.flink(script, nexmark.FLINK_SETTINGS | ROCKSDB | folders, java, nexmark.FORMAT_JARS)


def against_rocksdb(plan: nexmark.Plan) -> None:
    events, rows, ratios = Events(plan.events, "json"), [], []
    checked = Events(plan.checked_events, "json")
    queries = [Query(name) for name in plan.queries if name in STATEFUL]
    start_up = nexmark.timed(flink_on_rocksdb, queries[0], Events(nexmark.FEW_EVENTS, "json"), 1)[0]
    for query in queries:
        # `nexmark` compares the run in memory with Flink's.
        if nexmark.result(partial(flott, budget="1mb"), query, checked) != nexmark.result(
            engines.flott, query, checked
        ):
            raise SystemExit(f"{query.name} gives another result on disk than in memory")
        ours = median(nexmark.timed(flott_with_checkpoints, query, events, plan.repeats))
        theirs = median(nexmark.timed(flink_on_rocksdb, query, events, plan.flink_repeats))
        seconds = theirs.seconds - start_up.seconds
        ratios.append(seconds / ours.seconds)
        rows.append([query.name, f"{ratios[-1]:.1f}", f"{ours.seconds:.2f}", f"{ours.megabytes:.0f}"])
        rows[-1] += [f"{seconds:.1f}", f"{theirs.megabytes:.0f}"]
        print(*rows[-1], sep="\t", file=sys.stderr)
    rows.append(["Geometric mean", f"{geometric_mean(ratios):.1f}", *[""] * 4])
    print(f"{nexmark.describe(events)}, with a checkpoint every {nexmark.INTERVAL}.\n")
    print_table(["Query", "Times Flink's speed", f"flott in {NEXMARK_BUDGET}, s", "MB", "Flink, s", "MB"], rows)


def scattered_table(name: str, seed: int) -> str:
    file = prepare.WORK / f"{name}-{KEYS}.csv"
    if not file.exists():
        unfinished = file.with_stem("partial")
        columns = f"hash(i, {seed}) % {2 * KEYS}, i % 10000, sha256(i || '{name}') || sha256(i::VARCHAR)"
        engines.ask_duckdb(f"COPY (SELECT {columns} FROM range({KEYS}) t(i)) TO {quoted(unfinished)} (HEADER false)")
        unfinished.rename(file)
    prepare.warm(file)
    options = f"'connector' = 'filesystem', 'path' = {quoted(file)}, 'format' = 'csv'"
    return f"CREATE TABLE {name} (id BIGINT, cents BIGINT, note STRING) WITH ({options});\n"


def scattered_keys(repeats: int) -> None:
    tables, rows = scattered_table("orders", 1) + scattered_table("payments", 2), []
    for name, select in SCATTERED.items():
        script = prepare.empty_folder("output") / "job.sql"
        script.write_text(f"{tables}CREATE TABLE results WITH ('connector' = 'blackhole') AS {select};")
        pairs = [
            [run(flott(script, budget), script.with_name("stdout")) for budget in (AMPLE_BUDGET, BUDGET)]
            for _ in range(repeats)
        ]
        resident, spilled = map(median, zip(*pairs, strict=True))
        rows.append([name, f"{resident.seconds:.1f}", f"{resident.megabytes:.0f}"])
        rows[-1] += [f"{spilled.seconds:.1f}", f"{spilled.megabytes:.0f}", f"{spilled.seconds / resident.seconds:.1f}"]
    header = [f"{2 * KEYS:,} rows", "In memory, s", "Peak MB", f"In {BUDGET}, s", "Peak MB", "Times as long"]
    print_table(header, rows)
