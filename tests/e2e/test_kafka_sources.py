"""Reading topics of the real broker. Decisions go to files."""

import json
import subprocess
import time

import msgpack
import pytest
from driver import KEEP, PIPELINE, complete, order, outcome, parse, risk, watermark

FAST = (*KEEP, "--checkpoint-every", "50ms")
SECOND = 1_700_000_000


@pytest.fixture
def configure(gate, broker):
    def with_changes(changes=None, risk_partitions=1, config=None):
        broker.create("orders", config=config)
        broker.create("risks", risk_partitions)
        gate.configure(broker.settings() | (changes or {}))

    return with_changes


def settle(gate, broker):
    """Returns once every order so far has been read."""
    name = f"probe-{len(gate.records())}"
    broker.send("orders", order(name, 100, user=None))
    gate.decision(name)


def only_one_times_out(changes, hasty, patient):
    """The patient orders get a trigger without the timeout, which would race the broker."""
    settings = PIPELINE | changes
    twin = {name.replace(".review.", ".patient."): v for name, v in settings.items() if ".review." in name}
    shares = {"triggers.review.where.id": hasty, "triggers.patient.where.id": patient}
    return changes | twin | shares | {"triggers.patient.timeout": "never"}


def test_replay_reads_what_is_committed_and_stops_before_an_open_transaction(gate, broker, configure):
    configure(risk_partitions=3)
    for score, commits in ((1, True), (2, False)):
        writer = broker.transaction()
        broker.send("risks", risk(score, score), producer=writer)
        broker.send("orders", order(f"o-{score}", 10), producer=writer)
        (writer.commit_transaction if commits else writer.abort_transaction)()
    still_open = broker.transaction()
    broker.send("risks", risk(3, 3), partition=1, producer=still_open)
    broker.send("risks", risk(4, 4), partition=1)

    process = gate.replay()
    assert [(d["id"], d["position"], outcome(d)) for d in parse(process.stdout)] == [("o-1", 0, complete(1))]
    assert "[1] has an open transaction at offset 0" in process.stderr
    assert "without --write-live nothing goes to a topic" in process.stderr
    assert broker.name("decisions") not in broker.admin.list_topics().topics
    assert broker.committed("orders")[0] < 0


def test_replay_leaves_out_what_comes_after_its_start(gate, broker, configure):
    configure({"sources.risks.kafka": None, "sources.risks.path": "-"})
    broker.send("orders", order("before", 10, user=None))
    process = gate.spawn("replay", "pipeline.toml", "--out", "out", stdin=subprocess.PIPE)
    process.send(watermark(50))
    gate.decision("before")
    broker.send("orders", order("after", 11))
    process.popen.stdin.close()
    process.finish()
    assert gate.decided() == ["before"]


def test_bad_messages_are_rejected_and_tombstones_are_not(gate, broker, configure):
    configure({"limits.record_bytes": 200})
    pretty = json.dumps(order("pretty", 10), indent=2).encode()
    broken = b'{"id":"line\nbreak","t":10}'
    long = order("x" * 300, 10)
    broker.send("orders", None, b"", pretty, b"\x00\xff", broken, long, order("last", 10))
    gate.replay("--out", "out")
    assert sorted((d["position"], d["id"]) for d in gate.records()) == [(2, "pretty"), (6, "last")]
    assert [r["position"] for r in gate.records("rejects")] == [3, 4, 5]


def test_messages_may_be_msgpack_and_debezium(gate, broker, configure):
    configure(
        {
            "sources.orders.format": "msgpack",
            "sources.risks.format": "debezium",
            "sources.risks.time": None,
            "sources.risks.primary_key": "user",
        }
    )
    packed = [msgpack.packb(order(name, SECOND + t)) for name, t in (("a", 1), ("b", 3))]
    broker.send("orders", *packed, packed[0][:-1], packed[0] * 2)
    row = {"user": "ann", "score": 7}
    broker.send(
        "risks",
        {"op": "c", "before": None, "after": row, "source": {"ts_ms": SECOND * 1000}},
        {"op": "d", "before": row, "after": None, "source": {"ts_ms": (SECOND + 2) * 1000}},
        None,
        key='{"user":"ann"}',
    )
    gate.replay("--out", "out")
    assert {d["id"]: outcome(d) for d in gate.records()} == {
        "a": complete(7),
        "b": ("missing", "complete", None),
    }
    assert [(r["source"], r["position"]) for r in gate.records("rejects")] == [("orders", 2), ("orders", 3)]


def test_the_timestamp_is_the_default_time_and_can_be_the_arrival(gate, broker, configure):
    arrivals = {f"sources.{name}.arrival": "$kafka_timestamp" for name in ("orders", "risks")}
    configure(arrivals | {"sources.orders.time": None})
    broker.send("orders", {"id": "a", "user": "ann"}, timestamp=SECOND * 1000)
    broker.send("risks", risk(SECOND - 1, 5), watermark(SECOND + 1), timestamp=SECOND * 1000 + 750)
    (decision,) = parse(gate.replay().stdout)
    assert (decision["time"], decision["waited_ms"]) == ("2023-11-14T22:13:20Z", 750)
    assert outcome(decision) == complete(5)


def test_max_ahead_counts_from_the_brokers_append_time(gate, broker, configure):
    configure(config={"message.timestamp.type": "LogAppendTime"})
    broker.send("orders", order("ahead", time.time() + 3600), order("fine", 10))
    gate.replay("--out", "out")
    assert gate.decided() == ["fine"]
    assert "ahead of its arrival" in gate.records("rejects")[0]["reason"]


def test_a_missing_topic_fails_a_replay_and_is_made_for_a_run(gate, broker):
    gate.configure(broker.settings())
    assert f"there is no topic `{broker.name('orders')}`" in gate.replay(status=1).stderr
    process = gate.start()
    process.until(lambda: process.stderr.count("asked to make it") == 2, "both topics")
    broker.send("orders", order("a", 10, user=None), partition=3)
    assert gate.decision("a")["partition"] == 3


def test_an_empty_partition_holds_the_watermark_and_a_new_one_is_read(gate, broker, configure):
    configure(risk_partitions=2)
    broker.send("risks", risk(5, 1), watermark(20))
    broker.send("orders", order("a", 10))
    process = gate.start()
    settle(gate, broker)
    assert gate.decided() == []
    broker.send("risks", watermark(20), partition=1)
    assert outcome(gate.decision("a")) == complete(1)

    broker.grow("risks", 3)
    process.until(lambda: "is the new partition 2 of `risks`" in process.stderr, "the new partition")
    broker.send("orders", order("b", 30))
    for partition in (0, 1):
        broker.send("risks", watermark(40), partition=partition)
    broker.send("risks", risk(25, 2), watermark(40), partition=2)
    assert outcome(gate.decision("b")) == complete(2)


def test_caught_up_sees_every_earlier_row_though_the_log_ends_in_markers(gate, broker, configure):
    configure({"triggers.review.needs.risk.until": "caught_up", "sources.risks.out_of_order": None}, 2)
    gate.start(*FAST)
    writer = broker.transaction()
    broker.send("risks", risk(1, 0), producer=writer)
    writer.commit_transaction()
    writer.begin_transaction()
    broker.send("risks", risk(2, "aborted"), producer=writer)
    writer.abort_transaction()
    gate.until(lambda: broker.committed("risks") == [4, 0], "a lag of zero")
    broker.send("orders", order("first", 100))
    assert outcome(gate.decision("first")) == ("found", "caught_up", {"score": 0})
    for score in range(3, 30):
        broker.send("risks", risk(score, score), partition=score % 2)
        broker.send("orders", order(f"o-{score}", 100))
        assert outcome(gate.decision(f"o-{score}")) == ("found", "caught_up", {"score": score})


def test_a_partition_with_an_open_transaction_is_not_idle(gate, broker, configure):
    changes = {"sources.risks.idle_after": "50ms", "triggers.review.timeout": "700ms"}
    configure(only_one_times_out(changes, hasty="open", patient=["committed"]))
    writer = broker.transaction()
    broker.send("risks", risk(5, 1), producer=writer)
    broker.send("orders", order("open", 10))
    gate.start()
    assert outcome(gate.decision("open")) == ("missing", "timeout", None)
    writer.commit_transaction()
    broker.send("orders", order("committed", 11))
    assert outcome(gate.decision("committed")) == ("found", "idle", {"score": 1})


@pytest.mark.parametrize("on_backlog", ["wait", "count"])
def test_an_unreachable_partition_is_neither_idle_nor_caught_up(gate, broker, configure, on_backlog):
    relay = broker.relay()
    changes = {
        "kafka.bootstrap.servers": relay.address,
        "sources.orders.kafka": None,
        "sources.orders.path": "orders.jsonl",
        "sources.risks.idle_after": "50ms",
        "triggers.review.timeout": "1s",
        "triggers.review.on_backlog": on_backlog,
        "triggers.review.needs.table.feature": "risk",
        "triggers.review.needs.table.until": "caught_up",
    }
    configure(only_one_times_out(changes, hasty="down", patient=["up", "again"]))

    def waits(name):
        gate.append("orders.jsonl", order(name, 10))
        return [outcome(gate.decision(name), need)[1] for need in ("risk", "table")]

    broker.send("risks", risk(5, 1))
    process = gate.start()
    assert waits("up") == ["idle", "caught_up"]
    relay.go_down()
    process.until(lambda: "cannot be reached" in process.stderr, "the outage")
    assert waits("down") == ["timeout", "timeout"]
    broker.send("risks", risk(20, 2))
    relay.come_up()
    process.until(lambda: "can be reached again" in process.stderr, "its end")
    gate.append("orders.jsonl", order("again", 10))
    assert outcome(gate.decision("again")) == complete(1)


def read_three_and_stop(gate, broker):
    broker.send("orders", *(order(f"old-{n}", 10, user=None) for n in range(3)))
    process = gate.start(*FAST)
    gate.decision("old-2")
    process.stop()
    assert broker.committed("orders") == [3]


def test_deleted_offsets_stop_a_restart_unless_they_are_skipped(gate, broker, configure):
    configure()
    read_three_and_stop(gate, broker)
    broker.delete_before("orders", 3)
    broker.send("orders", order("next", 10, user=None))
    process = gate.start(*FAST)
    gate.decision("next")
    process.stop()

    broker.send("orders", *(order(name, 10, user=None) for name in ("lost-1", "lost-2", "kept")))
    broker.delete_before("orders", 6)
    log = gate.start(*FAST).finish(1).stderr
    assert f"offsets 4 to 5 of {broker.name('orders')}[0] were deleted before they were read" in log
    gate.start(*FAST, "--skip-gaps")
    assert gate.decision("kept")["position"] == 6
    assert gate.decided() == ["kept", "next", "old-0", "old-1", "old-2"]


@pytest.mark.parametrize("records", [2, 5])
def test_a_recreated_topic_stops_a_restart_unless_it_is_accepted(gate, broker, configure, records):
    configure()
    read_three_and_stop(gate, broker)
    broker.recreate("orders")
    broker.send("orders", *(order(f"new-{n}", 10, user=None) for n in range(records)))
    log = gate.start(*FAST).finish(1).stderr
    assert "was re-created or replaced, and what came after offset 2" in log
    gate.start(*FAST, "--skip-gaps")
    gate.until(lambda: len(gate.records()) == 3 + records, "the new records")
    assert sorted(d["position"] for d in gate.records()) == list(range(3 + records))


@pytest.mark.parametrize("policy", ["delete", "compact"])
def test_only_a_compacted_topic_may_lack_the_last_record_read(gate, broker, configure, policy):
    configure()
    read_three_and_stop(gate, broker)
    broker.recreate("orders", {"cleanup.policy": policy})
    # The commit marker takes offset 2.
    writer = broker.transaction()
    for names in (("a", "b"), ("c",)):
        broker.send("orders", *(order(name, 10, user=None) for name in names), producer=writer, key="key")
        writer.commit_transaction()
        writer.begin_transaction()
    process = gate.start(*FAST)
    if policy == "compact":
        assert gate.decision("c")["position"] == 3
    else:
        assert "was re-created" in process.finish(1).stderr


def test_a_topic_that_is_recreated_during_an_outage_ends_the_run(gate, broker, configure):
    relay = broker.relay()
    configure({"kafka.bootstrap.servers": relay.address})
    broker.send("orders", order("old", 10, user=None))
    process = gate.start()
    gate.decision("old")
    relay.go_down()
    process.until(lambda: process.stderr.count("cannot be reached") == 2, "the outage")
    broker.recreate("orders")
    broker.send("orders", order("new-0", 10, user=None), order("new-1", 10, user=None))
    relay.come_up()
    assert "the topic was re-created" in process.finish(1).stderr
    assert gate.decided() == ["old"]


def test_a_new_feature_is_built_from_the_topics_start(gate, broker, configure):
    configure()
    broker.send("risks", risk(1, 1), risk(2, 2), watermark(20))
    broker.send("orders", order("a", 10))
    gate.replay(*KEEP)
    counted = {
        "features.seen.source": "risks",
        "features.seen.key": "user",
        "features.seen.aggregates.n": "count()",
        "triggers.review.needs.seen.until": "complete",
    }
    gate.configure(broker.settings() | counted)
    broker.send("orders", order("b", 11))
    gate.start(*FAST)
    assert outcome(gate.decision("b"), "seen") == ("found", "complete", {"n": 2})
    assert gate.decided() == ["a", "b"]


def test_a_message_that_ends_inside_a_list_is_not_read_on_into_the_next(gate, broker, configure):
    configure()
    broker.send("orders", b'{"a":[{}', b",", order("last", 10))
    gate.replay("--out", "out")
    assert (gate.decided(), len(gate.records("rejects"))) == (["last"], 2)
