"""Writing to topics of the real broker, as a separate read_committed consumer sees it."""

import json
import os
import random
import shutil
import signal
import time
from collections import Counter

import pytest
from driver import complete, order, outcome, parse, risk, watermark

FAST = ("--checkpoint-every", "50ms")
KEPT = (*FAST, "--state", "state")
KILLS = 20


@pytest.fixture
def configure(gate, broker):
    """Returns a reader of the decisions. Until time 1000, ann's risk is complete."""

    def with_changes(changes=None, config=None):
        broker.create("orders")
        broker.create("risks")
        broker.create("decisions", 4, config)
        broker.send("risks", risk(1, 7), watermark(1000))
        gate.configure(broker.settings() | (changes or {}))
        return broker.reader("decisions")

    return with_changes


def decide(gate, broker, decisions, name):
    broker.send("orders", order(name, 10))
    gate.until(lambda: name in decisions.ids(), name)


def all_ids(decisions):
    return sorted(d["id"] for d in decisions.all())


def java_partition(key, partitions):
    """MurmurHash2 with the seed that Kafka's Java client uses."""
    factor, mask = 0x5BD1E995, 0xFFFFFFFF
    state = 0x9747B28C ^ len(key)
    whole = len(key) - len(key) % 4
    for at in range(0, whole, 4):
        word = int.from_bytes(key[at : at + 4], "little") * factor & mask
        state = (state * factor ^ (word ^ word >> 24) * factor) & mask
    if whole < len(key):
        state = (state ^ int.from_bytes(key[whole:], "little")) * factor & mask
    state = (state ^ state >> 13) * factor & mask
    return ((state ^ state >> 15) & 0x7FFFFFFF) % partitions


@pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
def test_decisions_have_their_triggers_key_and_javas_partition(gate, broker, configure, delivery):
    decisions = configure({"kafka.delivery": delivery})
    users = [f"user-{n}" for n in range(40)] + ['tab\t"quote"', "é", 42, ""]
    broker.send("orders", *(order(f"o-{n}", 10, user) for n, user in enumerate(users)))
    gate.start(*FAST)
    gate.until(lambda: len(decisions.records()) == len(users), "the decisions")
    for message, decision in decisions.messages:
        key = str(decision["event"]["user"]).encode()
        assert (message.key(), message.partition()) == (key, java_partition(key, 4))
    gate.until(lambda: broker.committed("orders") == [len(users)], "the group's offsets")


def test_by_default_a_light_load_is_committed_without_waiting_for_the_interval(gate, broker, configure):
    decisions = configure()
    process = gate.start("--state", "state")
    decide(gate, broker, decisions, "first")
    sent, began = ["first"], time.monotonic()

    def has_more_commits_than_intervals():
        if len(decisions.ids()) == len(sent):
            if len(sent) > 4 + time.monotonic() - began:
                return True
            sent.append(f"o-{len(sent)}")
            broker.send("orders", order(sent[-1], 10))
        return False

    gate.until(has_more_commits_than_intervals, "commits between the intervals")
    process.stop()
    assert all_ids(decisions) == sorted(sent)


def test_at_least_once_does_not_wait_for_a_checkpoint_and_loses_nothing(gate, broker, configure):
    decisions = configure({"kafka.delivery": "at_least_once"})
    flags = ("--state", "state", "--checkpoint-every", "1h")
    process = gate.start(*flags)
    decide(gate, broker, decisions, "a")
    process.kill()
    process = gate.start(*flags)
    decide(gate, broker, decisions, "b")
    process.stop()
    gate.replay("--state", "state", "--write-live")
    assert all_ids(decisions) == ["a", "a", "b"]


def test_every_output_can_be_a_topic_and_watermarks_reach_every_partition(gate, broker, configure):
    changes = {
        "triggers.review.key": ["user", "id"],
        "features.risk.publish.kafka": broker.name("changes"),
        "outputs.late.kafka": broker.name("late"),
        "outputs.rejects.kafka": broker.name("rejects"),
    }
    decisions = configure(changes)
    for topic in ("changes", "late", "rejects"):
        broker.create(topic, 3)
    published, late, rejects = map(broker.reader, ("changes", "late", "rejects"))
    broker.send("risks", risk(2, 8, "bob"), b"\x01" * 900_000)
    process = gate.start(*KEPT)
    decide(gate, broker, decisions, "a")
    process.until(lambda: rejects.records(), "the reject")
    process.stop()

    assert decisions.messages[0][0].key() == b'["ann","a"]'
    assert [r["event"]["user"] for r in late.all()] == ["bob"]
    assert [(r["position"], r["raw_cut"], set(r["raw"])) for r in rejects.all()] == [(3, True, {"\x01"})]
    published.all()
    rows = [(m.key(), m.partition(), r["values"]) for m, r in published.messages if "key" in r]
    assert rows == [(b"ann", java_partition(b"ann", 3), {"score": 7})]
    last = {message.partition(): record for message, record in published.messages}
    assert last == {number: watermark("1970-01-01T00:16:40Z") for number in range(3)}


def test_replay_with_write_live_commits_all_though_it_outgrows_a_transaction(gate, broker, configure):
    decisions = configure({"sources.orders.kafka": None, "sources.orders.path": "orders.jsonl"})
    names = [f"o-{n:04}" for n in range(1500)]
    gate.append("orders.jsonl", *(order(name, 10) | {"padding": "x" * 50_000} for name in names))
    for _ in range(2):
        assert gate.replay("--write-live", "--state", "state", "--checkpoint-every", "1h").stdout == b""
    assert all_ids(decisions) == names


@pytest.mark.parametrize(
    ("lost", "words"), [("commits", "was not committed"), ("replies", "had been committed")]
)
def test_a_crash_in_a_commit_is_settled_by_the_marker(gate, broker, configure, lost, words):
    relay = broker.relay()
    decisions = configure({"kafka.bootstrap.servers": relay.address, "outputs.rejects": "out/rejects.jsonl"})
    process = gate.start(*KEPT)
    decide(gate, broker, decisions, "a")
    process.until(lambda: broker.committed("orders") == [1], "the end of the checkpoint")
    relay.loses = lost
    broker.send("orders", b"bad", order("b", 10))
    process.until(lambda: relay.losses, "the commit")
    process.kill()
    relay.loses = None
    process = gate.start(*KEPT)
    decide(gate, broker, decisions, "c")
    assert words in process.stop().stderr
    assert all_ids(decisions) == ["a", "b", "c"]
    assert [r["raw"] for r in gate.records("rejects")] == ["bad"]


@pytest.mark.parametrize(("lost", "flags"), [("commits", KEPT), ("replies", KEPT), ("replies", FAST)])
def test_a_run_outlives_a_transaction_that_timed_out_or_whose_reply_was_lost(
    gate, broker, configure, lost, flags
):
    relay = broker.relay()
    decisions = configure({"kafka.bootstrap.servers": relay.address, "kafka.transaction.timeout.ms": 2000})
    process = gate.start(*flags)
    decide(gate, broker, decisions, "a")
    process.until(lambda: broker.committed("orders") == [1], "the end of the checkpoint")
    relay.loses = lost
    broker.send("orders", order("b", 10))
    process.until(lambda: "is sent again unless it was committed" in process.stderr, "the setback")
    relay.loses = None
    decide(gate, broker, decisions, "c")
    assert ("had been committed" in process.stop().stderr) == (lost == "replies")
    assert all_ids(decisions) == ["a", "b", "c"]


@pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
@pytest.mark.parametrize("limit", ["client", "topic"])
def test_a_record_too_large_ends_the_run_and_is_written_once_there_is_room(
    gate, broker, configure, delivery, limit
):
    changes = {"kafka.delivery": delivery, "kafka.message.max.bytes": 2000 if limit == "client" else None}
    configure(changes, {"max.message.bytes": "2000"} if limit == "topic" else None)
    broker.send("orders", order("large", 10) | {"padding": "x" * 3000})
    log = gate.start(*KEPT).finish(1).stderr
    assert f"cannot write to the topic `{broker.name('decisions')}`" in log
    assert "is too large" in log
    assert '"id":"large"' in log

    broker.create("roomy")
    gate.configure(broker.settings() | {"outputs.decisions.kafka": broker.name("roomy")})
    gate.replay("--state", "state", "--write-live")
    assert all_ids(broker.reader("roomy")) == ["large"]


def test_a_replaced_process_stops_and_its_outdated_state_is_refused(gate, broker, configure):
    decisions = configure()
    process = gate.start(*KEPT)
    decide(gate, broker, decisions, "a")
    process.stop()
    shutil.copytree(gate.folder / "state", gate.folder / "copy")

    old = gate.start(*KEPT, env=os.environ | {"SPDLOG_LEVEL": "debug"})
    old.until(lambda: "checkpoint " in old.stderr, "its start")
    new = gate.start(*FAST, "--state", "copy", env=os.environ | {"SPDLOG_LEVEL": "debug"})
    new.until(lambda: "checkpoint " in new.stderr, "its start")
    decide(gate, broker, decisions, "b")
    assert "another process has taken over" in old.finish(1).stderr
    new.stop()
    assert "another copy of it has committed transaction 2" in gate.start(*KEPT).finish(1).stderr
    assert all_ids(decisions) == ["a", "b"]
    gate.replay("--state", "state", "--write-live", "--allow-state-loss")
    assert [outcome(d) for d in decisions.all()] == [complete(7)] * 3


def test_twenty_kills_and_a_broker_restart_leave_each_decision_once_and_as_a_backfills(gate, broker, traffic):
    for topic, partitions in (("orders", 2), ("risks", 2), ("decisions", 4), ("late", 4)):
        broker.create(topic, partitions)
    outputs = {"outputs.late.kafka": broker.name("late"), "outputs.rejects": "out/rejects.jsonl"}
    gate.configure(traffic.settings("live") | broker.settings() | outputs)
    decisions, late = broker.reader("decisions"), broker.reader("late")
    logs = {name: data.splitlines() for name, data in traffic.files.items()}
    steps = 5 * KILLS
    unfed = list(range(steps))

    def feed():
        now = unfed.pop(0)
        for name, lines in logs.items():
            topic, partition = name.removesuffix(".jsonl").split("-")
            part = lines[len(lines) * now // steps : len(lines) * (now + 1) // steps]
            broker.send(topic, *part, partition=int(partition))

    def feed_until_more_is_decided():
        before = len(decisions.records())
        feed()
        gate.until(lambda: len(decisions.records()) > before, "more decisions")

    rng = random.Random(1)
    for kill in range(KILLS):
        process = gate.start("--state", "state", "--checkpoint-every", f"{rng.choice((1, 10, 40))}ms")
        if kill % 5 != 4:
            feed_until_more_is_decided()
        if kill == KILLS // 2:
            feed()
            with broker.stopped():
                pass
            feed_until_more_is_decided()
        for _ in range(rng.randrange(4)):
            feed()
        assert process.kill()

    process = gate.start(*KEPT)
    while unfed:
        feed()
    gate.replay("--out", "backfill")
    expected = {
        name: parse((gate.folder / f"backfill/{name}.jsonl").read_bytes())
        for name in ("decisions", "late", "rejects")
    }
    assert len(expected["decisions"]) > 0.9 * traffic.ORDERS
    process.until(lambda: len(decisions.records()) >= len(expected["decisions"]), "the last decision")
    process.until(lambda: len(late.records()) >= len(expected["late"]), "the last late record")
    process.stop()

    def tally(records):
        return Counter(json.dumps(record | {"waited_ms": 0}) for record in records)

    for name, records in (
        ("decisions", decisions.all()),
        ("late", late.all()),
        ("rejects", gate.records("rejects")),
    ):
        want, got = tally(expected[name]), tally(records)
        assert (list(want - got)[:2], list(got - want)[:2]) == ([], []), name


def test_a_producer_that_was_frozen_until_its_transaction_timed_out_comes_back(gate, broker, configure):
    relay = broker.relay()
    decisions = configure({"kafka.bootstrap.servers": relay.address, "kafka.transaction.timeout.ms": 2000})
    relay.loses = "commits"
    broker.send("orders", order("a", 10))
    process = gate.start(*KEPT)
    process.until(lambda: relay.losses, "the commit")
    process.popen.send_signal(signal.SIGSTOP)
    # This shows only once the broker has aborted the transaction before it.
    for partition in range(4):
        broker.send("decisions", {"id": "other"}, partition=partition)
    process.until(lambda: len(decisions.records()) == 4, "the timeout")
    relay.loses = None
    process.popen.send_signal(signal.SIGCONT)
    decide(gate, broker, decisions, "b")
    process.stop()
    assert all_ids(decisions) == ["a", "b", *["other"] * 4]


@pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
def test_a_stop_during_an_outage_fails_and_the_next_run_writes_what_is_left(
    gate, broker, configure, delivery
):
    relay = broker.relay()
    changes = {
        "sources.orders.kafka": None,
        "sources.orders.path": "orders.jsonl",
        "outputs.rejects": "out/rejects.jsonl",
    }
    decisions = configure(changes | {"kafka.bootstrap.servers": relay.address, "kafka.delivery": delivery})
    gate.append("orders.jsonl", order("a", 10))
    process = gate.start(*KEPT)
    process.until(lambda: broker.committed("risks") == [2] and decisions.ids(), "the first decision")
    relay.go_down()
    gate.append("orders.jsonl", order("b", 10), "bad")
    process.until(lambda: gate.records("rejects"), "the second order")
    process.popen.terminate()
    process.finish(1)
    relay.come_up()
    process = gate.start(*KEPT)
    process.until(lambda: "b" in decisions.ids(), "the second decision")
    process.stop()
    written = all_ids(decisions)
    assert (written if delivery == "exactly_once" else sorted(set(written))) == ["a", "b"]


@pytest.mark.parametrize("mute", [False, True], ids=["refusing", "mute"])
def test_a_stop_does_not_wait_for_offsets_that_the_group_never_takes(gate, broker, configure, mute):
    relay = broker.relay()
    decisions = configure({"kafka.bootstrap.servers": relay.address, "kafka.socket.timeout.ms": 300_000})
    process = gate.start(*KEPT)
    decide(gate, broker, decisions, "a")
    process.until(lambda: broker.committed("risks") + broker.committed("orders") == [2, 1], "its offsets")
    relay.go_down_at("OffsetCommit", mute)
    broker.send("risks", watermark(2000))
    process.until(lambda: relay.is_down, "the next offsets")
    process.stop()
    relay.come_up()
    process = gate.start(*KEPT)
    decide(gate, broker, decisions, "b")
    process.stop()
    assert all_ids(decisions) == ["a", "b"]


def test_a_stop_cuts_short_the_wait_for_the_brokers_at_the_start(gate, broker, configure):
    relay = broker.relay()
    # Longer than this test waits.
    patient = {"kafka.socket.timeout.ms": 300_000, "kafka.delivery": "at_least_once"}
    configure({"kafka.bootstrap.servers": relay.address} | patient)
    relay.go_down_at("ListOffsets")
    process = gate.start(*KEPT)
    process.until(lambda: relay.is_down, "its question")
    process.popen.terminate()
    assert "cannot list the offsets" in process.finish(1).stderr


def after_compaction(reader):
    """The last record of each key in each partition."""
    reader.all()
    return {(message.partition(), message.key()): record for message, record in reader.messages}


@pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
def test_compacted_topics_take_every_output_and_keep_each_slices_rows_and_watermarks(gate, broker, delivery):
    outputs = ("late", "rejects", "alerts")
    for topic in ("orders", "risks"):
        broker.create(topic)
    for topic in ("decisions", "changes", *outputs):
        broker.create(topic, 2, {"cleanup.policy": "compact"})
    changes = {
        "kafka.delivery": delivery,
        "sources.risks.slice": "region",
        "sources.risks.out_of_order": None,
        "features.risk.publish.kafka": broker.name("changes"),
        "alerts.risk.max_lag": "1m",
        "alerts.risk.slices": ["eu", "us"],
        "triggers.review.needs.risk.slice": "region",
    }
    gate.configure(broker.settings() | changes | {f"outputs.{o}.kafka": broker.name(o) for o in outputs})
    eu, us = {"region": "eu"}, {"region": "us"}
    broker.send("risks", risk(1, 7) | eu, risk(1, 8) | us, watermark(10), watermark(20) | eu)
    broker.send("risks", risk(2, 9, "bob") | us, risk(3, 9, "bob") | us, b"bad", b"bad")
    late, rejects, alerts, published = map(broker.reader, (*outputs, "changes"))
    process = gate.start(*KEPT)
    process.until(lambda: len(rejects.records()) == 2, "the rejects")
    process.until(lambda: {a["slice"] for a in alerts.records()} >= {"eu", "us"}, "the alerts")
    assert "is compacted, so in time it keeps only each key's last record" in process.stop().stderr

    assert sorted(r["position"] for r in after_compaction(late).values()) == [4, 5]
    assert sorted(r["position"] for r in after_compaction(rejects).values()) == [6, 7]
    assert {a["slice"] for a in after_compaction(alerts).values()} >= {"eu", "us"}
    kept = after_compaction(published)
    assert {key: r["values"] for (_, key), r in kept.items() if r.get("key") == "ann"} == {
        b'["eu","ann"]': {"score": 7},
        b'["us","ann"]': {"score": 8},
    }
    for partition in range(2):
        assert kept[partition, b"$watermark"] == watermark("1970-01-01T00:00:10Z")
        assert kept[partition, b"$watermark:eu"] == watermark("1970-01-01T00:00:20Z") | {"slice": "eu"}


def test_no_row_has_the_key_of_a_watermark(gate, broker, configure):
    configure({"features.risk.publish.kafka": broker.name("changes")})
    broker.create("changes", 1, {"cleanup.policy": "compact"})
    broker.send("risks", risk(1001, 1, "$watermark"), risk(1001, 2, "$$watermark"), watermark(2000))
    published = broker.reader("changes")
    gate.start(*FAST).until(lambda: watermark("1970-01-01T00:33:20Z") in published.records(), "the watermark")
    rows = sorted(r["key"] for r in after_compaction(published).values() if "key" in r)
    assert rows == ["$$watermark", "$watermark", "ann"]


def send_large_orders(broker, count, size):
    names = [f"o-{n:04}" for n in range(count)]
    broker.send("orders", *(order(name, 10) | {"padding": "x" * size} for name in names))
    return names


def test_a_checkpoint_that_a_quota_keeps_from_fitting_a_transaction_is_committed_in_parts(
    gate, broker, configure
):
    decisions = configure({"kafka.client.id": broker.name("slow"), "kafka.transaction.timeout.ms": 3000})
    broker.limit_writes(broker.name("slow"), 200_000)
    names = send_large_orders(broker, 400, 10_000)
    flags = ("--write-live", "--state", "state", "--checkpoint-every", "1h")
    process = gate.spawn("replay", "pipeline.toml", *flags)
    process.until(lambda: len(decisions.records()) > len(names) / 2, "half of the decisions", pause=0.1)
    assert "in parts of" in process.finish().stderr
    assert all_ids(decisions) == names


def test_a_crash_between_the_parts_of_a_checkpoint_loses_and_repeats_nothing(gate, broker, configure):
    relay = broker.relay()
    decisions = configure({"kafka.bootstrap.servers": relay.address, "kafka.transaction.timeout.ms": 2000})
    names = send_large_orders(broker, 100, 1000)
    relay.loses = "commits"
    flags = ("--write-live", "--state", "state", "--checkpoint-every", "1h")
    process = gate.spawn("replay", "pipeline.toml", *flags)
    process.until(lambda: "in parts of" in process.stderr, "the timeout")
    relay.stop_losing_once()
    process.until(decisions.records, "the first part")
    process.kill()
    assert len(decisions.records()) < len(names)
    relay.loses = None
    assert "so the rest is sent now" in gate.replay(*flags).stderr
    assert all_ids(decisions) == names


def test_limits_that_suit_only_some_clients_are_lowered_for_the_others(gate, broker, configure):
    generous = {
        "kafka.socket.timeout.ms": 120_000,
        "kafka.message.timeout.ms": 120_000,
        "kafka.max.in.flight.requests.per.connection": 10,
        "kafka.reconnect.backoff.ms": 2000,
        "kafka.acks": "all",
    }
    decisions = configure(generous)
    broker.send("orders", order("a", 10))
    gate.spawn("check", "pipeline.toml").finish()
    gate.replay("--write-live")
    assert all_ids(decisions) == ["a"]


def test_offsets_reach_a_slow_group_within_the_pipelines_socket_timeout(gate, broker, configure):
    relay = broker.relay()
    relay.offsets_delay = 4.5
    configure({"kafka.bootstrap.servers": relay.address, "kafka.socket.timeout.ms": 50_000})
    broker.send("orders", order("a", 10))
    gate.replay("--write-live", "--checkpoint-every", "1h")
    assert broker.committed("orders") == [1]


def test_the_offsets_of_another_consumer_in_the_group_are_left_alone(gate, broker, configure):
    configure()
    broker.send("orders", order("a", 10), order("b", 10), order("c", 10))
    broker.commit("orders", 1)
    for _ in range(2):
        log = gate.replay("--write-live", "--state", "state").stderr
        assert broker.committed("orders") == [1]
        assert "are another consumer's, and are left alone" in log

    # Earlier releases committed as any consumer does, and where their state resumes.
    broker.commit("orders", 3)
    broker.send("orders", order("d", 10))
    gate.replay("--write-live", "--state", "state")
    assert broker.committed("orders") == [4]
