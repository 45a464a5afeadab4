#!/usr/bin/env python3
"""Runs flott's benchmarks and prints their tables. Needs Linux, Python 3.11, cargo and a JDK 17.

The peers, the text and all output go to bench/.work. These variables change that:

  FLOTT_BENCH_WORK      another folder for them
  FLOTT_BENCH_PEERS     a Python environment that has the peers already
  FLOTT_BENCH_BUILT     a folder with release builds of flott and the examples, so that cargo is not called
"""

import argparse
from collections.abc import Callable

import batch_sql
import checkpoints
import database_servers
import databases
import functions
import gateway
import iceberg_scan
import idle
import incremental
import large_state
import latency
import many_processes
import nexmark
import nexmark_queries
import pipeline
import prepare
import scaling
import scraping
import soak
import start_up
import tile_reprojection
import tile_server
import tpc
import word_count

BENCHMARKS: dict[str, Callable[[argparse.Namespace], None]] = {
    "word-count": lambda options: word_count.against_peers(options.repeats, options.flink_repeats),
    "processes": lambda options: word_count.processes_against_threads(options.repeats),
    "checkpoints": lambda options: checkpoints.cost_and_restore(options.repeats, options.intervals),
    "start-up": lambda options: start_up.against_flink(options.repeats, options.flink_repeats),
    "nexmark": lambda options: nexmark.against_flink(nexmark_plan(options)),
    "nexmark-check": lambda options: nexmark.check(nexmark_plan(options)),
    "nexmark-alone": lambda options: nexmark.alone(nexmark_plan(options)),
    "nexmark-heap": lambda options: nexmark.least_heap(nexmark_plan(options)),
    "nexmark-rocksdb": lambda options: large_state.against_rocksdb(nexmark_plan(options)),
    "functions": lambda options: functions.against_flink(nexmark_plan(options)),
    "gateway": lambda options: gateway.against_flink(options.repeats),
    "scattered-keys": lambda options: large_state.scattered_keys(options.repeats),
    "incremental": lambda _: incremental.after_a_small_change(),
    "batch-sql": lambda options: batch_sql.against_duckdb(options.repeats),
    "tpc": lambda options: tpc.against_duckdb(options.suites, options.scale or 1, options.repeats),
    "tpc-memory": lambda options: tpc.in_little_memory(options.scale or 10),
    "tpc-cluster": lambda options: tpc.on_two_processes(options.suites, options.scale or 1, options.repeats),
    "tpc-streams": lambda options: tpc.as_streams(options.suites, options.scale or 0.1),
    "workers": lambda options: scaling.one_worker_to_two(options.events, options.repeats),
    "traffic": lambda options: scaling.traffic_between_processes(options.events, options.repeats),
    "many-processes": lambda _: many_processes.costs(),
    "growth": lambda options: scaling.ten_times_the_input(options.events, options.repeats),
    "latency": lambda _: latency.socket_to_print(),
    "iceberg-scan": lambda options: iceberg_scan.against_peers(options.repeats, options.flink_repeats),
    "pipeline": lambda options: pipeline.against_flink(options.events, options.repeats, options.flink_repeats),
    "databases": lambda options: databases.against_flink(databases_plan(options)),
    "soak": lambda options: soak.kafka_windows(options.minutes),
    "scraping": lambda options: scraping.cost(options.repeats),
    "tile-server": lambda options: tile_server.against_nginx(options.repeats),
    "tile-reprojection": lambda options: tile_reprojection.against_gdal(options.repeats),
    "tile-memory": lambda _: tile_reprojection.memory(),
    "idle": lambda _: idle.cpu(),
}


def nexmark_plan(options: argparse.Namespace) -> nexmark.Plan:
    sizes = options.events, options.checked_events
    return nexmark.Plan(options.queries, options.formats, *sizes, options.repeats, options.flink_repeats)


def databases_plan(options: argparse.Namespace) -> databases.Plan:
    return databases.Plan(options.databases, options.parts, options.rows, options.repeats, options.flink_repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each short measurement (default: 3)")
    parser.add_argument("--flink-repeats", type=int, default=3, help="runs of Flink in each mode (default: 3)")
    parser.add_argument("--intervals", type=int, default=3, help="checkpoint intervals to measure (default: 3)")
    parser.add_argument("--minutes", type=int, default=30, help="of the soak (default: 30)")
    group = parser.add_argument_group("Nexmark")
    group.add_argument("--queries", nargs="+", choices=nexmark_queries.NAMES, default=nexmark_queries.NAMES)
    group.add_argument("--formats", nargs="+", choices=nexmark_queries.FORMATS, default=nexmark_queries.FORMATS)
    group.add_argument("--events", type=int, default=10_000_000, help="in a timed run (default: 10 million)")
    group.add_argument(
        "--checked-events", type=int, default=500_000, help="where results are compared (default: 500,000)"
    )
    group = parser.add_argument_group("TPC")
    group.add_argument("--suites", nargs="+", choices=tpc.SUITES, default=tpc.SUITES)
    group.add_argument("--scale", type=float, help="about the gigabytes of raw data (default: 1, 10 or 0.1)")
    group = parser.add_argument_group("Databases")
    servers = list(database_servers.DATABASES)
    group.add_argument("--databases", nargs="+", choices=servers, default=servers)
    group.add_argument("--parts", nargs="+", choices=databases.PARTS, default=databases.PARTS)
    group.add_argument(
        "--rows", type=int, default=2_000_000, help="for CDC; 25%% are upserted, 10%% looked up (default: 2 million)"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    if min(options.repeats, options.flink_repeats, options.intervals, options.minutes) < 1:
        parser.error("counts must be at least 1")
    if options.rows < databases.LEAST_ROWS:
        parser.error(f"--rows must be at least {databases.LEAST_ROWS}")
    prepare.WORK.mkdir(parents=True, exist_ok=True)
    for name in options.names or BENCHMARKS:
        BENCHMARKS[name](options)


if __name__ == "__main__":
    main()
