"""What --memory holds: history and held triggers that are larger than it."""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import quantiles

from commands import Commands, Result, positive
from contest import Engine, compare, cost_of, replayer, tidegate
from measure import Cost, Process
from memory_cap import capped
from workloads import cached, generated, warm

START = 1_700_000_000
DAYS_30 = 30 * 86_400
WINDOWS = """
[sources.purchases]
path = "{purchases}"
time = "ts"
out_of_order = "0s"

[sources.payments]
path = "payments.jsonl"
time = "ts"

[features.month]
source = "purchases"
key = "card"
window = "30d"
aggregates = {{ n = "count()", total = "sum(amount)" }}

[triggers.score]
source = "payments"
timeout = "never"
needs.month = {{}}
"""
HELD = """
[sources.payments]
path = "{payments}"
time = "ts"
out_of_order = "0s"

[sources.cards]
path = "cards.jsonl"
time = "ts"

[features.card]
source = "cards"
key = "card"
values = ["risk"]

[triggers.score]
source = "payments"
id = "id"
key = "card"
timeout = "never"
needs.card = {{}}
"""


def by_duckdb(statement: str) -> str:
    """In a process of its own, since this one's peak memory counts towards its children's."""
    script = "import sys, duckdb; print(duckdb.sql(sys.argv[1]) or '')"
    return subprocess.check_output([sys.executable, "-c", script, statement], text=True)


def written(name: str, query: str) -> Path:
    def make(folder: Path) -> None:
        by_duckdb(f"COPY ({query}) TO '{folder / name}'")

    return cached(name, [], make) / name


def cap_for(given: argparse.Namespace, megabytes: int) -> int | None:
    return None if given.no_cap else megabytes * 11 // 10


def join(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs = generated("asof", given.events, given.events // 2)
    warm(inputs)

    def limited(out: Path) -> Cost:
        with capped(cap_for(given, 200)) as within:
            command = tidegate("replay", inputs / "pipeline.toml", out)
            return cost_of([*within, *command, "--memory", "200MB"], out)

    engines = [replayer(inputs, given.runs, "no limit"), Engine("200MB", given.runs, limited)]
    free, ours = compare(engines, given.events // 2, scratch).values()
    ratio = ours.cpu_seconds / free.cpu_seconds
    what = f"As-of join of {given.events:,} events, --memory 200MB"
    times = f"{ratio:.1f} times: {ours.cpu_seconds:.1f} s against {free.cpu_seconds:.1f} s"
    return [
        Result(what, "at most 220 MB", f"{ours.peak_megabytes:.0f} MB", ours.peak_megabytes <= 220),
        Result("", "at most 3 times the CPU time", times, ratio <= 3),
    ]


class Payments:
    """Asks a live run for one card's month at a time."""

    def __init__(self, folder: Path, rows: int) -> None:
        self._rows, self._keys = rows, rows // 10
        self._payments = (folder / "payments.jsonl").open("a", buffering=1)
        (folder / "decisions.jsonl").touch()
        self._decisions = (folder / "decisions.jsonl").open()

    def ask(self, process: Process, card: int) -> float:
        """Returns the seconds that it took."""
        began = time.perf_counter()
        self._payments.write(f'{{"card":{card},"ts":{START + DAYS_30 - 1}}}\n')
        line = ""

        def is_answered() -> bool:
            nonlocal line
            return (line := line + self._decisions.readline()).endswith("\n")

        process.until(is_answered, pause=0.0001)
        took = time.perf_counter() - began
        total = sum(row % 97 for row in range(card, self._rows, self._keys))
        if json.loads(line)["features"]["month"]["values"] != {"n": 10, "total": total}:
            sys.exit(f"bench: a wrong answer: {line}")
        return took


def windows(given: argparse.Namespace, scratch: Path) -> list[Result]:
    rows, keys = given.rows, given.rows // 10
    # The last row only moves the watermark past the others.
    purchases = written(
        f"month-{rows}.csv",
        f"SELECT i % {keys} AS card, {START} + i * {DAYS_30} // {rows} AS ts, i % 97 AS amount "
        f"FROM range({rows} + 1) t(i)",
    )
    (scratch / "pipeline.toml").write_text(WINDOWS.format(purchases=purchases))
    payments = Payments(scratch, rows)
    cards = random.Random(1).sample(range(keys), min(keys, 2002))
    with capped(cap_for(given, 1000)) as within:
        command = [*within, *tidegate("run", scratch / "pipeline.toml", scratch), "--memory", "1GB"]
        with Process(command, scratch / "log") as process:
            payments.ask(process, cards.pop())
            loaded = process.stop()
        with (scratch / "state/data.mdb").open("rb") as state:
            os.posix_fadvise(state.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with Process(command, scratch / "log") as process:
            payments.ask(process, cards.pop())
            restart = time.perf_counter() - process.started
            p99 = 1000 * quantiles([payments.ask(process, card) for card in cards], n=100)[-1]
            peak = max(loaded.peak_megabytes, process.stop().peak_megabytes)
    size = (scratch / "state/data.mdb").stat().st_size / 1e6
    print(f"read in {loaded.wall_seconds:.0f} s into a state of {size:,.0f} MB")
    return [
        Result(f"{rows:,} rows in 30-day windows, --memory 1GB", "holds", f"{peak:,.0f} MB", peak <= 1100),
        Result("", "cold keys under 10 ms at p99", f"{p99:.1f} ms", p99 < 10),
        Result("", "the first decision within 5 s of a restart", f"{restart:.1f} s", restart <= 5),
    ]


def held(given: argparse.Namespace, scratch: Path) -> list[Result]:
    count = given.triggers
    # The last trigger has no key and so does not wait, which shows that all have been read.
    payments = written(
        f"held-{count}.json",
        f"SELECT 'p-' || i AS id, CASE WHEN i < {count} THEN i END AS card, {START} + i // 1000 AS ts, "
        f"i % 97 AS amount FROM range({count} + 1) t(i)",
    )
    (scratch / "pipeline.toml").write_text(HELD.format(payments=payments))
    (scratch / "cards.jsonl").touch()
    decisions = scratch / "decisions.jsonl"
    with capped(cap_for(given, 512)) as within:
        command = [*within, *tidegate("run", scratch / "pipeline.toml", scratch), "--memory", "512MB"]
        with Process(command, scratch / "log") as process:
            process.until(lambda: decisions.exists() and decisions.stat().st_size > 0)
            taken = time.perf_counter() - process.started
            (scratch / "cards.jsonl").write_text(f'{{"$watermark":{START + count}}}\n')
            lines = 0

            def are_decided() -> bool:
                nonlocal lines
                lines += file.read(1 << 22).count(b"\n")
                return bool(lines > count)

            with decisions.open("rb") as file:
                process.until(are_decided)
            cost = process.stop()
    print(f"read in {taken:.0f} s, and decided in {cost.wall_seconds - taken:.0f} s more")
    once = f"SELECT count(*) = {count + 1} AND count(DISTINCT id) = count(*) FROM '{decisions}'"
    if "true" not in by_duckdb(once):
        sys.exit("bench: not every trigger has one decision")
    peak = cost.peak_megabytes
    return [Result(f"{count:,} held triggers, --memory 512MB", "holds", f"{peak:.0f} MB", peak <= 563)]


def register(commands: Commands) -> None:
    for name, summary, run, size, default in (
        ("memory-join", "the as-of join in 200 MB", join, "--events", 10_000_000),
        ("memory-windows", "a month of rows in 1 GB, live", windows, "--rows", 100_000_000),
        ("memory-held", "held triggers in 512 MB", held, "--triggers", 5_000_000),
    ):
        command = commands.add(name, summary, run, runs=1)
        command.add_argument(size, type=positive, default=default, help="how many")
        command.add_argument("--no-cap", action="store_true", help="do not make the kernel enforce the limit")
