"""The queries of TPC-H and TPC-DS over Parquet, against DuckDB. Data and queries come from DuckDB's generators."""

import csv
import json
import math
import re
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import engines
import prepare
from engines import quoted
from measure import Command, Cost, Failed, median, print_table, run, run_on_two_processes

SUITES = ["tpch", "tpcds"]
GENERATORS = ["duckdb==1.5.5", "duckdb-extension-tpch==1.5.5", "duckdb-extension-tpcds==1.5.5"]
AS_IN_FLINK = "SET default_null_order = 'NULLS_FIRST_ON_ASC_LAST_ON_DESC'; SET integer_division = true;"
TIME_LIMIT = "120"
# Flink's mean of integers is an integer, its names keep their case, and it has no alias in GROUP BY or date plus number.
WORDING = {
    r"(?i)\b(avg|stddev_samp)\s*\(": r"\1(1e0 * ",
    r"\bCATALOG\b": "catalog",
    r"(GROUP BY\s+)supplier_no": r"\1l_suppkey",
    r"(d_date \+) (\d+)": r"\1 INTERVAL '\2' DAY",
}


Rows = list[list[str | float]]


def generated(suite: str, scale: float) -> Path:
    folder, venv = prepare.WORK / f"{suite}-{scale:g}", prepare.WORK / "tpc-generators"
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", *GENERATORS], check=True)
        partial = prepare.empty_folder("tpc.partial")
        command = [venv / "bin" / "python", prepare.BENCH / "tpc_generate.py"]
        subprocess.run([*command, suite, str(scale), partial], check=True)
        partial.rename(folder)
    return folder


def for_both(query: str) -> str:
    for pattern, replacement in WORDING.items():
        query = re.sub(pattern, replacement, query)
    return query


def rows_in(lines: Sequence[Sequence[str]]) -> Rows:
    def value(text: str) -> str | float:
        return float(text) if re.fullmatch(r"-?\d+(\.\d*)?([eE][-+]?\d+)?", text) else text.strip()

    rows = [[value("" if text == "None" else text) for text in line or [""]] for line in lines]
    return sorted(rows, key=lambda row: [f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row])


def printed(output: Path) -> Rows:
    """The table that flott's CSV leaves, which has a column `op` if it is of changes."""
    header, *lines = csv.reader(output.read_text().splitlines())
    if header[0] != "op":
        return rows_in(lines)
    table: Counter[tuple[str, ...]] = Counter()
    for kind, *row in lines:
        table[tuple(row)] += 1 if kind.startswith("+") else -1
    return rows_in(list(table.elements()))


def tabulated(output: Path) -> Rows:
    lines = [line.strip("|").split("|") for line in output.read_text().splitlines() if line.startswith("|")]
    return rows_in([[cell.strip() for cell in line] for line in lines])


def agree(own: Rows, other: Rows) -> bool:
    """Flink's quotient of decimals has as few as six digits after the point, and may then be made a percentage."""

    def same(a: str | float, b: str | float) -> bool:
        return math.isclose(a, b, abs_tol=1e-4) if isinstance(a, float) and isinstance(b, float) else a == b

    return len(own) == len(other) and all(all(map(same, a, b)) for a, b in zip(own, other, strict=True))


@dataclass(frozen=True)
class Query:
    """With the statements that declare its tables."""

    number: str
    script: Path
    for_duckdb: str

    def flott(self, mode: str, *settings: str) -> Command:
        limited = ["timeout", "-sKILL", "--foreground", TIME_LIMIT, str(prepare.flott())]
        defined = [f"-D{setting}" for setting in (f"execution.runtime-mode={mode}", *settings)]
        return [*limited, "sql", "--format=csv", f"-p{engines.WORKERS}", *defined, "-f", self.script]

    def duckdb(self, output: Path) -> tuple[float, Rows]:
        """Its CPU time and its rows."""
        run(engines.duckdb(self.for_duckdb), output)
        rows = rows_in([line.split("\t") for line in output.read_text().splitlines()])
        return float(output.with_suffix(".log").read_text().split()[-1]), rows


def queries(suite: str, scale: float) -> Iterator[Query]:
    folder = generated(suite, scale)
    described = json.loads((folder / "suite.json").read_text())
    prepare.warm(folder)
    scripts = prepare.empty_folder(f"{folder.name}-scripts")
    for number, query in described["queries"].items():
        ours, theirs = "", AS_IN_FLINK
        for table, columns in described["tables"].items():
            if re.search(rf"\b{table}\b", query):
                file = quoted(folder / f"{table}.parquet")
                declared = ", ".join(f"{name} {kind.replace('VARCHAR', 'STRING')}" for name, kind in columns)
                options = f"'connector' = 'filesystem', 'format' = 'parquet', 'path' = {file}"
                ours += f"CREATE TABLE {table} ({declared}) WITH ({options});\n"
                theirs += f"CREATE VIEW {table} AS FROM {file};\n"
        (scripts / f"{number}.sql").write_text(ours + for_both(query).replace('"', "`"))
        yield Query(number, scripts / f"{number}.sql", theirs + for_both(query))


def reason(failure: Failed) -> str:
    return str(next(iter(re.findall(r"(?i)error: (.*)", str(failure))), f"over {TIME_LIMIT} s"))


def against_duckdb(suites: Sequence[str], scale: float, repeats: int, settings: Sequence[str] = ()) -> None:
    output = prepare.empty_folder("output")
    for suite in suites:
        rows, ratios = [], []
        for query in queries(suite, scale):
            flott = query.flott("batch", *settings)
            try:
                pairs = [(run(flott, output / "ours"), query.duckdb(output / "theirs")) for _ in range(repeats)]
            except Failed as failure:
                rows.append([query.number, "", "", "", "", reason(failure)])
                continue
            own, other = median([cost for cost, _ in pairs]), statistics.median(cpu for _, (cpu, _) in pairs)
            ratios.append(own.cpu_seconds / other)
            figures = (f"{figure:.2f}" for figure in (ratios[-1], own.cpu_seconds, other))
            fault = "" if agree(printed(output / "ours"), pairs[0][1][1]) else "the rows differ"
            rows.append([query.number, *figures, f"{own.megabytes:.0f}", fault])
        rows.append([f"Geometric mean of {len(ratios)}", f"{statistics.geometric_mean(ratios):.2f}", *[""] * 4])
        print(f"{suite} at scale {scale:g}. flott's CPU time includes its start-up, and DuckDB's does not.\n")
        print_table(["Query", "Times DuckDB's CPU", "flott, CPU s", "DuckDB, CPU s", "flott, MB", "Fault"], rows)


def in_little_memory(scale: float) -> None:
    """DuckDB has no limit."""
    against_duckdb(["tpch"], scale, 1, ["flott.batch.memory-limit=1gb"])


def on_two_processes(suites: Sequence[str], scale: float, repeats: int) -> None:
    """Two processes of one worker against one of two. The time includes their start, and their meeting."""
    output = prepare.empty_folder("output")
    for suite in suites:
        rows, speeds = [], []
        for query in queries(suite, scale):
            job = [*engines.flott(query.script), "-Dexecution.runtime-mode=batch"]
            pairs: list[tuple[Cost, Cost]] = [
                (run(job, output / "alone"), run_on_two_processes(job, output)) for _ in range(repeats)
            ]
            alone, spread = (median(costs).seconds for costs in zip(*pairs, strict=True))
            speeds.append(alone / spread)
            fault = "" if agree(tabulated(output / "0"), tabulated(output / "alone")) else "the rows differ"
            rows.append([query.number, f"{speeds[-1]:.0%}", f"{alone:.2f}", f"{spread:.2f}", fault])
        rows.append([f"Geometric mean of {len(speeds)}", f"{statistics.geometric_mean(speeds):.0%}", "", "", ""])
        print(f"{suite} at scale {scale:g}.\n")
        print_table(["Query", "Speed of two processes", "One process, s", "Two, s", "Fault"], rows)


def as_streams(suites: Sequence[str], scale: float) -> None:
    """Whether the changes of a stream leave the rows of batch mode. A last ORDER BY without a LIMIT is left out."""
    output = prepare.empty_folder("output")
    for suite in suites:
        rows = []
        for query in queries(suite, scale):
            run(query.flott("batch"), output / "batch")
            unsorted = re.sub(r"(?is)\bORDER BY(?:(?!\bLIMIT\b|\bFROM\b).)*$", "", query.script.read_text())
            query.script.write_text(unsorted)
            try:
                cost = run(query.flott("streaming", "table.optimizer.join-reorder-enabled=true"), output / "stream")
            except Failed as failure:
                rows.append([query.number, "", reason(failure)])
                continue
            left, expected = printed(output / "stream"), printed(output / "batch")
            fault = "" if agree(left, expected) else "the rows differ" if left else f"no row, against {expected}"
            rows.append([query.number, f"{cost.seconds:.2f}", fault])
        print(f"{suite} at scale {scale:g}.\n")
        print_table(["Query", "Seconds", "Fault"], rows)
