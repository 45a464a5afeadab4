"""The streaming queries and their events, as files that both engines read: Nexmark's, and those of other shapes."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template

import prepare
from engines import WORKERS, ask_duckdb, duckdb_lines, flott, quoted
from measure import run

FOLDER = prepare.BENCH / "queries"
# Each query lies in the folder of its events.
PATHS = {
    path.stem: path
    for path in sorted(FOLDER.glob("*/*.sql"), key=lambda path: (path.parent.name, len(path.stem), path.stem))
    if path.name not in ("tables.sql", "events.duckdb.sql")
}
NAMES = sorted(PATHS, key=lambda name: PATHS[name].parent.name != "nexmark")
FORMATS = ["json", "parquet", "avro", "csv"]
SIDE_INPUT_KEYS = 10_000


@dataclass(frozen=True)
class Events:
    """So many of Nexmark's events, or as many of another kind as take about the same room."""

    count: int
    format: str
    kind: str = "nexmark"

    def folder(self) -> Path:
        """A file for each worker. The events are dealt out in turn, as to the partitions of a topic."""
        folder = prepare.WORK / f"{self.kind}-{self.count}-{self.format}"
        if not folder.exists():
            partial = prepare.empty_folder(f"{folder.name}.partial")
            (self.write_json if self.format == "json" else self.convert)(partial)
            partial.rename(folder)
        return folder

    def write_json(self, folder: Path) -> None:
        macros = [path.read_text() for path in (FOLDER / "random.duckdb.sql", FOLDER / self.kind / "events.duckdb.sql")]
        copies = [
            f"COPY (FROM events({first}, {self.count}, {WORKERS})) TO {quoted(folder / f'{first}.json')}"
            for first in range(WORKERS)
        ]
        ask_duckdb("".join(macros) + ";".join(copies))

    def convert(self, folder: Path) -> None:
        """flott writes the other formats, since Flink cannot read DuckDB's nested timestamps or rows."""
        original = replace(self, format="json")
        for file in original.folder().iterdir():
            output = prepare.empty_folder("nexmark.converted")
            copy = (
                f"CREATE TABLE results WITH ('connector' = 'filesystem', 'path' = '$output', {self.options()},"
                " 'sink.rolling-policy.file-size' = '100 GB') AS SELECT event_type, person, auction, bid FROM events;"
            )
            run(flott(script(copy, original, output, file), workers=1), output / "stdout")
            [part] = (output / "results").glob("part-*")
            part.rename(folder / f"{file.stem}.{self.format}")

    def options(self) -> str:
        return f"'format' = '{self.format}'" + (", 'csv.null-literal' = ''" if self.format == "csv" else "")


class Query:
    """A `SELECT`, and in comments what else there is to know.

    `-- into:` describes its sink, if that is no black hole. `-- compare:` selects the part of the `answer` that
    does not depend on how ties are broken, or is `nothing` if all of it depends on the clock. `-- java:` gives the
    name and the class of a function.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.kind = PATHS[name].parent.name
        self.select = PATHS[name].read_text().strip()
        comments = dict(re.findall(r"^-- (into|compare|java): (.*)", self.select, re.MULTILINE))
        self.into = comments.get("into")
        self.function = java_function(*comments["java"].split()) if "java" in comments else ""
        self.compare = comments.get("compare", "SELECT * FROM answer")
        self.is_deterministic = self.compare != "nothing"

    def input(self, events: Events) -> Events:
        return replace(events, kind=self.kind)

    def timed(self, events: Events, output: Path) -> Path:
        sink = self.into or "WITH ('connector' = 'blackhole')"
        return script(f"{self.function}CREATE TABLE results {sink} AS\n{self.select};\n", self.input(events), output)

    def checked(self, events: Events, output: Path) -> Path:
        if self.into:
            return self.timed(events, output)
        printed = f"CREATE TABLE results WITH ('connector' = 'print') AS {self.compare};\n"
        return script(f"{self.function}CREATE VIEW answer AS\n{self.select};\n{printed}", self.input(events), output)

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


def script(statements: str, events: Events, output: Path, files: Path | None = None) -> Path:
    path, side_input = output / "nexmark.sql", prepare.WORK / "side_input.csv"
    if not side_input.exists():
        side_input.write_text("".join(f"{key},value {key}\n" for key in range(SIDE_INPUT_KEYS)))
    template = Template((FOLDER / events.kind / "tables.sql").read_text() + statements)
    places = {"events": files or events.folder(), "output": output / "results", "side_input": side_input}
    path.write_text(template.substitute(places, format=events.options()))
    return path
