"""One key with very many rows in its window."""

import argparse
import json
import math
import random
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from commands import Commands, Result, positive
from contest import Engine, cost_of, medians, take_turns, tidegate
from live import live_run
from measure import Cost, Process, print_costs
from workloads import cached, pipeline

START_MS = 1_780_000_000_000
CYCLE = 997
ORDERS = ("in-order", "shuffled")


def write_rows(path: Path, numbers: Iterable[int]) -> None:
    """Row N is dated N ms from the start."""
    with path.open("w") as file:
        file.writelines(f'{{"ts":{START_MS + n},"merchant_id":"m-1","cents":{n % CYCLE}}}\n' for n in numbers)


def check(line: bytes, window: int) -> None:
    def spent_before(end: int) -> int:
        return end // CYCLE * math.comb(CYCLE, 2) + math.comb(end % CYCLE, 2)

    decision = json.loads(line)
    end = decision["event"]["ts"] - START_MS + 1
    start = max(0, end - window)
    largest = CYCLE - 1 if end // CYCLE > start // CYCLE else (end - 1) % CYCLE
    right = {"rows": end - start, "spent": spent_before(end) - spent_before(start), "largest": largest}
    if decision["features"]["merchant"]["values"] != right:
        sys.exit(f"bench: a wrong answer, which should be {right}: {decision}")


def window_inputs(rows: int, reads: int) -> Path:
    """Twice as many rows as the window holds, and reads spread over the second half."""

    def make(folder: Path) -> None:
        (folder / "pipeline.toml").write_text(pipeline("window_cost").read_text())
        write_rows(folder / "rows.jsonl", range(2 * rows))
        write_rows(folder / "one.jsonl", [rows])
        write_rows(folder / "in-order.jsonl", (rows + n * rows // reads for n in range(reads)))
        dice = random.Random(1)
        write_rows(folder / "shuffled.jsonl", (rows + dice.randrange(rows) for _ in range(reads)))

    return cached(f"window-{rows}-{reads}", [Path(__file__), pipeline("window_cost")], make)


def answer_micros(rows: int, given: argparse.Namespace, scratch: Path) -> dict[str, float]:
    """CPU time for each read, beyond that of a run that only takes in the rows."""
    inputs = window_inputs(rows, given.reads)

    def engine(reads: str) -> Engine:
        env = {"READS": reads, "WINDOW": f"{rows}ms"}
        return Engine(
            reads,
            given.runs,
            lambda out: cost_of(tidegate("replay", inputs / "pipeline.toml", out), out, env),
        )

    def check_some(_: Engine, out: Path) -> None:
        sample = subprocess.check_output(["sed", "--quiet", "1~499p", out / "decisions.jsonl"])
        for line in sample.splitlines() or [b"null"]:
            check(line, rows)

    print(f"{rows:,} rows in the window")
    costs = take_turns([engine(reads) for reads in ("one", *ORDERS)], scratch, check_some)
    return {
        order: 1e6 * (costs[order].cpu_seconds - costs["one"].cpu_seconds) / given.reads for order in ORDERS
    }


def window_cost(given: argparse.Namespace, scratch: Path) -> list[Result]:
    sizes = sorted(given.rows)
    micros = [answer_micros(rows, given, scratch) for rows in sizes]
    allowed = math.log(sizes[-1] + 1) / math.log(sizes[0] + 1)
    results: list[Result] = []
    for order in ORDERS:
        costs = [size[order] for size in micros]
        what = f"A window answer, at {' / '.join(f'{rows:,}' for rows in sizes)} rows"
        measured = f"{' / '.join(f'{cost:.2f}' for cost in costs)} µs: {costs[-1] / costs[0]:.1f} times"
        target = f"logarithmic ({allowed:.1f} times), {order} reads"
        results.append(Result("" if results else what, target, measured, costs[-1] <= allowed * costs[0]))
    return results


def await_decisions(process: Process, path: Path, count: int, rows: int) -> None:
    """Checks one decision in each block that it reads."""
    seen = 0
    with path.open("rb") as file:

        def all_came() -> bool:
            nonlocal seen
            while block := file.read(1 << 20):
                seen += block.count(b"\n")
                if len(lines := block.split(b"\n", 2)) == 3:
                    check(lines[1], rows)
            return seen >= count

        process.until(all_came)
    if seen != count:
        sys.exit(f"bench: {seen:,} decisions, not {count:,}")


def stall(given: argparse.Namespace, scratch: Path) -> list[Result]:
    rows, folder = given.rows, scratch / "live"
    inputs = cached(
        f"stall-{rows}", [Path(__file__)], lambda to: write_rows(to / "rows.jsonl", range(rows - 1))
    )
    last = {"ts": START_MS + rows - 1, "merchant_id": "m-1", "cents": (rows - 1) % CYCLE, "last": True}
    costs: dict[str, list[Cost]] = {"taking in": [], "releasing": []}
    for _ in range(given.runs):
        with live_run("stall", ["payments", "silent"], folder) as process:
            began = time.perf_counter()
            with (folder / "payments.jsonl").open("ab") as file:
                subprocess.run(["cat", inputs / "rows.jsonl"], stdout=file, check=True)
                file.write(f"{json.dumps(last)}\n".encode())
            await_decisions(process, folder / "out/decisions.jsonl", 1, rows)
            ended, cpu = time.perf_counter(), process.cpu_seconds()
            for name in ("payments", "silent"):
                with (folder / f"{name}.jsonl").open("ab") as file:
                    file.write(b'{"$watermark":%d}\n' % (START_MS + rows))
            await_decisions(process, folder / "out/decisions.jsonl", rows + 1, rows)
            released, total = time.perf_counter(), process.stop()
        costs["taking in"].append(Cost(ended - began, cpu, total.peak_megabytes))
        costs["releasing"].append(Cost(released - ended, total.cpu_seconds - cpu, total.peak_megabytes))
    print_costs(costs)
    taking, releasing = (medians(samples) for samples in costs.values())
    measured = f"read in {taking.wall_seconds:.1f} s, released in {releasing.wall_seconds:.1f} s"
    measured += f", {releasing.peak_megabytes:,.0f} MB"
    return [Result(f"A stall with {rows:,} rows and triggers on one key", "none", measured, None)]


def register(commands: Commands) -> None:
    command = commands.add(
        "window-cost", "the CPU time of a window answer, by the key's rows", window_cost, runs=3
    )
    command.add_argument(
        "--rows", type=positive, nargs="+", default=[1000, 10_000, 100_000, 1_000_000], help="in the window"
    )
    command.add_argument("--reads", type=positive, default=500_000, help="triggers in each run")
    command = commands.add(
        "stall", "one key's rows and triggers pile up, and are then released", stall, runs=1
    )
    command.add_argument("--rows", type=positive, default=1_000_000, help="each is also a trigger")
