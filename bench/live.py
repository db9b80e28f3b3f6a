"""Live runs in which every trigger waits for a notification."""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from commands import Commands, Result, positive
from contest import tidegate
from measure import Cost, Process, print_costs
from workloads import pipeline, tool

HOLD_MS = 2500


@contextlib.contextmanager
def live_run(name: str, inputs: list[str], folder: Path) -> Iterator[Process]:
    """Inputs that are not in `folder` start empty. The folder is deleted afterwards."""
    folder.mkdir(exist_ok=True)
    shutil.copy(pipeline(name), folder / "pipeline.toml")
    for source in inputs:
        (folder / f"{source}.jsonl").touch()
    os.sync()
    with Process(tidegate("run", folder / "pipeline.toml", folder / "out"), folder / "log") as process:
        process.until((folder / "out/decisions.jsonl").exists)
        yield process
    shutil.rmtree(folder)


def send(folder: Path, process: Process, mode: str, *numbers: int) -> Any:
    """What tools/traffic.cpp measured."""
    sender = subprocess.run([tool("traffic"), folder, mode, *map(str, numbers)], stdout=subprocess.PIPE)
    if sender.returncode != 0:
        sys.exit(f"bench: the traffic failed; tidegate said:\n{process.log.read_text()}")
    return json.loads(sender.stdout)


def drive(scratch: Path, mode: str, *numbers: int) -> tuple[Any, Cost]:
    with live_run("waits", ["payments", "cards"], scratch / "live") as process:
        return send(scratch / "live", process, mode, *numbers), process.stop()


def waits(given: argparse.Namespace, scratch: Path) -> list[Result]:
    def rounds(triggers: int, keys: int, size: int, hold_ms: int) -> Cost:
        figures, cost = drive(scratch, "rounds", triggers, keys, size, hold_ms)
        return Cost(figures["seconds"] - hold_ms / 1000, cost.cpu_seconds, cost.peak_megabytes)

    flowing = [
        rounds(given.triggers, max(given.keys, given.round), given.round, 0) for _ in range(given.runs)
    ]
    held = rounds(given.held, given.held, given.held, HOLD_MS)
    print_costs({f"rounds of {given.round:,}": flowing, f"{given.held:,} held": [held]})
    rate = given.triggers / median(cost.wall_seconds for cost in flowing)
    what = "Every trigger waits, each in its key's actor"
    return [
        Result(what, "500,000 triggers/s", f"{rate:,.0f} triggers/s", rate >= 500_000),
        Result(
            "",
            "a million held in at most 2 GB",
            f"{given.held:,} in {held.peak_megabytes:,.0f} MB",
            held.peak_megabytes <= 2000 if given.held >= 1_000_000 else None,
        ),
    ]


def latency(given: argparse.Namespace, scratch: Path) -> list[Result]:
    triggers = given.rate * given.seconds // 2
    runs = [
        drive(scratch, "schedule", triggers, given.keys, given.rate, given.tick) for _ in range(given.runs)
    ]

    def middle(span: str, cut: str) -> float:
        return float(median(figures[span][cut] for figures, _ in runs))

    spans = {"due": "due to decision seen", "sent": "sent to decision seen", "lateness": "due to sent"}
    print(f"{'notification':24}{'p50 ms':>9}{'p99 ms':>9}{'max ms':>9}")
    for span, label in spans.items():
        print(f"{label:24}" + "".join(f"{middle(span, cut):9.3f}" for cut in ("p50", "p99", "max")))
    print_costs({"tidegate": [cost for _, cost in runs]})
    p50, p99 = middle("sent", "p50"), middle("sent", "p99")
    return [
        Result(
            f"Notification to decision, at {given.rate:,} events/s",
            "p50 under 0.3 ms",
            f"{p50:.2f} ms",
            p50 < 0.3,
        ),
        Result(
            "",
            "p99 under 2 ms",
            f"{p99:.2f} ms; the generator was {middle('lateness', 'p99'):.2f} ms late",
            p99 < 2,
        ),
    ]


def register(commands: Commands) -> None:
    command = commands.add(
        "waits", "live triggers that all wait: their rate, and memory when held", waits, runs=3
    )
    command.add_argument("--triggers", type=positive, default=2_000_000, help="in each run")
    command.add_argument("--keys", type=positive, default=200_000, help="cards, used in rotation")
    command.add_argument("--round", type=positive, default=20_000, help="triggers that wait at a time")
    command.add_argument("--held", type=positive, default=1_000_000, help="triggers held, for the memory")
    command = commands.add("latency", "from notification to decision, under a fixed load", latency, runs=3)
    command.add_argument("--rate", type=positive, default=100_000, help="triggers and notifications a second")
    command.add_argument("--seconds", type=positive, default=6, help="of load in each run")
    command.add_argument("--keys", type=positive, default=100_000, help="cards, used in rotation")
    command.add_argument("--tick", type=positive, default=200, help="microseconds between appends")
