"""What a repair costs, by the size of its slice and of the rest of the source."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from commands import Commands, Result, positive
from measure import TIDEGATE, Process

PIPELINE = """
[sources.orders]
path = "orders.jsonl"
time = "t"
time_unit = "s"

[sources.risks]
path = ["eu.jsonl", "us.jsonl"]
time = "t"
time_unit = "s"
slice = "region"
slices = { eu = [0], us = [1] }

[features.risk]
source = "risks"
key = "user"
values = ["score"]

[triggers.review]
source = "orders"
timeout = "never"
needs.risk = {}
"""
STEPS = ("replay and check", "swap", "rollback", "longest wait")


def write_risks(path: Path, region: str, keys: int, wrong_every: int = 0) -> None:
    with path.open("w") as file:
        for key in range(keys):
            score = 99 if wrong_every and key % wrong_every == 0 else 10
            file.write(f'{{"t":1,"region":"{region}","user":"user-{key}","score":{score}}}\n')
        file.write('{"$watermark":10}\n')


def mend(path: Path) -> None:
    """In place, and away from both ends, by which the node knows the file."""
    margin = 4096
    with path.open("r+b") as file:
        middle = file.read()[margin:-margin]
        file.seek(margin)
        file.write(middle.replace(b'"score":99', b'"score":10'))


def checkpoint_bytes(log: Path) -> int:
    return sum(map(int, re.findall(r"checkpoint \d+: (\d+) bytes", log.read_text())))


def measure(folder: Path, keys: int, rest: int, runs: int) -> list[float]:
    """The median seconds of each step and of another slice's longest wait, and a round's saved megabytes."""
    folder.mkdir()
    (folder / "pipeline.toml").write_text(PIPELINE)
    write_risks(folder / "eu.jsonl", "eu", keys, wrong_every=100)
    write_risks(folder / "us.jsonl", "us", rest)
    orders = [{"t": 5, "region": region, "user": "user-0"} for region in ("eu", "us")]
    (folder / "orders.jsonl").write_text("".join(json.dumps(order) + "\n" for order in orders))
    decisions, log = folder / "out/decisions.jsonl", folder / "log"
    flags: list[str | Path] = [
        "--out",
        folder / "out",
        "--state",
        folder / "state",
        "--listen",
        "127.0.0.1:0",
    ]
    with Process([TIDEGATE, "run", folder / "pipeline.toml", *flags], log, {"SPDLOG_LEVEL": "debug"}) as node:
        node.until(lambda: decisions.exists() and decisions.read_text().count("\n") == len(orders))
        (address,) = re.findall(r"listening on http://(\S+)", log.read_text())

        delays: list[float] = []

        def decide_in_other_slice() -> None:
            size, started = decisions.stat().st_size, time.perf_counter()
            with (folder / "orders.jsonl").open("a") as file:
                print(json.dumps(orders[1]), file=file)
            node.until(lambda: decisions.stat().st_size > size)
            delays.append(time.perf_counter() - started)

        def timed(step: str) -> float:
            started = time.perf_counter()
            command = [str(TIDEGATE), "repair", step, "risks", "--slice", "eu", "--connect", address]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                while process.poll() is None:
                    decide_in_other_slice()
            if process.returncode != 0:
                sys.exit(f"bench: `repair {step}` failed")
            return time.perf_counter() - started

        mend(folder / "eu.jsonl")
        os.sync()
        rounds = []
        # The first round also saves what the node has only just read.
        for _ in range(runs + 1):
            before = checkpoint_bytes(log)
            delays.clear()
            seconds = [timed(step) for step in ("start", "swap", "rollback")]
            rounds.append([*seconds, max(delays), (checkpoint_bytes(log) - before) / 1e6])
    return [median(column) for column in zip(*rounds[1:], strict=True)]


def run(given: argparse.Namespace, scratch: Path) -> list[Result]:
    print("One key in a hundred is mended in the slice's log, which has its own partition. Medians.")
    print(
        f"{'slice keys':>12}{'other keys':>12}"
        + "".join(f"{step + ' s':>20}" for step in STEPS)
        + f"{'state MB':>10}"
    )
    totals = []
    for keys, rest in [*((given.keys, rest) for rest in given.rest), (20 * given.keys, given.rest[0])]:
        *seconds, megabytes = measure(scratch / f"{keys}-{rest}", keys, rest, given.runs)
        print(f"{keys:12,}{rest:12,}" + "".join(f"{step:20.3f}" for step in seconds) + f"{megabytes:10.1f}")
        totals.append(sum(seconds[:-1]))
    ratio = totals[1] / totals[0]
    what = f"A repair beside {given.rest[1]:,} other keys, against {given.rest[0]:,}"
    return [Result(what, "under 1.5 times", f"{ratio:.2f} times", ratio < 1.5)]


def register(commands: Commands) -> None:
    command = commands.add("repair", "the cost of repairing a slice, at two sizes of the rest", run, runs=5)
    command.add_argument("--keys", type=positive, default=50_000, help="keys in the slice")
    command.add_argument(
        "--rest", type=positive, nargs=2, default=[50_000, 5_000_000], help="keys in the other slice"
    )
