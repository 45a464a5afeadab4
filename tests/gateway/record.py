#!/usr/bin/env python3
"""Records what Flink's gateway answers to statements.sql, in both row formats. It needs what the benchmarks need."""

import json
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "bench"))

import flink_gateway


def main() -> None:
    with flink_gateway.flink() as port, (HERE / "flink.jsonl").open("w") as recorded:
        for row_format in ("JSON", "PLAIN_TEXT"):
            session = flink_gateway.Session(port)
            for statement in (HERE / "statements.sql").read_text().split(";\n")[:-1]:
                page = session.execute(statement, row_format)
                kept = {key: page[key] for key in ("isQueryResult", "resultKind", "results")}
                print(json.dumps({"statement": statement, "hasJob": "jobID" in page, **kept}), file=recorded)


if __name__ == "__main__":
    main()
