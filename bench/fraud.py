"""The job of examples/fraud, live on one core."""

import argparse
import functools
import json
import os
import random
import time
from pathlib import Path
from statistics import median

from commands import Commands, Result, positive
from decide import now_ms, purchase, write_job
from measure import TIDEGATE, Command, Process

TURNS_A_SECOND = 100


class LineCounter:
    def __init__(self, path: Path) -> None:
        self._path, self._offset, self._lines = path, 0, 0

    def count(self) -> int:
        if not self._path.exists():
            return 0
        with self._path.open("rb") as file:
            file.seek(self._offset)
            while block := file.read(1 << 20):
                self._offset += len(block)
                self._lines += block.count(b"\n")
        return self._lines

    def has(self, lines: int) -> bool:
        return self.count() >= lines


def make_turns(given: argparse.Namespace) -> list[bytes]:
    """A watermark follows the purchases of each, so they are decided as they come."""
    rng, start, step = random.Random(2), now_ms(), 1000 // TURNS_A_SECOND
    turns = []
    for at in range(start, start + 1000 * given.runs * given.seconds, step):
        lines = [
            purchase(rng, given.cards, at + rng.randrange(step)) for _ in range(given.rate // TURNS_A_SECOND)
        ]
        turns.append("\n".join([*lines, json.dumps({"$watermark": at + step}), ""]).encode())
    return turns


def measure(given: argparse.Namespace, scratch: Path) -> list[Result]:
    folder = scratch / "job"
    write_job(folder, given.cards)
    turns, each = make_turns(given), given.seconds * TURNS_A_SECOND
    core = str(max(os.sched_getaffinity(0)))
    command: Command = [
        "taskset",
        "--cpu-list",
        core,
        TIDEGATE,
        "run",
        folder / "pipeline.toml",
        "--threads",
        "1",
    ]
    command = [*command, "--state", folder / "state", "--out", folder / "out"]
    decided, sent = LineCounter(folder / "out/decisions.jsonl"), 10 * given.cards
    loads, lags = [], []
    with (
        (folder / "purchases.jsonl").open("ab", buffering=0) as file,
        Process(command, folder / "log") as process,
    ):
        # Those of the last `out_of_order` wait for the first turn.
        process.until(functools.partial(decided.has, sent * 999 // 1000), pause=0.05)
        for first in range(0, len(turns), each):
            cpu, began = process.cpu_seconds(), time.perf_counter()
            for number, turn in enumerate(turns[first : first + each]):
                time.sleep(max(0.0, began + number / TURNS_A_SECOND - time.perf_counter()))
                file.write(turn)
                sent += turn.count(b"\n") - 1
                decided.count()
            process.until(functools.partial(decided.has, sent))
            lags.append(max(0.0, time.perf_counter() - began - given.seconds))
            loads.append((process.cpu_seconds() - cpu) / given.seconds)
    load, lag = median(loads), median(lags)
    measured = f"{given.rate:,} take {load:.2f} s of CPU a second, and the last waits {lag:.2f} s"
    met = load < 1 and lag < 1 if given.rate >= 50_000 else None
    return [Result("The fraud job, live", "50,000 payments a second on one core", measured, met)]


def register(commands: Commands) -> None:
    command = commands.add("fraud", "the fraud job, live on one core", measure, runs=3)
    command.add_argument("--rate", type=positive, default=50_000, help="purchases a second")
    command.add_argument("--cards", type=positive, default=50_000, help="each with ten purchases before")
    command.add_argument("--seconds", type=positive, default=4, help="of each run")
