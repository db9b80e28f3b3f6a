#!/usr/bin/env python3
"""Trains a fraud model on a backfill, runs the same pipeline live, and compares what the model is given."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tidegate
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score

PIPELINE = Path(__file__).with_name("pipeline.toml")
START = datetime(2026, 3, 2, tzinfo=UTC)
DAYS = 30
FEATURES = [
    "event__amount",
    "card__n_1h",
    "card__n_7d",
    "card__mean_1h",
    "card__mean_7d",
    "shop__chargebacks",
    "derived__times_usual",
]

Record = dict[str, Any]


def make_history() -> tuple[list[Record], list[Record], set[str]]:
    """Payments, chargebacks, and the ids of the frauds. Thieves spend in bursts, mostly at a few shops."""
    dice = random.Random(1)
    payments: list[Record] = []
    chargebacks: list[Record] = []
    frauds: set[str] = set()

    def pay(at: datetime, card: int, shop: int, amount: float) -> Record:
        names = {"id": len(payments), "card": f"card-{card}", "shop": f"shop-{shop}"}
        payments.append(names | {"at": at, "amount": round(amount, 2)})
        return payments[-1]

    def some_time() -> datetime:
        return START + timedelta(seconds=dice.randrange(DAYS * 86_400))

    for card in range(300):
        usual = dice.uniform(5, 80)
        for _ in range(60):
            pay(some_time(), card, dice.randrange(100), usual * dice.lognormvariate(0, 0.5))
        if dice.random() < 0.4:
            at = some_time()
            for _ in range(dice.randrange(1, 6)):
                at += timedelta(minutes=dice.randrange(1, 30))
                shop = dice.randrange(dice.choice([8, 100]))
                fraud = pay(at, card, shop, usual * dice.lognormvariate(1, 0.6))
                frauds.add(str(fraud["id"]))
                chargebacks.append({"at": at + timedelta(days=2), "shop": fraud["shop"]})
    return payments, chargebacks, frauds


def run_live(logs: dict[str, list[Record]], folder: Path) -> pa.Table:
    """Appends a day at a time to the files that a node follows, and reads the parts that it has written."""
    shutil.copy(PIPELINE, folder)
    for name in logs:
        (folder / f"{name}.jsonl").touch()
    parts = folder / "decisions.parquet"
    node = subprocess.Popen(
        [sys.executable, "-m", "tidegate", "run", PIPELINE.name, "--state", "state"], cwd=folder
    )
    try:
        for day in range(DAYS + 3):
            begin, end = START + timedelta(days=day), START + timedelta(days=day + 1)
            for name, records in logs.items():
                due = sorted((r for r in records if begin <= r["at"] < end), key=lambda record: record["at"])
                with (folder / f"{name}.jsonl").open("a") as file:
                    for record in [*due, {"$watermark": end}]:
                        print(json.dumps(record, default=datetime.isoformat), file=file)
        while sum(pq.read_metadata(part).num_rows for part in parts.glob("*")) < len(logs["payments"]):
            if node.poll() is not None:
                sys.exit("the node has stopped")
            time.sleep(0.1)
    finally:
        node.terminate()
        node.wait()
    return pq.read_table(parts)


def matrix(table: pa.Table) -> Any:
    return np.column_stack([table[name].to_numpy().astype(float) for name in FEATURES])


def main() -> None:
    payments, chargebacks, frauds = make_history()
    logs = {"payments": payments, "chargebacks": chargebacks}

    # The frames are in no order of time. pandas, Polars and DuckDB would do as well as pyarrow.
    frames = {name: pa.Table.from_pylist(records) for name, records in logs.items()}
    training = tidegate.replay(PIPELINE, sources=frames).sort_by("id")
    labels = np.array([name in frauds for name in training["id"].to_pylist()])
    is_past = np.array([at < START + timedelta(days=20) for at in training["time"].to_pylist()])
    model = HistGradientBoostingClassifier(max_iter=50, random_state=1)
    model.fit(matrix(training)[is_past], labels[is_past])
    scores = model.predict_proba(matrix(training))[:, 1]
    print(f"Trained on {is_past.sum():,} payments, of which {labels[is_past].mean():.1%} are frauds.")
    precision = average_precision_score(labels[~is_past], scores[~is_past])
    print(f"Average precision on the later ones: {precision:.2f}")

    with tempfile.TemporaryDirectory() as folder:
        live = run_live(logs, Path(folder)).sort_by("id")
    for name in FEATURES:
        same = sum(a == b for a, b in zip(live[name].to_pylist(), training[name].to_pylist(), strict=True))
        print(f"{name:22} {same:,} of {training.num_rows:,} live values equal those in training")
    if not live.equals(training):
        sys.exit("The live decisions differ from the training set.")
    print("The live decisions equal the training set, in every column.")


if __name__ == "__main__":
    main()
