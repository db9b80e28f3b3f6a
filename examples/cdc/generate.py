#!/usr/bin/env python3
"""Writes one seeded history of orders three ways: as upserts, as retractions and as Debezium messages."""

import argparse
import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

Row = dict[str, int]
START_MS = 1_767_225_600_000


def changes(count: int, seed: int) -> Iterator[tuple[int, Row | None, Row | None]]:
    """Yields (time, before, after): 30% inserts, 60% updates and 10% deletes, ten a second."""
    rng = random.Random(seed)
    orders: list[Row] = []
    for number in range(count):
        time, draw = START_MS + 100 * number, rng.random()
        if draw < 0.3 or not orders:
            orders.append(
                {"id": number, "customer": rng.randrange(1000), "cents": rng.randrange(100, 50_000)}
            )
            yield time, None, orders[-1]
            continue
        at = rng.randrange(len(orders))
        before = orders[at]
        if draw < 0.9:
            orders[at] = before | {"cents": before["cents"] + rng.randrange(1, 500)}
            yield time, before, orders[at]
        else:
            orders[at] = orders[-1]
            orders.pop()
            yield time, before, None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the three files and a copy of pipeline.toml")
    parser.add_argument("--changes", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    files: dict[str, list[object]] = {"upsert": [], "retract": [], "debezium": []}
    for time, before, after in changes(options.changes, options.seed):
        op, letter = ("+U", "u") if before and after else ("+I", "c") if after else ("-D", "d")
        record = {"op": op, "ts": time, **(after or before or {})}
        files["upsert"].append(record)
        if before and after:
            files["retract"].append({"op": "-U", "ts": time, **before})
        files["retract"].append(record)
        source = {"db": "shop", "table": "orders", "ts_ms": time}
        files["debezium"].append({"before": before, "after": after, "source": source, "op": letter})

    options.folder.mkdir(parents=True, exist_ok=True)
    for name, records in files.items():
        (options.folder / f"{name}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    pipeline = Path(__file__).with_name("pipeline.toml")
    if options.folder.resolve() != pipeline.parent.resolve():
        shutil.copy(pipeline, options.folder)


if __name__ == "__main__":
    main()
