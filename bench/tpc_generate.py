"""Writes a TPC suite's tables as Parquet, and its columns and queries as JSON. Arguments: suite, scale, folder."""

import json
import sys
from pathlib import Path

import duckdb


def main() -> None:
    suite, scale, folder = sys.argv[1:]
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.load_extension(str(next(Path(sys.prefix).rglob(f"{suite}.duckdb_extension"))))
    connection.execute(f"CALL {'dbgen' if suite == 'tpch' else 'dsdgen'}(sf = {scale})")
    tables = {}
    for (table,) in connection.execute("SHOW TABLES").fetchall():
        connection.table(table).write_parquet(f"{folder}/{table}.parquet")
        tables[table] = [column[:2] for column in connection.execute(f"DESCRIBE {table}").fetchall()]
    queries = dict(connection.execute(f"FROM {suite}_queries()").fetchall())
    Path(folder, "suite.json").write_text(json.dumps({"tables": tables, "queries": queries}))


if __name__ == "__main__":
    main()
