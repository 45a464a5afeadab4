"""The time from submitting a small query to a gateway until its last row has been fetched."""

import statistics
import time

import flink_gateway
import prepare
from measure import print_table

ROWS = 1000
QUERIES = {
    "`SELECT 1`": "SELECT 1",
    f"A filter on a file of {ROWS:,} rows": "SELECT id, city FROM sales WHERE cents > 990",
    "A grouped sum of that file": "SELECT city, COUNT(*), SUM(cents) FROM sales GROUP BY city",
}
WARM_UP = 20

Timings = dict[tuple[str, str], tuple[list[float], list[str]]]


def timings(port: int, runs: int) -> Timings:
    """For each mode and query, the milliseconds of each run, and the rows that are left."""
    sales = prepare.empty_folder("output") / "sales.csv"
    sales.write_text("".join(f"{row},city {row % 7},{row * 37 % 1000}\n" for row in range(ROWS)))
    session, found = flink_gateway.Session(port), Timings()
    session.execute(
        "CREATE TABLE sales (id INT, city STRING, cents INT)"
        f" WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '{sales}')"
    )
    for mode in ("streaming", "batch"):
        session.execute(f"SET 'execution.runtime-mode' = '{mode}'")
        for name, query in QUERIES.items():
            times = []
            for _ in range(WARM_UP + runs):
                started = time.perf_counter()
                changes = session.execute(query)["results"]["data"]
                times.append(1000 * (time.perf_counter() - started))
            rows: list[str] = []
            for change in changes:
                (rows.append if change["kind"] in ("INSERT", "UPDATE_AFTER") else rows.remove)(str(change["fields"]))
            found[mode, name] = times[WARM_UP:], sorted(rows)
    return found


def against_flink(repeats: int) -> None:
    [port] = flink_gateway.free_ports(1)
    with flink_gateway.serving([prepare.flott(), "gateway", "--listen", str(port)], port, prepare.WORK / "gateway"):
        ours = timings(port, 100 * repeats)
    with flink_gateway.flink() as port:
        theirs = timings(port, 5 * repeats)
    table = []
    for (mode, name), (times, rows) in ours.items():
        if not rows or rows != theirs[mode, name][1]:
            raise SystemExit(f"the rows of {name} differ in {mode} mode")
        own, peer = statistics.median(times), statistics.median(theirs[mode, name][0])
        figures = own, statistics.quantiles(times, n=100)[-1], peer, peer / own
        table.append([name, mode, *(f"{figure:.1f}" for figure in figures)])
    print_table(["Query", "Mode", "Median, ms", "99%, ms", "Flink's median, ms", "Times Flink's speed"], table)
