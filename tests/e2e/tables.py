"""Writes Parquet files as their usual writers do, and the same traffic in several formats."""

import json
import random
from collections import Counter

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from driver import jsonl

BY_FOLDER = {"sources.orders.path": "orders", "sources.risks.path": "risks"}


def parquet(records, **options):
    """The bytes of a file with these records, or this table."""
    out = pa.BufferOutputStream()
    pq.write_table(
        records if isinstance(records, pa.Table) else pa.Table.from_pylist(records), out, **options
    )
    return out.getvalue().to_pybytes()


def put(path, data):
    """The file appears whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(".unfinished")
    unfinished.write_bytes(data)
    unfinished.rename(path)


def by_duckdb(path, query, options=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
        database.execute(f"COPY ({query}) TO '{path}' (FORMAT parquet {options})")


def tally(data):
    """The lines of an output, whatever their order, their spelling and how long they waited."""
    return Counter(
        json.dumps(json.loads(line) | {"waited_ms": 0}, sort_keys=True) for line in data.splitlines()
    )


class Shop:
    """Seeded orders and risks with disorder, late rows, nulls and nested fields."""

    SETTINGS = {  # noqa: RUF012
        "sources.orders.time_unit": "ms",
        "sources.orders.out_of_order": "500ms",
        "sources.risks.time_unit": "ms",
        "sources.risks.out_of_order": "500ms",
        "features.risk.values": ["score", "model.name"],
        "features.spent.source": "orders",
        "features.spent.key": "user",
        "features.spent.window": "30s",
        "features.spent.aggregates.total": "sum(amount)",
        "triggers.review.needs.spent.until": "complete",
    }

    def __init__(self, count):
        rng = random.Random(1)

        def time(number):
            return 100_000 + 10 * number - rng.randrange(5000 if rng.random() < 0.02 else 500)

        self.orders = [
            {
                "id": f"o-{number}",
                "t": time(number),
                "user": f"u-{rng.randrange(200)}",
                "amount": rng.choice([None, rng.randrange(10_000) / 100, rng.random()]),
                "note": rng.choice(["plain", 'a "gift"', "žąsis", "", None]),
            }
            for number in range(count)
        ]
        self.risks = [
            {
                "t": time(number),
                "user": f"u-{rng.randrange(250)}",
                "score": rng.randrange(1000),
                "model": {"name": f"m-{number % 7}", "trees": number},
                "unused": "x" * 20,
            }
            for number in range(count)
        ]

    def decisions_from_json(self, gate):
        gate.configure(self.SETTINGS)
        gate.append_bytes("orders.jsonl", jsonl(*self.orders))
        gate.append_bytes("risks.jsonl", jsonl(*self.risks))
        decisions = gate.replay().stdout
        assert decisions.count(b"\n") == len(self.orders)
        return tally(decisions)
