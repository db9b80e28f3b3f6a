"""How long POST /v1/triggers takes for the job of examples/fraud, beside live traffic."""

import argparse
import json
import multiprocessing
import random
import re
import selectors
import shutil
import socket
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from commands import Commands, Result, positive
from measure import TIDEGATE, Command, Process
from monitor import free_address, scrape

JOB = Path(__file__).resolve().parents[1] / "examples/fraud/pipeline.toml"
STATIONS, PRODUCTS, CONNECTIONS, WEEK_MS = 50, 20, 16, 7 * 86_400_000


def now_ms() -> int:
    return time.time_ns() // 10**6


def purchase(rng: random.Random, cards: int, at: int) -> str:
    return json.dumps(
        {
            "id": f"p-{rng.getrandbits(48)}",
            "at": at,
            "card": f"card-{rng.randrange(cards)}",
            "station": f"station-{rng.randrange(STATIONS)}",
            "pin": "ok" if rng.randrange(20) else "wrong",
            "millilitres": rng.randrange(500_000),
            "shop": [{"code": f"item-{rng.randrange(PRODUCTS)}"} for _ in range(rng.randrange(3))],
        }
    )


def write_job(folder: Path, cards: int) -> None:
    folder.mkdir()
    shutil.copy(JOB, folder)
    tables: dict[str, list[dict[str, object]]] = {
        "cards": [{"card": f"card-{n}", "truck": f"truck-{n}"} for n in range(cards)],
        "trucks": [{"truck": f"truck-{n}", "tank_litres": 400 + n % 500} for n in range(cards)],
        "stations": [{"station": f"station-{n}", "lat": 50 + n / 20, "lon": n / 3} for n in range(STATIONS)],
        "products": [{"code": f"item-{n}", "resale_eur": n} for n in range(PRODUCTS)],
    }
    for name, rows in tables.items():
        lines = (json.dumps(row | {"since": "2020-01-01T00:00:00Z"}) + "\n" for row in rows)
        (folder / f"{name}.jsonl").write_text("".join(lines))
    rng, count, start = random.Random(1), 10 * cards, now_ms() - WEEK_MS
    with (folder / "purchases.jsonl").open("w") as file:
        file.writelines(purchase(rng, cards, start + n * WEEK_MS // count) + "\n" for n in range(count))


def keep_appending(path: Path, cards: int, rate: int) -> None:
    """A watermark follows the purchases, so each is decided as it comes."""
    rng, period = random.Random(2), 0.01
    with path.open("a") as file:
        began = time.perf_counter()
        for turn in range(sys.maxsize):
            time.sleep(max(0.0, began + turn * period - time.perf_counter()))
            at = now_ms()
            file.writelines(purchase(rng, cards, at) + "\n" for _ in range(round(rate * period)))
            file.write(json.dumps({"$watermark": at + 1}) + "\n")
            file.flush()


def ask(address: str, cards: int, rate: int, seconds: int) -> tuple[list[float], list[float]]:
    """Milliseconds from when each request was due until its decision was read, and until it was sent."""
    rng, start = random.Random(3), now_ms()
    bodies = [purchase(rng, cards, start + 2000 + n * 1000 // rate) for n in range(rate * seconds)]
    head = f"POST /v1/triggers/authorize?wait=0 HTTP/1.1\r\nHost: {address}\r\nContent-Length:"
    requests = [f"{head} {len(body)}\r\n\r\n{body}".encode() for body in bodies]
    # The node closes a connection that is unused for 10 s, so each run has its own.
    host, port = address.split(":")
    idle = [socket.create_connection((host, int(port))) for _ in range(CONNECTIONS)]
    # select() takes microseconds, where epoll rounds up to a millisecond.
    selector = selectors.SelectSelector()
    waits: list[float] = []
    delays: list[float] = []
    began = time.perf_counter()
    while len(waits) < len(requests):
        due = began + len(delays) / rate
        can_send = bool(idle) and len(delays) < len(requests)
        if can_send and time.perf_counter() >= due:
            connection = idle.pop()
            connection.sendall(requests[len(delays)])
            delays.append(1000 * (time.perf_counter() - due))
            selector.register(connection, selectors.EVENT_READ, (connection, due, bytearray()))
            continue
        for key, _ in selector.select(due - time.perf_counter() if can_send else None):
            connection, was_due, reply = key.data
            reply += (received := connection.recv(1 << 16))
            if received and not reply.endswith(b"}\n"):
                continue
            if b'"verdict"' not in reply:
                sys.exit(f"bench: no decision: {reply.decode()}")
            waits.append(1000 * (time.perf_counter() - was_due))
            selector.unregister(connection)
            idle.append(connection)
    for connection in idle:
        connection.close()
    return waits[rate:], delays[rate:]


def run(given: argparse.Namespace, scratch: Path) -> list[Result]:
    folder, address = scratch / "job", free_address()
    write_job(folder, given.cards)
    command: Command = [TIDEGATE, "run", folder / "pipeline.toml", "--threads", "2", "--listen", address]
    command = [*command, "--state", folder / "state", "--out", folder / "out"]
    live = multiprocessing.Process(
        target=keep_appending, args=(folder / "purchases.jsonl", given.cards, given.live)
    )

    def decided() -> int:
        found = re.search(r'tidegate_decisions_total{trigger="authorize"} (\S+)', scrape(address))
        return int(float(found[1])) if found else 0

    tails = []
    with Process(command, folder / "log") as process:
        live.start()
        try:
            process.until(lambda: decided() > 10 * given.cards + given.live)
            print("  p50 ms  p99 ms    most  sent late, p99  live a second  cores")
            for _ in range(given.runs):
                before, cpu, began = decided(), process.cpu_seconds(), time.perf_counter()
                waits, delays = ask(address, given.cards, given.rate, given.seconds)
                took = time.perf_counter() - began
                tails.append(quantiles(waits, n=100)[-1])
                print(
                    f"{median(waits):8.2f}{tails[-1]:8.2f}{max(waits):8.1f}"
                    f"{quantiles(delays, n=100)[-1]:16.2f}"
                    f"{(decided() - before) / took:15,.0f}{(process.cpu_seconds() - cpu) / took:7.2f}"
                )
        finally:
            live.kill()
    what = f"A synchronous decision at {given.rate:,} a second"
    return [Result(what, "p99 under 5 ms", f"{median(tails):.1f} ms", median(tails) < 5)]


def register(commands: Commands) -> None:
    command = commands.add(
        "decide", "synchronous decisions of the fraud job, beside live traffic", run, runs=3
    )
    command.add_argument("--rate", type=positive, default=2000, help="requests a second")
    command.add_argument("--live", type=positive, default=2000, help="purchases a second in the log")
    command.add_argument(
        "--cards", type=positive, default=20_000, help="cards, each with ten purchases before"
    )
    command.add_argument("--seconds", type=positive, default=8, help="of each run; the first is left out")
