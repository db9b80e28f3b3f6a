"""Runs engines in turn on one workload, and checks that their decisions agree."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import TIDEGATE, Command, Cost, Process, print_costs
from workloads import tool

CHECKPOINT_EVERY = "1s"


@dataclass(frozen=True)
class Engine:
    name: str
    runs: int
    run: Callable[[Path], Cost]
    """Gets an empty folder, and leaves its decisions in files there called `decisions*`."""
    writes_positions: bool = True
    decides: bool = True


@dataclass(frozen=True)
class Digest:
    decisions: int
    whole: str
    without_positions: str


def tidegate(verb: str, pipeline: Path, out: Path) -> Command:
    """Every target is measured with state and checkpoints."""
    return [
        *(TIDEGATE, verb, pipeline, "--threads", "2", "--out", out),
        *("--state", out / "state", "--checkpoint-every", CHECKPOINT_EVERY),
    ]


def cost_of(command: Command, out: Path, env: dict[str, str] | None = None) -> Cost:
    with Process(command, out / "log", env) as process:
        return process.wait()


def replayer(inputs: Path, runs: int, name: str = "tidegate") -> Engine:
    return Engine(name, runs, lambda out: cost_of(tidegate("replay", inputs / "pipeline.toml", out), out))


def digest(blocks: Iterable[bytes]) -> Digest:
    with subprocess.Popen([tool("digest")], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.writelines(blocks)
        printed = process.communicate()[0]
    if process.returncode != 0:
        sys.exit("bench: the decisions are not JSON lines")
    decisions, whole, without_positions = printed.decode().split()
    return Digest(int(decisions), whole, without_positions)


def decisions_in(out: Path) -> Iterable[bytes]:
    for path in out.glob("decisions*"):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                yield block


def medians(costs: list[Cost]) -> Cost:
    return Cost(
        median(cost.wall_seconds for cost in costs),
        median(cost.cpu_seconds for cost in costs),
        median(cost.peak_megabytes for cost in costs),
    )


def take_turns(
    engines: list[Engine], scratch: Path, after_first: Callable[[Engine, Path], None] | None = None
) -> dict[str, Cost]:
    """The medians of each engine that ran. Turns spread a machine's slow spells over all of them."""
    costs: dict[str, list[Cost]] = {engine.name: [] for engine in engines if engine.runs}
    out = scratch / "out"
    for turn in range(max(engine.runs for engine in engines)):
        for engine in (engine for engine in engines if turn < engine.runs):
            out.mkdir()
            os.sync()
            costs[engine.name].append(engine.run(out))
            if turn == 0 and after_first:
                after_first(engine, out)
            shutil.rmtree(out)
    print_costs(costs)
    return {name: medians(samples) for name, samples in costs.items()}


def compare(
    engines: list[Engine],
    triggers: int,
    scratch: Path,
    read: Callable[[Path], Iterable[bytes]] = decisions_in,
) -> dict[str, Cost]:
    """Exits unless each engine decides `triggers` triggers, and as the first engine does."""
    digests: list[Digest] = []

    def check(engine: Engine, out: Path) -> None:
        if not engine.decides:
            return
        digests.append(digest(read(out)))
        first, last = digests[0], digests[-1]
        if last.decisions != triggers:
            sys.exit(f"bench: {engine.name} made {last.decisions:,} decisions, not {triggers:,}")
        if last.without_positions != first.without_positions or (engine.writes_positions and last != first):
            sys.exit(f"bench: {engine.name} and {engines[0].name} disagree")

    costs = take_turns(engines, scratch, check)
    if len(digests) > 1:
        print(f"all {triggers:,} decisions agree")
    return costs


def add_peer_runs(command: argparse.ArgumentParser, peer: str, runs: int) -> None:
    def count(text: str) -> int:
        if not text.isdecimal():
            raise ValueError(text)
        return int(text)

    command.add_argument(
        f"--{peer.lower()}-runs", type=count, default=runs, help=f"runs of {peer}; 0 leaves it out"
    )
