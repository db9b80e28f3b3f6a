"""How the cost of one hot key grows with its rows, and whether it holds other keys up."""

import argparse
import json
import re
import shutil
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import hot_key_logs as logs
from commands import Commands, Result, positive
from contest import cost_of, decisions_in, tidegate
from live import live_run

GROWTH = 10
MAX_RATIO = 15
MAX_WAIT_SECONDS = 1.5

AGGREGATES = {
    "count": "count()",
    **{name: f"{name}(v)" for name in ("sum", "avg", "min", "max", "stddev", "variance", "distinct")},
    "distinct-cap": "distinct(v, 100)",
    "quantile": "quantile(v, 0.95)",
    **{name: f"{name}(v)" for name in ("median", "first", "last")},
    "last-n": "last(v, 5)",
}
READS = {name: f'aggregates.x = "{text}"' for name, text in AGGREGATES.items()} | {"values": 'values = ["v"]'}


@dataclass(frozen=True)
class Case:
    """A log, and what it adds to each table of the pipeline."""

    log: logs.Log
    source: str = ""
    feature: str = ""
    need: str = ""
    outputs: str = ""
    own_triggers: bool = True
    """Else as many triggers come from another source."""
    reads: tuple[str, ...] = tuple(AGGREGATES)

    def pipeline(self, read: str, inputs: Path) -> str:
        def source(name: str, log: logs.Log) -> str:
            path = json.dumps(str(inputs / f"{log.__name__}.jsonl"))
            return f'[sources.{name}]\npath = {path}\ntime = "ts"\ntime_unit = "us"\nout_of_order = "0s"'

        tables = [
            "" if self.own_triggers else source("reads", logs.in_order),
            f"{source('rows', self.log)}\n{self.source}",
            f'[features.hot]\nsource = "rows"\nkey = "merchant"\n{READS[read]}\n{self.feature}',
            f'[triggers.read]\nsource = "{"rows" if self.own_triggers else "reads"}"',
            f"needs.hot = {{ {self.need} }}\n[outputs]\n{self.outputs}\n",
        ]
        return "\n".join(tables)


WINDOW = 'window = "6h"'
UPSERT = 'changelog = "upsert"\nprimary_key = "id"'
CORRECTIONS = 'corrections = "corrections.jsonl"'
PUBLISH = 'publish = { path = "published.jsonl", changelog = "upsert" }'
SOME = ("sum", "distinct", "quantile", "last-n")
CASES = {
    "window": Case(logs.in_order, feature=WINDOW),
    "no-window": Case(logs.in_order),
    "tumble": Case(logs.in_order, feature='tumble = "6h"'),
    "windows": Case(logs.in_order, feature='windows = ["1h", "6h"]', need='upto = "previous"'),
    "late": Case(logs.late, feature=WINDOW),
    "upsert": Case(logs.upserts, UPSERT, WINDOW, own_triggers=False),
    "retract": Case(logs.retractions, 'changelog = "retract"'),
    "corrections": Case(logs.corrected, outputs=CORRECTIONS, reads=tuple(READS)),
    "own-upsert": Case(logs.upserts, UPSERT, need='upto = "previous"', reads=(*SOME, "values")),
    "corrected-upsert": Case(logs.upserts, UPSERT, outputs=CORRECTIONS, reads=(*SOME, "values")),
    "queue": Case(logs.queue, UPSERT, own_triggers=False, reads=("values",)),
    "publish": Case(logs.upserts, UPSERT, PUBLISH, reads=(*SOME, "values")),
}


def cpu_seconds(case: Case, read: str, rows: int, scratch: Path) -> float:
    out = scratch / "out"
    out.mkdir()
    inputs = logs.logs_of(rows)
    (out / "pipeline.toml").write_text(case.pipeline(read, inputs))
    cost = cost_of(tidegate("replay", out / "pipeline.toml", out), out)
    triggers = rows
    if case.own_triggers:
        triggers -= (inputs / f"{case.log.__name__}.jsonl").read_bytes().count(b'"-D"')
    if (decided := sum(block.count(b"\n") for block in decisions_in(out))) != triggers:
        sys.exit(f"bench: {decided:,} decisions, not {triggers:,}")
    shutil.rmtree(out)
    return cost.cpu_seconds


def growth(case: Case, read: str, given: argparse.Namespace, scratch: Path) -> tuple[float, float]:
    """The median CPU time of each size. Short runs are noisy, so they are made more often."""
    samples: dict[int, list[float]] = defaultdict(list)
    for _ in range(given.runs):
        for rows in (given.rows, given.rows, GROWTH * given.rows):
            samples[rows].append(cpu_seconds(case, read, rows, scratch))
    return median(samples[given.rows]), median(samples[GROWTH * given.rows])


def longest_wait(rows: int, scratch: Path) -> float:
    """Appends the hot key's rows over five seconds, and with each hundredth of them another key's trigger."""
    steps, step_seconds = 100, 0.05
    hot = (logs.logs_of(rows) / "in_order.jsonl").read_bytes().splitlines(keepends=True)
    folder = scratch / "live"
    sent: list[float] = []
    waits: dict[int, float] = {}
    with (
        live_run("hot_key_waits", ["payments", "others"], folder) as process,
        (folder / "payments.jsonl").open("ab", buffering=0) as payments,
        (folder / "others.jsonl").open("ab", buffering=0) as others,
        (folder / "out/decisions.jsonl").open("rb") as decisions,
    ):
        began, unfinished = time.perf_counter(), b""

        def all_decided() -> bool:
            nonlocal unfinished
            if (step := len(sent)) < steps and time.perf_counter() >= began + step * step_seconds:
                payments.write(b"".join(hot[rows * step // steps : rows * (step + 1) // steps]))
                # No watermark reaches this time, so the trigger waits until its timeout.
                others.write(b'{"ts":%d,"merchant":"other-%d"}\n' % (logs.START_US + logs.DAY_US, step))
                sent.append(time.perf_counter())
            lines, _, unfinished = (unfinished + decisions.read()).rpartition(b"\n")
            for number in map(int, re.findall(rb'"other-(\d+)"', lines)):
                waits[number] = time.perf_counter() - sent[number]
            return len(waits) == steps

        process.until(all_decided)
        process.stop()
    return max(waits.values())


def hot_keys(given: argparse.Namespace, scratch: Path) -> list[Result]:
    only = set(given.only or [])
    cases = only - set(READS) or {*CASES, "live"}
    reads = only & set(READS) or set(READS)
    ratios: dict[str, float] = {}
    start_up = median(cpu_seconds(CASES["window"], "count", 1, scratch) for _ in range(5))
    print(f"Each time includes starting and stopping, which take {start_up:.3f} s with one row.")
    print(f"{'CPU s, by rows':32}{given.rows:>10,}{GROWTH * given.rows:>10,}{'ratio':>8}")
    for name, case in CASES.items():
        for read in (read for read in case.reads if name in cases and read in reads):
            few, many = growth(case, read, given, scratch)
            ratios[label := f"{name}, {read}"] = many / few
            print(f"{label:32}{few:10.3f}{many:10.3f}{many / few:8.1f}", flush=True)
    results = []
    if ratios:
        worst = max(ratios, key=ratios.__getitem__)
        what = f"Ten times the rows on one key, in {len(ratios)} pipelines"
        target = f"at most {MAX_RATIO} times the CPU time"
        results.append(
            Result(what, target, f"{ratios[worst]:.1f} times ({worst})", ratios[worst] <= MAX_RATIO)
        )
    if "live" in cases:
        wait = longest_wait(GROWTH * given.rows, scratch)
        what = "Other keys' timeout of 1 s, beside a hot key"
        results.append(
            Result(what, f"at most {MAX_WAIT_SECONDS} s", f"{wait:.2f} s", wait <= MAX_WAIT_SECONDS)
        )
    if missed := [f"{result.what}: {result.measured}" for result in results if not result.met]:
        sys.exit(f"bench: missed. {'. '.join(missed)}")
    return results


def register(commands: Commands) -> None:
    command = commands.add(
        "hot-keys", "the CPU time of ten times the rows on one key, and other keys' waits", hot_keys, runs=3
    )
    command.add_argument("--rows", type=positive, default=20_000, help="in the smaller run")
    command.add_argument(
        "--only", nargs="+", choices=[*CASES, "live", *READS], metavar="NAME", help="of %(choices)s"
    )
