"""Landing JSON as hourly Parquet, beside DuckDB's partitioned COPY of the same files."""

import argparse
import subprocess
import sys
from pathlib import Path

from backfills import DUCKDB, add_sizes
from commands import Commands, Result
from contest import Engine, cost_of, take_turns
from measure import TIDEGATE, Cost
from workloads import BENCH, generated, warm

PIPELINE = """
[sources.payments]
path = "{inputs}/payments-*.jsonl"
time = "ts"
out_of_order = "1s"

[finalize.payments]
land = "payments"
path = "decisions"
partition = "hourly"
format = "parquet"
"""


def lander(inputs: Path, runs: int, name: str) -> Engine:
    def land(out: Path) -> Cost:
        (out / "pipeline.toml").write_text(PIPELINE.format(inputs=inputs))
        return cost_of([TIDEGATE, "replay", out / "pipeline.toml", "--threads", "2"], out)

    return Engine(name, runs, land)


def run(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs, few = (generated("asof", given.events, keys) for keys in (given.keys, given.keys // 100))
    warm(inputs)
    job = [sys.executable, str(BENCH / "duckdb_land.py")]
    digests = {}

    def digest(engine: Engine, out: Path) -> None:
        digests[engine.name] = subprocess.check_output([*job, "digest", out / "decisions"])

    engines = [
        lander(inputs, given.runs, "tidegate"),
        Engine(DUCKDB, given.runs, lambda out: cost_of([*job, "land", inputs, out / "decisions"], out)),
        lander(few, given.runs, "a hundredth of the keys"),
    ]
    ours, theirs, fewer = take_turns(engines, scratch, digest).values()
    if digests["tidegate"] != digests[DUCKDB]:
        sys.exit("bench: the two tables differ")
    cpu, memory = ours.cpu_seconds / theirs.cpu_seconds, ours.peak_megabytes / fewer.peak_megabytes
    return [
        Result(
            f"Landing {given.events // 2:,} records as Parquet",
            "at most 1.5 times DuckDB's CPU time",
            f"{cpu:.2f} times: {ours.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s",
            cpu <= 1.5,
        ),
        Result(
            "",
            "the same memory with 100 times the keys",
            f"{memory:.2f} times: {ours.peak_megabytes:,.0f} MB against {fewer.peak_megabytes:,.0f} MB",
            memory <= 1.1,
        ),
    ]


def register(commands: Commands) -> None:
    add_sizes(
        commands.add("land", "JSON into hourly Parquet, beside DuckDB", run, runs=3), 10_000_000, 1_000_000
    )
