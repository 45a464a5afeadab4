"""Nexmark's events and queries, as files that both engines read."""

import re
from dataclasses import dataclass
from pathlib import Path
from string import Template

import prepare
from engines import WORKERS, ask_duckdb, duckdb_lines, flott, quoted
from measure import run

FOLDER = prepare.BENCH / "queries" / "nexmark"
NAMES = sorted((path.stem for path in FOLDER.glob("q*.sql")), key=lambda name: int(name[1:]))
FORMATS = ["json", "parquet"]


@dataclass(frozen=True)
class Events:
    count: int
    format: str

    def folder(self) -> Path:
        """A file for each worker. The events are dealt out in turn, as to the partitions of a topic."""
        folder = prepare.WORK / f"nexmark-{self.count}-{self.format}"
        if not folder.exists():
            partial = prepare.empty_folder(f"{folder.name}.partial")
            (self.write_json if self.format == "json" else self.write_parquet)(partial)
            partial.rename(folder)
        return folder

    def write_json(self, folder: Path) -> None:
        copies = [
            f"COPY (FROM events({first}, {self.count}, {WORKERS})) TO {quoted(folder / f'{first}.json')}"
            for first in range(WORKERS)
        ]
        ask_duckdb((FOLDER / "events.duckdb.sql").read_text() + ";".join(copies))

    def write_parquet(self, folder: Path) -> None:
        """Flink reads a nested timestamp only as `INT96`, which DuckDB does not write."""
        for file in Events(self.count, "json").folder().iterdir():
            output = prepare.empty_folder("nexmark.converted")
            copy = (
                "CREATE TABLE results WITH ('connector' = 'filesystem', 'path' = '$output', 'format' = 'parquet',"
                " 'sink.rolling-policy.file-size' = '100 GB') AS SELECT event_type, person, auction, bid FROM events;"
            )
            run(flott(script_over(file, "json", copy, output), workers=1), output / "stdout")
            [part] = (output / "results").glob("part-*")
            part.rename(folder / f"{file.stem}.parquet")


class Query:
    """A `SELECT`, and in comments what else there is to know.

    `-- into:` describes its sink, if that is no black hole. `-- compare:` selects the part of the `answer` that
    does not depend on how ties are broken, or is `nothing` if all of it depends on the clock. `-- java:` gives the
    name and the class of a function.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.select = (FOLDER / f"{name}.sql").read_text().strip()
        comments = dict(re.findall(r"^-- (into|compare|java): (.*)", self.select, re.MULTILINE))
        self.into = comments.get("into")
        self.function = java_function(*comments["java"].split()) if "java" in comments else ""
        self.compare = comments.get("compare", "SELECT * FROM answer")
        self.is_deterministic = self.compare != "nothing"

    def timed(self, events: Events, output: Path) -> Path:
        sink = self.into or "WITH ('connector' = 'blackhole')"
        return script(f"{self.function}CREATE TABLE results {sink} AS\n{self.select};\n", events, output)

    def checked(self, events: Events, output: Path) -> Path:
        if self.into:
            return self.timed(events, output)
        printed = f"CREATE TABLE results WITH ('connector' = 'print') AS {self.compare};\n"
        return script(f"{self.function}CREATE VIEW answer AS\n{self.select};\n{printed}", events, output)

    def fingerprint(self, output: Path) -> tuple[int, int]:
        """The number of rows that `checked` leaves once all changes are applied, and the sum of their hashes."""
        if self.into:
            row = "line || regexp_extract(filename, '/results/(.*)/', 1)"
            changes = f"SELECT 1 AS sign, {row} AS row FROM {duckdb_lines(output / 'results' / '**' / 'part-*')}"
        else:
            changes = (
                "SELECT if(regexp_matches(line, '^(\\d+> )?\\+'), 1, -1) AS sign, regexp_extract(line, '\\[.*') AS row"
                f" FROM {duckdb_lines(output / 'stdout')} WHERE regexp_matches(line, '^(\\d+> )?[-+][IUD]\\[')"
            )
        sums = f"SELECT coalesce(sum(sign), 0), coalesce(sum(sign * hash(row)::HUGEINT), 0) FROM ({changes})"
        rows, hashes = ask_duckdb(sums).split()
        return int(rows), int(hashes)


def java_function(name: str, java_class: str) -> str:
    return f"CREATE FUNCTION {name} AS '{java_class}' USING JAR {quoted(prepare.function_jar(java_class))};\n"


def script(statements: str, events: Events, output: Path) -> Path:
    return script_over(events.folder(), events.format, statements, output)


def script_over(events: Path, format: str, statements: str, output: Path) -> Path:
    path = output / "nexmark.sql"
    template = Template((FOLDER / "tables.sql").read_text() + statements)
    path.write_text(template.substitute(events=events, format=format, output=output / "results"))
    return path
