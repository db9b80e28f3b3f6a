"""Keys, headers and tombstones, on the real broker."""

import json

import msgpack
import pytest
from driver import KEEP, MISSING, complete, order, outcome, risk, watermark

SECOND = 1_700_000_000
UPSERT = {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "user"}
DEBEZIUM = {
    "sources.risks.format": "debezium",
    "sources.risks.time": None,
    "sources.risks.primary_key": "user",
}


@pytest.fixture
def configure(gate, broker):
    broker.create("orders")
    broker.create("risks")

    def with_changes(changes=None):
        gate.configure(broker.settings() | {"outputs.decisions.kafka": None} | (changes or {}))

    return with_changes


def at(second):
    return (SECOND + second) * 1000


def change(op, second, row, table="risks"):
    image = "before" if op == "d" else "after"
    return {"op": op, image: row, "source": {"ts_ms": at(second), "schema": "public", "table": table}}


def outcomes_at(gate, broker, *seconds, user="ann", **more):
    broker.send("orders", *(order(str(second), SECOND + second, user) | more for second in seconds))
    gate.replay("--out", "out")
    return [outcome(decision) for decision in sorted(gate.records(), key=lambda d: d["position"])]


@pytest.mark.parametrize("arrival", [None, "$kafka_timestamp"])
def test_an_object_key_gives_the_named_fields_that_the_value_lacks(gate, broker, configure, arrival):
    configure({f"sources.{name}.arrival": arrival for name in ("orders", "risks")})
    wrapped = {"schema": {"type": "struct"}, "payload": {"user": "ann"}}
    broker.send("risks", {"t": 1, "score": 7}, key=json.dumps(wrapped))
    broker.send("orders", {"t": 2}, key=json.dumps({"id": "a", "user": "ann", "unnamed": 1}, indent=1))
    broker.send("orders", order("b", 2), key='{"id": "the value wins", "user": "bob"}')
    broker.send("orders", order(None, 2), key='{"id": "c"}')
    broker.send("orders", {"t": 2, "user": "ann"}, key="plain")
    broker.send("orders", order("d", 2), key="{not json")
    gate.replay("--out", "out")
    assert {d["id"]: (d["event"], outcome(d)) for d in gate.records()} == {
        name: (order(name, 2), complete(7)) for name in "abcd"
    }
    assert [(r["position"], "no id" in r["reason"]) for r in gate.records("rejects")] == [(3, True)]


def test_the_key_and_headers_are_fields_also_of_a_trigger_that_is_held_across_a_restart(
    gate, broker, configure
):
    configure(
        {
            "triggers.review.id": "$kafka_key",
            "triggers.review.key": "$kafka_headers.user.name",
            "triggers.review.needs.risk.key": "$kafka_headers.user.name",
            'triggers.review.where."$kafka_headers.kind"': "order",
        }
    )
    headers = [("user.name", "earlier"), ("user.name", "ann"), ("kind", "order"), ("unnamed", "x")]
    for key in ("a", '"quoted"', (7).to_bytes(8)):
        broker.send("orders", {"t": 5}, key=key, headers=headers)
    broker.send("orders", {"t": 5}, key="no trigger", headers=[("kind", None)])
    broker.send("orders", {"t": 5}, key="probe-1", headers=[("kind", "order")])
    process = gate.start(*KEEP)
    gate.decision("probe-1")
    process.stop()
    assert gate.decided() == []
    broker.send("risks", risk(1, 7), watermark(9))
    gate.replay(*KEEP)
    assert gate.decided() == ["AAAAAAAAAAc=", "a", "quoted"]
    named = {"$kafka_key": "a", "$kafka_headers.user.name": "ann", "$kafka_headers.kind": "order"}
    assert (gate.decision("a")["event"], outcome(gate.decision("a"))) == ({"t": 5} | named, complete(7))


@pytest.mark.parametrize(("key", "kind"), [("ann", "jsonl"), ('{"user":"ann"}', "jsonl"), ("ann", "msgpack")])
def test_a_tombstone_deletes_its_row_at_its_timestamp(gate, broker, configure, key, kind):
    configure(UPSERT | {"sources.risks.format": kind, "sources.risks.revision": "score"})
    encode = msgpack.packb if kind == "msgpack" else json.dumps
    broker.send("risks", encode(risk(SECOND, 7)), key=key, timestamp=at(0))
    broker.send("risks", None, key=key, timestamp=at(10))
    broker.send("risks", encode(risk(SECOND + 20, 1)), key=key, timestamp=at(20))
    assert outcomes_at(gate, broker, 9, 10, 20) == [complete(7), MISSING, complete(1)]
    assert gate.reasons() == []


def test_a_tombstone_takes_its_row_out_of_an_aggregate_by_another_key(gate, broker, configure):
    count = {"features.risk.values": None, "features.risk.aggregates.score": "count()"}
    configure(UPSERT | count | {"sources.risks.primary_key": "$kafka_key"})
    for key in (1, 2):
        broker.send("risks", risk(SECOND, 7), key=key.to_bytes(8), timestamp=at(0))
    broker.send("risks", None, key=(1).to_bytes(8), timestamp=at(10))
    assert outcomes_at(gate, broker, 9, 10) == [complete(2), complete(1)]


def test_a_tombstone_that_names_no_row_is_rejected(gate, broker, configure):
    sliced = {"sources.risks.slice": "region", "sources.risks.primary_key": ["user", "kind"]}
    configure(UPSERT | sliced)
    broker.send("risks", risk(SECOND, 7) | {"kind": 1, "region": "eu"})
    for key in (None, "ann", b"\xff", '{"user":"ann"}', '{"user":"ann","kind":1}'):
        broker.send("risks", None, key=key, timestamp=at(1))
    assert outcomes_at(gate, broker, 5, region="eu") == [complete(7)]
    causes = ["it has no key", "several fields", "not text", "its key has no `kind`", "no slice"]
    assert [cause in reason for cause, reason in zip(causes, gate.reasons(), strict=True)] == [True] * 5


def test_debeziums_tombstone_changes_nothing_after_its_delete(gate, broker, configure):
    configure(DEBEZIUM | {"sources.risks.revision": "score"})
    row, key = {"user": "ann", "score": 7}, '{"user":"ann"}'
    # The connector lags, so its tombstone is dated after the commit of the next insert.
    changes = (change("c", 0, row), change("d", 10, row), None, change("c", 20, row | {"score": 1}))
    broker.send("risks", *changes, key=key, timestamp=at(100))
    assert outcomes_at(gate, broker, 5, 15, 25, 200) == [complete(7), MISSING, complete(1), complete(1)]
    assert gate.records("late") == gate.records("rejects") == []


@pytest.mark.parametrize("slice_field", [None, "region"])
def test_debeziums_tombstone_alone_deletes_and_moves_no_watermark(gate, broker, configure, slice_field):
    configure(DEBEZIUM | {"sources.risks.table": "public.risks", "sources.risks.slice": slice_field})
    row = {"user": "ann", "score": 7, "region": "eu"}
    broker.send("risks", change("c", 0, row), key='{"user":"ann"}', timestamp=at(100))
    for user in ("ann", "never seen"):
        broker.send("risks", None, key=json.dumps({"user": user}), timestamp=at(100))
    broker.send("risks", change("c", 1, row | {"user": "bob"}), key='{"user":"bob"}', timestamp=at(100))
    assert outcomes_at(gate, broker, 99, 100, region="eu") == [complete(7), MISSING]
    assert gate.records("late") == gate.records("rejects") == []


def test_the_tombstone_of_another_table_in_the_topic_deletes_nothing(gate, broker, configure):
    configure(DEBEZIUM | {"sources.risks.table": "public.risks"})

    def key(table):
        return json.dumps({"user": "ann", "__dbz__physicalTableIdentifier": f"shop.public.{table}"})

    broker.send("risks", change("c", 0, {"user": "ann", "score": 7}), key=key("risks"))
    broker.send("risks", change("d", 1, {"user": "ann"}, "carts"), None, key=key("carts"), timestamp=at(1))
    broker.send("risks", None, key=key("risks"), timestamp=at(10))
    assert outcomes_at(gate, broker, 9, 10) == [complete(7), MISSING]


def test_check_refuses_the_key_of_a_file(gate):
    gate.configure({"triggers.review.id": "$kafka_key"})
    stderr = gate.spawn("check", "pipeline.toml").finish(2).stderr
    assert "source `orders` reads files, so it has no `$kafka_key`" in stderr
