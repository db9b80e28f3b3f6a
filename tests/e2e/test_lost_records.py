"""Logs that have lost records, to retention, compaction or rotation, give `partial` answers."""

import pytest
from driver import KEEP, MISSING, complete, eventually, order, outcome, risk, watermark

WINDOW = {
    "features.risk.values": None,
    "features.risk.window": "100s",
    "features.risk.aggregates.n": "count()",
}
PARTIAL = ("partial", "complete", None)


@pytest.fixture
def configure(gate, broker):
    def with_changes(changes=None):
        on_topic = {name: value for name, value in broker.settings().items() if "orders" not in name}
        gate.configure(on_topic | {"outputs.decisions.kafka": None} | (changes or {}))

    return with_changes


def replayed(gate, *asks):
    (gate.folder / "orders.jsonl").write_bytes(b"")
    gate.append("orders.jsonl", *(order(f"o-{n}", *ask) for n, ask in enumerate(asks)))
    gate.replay("--out", "out")
    return [outcome(d) for d in sorted(gate.records(), key=lambda d: d["id"])]


def trim(broker):
    broker.create("risks")
    broker.send("risks", risk(10, 1, "cy"), risk(20, 2), risk(50, 3, "bob"), risk(60, 4), watermark(1000))
    broker.delete_before("risks", 2)


def test_a_window_that_reaches_before_a_trimmed_topics_start_is_partial(gate, broker, configure):
    trim(broker)
    configure(WINDOW | {"sources.risks.out_of_order": "5s"})
    assert [status for status, _, _ in replayed(gate, (154,), (155,))] == ["partial", "found"]
    configure(WINDOW | {"sources.risks.complete_from": "start"})
    assert replayed(gate, (70,)) == [("found", "complete", {"n": 1})]


def test_a_value_is_partial_only_if_a_trimmed_record_could_change_it(gate, broker, configure):
    trim(broker)
    configure({"sources.risks.out_of_order": "5s"})
    found = replayed(gate, (70, "ann"), (70, "bob"), (70, "cy"))
    assert found == [complete(4), ("partial", "complete", {"score": 3}), PARTIAL]
    configure({"features.risk.ttl": "100s"})
    assert replayed(gate, (149, "cy"), (150, "cy")) == [PARTIAL, MISSING]


def test_a_topic_that_retention_has_emptied_gives_no_clean_miss(gate, broker, configure):
    trim(broker)
    broker.delete_before("risks", 5)
    configure()
    assert replayed(gate, (70,)) == [PARTIAL]


def test_a_run_remembers_where_its_topic_began(gate, broker, configure):
    trim(broker)
    configure(WINDOW)
    node = gate.start(*KEEP)
    gate.append("orders.jsonl", order("a", 70))
    gate.decision("a")
    node.stop()
    gate.append("orders.jsonl", order("b", 149), order("c", 150))
    gate.start(*KEEP)
    assert [outcome(gate.decision(name))[0] for name in "abc"] == ["partial", "partial", "found"]


def test_only_the_feature_that_is_rebuilt_from_a_trimmed_topic_is_partial(gate, broker, configure):
    broker.create("risks")
    broker.send("risks", risk(10, 1), risk(50, 2, "bob"))
    configure()
    gate.replay(*KEEP)
    broker.delete_before("risks", 1)
    added = {"features.new.source": "risks", "features.new.key": "user"}
    configure(added | {"triggers.review.needs.new.until": "complete"})
    gate.append("orders.jsonl", order("a", 70))
    gate.replay(*KEEP, "--allow-state-loss", "--skip-gaps")
    [decision] = gate.records()
    assert (outcome(decision), outcome(decision, "new")) == (complete(1), PARTIAL)


def test_records_that_were_skipped_make_answers_partial(gate, broker, configure):
    broker.create("risks")
    broker.send("risks", risk(10, 1))
    configure()
    gate.replay(*KEEP)
    broker.send("risks", risk(20, 2), risk(30, 3, "bob"))
    broker.delete_before("risks", 2)
    gate.append("orders.jsonl", order("a", 70), order("b", 70, "bob"))
    gate.replay(*KEEP, "--skip-gaps")
    assert {d["id"]: outcome(d)[0] for d in gate.records()} == {"a": "partial", "b": "found"}


def test_a_rebuild_from_a_rotated_file_is_partial(gate):
    gate.append("risks.jsonl", risk(10, 1))
    gate.replay(*KEEP)
    (gate.folder / "risks.jsonl").rename(gate.folder / "risks.jsonl.1")
    gate.append("risks.jsonl", risk(50, 2, "bob"))
    gate.replay(*KEEP)
    gate.configure(WINDOW)
    gate.append("orders.jsonl", order("a", 70), order("b", 150))
    gate.replay(*KEEP, "--allow-state-loss")
    assert {d["id"]: outcome(d)[0] for d in gate.records()} == {"a": "partial", "b": "found"}


def test_compaction_makes_only_misses_in_the_past_partial(gate, broker, configure):
    eager = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    broker.create("risks", config={"cleanup.policy": "compact"} | eager)
    configure()
    broker.send("risks", risk(10, 1, "bob"), key="bob", timestamp=10_000)
    broker.send("risks", risk(20, 2), key="ann", timestamp=20_000)
    assert replayed(gate, (15, "ann"), (25, "ann")) == [MISSING, complete(2)]

    broker.send("risks", risk(40, 3), key="ann", timestamp=40_000)
    # The cleaner leaves the newest segment alone.
    broker.send("risks", risk(50, 4, "cy"), key="cy", timestamp=50_000)
    eventually(lambda: replayed(gate, (25, "ann")) != [complete(2)], "the cleaner")
    found = replayed(gate, (5, "ann"), (25, "ann"), (25, "bob"), (45, "ann"), (50, "di"))
    assert found == [MISSING, PARTIAL, complete(1), complete(3), MISSING]


def test_a_fast_clock_moves_the_watermark_no_further_than_its_kafka_timestamp(gate, broker, configure):
    broker.create("risks")
    broker.send("risks", risk(150, 1, "bob"), timestamp=100_000)
    broker.send("risks", risk(101, 2), timestamp=101_000)
    configure()
    assert replayed(gate, (102,)) == [complete(2)]


def test_a_window_that_is_published_from_a_trimmed_topic_is_marked(gate, broker, configure):
    trim(broker)
    broker.send("risks", risk(2000, 5))
    configure(WINDOW | {"features.risk.publish.path": "counts.jsonl"})
    replayed(gate)
    inserts = [r["values"] for r in gate.records("feature-risk") if r["op"] == "+I" and r["key"] == "ann"]
    assert inserts == [{"n": 1, "$partial": True}, {"n": 1}]


def test_a_rebuild_from_a_trimmed_topic_does_not_forget_which_slice_a_row_is_in(gate, broker, configure):
    def change(op, t, user, region):
        row = {"user": user, "region": region, "score": 1}
        return {"op": op, "before" if op == "d" else "after": row, "source": {"ts_ms": t * 1000}}

    capture = {"format": "debezium", "primary_key": "user", "time": None, "slice": "region"}
    capture = {f"sources.risks.{name}": value for name, value in capture.items()}
    broker.create("risks")
    broker.send("risks", change("c", 10, "ann", 7), change("c", 11, "bob", 7))
    configure(capture)
    gate.replay(*KEEP)
    broker.delete_before("risks", 1)
    broker.send("risks", change("d", 20, "ann", 0))
    configure(capture | {"features.new.source": "risks", "features.new.key": "user"})
    gate.append("orders.jsonl", order("a", 30) | {"region": 7})
    gate.replay(*KEEP, "--allow-state-loss", "--skip-gaps")
    assert outcome(gate.records()[0]) == MISSING


def test_every_task_of_a_cluster_knows_where_a_trimmed_topic_begins(gate, broker):
    trim(broker)
    for topic in ("orders", "decisions"):
        broker.create(topic)
    gate.configure(broker.settings() | WINDOW)
    users = [f"u-{n}" for n in range(12)]
    broker.send("orders", *(order(f"{user} {t}", t, user) for t in (149, 150) for user in users))
    decisions = broker.reader("decisions")
    node = gate.start(
        "--cluster", broker.name("cluster"), "--tasks", "3", "--state", "state", "--checkpoint-every", "50ms"
    )
    node.until(lambda: len(decisions.ids()) == 2 * len(users), "the decisions")
    node.stop()
    assert {(d["event"]["t"], outcome(d)[0]) for d in decisions.all()} == {(149, "partial"), (150, "found")}


def test_a_slice_is_not_doubted_for_what_another_slices_partition_has_lost(gate, broker, configure):
    broker.create("risks", 2)
    for number, region in enumerate(("eu", "us")):
        broker.send("risks", *(risk(t, 1, "bob") | {"region": region} for t in (10, 20)), partition=number)
    broker.delete_before("risks", 1)
    configure(
        {"sources.risks.slice": "region", "sources.risks.slices.eu": [0], "sources.risks.slices.us": [1]}
    )
    gate.append("orders.jsonl", *(order(region, 30) | {"region": region} for region in ("eu", "us")))
    gate.replay("--out", "out")
    assert {d["id"]: outcome(d) for d in gate.records()} == {"eu": PARTIAL, "us": MISSING}
