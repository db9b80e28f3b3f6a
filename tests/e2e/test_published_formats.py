"""Features published as plain rows and as Debezium's envelopes, which read back as the same table."""

import json

import pytest
from broker import CLIENT
from driver import KEEP, Gate, order, outcome, parse, watermark

CHANGES = [
    {"t": 10, "user": 7, "score": 1},
    {"t": 10, "user": 8, "score": 2},
    {"t": 20, "user": 7, "score": 3},
    {"t": 30, "user": 8, "op": "-D"},
]
TABLE = {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "user"}
ASKS = [order(f"{user}@{t}", t, user) for t in (5, 15, 25, 35) for user in (7, 8)]
READERS = {
    "flat": {"sources.risks.time": "time"},
    "debezium": {
        "sources.risks.time": None,
        "sources.risks.format": "debezium",
        "sources.risks.changelog": None,
    },
}


def answers(gate, *flags):
    gate.append("orders.jsonl", *ASKS)
    gate.replay("--out", "out", *flags)
    assert gate.records("rejects") == []
    return {decision["id"]: outcome(decision) for decision in gate.records()}


@pytest.mark.parametrize("form", READERS)
def test_a_file_reads_back_as_the_same_table(gate, form):
    gate.configure(TABLE | {"features.risk.publish.path": "risk.jsonl", "features.risk.publish.format": form})
    gate.append("risks.jsonl", *CHANGES)
    expected = answers(gate)
    first = gate.records("feature-risk")[0]
    assert tuple(first.get("after", first)[name] for name in ("user", "score")) in [(7, 1), (8, 2)]
    with Gate(gate.folder / "reader") as reader:
        source = {"sources.risks.path": str(gate.path("feature-risk")), "sources.risks.time_unit": None}
        reader.configure(TABLE | source | READERS[form])
        assert answers(reader) == expected


@pytest.mark.parametrize("form", READERS)
def test_a_kill_repeats_no_change(gate, form):
    gate.configure(TABLE | {"features.risk.publish.path": "risk.jsonl", "features.risk.publish.format": form})
    for change in CHANGES[1:]:
        process = gate.start(*KEEP, "--checkpoint-every", "1h")
        before = gate.written("feature-risk").count(b'"op"')
        gate.append("risks.jsonl", change, watermark(change["t"] + 1))
        process.until(lambda n=before: gate.written("feature-risk").count(b'"op"') > n, "the change")
        assert process.kill()
    ops = [line["op"] for line in parse(gate.written("feature-risk")) if "op" in line]
    assert ops == {"flat": ["+I", "+I", "-D"], "debezium": ["c", "c", "d"]}[form]


@pytest.mark.parametrize("form", READERS)
def test_a_topic_has_typed_keys_and_tombstones(gate, broker, form):
    broker.create("risk")
    publish = {"kafka": broker.name("risk"), "format": form, "tombstones": True, "watermarks": False}
    brokers = {"kafka.bootstrap.servers": CLIENT["bootstrap.servers"]}
    gate.configure(TABLE | brokers | {f"features.risk.publish.{k}": v for k, v in publish.items()})
    gate.append("risks.jsonl", *CHANGES)
    gate.append("orders.jsonl", *ASKS)
    expected = {d["id"]: outcome(d) for d in parse(gate.replay("--write-live").stdout)}
    topic = broker.reader("risk", decode=lambda value: value and json.loads(value))
    assert topic.all()[-1] is None
    assert json.loads(topic.messages[-1][0].key()) == {"user": 8}
    assert len(topic.messages) == {"flat": 4, "debezium": 5}[form]
    with Gate(gate.folder / "reader") as reader:
        source = {
            "sources.risks.path": None,
            "sources.risks.kafka": broker.name("risk"),
            "sources.risks.time_unit": None,
        }
        reader.configure(TABLE | brokers | source | READERS[form])
        assert answers(reader) == expected
