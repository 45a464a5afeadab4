"""The queries of TPC-H and TPC-DS over Parquet, against DuckDB. Data and queries come from DuckDB's generators."""

import csv
import json
import math
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean, median

import engines
import prepare
from engines import quoted
from measure import Command, Failed, print_table, run

SUITES = ["tpch", "tpcds"]
GENERATORS = ["duckdb==1.5.5", "duckdb-extension-tpch==1.5.5", "duckdb-extension-tpcds==1.5.5"]
AS_IN_FLINK = "SET default_null_order = 'NULLS_FIRST_ON_ASC_LAST_ON_DESC'; SET integer_division = true;"
TIME_LIMIT = "20"
# Flink's mean of integers is an integer, its names keep their case, and it has no alias in GROUP BY or date plus number.
WORDING = {
    r"(?i)\b(avg|stddev_samp)\s*\(": r"\1(1e0 * ",
    r"\bCATALOG\b": "catalog",
    r"(GROUP BY\s+)supplier_no": r"\1l_suppkey",
    r"(d_date \+) (\d+)": r"\1 INTERVAL '\2' DAY",
}


def generated(suite: str, scale: int) -> Path:
    folder, venv = prepare.WORK / f"{suite}-{scale}", prepare.WORK / "tpc-generators"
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


def rows_in(lines: Sequence[Sequence[str]]) -> list[list[str | float]]:
    def value(text: str) -> str | float:
        return float(text) if re.fullmatch(r"-?\d+(\.\d*)?([eE][-+]?\d+)?", text) else text.strip()

    rows = [[value("" if text == "None" else text) for text in line or [""]] for line in lines]
    return sorted(rows, key=lambda row: [f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row])


def agree(ours: Path, theirs: Path) -> bool:
    """Flink's quotient of decimals has as few as six digits after the point, and may then be made a percentage."""

    def same(a: str | float, b: str | float) -> bool:
        return math.isclose(a, b, abs_tol=1e-4) if isinstance(a, float) and isinstance(b, float) else a == b

    own = rows_in(list(csv.reader(ours.read_text().splitlines()))[1:])
    other = rows_in([line.split("\t") for line in theirs.read_text().splitlines()])
    return len(own) == len(other) and all(all(map(same, a, b)) for a, b in zip(own, other, strict=True))


def duckdb_cpu(command: Command, output: Path) -> float:
    run(command, output / "theirs")
    return float((output / "theirs.log").read_text().split()[-1])


def against_duckdb(suites: Sequence[str], scale: int, repeats: int) -> None:
    output = prepare.empty_folder("output")
    for suite in suites:
        folder = generated(suite, scale)
        described, rows, ratios = json.loads((folder / "suite.json").read_text()), [], []
        prepare.warm(folder)
        for number, query in described["queries"].items():
            ours, theirs = "", AS_IN_FLINK
            for table, columns in described["tables"].items():
                if re.search(rf"\b{table}\b", query):
                    file = quoted(folder / f"{table}.parquet")
                    declared = ", ".join(f"{name} {kind.replace('VARCHAR', 'STRING')}" for name, kind in columns)
                    options = f"'connector' = 'filesystem', 'format' = 'parquet', 'path' = {file}"
                    ours += f"CREATE TABLE {table} ({declared}) WITH ({options});\n"
                    theirs += f"CREATE VIEW {table} AS FROM {file};\n"
            flott = ["timeout", "-sKILL", "--foreground", TIME_LIMIT, str(prepare.flott()), "sql", "--format=csv"]
            flott += [f"-p{engines.WORKERS}", "-e", ours + for_both(query).replace('"', "`")]
            duckdb = engines.duckdb(theirs + for_both(query))
            try:
                pairs = [(run(flott, output / "ours").cpu_seconds, duckdb_cpu(duckdb, output)) for _ in range(repeats)]
            except Failed as failure:
                errors = re.findall(r"(?i)error: .*", str(failure)) or [f"over {TIME_LIMIT} s"]
                rows.append([number, "", "", "", errors[0]])
                continue
            own, other = map(median, zip(*pairs, strict=True))
            ratios.append(own / other)
            figures = (f"{figure:.2f}" for figure in (own / other, own, other))
            rows.append([number, *figures, "" if agree(output / "ours", output / "theirs") else "the rows differ"])
        rows.append([f"Geometric mean of {len(ratios)}", f"{geometric_mean(ratios):.2f}", "", "", ""])
        print(f"{suite} at scale {scale}. flott's CPU time includes its start-up, and DuckDB's does not.\n")
        print_table(["Query", "Times DuckDB's CPU", "flott, CPU s", "DuckDB, CPU s", "Fault"], rows)
