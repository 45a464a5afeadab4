"""Appends the sum of a table's rows to it, with PyIceberg. Arguments: Glue's endpoint, the database."""

import sys

from pyiceberg.catalog.glue import GlueCatalog


def main(endpoint: str, database: str) -> None:
    account = {"glue.region": "eu-west-1", "glue.access-key-id": "AKID", "glue.secret-access-key": "secret"}
    table = GlueCatalog("lake", **{"glue.endpoint": endpoint}, **account).load_table((database, "t"))
    rows = table.scan().to_arrow()
    table.append(rows.from_pylist([{"n": sum(rows["n"].to_pylist())}]))


if __name__ == "__main__":
    main(*sys.argv[1:])
