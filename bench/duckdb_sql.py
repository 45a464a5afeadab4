"""Runs statements on DuckDB and prints the last one's rows, with tabs between values. Arguments: threads, SQL.

The CPU seconds of the statements alone go to standard error.
"""

import sys
import time

import duckdb


def main() -> None:
    threads, statements = sys.argv[1:]
    connection = duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False})
    started = time.process_time()
    rows = connection.execute(statements).fetchall()
    print(time.process_time() - started, file=sys.stderr)
    for row in rows:
        print(*row, sep="\t")


if __name__ == "__main__":
    main()
