"""A backfill beside the same job in DuckDB, each on two threads, from JSONL to JSONL."""

import hashlib
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from statistics import median

from commands import Commands, positive
from measure import CACHE, TIDEGATE, Command, Cost, Process, print_costs

DUCKDB_JOB: Command = [sys.executable, Path(__file__).with_name("duckdb_job.py")]


def workload(generator: Path, events: int, keys: int) -> Path:
    if not generator.is_file():
        sys.exit(f"bench: there is no workload generator at {generator}; name one with --make-workload")
    digest = hashlib.sha256(generator.read_bytes()).hexdigest()[:12]
    folder = CACHE / f"workload-{digest}-{events}-{keys}"
    if not folder.exists():
        print(f"generating {folder}", file=sys.stderr)
        unfinished = folder.with_suffix(".unfinished")
        subprocess.run([generator.resolve(), unfinished, str(events), str(keys)], check=True)
        unfinished.rename(folder)
    return folder


def compare(inputs: Path, scratch: Path, runs: int) -> None:
    out = scratch / "out"
    decisions, reference = out / "decisions.jsonl", scratch / "reference.jsonl"
    replay: Command = [TIDEGATE, "replay", inputs / "pipeline.toml", "--threads", "2", "--out", out]
    duckdb = f"DuckDB {version('duckdb')}"
    commands: dict[str, Command] = {
        duckdb: [*DUCKDB_JOB, "join", inputs, decisions],
        "tidegate": replay,
        "tidegate --state": [*replay, "--state", out / "state", "--checkpoint-every", "1s"],
    }
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    # Taking turns spreads a machine's slow spells over all three.
    for run in range(runs):
        for name, command in commands.items():
            out.mkdir()
            os.sync()
            with Process(command, scratch / "log") as process:
                costs[name].append(process.wait())
            if run == 0 and name == duckdb:
                decisions.rename(reference)
            elif run == 0 and subprocess.call([*DUCKDB_JOB, "check", reference, decisions]) != 0:
                sys.exit(f"bench: `{name}` and DuckDB disagree")
            shutil.rmtree(out)

    print_costs(costs)
    theirs, plain, kept = (median(cost.wall_seconds for cost in costs[name]) for name in commands)
    print(f"tidegate is {theirs / plain:.2f} times as fast as DuckDB")
    print(f"checkpoints every second cost {1 - plain / kept:.0%} of its throughput")


def register(commands: Commands) -> None:
    command = commands.add(
        "asof",
        "a backfill beside DuckDB's ASOF join",
        lambda given, scratch: compare(
            workload(given.make_workload, given.events, given.keys), scratch, given.runs
        ),
        runs=3,
    )
    command.add_argument("--events", type=positive, default=10_000_000, help="payments and card updates")
    command.add_argument("--keys", type=positive, default=1_000_000, help="cards")
    command.add_argument("--make-workload", type=Path, required=True, help="called as PATH DIR EVENTS KEYS")
