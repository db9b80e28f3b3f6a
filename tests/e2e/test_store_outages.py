"""A published-to Redis that is frozen or gone holds up its own notifications, and nothing else."""

import signal

import pytest
from driver import KEEP, order, outcome, risk, watermark
from listening import Node
from nodes import START_MS


def settings(redis, changes=None):
    """Clicks are published to Redis. Orders need risks, which have nothing to do with that."""
    return {
        "sources.clicks.path": "clicks.jsonl",
        "sources.clicks.time": "t",
        "sources.clicks.time_unit": "s",
        "sources.clicks.out_of_order": "0s",
        "features.click.source": "clicks",
        "features.click.key": "user",
        "features.click.values": ["score"],
        "features.click.publish.store.redis": redis.url,
        "features.click.publish.path": "notes.jsonl",
    } | (changes or {})


def notified(gate):
    return [note["user"] for note in gate.records("feature-click") if "key" in note]


def decides(gate, name, t):
    gate.append("orders.jsonl", order(name, t))
    gate.append("risks.jsonl", risk(t, 7), watermark(t + 1))
    return outcome(gate.decision(name)) == ("found", "complete", {"score": 7})


def test_a_frozen_redis_is_reported_and_holds_up_no_trigger(gate, redis):
    gate.configure(settings(redis))
    gate.append("clicks.jsonl")
    node = Node(gate, "--state", "state", "--threads", "1")
    redis.process.send_signal(signal.SIGSTOP)
    gate.append("clicks.jsonl", risk(1, 1, "bob"))
    node.until(lambda: node.ask("/ready").status == 503, "its unreadiness")
    assert f"Redis at 127.0.0.1:{redis.port}" in node.ask("/ready").text
    assert "`click` waits to be published" in node.process.stderr
    assert decides(gate, "a", 100)
    assert notified(gate) == []

    redis.process.send_signal(signal.SIGCONT)
    node.until(lambda: notified(gate) == ["bob"] and node.ask("/ready").status == 200, "its recovery")
    assert redis("HGET", "click:bob", "score") == "1"


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_writes_that_were_not_made_outlast_a_restart_and_are_notified_once(gate, redis, end):
    gate.configure(settings(redis))
    gate.append("clicks.jsonl", risk(1, 1, "ann"))
    flags = ("--state", "state", "--checkpoint-every", "20ms")
    node = Node(gate, *flags)
    node.until(lambda: notified(gate), "the first write")
    redis.process.send_signal(signal.SIGSTOP)
    for count, user in enumerate(["bob", "cyd"], 2):
        gate.append("clicks.jsonl", risk(count, count, user))
        node.has_read("clicks", count)
        # The second checkpoint from now began after the row was read. Each needs something new to save.
        for _ in range(2):
            before = node.json("/v1/status")["health"]["checkpoints"]
            gate.settle()
            node.until(
                lambda before=before: node.json("/v1/status")["health"]["checkpoints"] > before, "a save"
            )
    if end == "stop":
        assert "the state keeps them for the next start" in node.process.stop().stderr
    else:
        node.process.kill()
    assert notified(gate) == ["ann"]

    redis.kill()
    redis.start()
    process = gate.start(*KEEP)
    gate.until(lambda: len(notified(gate)) >= 3, "the writes")
    assert [redis("HGET", f"click:{user}", "score") for user in ("bob", "cyd")] == ["2", "3"]
    process.stop()
    gate.start(*KEEP)
    gate.append("clicks.jsonl", risk(9, 9, "dan"))
    gate.until(lambda: "dan" in notified(gate), "a later write")
    assert notified(gate) == ["ann", "bob", "cyd", "dan"]


def test_a_stop_without_state_says_what_was_not_written(gate, redis):
    gate.configure(settings(redis))
    redis.kill()
    gate.append("clicks.jsonl", risk(1, 1))
    process = gate.start()
    gate.until(lambda: "waits to be published" in process.stderr, "a failed write")
    assert "without --state they are lost" in process.stop().stderr


def test_a_full_queue_stops_only_its_own_source_and_times_nobody_out(gate, redis):
    hurried = {"source": "orders", "id": "id", "key": "user", "timeout": "50ms", "where.user": "late"}
    hurried["needs.click.until"] = "complete"
    changes = {f"triggers.hurried.{name}": value for name, value in hurried.items()}
    gate.configure(settings(redis, changes | {"triggers.review.where.user": "ann"}))
    gate.append("clicks.jsonl")
    node = Node(gate, "--threads", "1")
    redis.kill()
    rows = 900
    flood = [risk(1, "x" * 50_000, f"u{n}") for n in range(rows)]
    gate.append("clicks.jsonl", *flood, risk(2, 5, "late"), watermark(200))
    node.until(lambda: "its source is not read" in node.process.stderr, "a full queue")
    gate.append("orders.jsonl", order("waits", 100, "late"))
    assert decides(gate, "a", 100)
    assert {row["source"]: row["records"] for row in node.json("/v1/status")["sources"]}["clicks"] < rows

    redis.start()
    assert outcome(gate.decision("waits"), "click") == ("found", "complete", {"score": 5})
    node.until(lambda: redis("DBSIZE") == str(rows + 1), "the writes")


def test_decisions_are_committed_to_their_topic_while_redis_is_gone(gate, redis, broker):
    broker.create("decisions")
    broker.create("notes")
    topics = {
        "outputs.decisions.kafka": broker.name("decisions"),
        "features.click.publish.path": None,
        "features.click.publish.kafka": broker.name("notes"),
    }
    topics |= {name: value for name, value in broker.settings().items() if name.startswith("kafka.")}
    gate.configure(settings(redis, topics))
    redis.kill()
    gate.append("clicks.jsonl", risk(1, 1, "bob"))
    process = gate.start("--state", "state", "--checkpoint-every", "50ms")
    gate.until(lambda: "waits to be published" in process.stderr, "a failed write")
    gate.append("orders.jsonl", order("a", 100))
    gate.append("risks.jsonl", watermark(101))
    decisions, notes = broker.reader("decisions"), broker.reader("notes")
    gate.until(decisions.ids, "the decision")
    assert notes.records() == []
    redis.start()
    assert gate.until(notes.records, "the notification")[0]["user"] == "bob"


def test_a_cluster_decides_while_redis_is_gone_and_hands_its_writes_to_the_next_node(cluster, redis):
    cluster.configure({"features.user.publish.store.redis": redis.url})
    redis.kill()
    cluster.market.start()
    first = cluster.start("a").process
    cluster.broker.send("users", {"t": START_MS, "user": "only-once", "risk": 5})
    cluster.until(lambda: "`user` waits to be published" in first.stderr, "a failed write")
    cluster.await_flow()
    assert "the state keeps them" in cluster.nodes.pop("a").process.stop().stderr
    redis.start()
    cluster.start("b")
    cluster.until(lambda: redis("HGET", "user:only-once", "risk") == "5", "the write")
