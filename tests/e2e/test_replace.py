"""`repair start --replace`: an hour of one slice becomes exactly an export, under live traffic."""

import contextlib
import json
import threading
from collections import Counter

import pytest
from driver import Gate, jsonl, parse
from lake import Proxy, Writer, require_catalog
from landed import LIVE, NO_TRIGGERS, at, await_final, in_catalog, moment, rows, typed

SETTINGS = NO_TRIGGERS | {
    "sources.sales.path": "sales.jsonl",
    "sources.sales.time": "t",
    "sources.sales.slice": "region",
    "sources.sales.out_of_order": "0s",
    "sources.orders.path": "orders.jsonl",
    "sources.orders.time": "t",
    "features.day.source": "sales",
    "features.day.key": "shop",
    "features.day.window": "24h",
    "features.day.aggregates.total": "sum(amount)",
    "features.hourly.source": "sales",
    "features.hourly.key": "shop",
    "features.hourly.tumble": "1h",
    "features.hourly.aggregates.total": "sum(amount)",
    "features.hourly.publish.path": "totals",
    "triggers.ask.source": "orders",
    "triggers.ask.id": "id",
    "triggers.ask.timeout": "never",
    "triggers.ask.expire_after": "1h",
    "triggers.ask.needs.day.until": "complete",
    "outputs.decisions": "decisions.jsonl",
    "finalize.totals.output": "hourly",
    "finalize.totals.partition": "hourly",
    "finalize.sales.land": "sales",
    "finalize.sales.path": "lake",
    "finalize.sales.partition": "hourly",
}


def sale(name, hour, minute, shop, amount, region="eu"):
    return {"id": name, "t": at(hour, minute), "region": region, "shop": shop, "amount": amount}


BEFORE = [sale("a", 9, 10, "quiet", 1), sale("b", 9, 20, "busy", 2), sale("us-1", 10, 1, "busy", 50, "us")]
WRONG = [sale("c", 10, 5, "busy", 300), sale("bogus", 10, 6, "ghost", 999), sale("d", 10, 7, "busy", 4)]
RIGHT = [sale("c", 10, 5, "busy", 3), sale("d", 10, 7, "busy", 4), sale("lost", 10, 50, "new", 5)]
AFTER = [sale("e", 11, 10, "busy", 6), sale("f", 12, 0, "busy", 0), sale("us-2", 12, 0, "busy", 0, "us")]
SHOPS = ("quiet", "busy", "ghost", "new")


def closed_hours(landed, windows):
    """What a batch job reads of the hours before noon."""
    return (
        Counter((r["id"], r["amount"]) for r in landed if moment(r["_time"]) < moment(at(12))),
        Counter(
            (r["in"], r["slice"], r["key"], r["values"]["total"]) for r in windows if "hour=12" not in r["in"]
        ),
    )


def backfill(folder, records):
    with Gate(folder) as gate:
        gate.configure(SETTINGS)
        gate.append("sales.jsonl", *records)
        gate.append("orders.jsonl", *({"id": s, "t": at(11, 59), "region": "eu", "shop": s} for s in SHOPS))
        gate.replay()
        totals = {
            d["id"]: d["features"]["day"]["values"] for d in parse((folder / "decisions.jsonl").read_bytes())
        }
        return totals, closed_hours(rows(folder / "lake"), rows(folder / "totals"))


@contextlib.contextmanager
def live_traffic(gate):
    """Both regions go on selling. Yields the ids that were sent."""
    sent, ending = [], threading.Event()

    def flow():
        while not ending.wait(0.01):
            sent.append(f"live-{len(sent)}")
            gate.append("sales.jsonl", sale(sent[-1], 12, 1, "other", 1, ("eu", "us")[len(sent) % 2]))

    thread = threading.Thread(target=flow)
    thread.start()
    try:
        yield sent
    finally:
        ending.set()
        thread.join()


@pytest.mark.parametrize(
    ("table", "flags"),
    [("jsonl", ()), ("parquet", ()), ("iceberg", ()), ("jsonl", ("--history-bytes", 1))],
    ids=["jsonl", "parquet", "iceberg", "history on disk"],
)
def test_a_replaced_hour_equals_a_backfill_of_the_right_data_until_a_rollback(gate, table, flags):
    wrong = backfill(gate.folder / "wrong", BEFORE + WRONG + AFTER)
    right = backfill(gate.folder / "right", BEFORE + RIGHT + AFTER)
    assert all(a != b for a, b in zip((wrong[0], *wrong[1]), (right[0], *right[1]), strict=True))
    with contextlib.ExitStack() as stack:
        settings = {"finalize.sales.format": table}
        if table == "iceberg":
            require_catalog()
            proxy = stack.enter_context(Proxy())
            engine = stack.enter_context(Writer())
            name, settings = in_catalog(proxy, name="sales")
        gate.configure(
            SETTINGS | settings | typed("sales", region="varchar", shop="varchar", amount="bigint")
        )
        gate.append("sales.jsonl", *BEFORE, *WRONG, *AFTER)
        (gate.folder / "export.jsonl").write_bytes(jsonl(*RIGHT))

        def start():
            return gate.start(*LIVE, *flags, "--listen", "127.0.0.1:0")

        def repair(step, *words):
            scope = ("sales", "--slice", "eu", "--connect", node.address(), "--json")
            return json.loads(gate.spawn("repair", step, *scope, *words).finish().stdout)

        def landed():
            return engine.rows(name) if table == "iceberg" else rows(gate.folder / "lake")

        def seen(label):
            asks = {f"{label}-{shop}": shop for shop in SHOPS}
            gate.append(
                "orders.jsonl",
                *({"id": i, "t": at(11, 59), "region": "eu", "shop": s} for i, s in asks.items()),
            )

            def totals():
                decisions = parse((gate.folder / "decisions.jsonl").read_bytes())
                found = {asks[d["id"]]: d["features"]["day"]["values"] for d in decisions if d["id"] in asks}
                return len(found) == len(asks) and found

            return node.until(totals, "the answers"), closed_hours(landed(), rows(gate.folder / "totals"))

        def changed(finalize):
            report = await_final(gate, "pipeline.toml", "--finalize", finalize, until=at(12))
            return [(change["from"], change["cause"]) for change in report["changed"]]

        node = start()
        assert changed("sales") == changed("totals") == []
        with live_traffic(gate) as sent:
            report = repair("start", "--file", "export.jsonl", "--replace", f"{at(10)}..{at(11)}")
            assert report["state"] == "ready"
            assert all(shop in json.dumps(repair("diff")) for shop in ("busy", "ghost", "new"))
            assert "quiet" not in json.dumps(repair("diff"))
            assert seen("staged") == wrong
            repair("swap")
            assert seen("swapped") == right
            assert changed("sales") == changed("totals") == [(at(10), "repair")]
            assert node.kill()
            node = start()
            assert seen("restarted") == right
            repair("rollback")
            assert seen("undone") == wrong
        gate.append("sales.jsonl", {"$watermark": at(13)})
        await_final(gate, "pipeline.toml", "--finalize", "sales", until=at(13))
        node.stop()
        assert sorted(row["id"] for row in landed() if row["id"].startswith("live")) == sorted(sent)
        assert closed_hours(landed(), rows(gate.folder / "totals")) == wrong[1]
