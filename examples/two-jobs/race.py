#!/usr/bin/env python3
"""Run two jobs that meet at Redis, the writer lagging at random, and print how often each read was stale."""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BINARY = os.environ.get("TIDEGATE", str(HERE.parents[1] / "build/tidegate"))
SELLERS = 50
GAP_SECONDS = 0.002
MEAN_LAG_SECONDS = 0.05


def schedule(listings: int, seed: int) -> list[tuple[float, str, str]]:
    """When which line reaches which job. The writer may be ahead or behind, but keeps the order."""
    rng = random.Random(seed)
    start = time.time_ns()
    posted: Counter[str] = Counter()
    steps = []
    writer_at = 0.0
    for number in range(listings):
        seller = f"s-{rng.randrange(SELLERS)}"
        posted[seller] += 1
        at = number * GAP_SECONDS
        listing = {"listing_id": number, "seller_id": seller, "posted_at": start + round(at * 1e9)}
        line = json.dumps(listing | {"true_count": posted[seller]}) + "\n"
        writer_at = max(writer_at, at + (rng.expovariate(1 / MEAN_LAG_SECONDS) if rng.random() < 0.05 else 0))
        steps += [(writer_at, "writer", line), (at + 0.01, "scorer", line)]
    return sorted(steps, key=lambda step: step[0])


@contextlib.contextmanager
def job(name: str, environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([BINARY, "run", HERE / f"{name}.toml"], env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.terminate()


def race(work: Path, redis: str, listings: int, seed: int) -> list[dict[str, Any]]:
    environment = {"WORK": str(work), "REDIS": redis, "PREFIX": work.name}
    for name in ("writer-input", "scorer-input", "notifications"):
        (work / f"{name}.jsonl").touch()
    decisions = work / "decisions.jsonl"
    with job("writer", environment) as writer, job("scorer", environment) as scorer:

        def wait_for_decisions(count: int) -> None:
            while not decisions.exists() or decisions.read_bytes().count(b"\n") < count:
                if writer.poll() is not None or scorer.poll() is not None:
                    sys.exit("a job has stopped")
                time.sleep(0.01)

        wait_for_decisions(0)
        started = time.monotonic()
        for at, name, line in schedule(listings, seed):
            time.sleep(max(0, started + at - time.monotonic()))
            with (work / f"{name}-input.jsonl").open("a") as file:
                file.write(line)
        wait_for_decisions(2 * listings)
    return [json.loads(line) for line in decisions.read_text().splitlines()]


def is_stale(decision: dict[str, Any]) -> bool:
    values = decision["features"]["seller"]["values"] or {"listings": 0}
    return bool(values["listings"] < decision["event"]["true_count"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--redis", default="redis://127.0.0.1:16379", help="default: that of scripts/services"
    )
    parser.add_argument("--listings", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="two-jobs-") as work:
        decisions = race(Path(work), arguments.redis, arguments.listings, arguments.seed)
    for trigger in ("plain_look_up", "gate"):
        sound = [d for d in decisions if d["trigger"] == trigger and not d["degraded"]]
        stale = sum(map(is_stale, sound))
        print(
            f"{trigger}: {stale} of {len(sound)} reads stale ({stale / max(len(sound), 1):.1%}), "
            f"and {arguments.listings - len(sound)} more marked degraded"
        )


if __name__ == "__main__":
    main()
