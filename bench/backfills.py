"""Backfills from JSONL to JSONL, beside the same jobs in Flink and DuckDB."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import flink_job
from commands import Commands, Result, positive
from contest import Engine, add_peer_runs, compare, cost_of, replayer, take_turns
from measure import Cost
from workloads import BENCH, generated, tool, warm

DUCKDB = f"DuckDB {version('duckdb')}"


def share_of(what: str, peer: str, wanted: int, costs: dict[str, Cost], of_wall: bool) -> Result:
    seconds = {name: cost.wall_seconds if of_wall else cost.cpu_seconds for name, cost in costs.items()}
    ours, target = seconds["tidegate"], f"1/{wanted} of {peer}'s {'wall' if of_wall else 'CPU'} time"
    floor = f"; the floor is {seconds['floor']:.1f} s"
    if not (theirs := min((took for name, took in seconds.items() if name.startswith(peer)), default=0)):
        return Result(what, target, f"{ours:.1f} s{floor}", None)
    return Result(
        what,
        target,
        f"1/{theirs / ours:.1f}: {ours:.1f} s against {theirs:.1f} s{floor}",
        theirs >= wanted * ours,
    )


def beside_flink(
    job: str,
    inputs: Path,
    triggers: int,
    given: argparse.Namespace,
    scratch: Path,
    others: Callable[[Path], list[Engine]],
) -> list[Result]:
    with tempfile.TemporaryDirectory(dir="/dev/shm" if given.in_memory else scratch) as folder:
        if given.in_memory:
            inputs = shutil.copytree(inputs, Path(folder) / "inputs")
        warm(inputs)
        written = []

        def ours(out: Path) -> Cost:
            cost = replayer(inputs, 1).run(out)
            written.append(str((out / "decisions.jsonl").stat().st_size))
            return cost

        def floor(out: Path) -> Cost:
            return cost_of([tool("floor"), out / "bytes", written[-1], *inputs.glob("*.jsonl")], out)

        engines = [
            Engine("tidegate", given.runs, ours),
            Engine("floor", given.runs, floor, decides=False),
            *others(inputs),
            *flink_job.engines(given, lambda out: [job, inputs, out]),
        ]
        costs = compare(engines, triggers, Path(folder))
    what = f"`{job}` of {given.events:,} events"
    if given.in_memory:
        return [share_of(f"{what}, with all files in memory", flink_job.NAME, 8, costs, of_wall=True)]
    peak = costs["tidegate"].peak_megabytes
    results = [
        share_of(what, flink_job.NAME, 10, costs, of_wall=False),
        Result("", "at most 512 MB", f"{peak:,.0f} MB", peak <= 512),
    ]
    if DUCKDB in costs:
        theirs = costs[DUCKDB].cpu_seconds
        results.append(
            Result(
                "",
                f"beside {DUCKDB}",
                f"1/{theirs / costs['tidegate'].cpu_seconds:.1f}: against {theirs:.1f} s",
                None,
            )
        )
    return results


def asof(given: argparse.Namespace, scratch: Path) -> list[Result]:
    def duckdb(inputs: Path) -> list[Engine]:
        def run(out: Path) -> Cost:
            return cost_of([sys.executable, BENCH / "duckdb_job.py", inputs, out / "decisions.jsonl"], out)

        return [Engine(DUCKDB, 0 if given.in_memory else given.duckdb_runs, run, writes_positions=False)]

    inputs = generated("asof", given.events, given.keys, given.make_workload)
    return beside_flink("asof", inputs, given.events // 2, given, scratch, duckdb)


def windows(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs = generated("windows", given.events, given.keys)
    return beside_flink("windows", inputs, given.events, given, scratch, lambda _: [])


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
    for backfill in (joining, command):
        backfill.add_argument(
            "--in-memory", action="store_true", help="keep all files in /dev/shm, and compare wall times"
        )
    scaling = commands.add("scale", "the as-of join, and again with ten times the events", scale, runs=3)
    add_sizes(scaling, 2_000_000, 100_000)
    for command in (joining, scaling):
        command.add_argument(
            "--make-workload",
            type=Path,
            metavar="PATH",
            help="another generator, called as PATH DIR EVENTS KEYS",
        )
