"""Backfills from JSONL to JSONL, beside the same jobs in Flink and DuckDB."""

import argparse
import sys
from importlib.metadata import version
from pathlib import Path

import flink_job
from commands import Commands, Result, positive
from contest import Engine, add_peer_runs, compare, cost_of, replayer, take_turns
from measure import Cost
from workloads import BENCH, generated, warm

DUCKDB = f"DuckDB {version('duckdb')}"


def speed_up(what: str, peer: str, wanted: float, costs: dict[str, Cost]) -> Result:
    ours, target = costs["tidegate"].wall_seconds, f"{wanted:g} times {peer}"
    theirs = min((cost.wall_seconds for name, cost in costs.items() if name.startswith(peer)), default=None)
    if theirs is None:
        return Result(what, target, f"{ours:.1f} s; the peer was not run", None)
    return Result(
        what,
        target,
        f"{theirs / ours:.1f} times: {ours:.1f} s against {theirs:.1f} s",
        theirs >= wanted * ours,
    )


def asof(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs = generated("asof", given.events, given.keys, given.make_workload)
    warm(inputs)

    def duckdb(out: Path) -> Cost:
        return cost_of([sys.executable, BENCH / "duckdb_job.py", inputs, out / "decisions.jsonl"], out)

    engines = [
        replayer(inputs, given.runs),
        Engine(DUCKDB, given.duckdb_runs, duckdb, writes_positions=False),
        *flink_job.engines(given, lambda out: ["asof", inputs, out]),
    ]
    costs = compare(engines, given.events // 2, scratch)
    peak = costs["tidegate"].peak_megabytes
    return [
        speed_up(f"As-of join of {given.events:,} events", flink_job.NAME, 10, costs),
        speed_up("", DUCKDB, 2.5, costs),
        Result("", "at most 512 MB", f"{peak:,.0f} MB", peak <= 512),
    ]


def windows(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs = generated("windows", given.events, given.keys)
    warm(inputs)
    flink = flink_job.engines(given, lambda out: ["windows", inputs, out])
    costs = compare([replayer(inputs, given.runs), *flink], given.events, scratch)
    return [speed_up(f"Windowed aggregates of {given.events:,} events", flink_job.NAME, 10, costs)]


def scale(given: argparse.Namespace, scratch: Path) -> list[Result]:
    engines = []
    for events in (given.events, 10 * given.events):
        inputs = generated("asof", events, given.keys, given.make_workload)
        warm(inputs)
        engines.append(replayer(inputs, given.runs, f"{events:,} events"))
    few, many = take_turns(engines, scratch).values()
    slower, larger = many.wall_seconds / few.wall_seconds, many.peak_megabytes / few.peak_megabytes
    times = f"{slower:.1f} times: {many.wall_seconds:.1f} s against {few.wall_seconds:.1f} s"
    sizes = f"{larger:.2f} times: {many.peak_megabytes:,.0f} MB against {few.peak_megabytes:,.0f} MB"
    return [
        Result("Ten times the events, same keys", "at most 11 times the time", times, slower <= 11),
        Result("", "at most 1.2 times the memory", sizes, larger <= 1.2),
    ]


def add_sizes(command: argparse.ArgumentParser, events: int, keys: int) -> None:
    command.add_argument("--events", type=positive, default=events, help="input records")
    command.add_argument("--keys", type=positive, default=keys, help="cards")


def register(commands: Commands) -> None:
    joining = commands.add("asof", "an as-of join, beside Flink and DuckDB", asof, runs=3)
    add_sizes(joining, 10_000_000, 1_000_000)
    add_peer_runs(joining, "DuckDB", 3)
    flink_job.add_options(joining, parallelism=[1, 2])
    command = commands.add("windows", "sliding aggregates by three keys, beside Flink", windows, runs=3)
    add_sizes(command, 4_000_000, 500_000)
    flink_job.add_options(command, parallelism=[1, 2])
    scaling = commands.add("scale", "the as-of join, and again with ten times the events", scale, runs=3)
    add_sizes(scaling, 2_000_000, 100_000)
    for command in (joining, scaling):
        command.add_argument(
            "--make-workload",
            type=Path,
            metavar="PATH",
            help="another generator, called as PATH DIR EVENTS KEYS",
        )
