"""A pipeline that only lands its orders, and what readers find in its table."""

import json
import uuid
from datetime import UTC, datetime

import duckdb
from driver import KEEP, PIPELINE, parse
from lake import PREFIX, S3

LIVE = (*KEEP[2:], "--checkpoint-every", "50ms")
NO_TRIGGERS = dict.fromkeys(PIPELINE)
LANDING = NO_TRIGGERS | {
    "sources.orders.path": "orders.jsonl",
    "sources.orders.time": "t",
    "sources.orders.out_of_order": "0s",
    "finalize.orders.land": "orders",
    "finalize.orders.path": "lake",
    "finalize.orders.partition": "hourly",
}


def typed(source="orders", **types):
    """A live run needs the types of a new Parquet table's first fields."""
    return {
        f"sources.{source}.types.{name}": kind
        for name, kind in ({"id": "varchar", "t": "timestamp"} | types).items()
    }


def at(hour, minute=0):
    return f"2026-01-01T{hour:02}:{minute:02}:00Z"


def moment(text):
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def sale(name, hour, minute=0, **more):
    return {"id": name, "t": at(hour, minute)} | more


def rows(folder):
    """Each has its partition's name as `in`."""
    found = []
    for file in sorted(folder.glob("date=*/**/part*")):
        if file.suffix == ".jsonl":
            own = parse(file.read_bytes())
        else:
            with duckdb.connect() as db:
                db.execute("SET TimeZone = 'UTC'")
                query = "SELECT to_json(file) FROM read_parquet(?, hive_partitioning = false) file"
                own = [json.loads(line) for (line,) in db.execute(query, [str(file)]).fetchall()]
        found += [row | {"in": str(file.parent.relative_to(folder))} for row in own]
    return found


def ids(folder):
    return sorted(row["id"] for row in rows(folder))


def final(folder):
    return sorted(str(marker.parent.relative_to(folder)) for marker in folder.rglob("_SUCCESS"))


def look(gate, *words, until, **options):
    command = gate.spawn("wait", *words, "--until", until, "--timeout", "0s", "--json", **options)
    command.until(lambda: command.ended, "its end")
    return json.loads(command.stdout)


def await_final(gate, *words, until, **options):
    command = gate.spawn("wait", *words, "--until", until, "--poll", "20ms", "--json", **options)
    return json.loads(command.finish().stdout)


def in_catalog(proxy, table=None, name="orders"):
    table = table or f"lake{uuid.uuid4().hex[:8]}.t"
    own = {"path": None, "catalog": proxy.url, "table": table, "prefix": PREFIX}
    own |= {f"s3.{key}": value for key, value in S3.items()}
    return table, {f"finalize.{name}.{key}": value for key, value in own.items()}
