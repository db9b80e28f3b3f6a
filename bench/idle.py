"""What a live run costs when nothing arrives."""

import argparse
import time
from pathlib import Path
from statistics import median

import kafka
from commands import Commands, Result, positive
from live import live_run, send
from measure import Process

SETTLE_SECONDS = 3
HELD = 1000


def idle(given: argparse.Namespace, scratch: Path) -> list[Result]:
    folder = scratch / "live"
    with (
        kafka.broker(),
        kafka.topic() as payments,
        kafka.topic() as cards,
        kafka.topic() as decisions,
        live_run("waits", ["payments", "cards"], folder) as on_files,
    ):
        settings = {"payments": payments, "cards": cards, "delivery": "exactly_once", "until": "ingested"}
        with Process(kafka.command(scratch, "run", decisions, **settings), scratch / "log") as on_topics:
            send(folder, on_files, "rounds", given.keys, given.keys, 10_000, 0)
            with (folder / "payments.jsonl").open("a") as file:
                file.writelines(
                    f'{{"payment_id":"held-{n}","ts":1780000600,"card_id":{n}}}\n' for n in range(HELD)
                )
            time.sleep(SETTLE_SECONDS)
            processes = {"files": on_files, "topics": on_topics}
            shares: dict[str, list[float]] = {name: [] for name in processes}
            for _ in range(given.runs):
                before = {name: process.cpu_seconds() for name, process in processes.items()}
                time.sleep(given.seconds)
                for name, process in processes.items():
                    shares[name].append((process.cpu_seconds() - before[name]) / given.seconds)
            for process in processes.values():
                process.stop()
    middle = {name: median(samples) for name, samples in shares.items()}
    measured = ", ".join(f"{share:.1%} on {name}" for name, share in middle.items())
    return [Result("Idle", "under 1% of a core", measured, max(middle.values()) < 0.01)]


def register(commands: Commands) -> None:
    command = commands.add("idle", "the CPU time of runs on silent files and topics", idle, runs=1)
    command.add_argument("--seconds", type=positive, default=10, help="of silence")
    command.add_argument("--keys", type=positive, default=100_000, help="cards stored by the run on files")
