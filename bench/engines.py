"""The commands that run SQL on flott and on its peers."""

import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import prepare
from measure import Command

WORKERS = 2
# Files, or Maven coordinates.
Jars = tuple[Path | str, ...]


def quoted(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def flott(script: Path, workers: int = WORKERS) -> Command:
    return [prepare.flott(), "run", "-p", str(workers), script]


def flink(script: Path, settings: Mapping[str, str], java: Sequence[str] = (), jars: Jars = ()) -> Command:
    settings = {"parallelism.default": str(WORKERS), **settings}
    arguments = [f"{key}={value}" for key, value in settings.items()]
    return ["java", *java, "-cp", script_runner(jars), "RunScript", script, *arguments]


@cache
def script_runner(jars: Jars) -> str:
    files = (jar if isinstance(jar, Path) else prepare.maven_jar(jar) for jar in jars)
    return prepare.flink_class_path(prepare.peers(), "RunScript", *files)


def older_flink(
    version: str, jars: tuple[Path, ...], script: Path, settings: Mapping[str, str], java: Sequence[str]
) -> Command:
    settings = {"parallelism.default": str(WORKERS), "pipeline.object-reuse": "true", **settings}
    opened = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.util", "java.lang")]
    class_path = older_script_runner(version, jars)
    return ["java", *java, *opened, "-cp", class_path, "RunScript", script, *map("=".join, settings.items())]


@cache
def older_script_runner(version: str, jars: tuple[Path, ...]) -> str:
    return prepare.flink_class_path(prepare.older_flink(version), "RunScript", *jars)


def duckdb(statements: str) -> Command:
    return [prepare.peers() / "bin" / "python", prepare.BENCH / "duckdb_sql.py", str(WORKERS), statements]


def ask_duckdb(statements: str) -> str:
    return subprocess.run(duckdb(statements), check=True, capture_output=True, text=True).stdout


def duckdb_lines(files: Path) -> str:
    """A table of DuckDB's with the columns `line` and `filename`."""
    return (
        f"read_csv({quoted(files)}, columns = {{'line': 'VARCHAR'}}, filename = true, hive_partitioning = false,"
        " auto_detect = false, header = false, delim = '\x01', quote = '', escape = '')"
    )
