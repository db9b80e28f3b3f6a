"""What watching a node costs: the console with many triggers held, and a backfill that is scraped."""

import argparse
import json
import socket
import subprocess
import threading
import time
import urllib.request
from pathlib import Path
from statistics import median

from commands import Commands, Result, positive
from measure import TIDEGATE, Command, Cost, Process, print_costs

PIPELINE = """
[sources.orders]
path = "orders.jsonl"
time = "t"
out_of_order = "1s"

[sources.risks]
path = "risks.jsonl"
time = "t"
slice = "region"
out_of_order = "1s"

[features.risk]
source = "risks"
key = "user"
values = ["score"]

[triggers.review]
source = "orders"
id = "id"
key = "user"
timeout = "never"
needs.risk = {}

[outputs]
decisions = "/dev/null"
"""
ALERTS = '[alerts.risk]\nmax_lag = "1m"\n'
START_MS = 1_700_000_000_000
REGIONS = ("eu", "us", "asia")


def write_inputs(folder: Path, orders: int, risks: int) -> None:
    folder.mkdir()
    (folder / "plain.toml").write_text(PIPELINE)
    (folder / "watched.toml").write_text(PIPELINE + ALERTS)
    for name, count, field in (("orders", orders, '"id":"o-{}"'), ("risks", risks, '"score":{}')):
        line = '{{"t":{},"user":"u-{}","region":"{}",' + field + "}}\n"
        with (folder / f"{name}.jsonl").open("w") as file:
            file.writelines(
                line.format(START_MS + i, i * 7919 % 99_999, REGIONS[i % 3], i) for i in range(count)
            )


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def scrape(address: str) -> str:
    try:
        with urllib.request.urlopen(f"http://{address}/metrics") as response:
            return str(response.read().decode())
    except OSError:
        return ""


def console(address: str, command: str) -> tuple[float, str]:
    """Milliseconds, the start of the process included, and what it printed."""
    started = time.perf_counter()
    call: Command = [TIDEGATE, "console", "--connect", address, "--json", "-c", command]
    printed = subprocess.run(call, capture_output=True, text=True, check=False).stdout
    return 1000 * (time.perf_counter() - started), printed


def decide_one(folder: Path, process: Process, number: int) -> float:
    """Milliseconds until an order that needs no wait is decided."""
    decisions = folder / "out/decisions.jsonl"
    before, started = decisions.stat().st_size, time.perf_counter()
    with (folder / "orders.jsonl").open("a") as file:
        file.write(json.dumps({"t": START_MS, "user": None, "id": f"probe-{number}"}) + "\n")
    process.until(lambda: decisions.stat().st_size > before)
    return 1000 * (time.perf_counter() - started)


def ask_while_held(folder: Path, held: int) -> list[Result]:
    write_inputs(folder, held, 0)
    address, last = free_address(), f"o-{held - 1}"
    run: Command = [TIDEGATE, "run", folder / "watched.toml", "--threads", "2", "--out", folder / "out"]
    with Process([*run, "--listen", address], folder / "log") as process:
        process.until(lambda: '"watermark"' in console(address, f"why {last}")[1])
        decide_one(folder, process, 0)
        time.sleep(2)
        whys = [console(address, f"why {last}")[0] for _ in range(20)]
        quiet = [decide_one(folder, process, number) for number in range(50)]
        pages: list[float] = []
        pager = threading.Thread(
            target=lambda: pages.extend(console(address, "pending")[0] for _ in range(50))
        )
        pager.start()
        busy = [decide_one(folder, process, 0)]
        while pager.is_alive():
            busy.append(decide_one(folder, process, len(busy)))
    print(f"with {held:,} triggers held, in ms{'median':>10}{'most':>8}")
    for name, times in {
        "why": whys,
        "pending": pages,
        "a decision": quiet,
        "one during pending": busy,
    }.items():
        print(f"{name:36}{median(times):8.1f}{max(times):8.1f}")
    return [
        Result(f"`why` with {held:,} held", "100 ms", f"{max(whys):.0f} ms at most", max(whys) <= 100),
        Result("a decision during `pending`", "no stall", f"{max(busy):.0f} ms at most", max(busy) <= 100),
    ]


def replay(folder: Path, watched: bool) -> Cost:
    address, ended = free_address(), threading.Event()
    pipeline = folder / ("watched.toml" if watched else "plain.toml")
    command: Command = [TIDEGATE, "replay", pipeline, "--threads", "2"]

    def keep_scraping() -> None:
        while watched and not ended.wait(0.25):
            scrape(address)

    scraper = threading.Thread(target=keep_scraping)
    with Process([*command, *(["--listen", address] if watched else [])], folder / "log") as process:
        scraper.start()
        try:
            cost = process.wait()
        finally:
            ended.set()
    scraper.join()
    return cost


def compare_throughput(folder: Path, events: int, runs: int) -> Result:
    write_inputs(folder, events, events)
    costs: dict[str, list[Cost]] = {"unwatched": [], "scraped 4 times a second": []}
    for turn in range(runs):
        for watched, taken in sorted(enumerate(costs.values()), reverse=turn % 2 == 1):
            taken.append(replay(folder, bool(watched)))
    print_costs(costs)
    # Neighbouring runs share the machine's speed, and no disk hides or blurs the difference.
    pairs = zip(*costs.values(), strict=True)
    share = 1 - median(plain.wall_seconds / scraped.wall_seconds for plain, scraped in pairs)
    print(f"monitoring costs {share:.1%} of the throughput")
    return Result("monitoring's share of throughput", "5%", f"{share:.1%}", share <= 0.05)


def run(given: argparse.Namespace, scratch: Path) -> list[Result]:
    results = ask_while_held(scratch / "held", given.held)
    return [*results, compare_throughput(scratch / "replay", given.events, given.runs)]


def register(commands: Commands) -> None:
    command = commands.add("monitor", "the console under load, and the cost of monitoring", run, runs=21)
    command.add_argument("--held", type=positive, default=1_000_000, help="triggers held")
    command.add_argument("--events", type=positive, default=1_500_000, help="triggers, and rows, to replay")
