"""What --state costs a live run as the stored keys grow."""

import dataclasses
import json
import random
import re
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from commands import Commands, positive
from measure import TIDEGATE, Command, Cost, Process, print_costs

CHANGED_KEYS = 1000
CHECKPOINT_SECONDS = 0.25
CHECKPOINT_LINE = re.compile(r"checkpoint \d+: (\d+) bytes in ([\d.]+) ms")
PIPELINE = """\
[sources.payments]
path = "payments.jsonl"
time = "ts"
out_of_order = "0s"

[sources.cards]
path = "cards.jsonl"
time = "ts"

[features.card]
source = "cards"
key = "card_id"
values = ["version", "tier"]

[triggers.score]
source = "payments"
timeout = "never"
needs.card = {}
"""


class Cards:
    """A folder whose state holds `keys` cards, written by a run that has since stopped."""

    def __init__(self, folder: Path, keys: int) -> None:
        self._folder = folder
        self._decisions = folder / "out/decisions.jsonl"
        self._now = 1_700_000_000
        folder.mkdir()
        (folder / "pipeline.toml").write_text(PIPELINE)
        self.update(range(keys))
        self.pay(keys - 1)
        with self.start() as process:
            self.await_decision(process)
            process.stop()

    def start(self) -> Process:
        command: Command = [
            *(TIDEGATE, "run", self._folder / "pipeline.toml", "--threads", "2"),
            *("--out", self._folder / "out", "--state", self._folder / "state"),
            *("--checkpoint-every", f"{CHECKPOINT_SECONDS}s"),
        ]
        return Process(command, self._folder / "log", {"SPDLOG_LEVEL": "debug"})

    def update(self, keys: Iterable[int]) -> None:
        self._now += 1
        rest = f'"ts":{self._now},"version":{self._now},"tier":"basic"'
        with (self._folder / "cards.jsonl").open("a", buffering=1 << 20) as file:
            file.writelines(f'{{"card_id":"card-{key:08d}",{rest}}}\n' for key in keys)
            file.write(f'{{"$watermark":{self._now + 1}}}\n')

    def pay(self, key: int) -> None:
        """Asks for a card of the last update."""
        with (self._folder / "payments.jsonl").open("a") as file:
            file.write(f'{{"card_id":"card-{key:08d}","ts":{self._now}}}\n')

    def await_decision(self, process: Process) -> None:
        payments = (self._folder / "payments.jsonl").read_text().count("\n")
        process.until(
            lambda: self._decisions.exists() and self._decisions.read_text().count("\n") == payments
        )
        answer = json.loads(self._decisions.read_text().splitlines()[-1])["features"]["card"]
        if answer["values"] != {"version": self._now, "tier": "basic"}:
            sys.exit(f"bench: a wrong answer: {answer}")


def checkpoint_of_a_change(cards: Cards, process: Process, keys: list[int]) -> tuple[int, float]:
    """Bytes and milliseconds, summed if the change fell into more than one checkpoint."""

    def logged() -> list[tuple[str, str]]:
        return CHECKPOINT_LINE.findall(process.log.read_text())

    before = len(logged())
    cards.update(keys)
    process.until(lambda: len(logged()) > before)
    time.sleep(3 * CHECKPOINT_SECONDS)
    new = logged()[before:]
    return sum(int(size) for size, _ in new), sum(float(duration) for _, duration in new)


def checkpoint(sizes: list[int], scratch: Path, runs: int) -> None:
    rng = random.Random(1)
    times = []
    print(f"{'keys stored':>12}{'bytes':>10}{'ms':>8}{'(range)':>18}{'peak MB':>9}")
    for index, size in enumerate(sizes):
        cards = Cards(scratch / str(index), size)
        changes = [rng.sample(range(size), min(size, CHANGED_KEYS)) for _ in range(runs + 1)]
        cards.pay(0)
        with cards.start() as process:
            cards.await_decision(process)
            # The first sample may hold work left from the start.
            samples = [checkpoint_of_a_change(cards, process, keys) for keys in changes][1:]
            cards.pay(changes[-1][-1])
            cards.await_decision(process)
            peak = process.stop().peak_megabytes
        written, durations = zip(*samples, strict=True)
        times.append(median(durations))
        spread = f"({min(durations):.2f}-{max(durations):.2f})"
        print(f"{size:12,}{median(written):10,.0f}{times[-1]:8.2f}{spread:>18}{peak:9.0f}", flush=True)
    ratio = times[-1] / times[0]
    print(f"at {sizes[-1]:,} keys a checkpoint takes {ratio:.2f} times as long as at {sizes[0]:,}")


def restart(keys: int, scratch: Path, runs: int) -> None:
    rng = random.Random(1)
    cards = Cards(scratch / "cards", keys)
    costs: list[Cost] = []
    for _ in range(runs):
        cards.pay(rng.randrange(keys))
        with cards.start() as process:
            cards.await_decision(process)
            first_decision = time.perf_counter() - process.started
            costs.append(dataclasses.replace(process.stop(), wall_seconds=first_decision))
    print(f"From start to first decision, with {keys:,} keys stored. CPU and memory include the stop.")
    print_costs({"restart": costs})


def register(commands: Commands) -> None:
    command = commands.add(
        "checkpoint",
        "the cost of a checkpoint of 1,000 changed keys, by keys stored",
        lambda given, scratch: checkpoint(given.keys, scratch, given.runs),
        runs=9,
    )
    command.add_argument("--keys", type=positive, nargs="+", default=[10_000, 10_000_000], help="keys stored")
    command = commands.add(
        "restart",
        "the time from a process's start to its first decision",
        lambda given, scratch: restart(given.keys, scratch, given.runs),
        runs=5,
    )
    command.add_argument("--keys", type=positive, default=1_000_000, help="keys stored")
