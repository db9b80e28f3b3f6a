"""What a cluster needs of its own topics and of its outputs, before it decides anything."""

import contextlib
import itertools
import json

import pytest
from broker import CLIENT
from confluent_kafka import Consumer, Producer, TopicPartition
from driver import DEADLINE_SECONDS, eventually, order, watermark
from guarded_brokers import GuardedBrokers

FAST = ("--checkpoint-every", "50ms")


def join(gate, name, *flags):
    return gate.start("--cluster", name, "--tasks", 1, "--state", f"node-of-{name}", *FAST, *flags)


@pytest.fixture
def decisions(gate, broker):
    """Of a pipeline with one order that can be decided."""
    for topic in ("orders", "risks", "decisions"):
        broker.create(topic)
    gate.configure(broker.settings())
    broker.send("orders", order("a", 10))
    broker.send("risks", watermark(20))
    yield broker.reader("decisions")
    gate.__exit__()
    broker.delete_topics()


@pytest.mark.parametrize(
    ("topic", "config", "fault"),
    [
        ("nodes", {"retention.ms": "604800000"}, "retention.ms=604800000"),
        ("nodes", {"cleanup.policy": "compact,delete", "retention.bytes": "1000"}, "retention.bytes=1000"),
        ("inbox", {"cleanup.policy": "compact"}, "cleanup.policy=compact"),
        ("changes", {"retention.ms": "604800000"}, "retention.ms=604800000"),
    ],
)
def test_a_topic_that_would_lose_records_is_refused(gate, broker, decisions, topic, config, fault):
    broker.create(f"cluster-{topic}", config=config)
    before = broker.topics()
    said = join(gate, broker.name("cluster")).finish(1).stderr
    assert f"the topic `{broker.name('cluster')}-{topic}` has {fault}" in said and "--add-config" in said
    assert broker.topics() == before


def test_topics_may_be_made_by_hand(gate, broker, decisions):
    broker.create("cluster-nodes", config={"cleanup.policy": "compact"})
    for topic in ("tasks", "inbox", "changes"):
        broker.create(f"cluster-{topic}")
    many = gate.start("--cluster", broker.name("cluster"), "--state", "state")
    assert "pass --tasks 1" in many.finish(1).stderr
    node = join(gate, broker.name("cluster"))
    node.until(lambda: decisions.ids() == ["a"], "the decision")
    assert "the cluster's state has one replica" in node.stop().stderr


@pytest.mark.parametrize("before", ["a single node", "another name", "deleted logs"])
def test_a_cluster_without_state_does_not_repeat_decisions(gate, broker, decisions, before):
    name = broker.name("cluster")
    if before == "a single node":
        first = gate.start("--state", "state", *FAST)
    else:
        first = join(gate, name if before == "deleted logs" else broker.name("clutser"))
    first.until(decisions.ids, "the decision")
    first.stop()
    if before == "deleted logs":
        for log in ("inbox", "changes"):
            broker.admin.delete_topics([f"{name}-{log}"])[f"{name}-{log}"].result()
        eventually(lambda: "cluster-changes" not in broker.topics(), "the deletion")
    topics = broker.topics()

    up = ("cluster", "up", "pipeline.toml", "--dir", "local", "--nodes", 1, "--tasks", 1, "--cluster", name)
    try:
        said = gate.spawn(*up).finish(1).stderr
        assert f"the topic `{broker.name('decisions')}` already holds output of this pipeline" in said
        assert broker.topics() == topics
        if before == "another name":
            gate.spawn(*up, "--allow-state-loss").finish()
            eventually(lambda: decisions.ids() == ["a", "a"], "the repeat")
    finally:
        gate.spawn("cluster", "down", "--dir", "local").finish()


def test_the_documented_rights_suffice_and_the_state_gets_a_replica_on_each_broker(gate, tmp_path):
    with contextlib.ExitStack() as stack:
        brokers = GuardedBrokers(tmp_path, stack)
        stack.callback(gate.__exit__)
        brokers.create("in-orders", "in-risks", "out-decisions")
        topics = {"sources.orders.kafka": "in-orders", "sources.risks.kafka": "in-risks"}
        topics |= {"sources.orders.path": None, "sources.risks.path": None}
        gate.configure(brokers.settings | topics | {"outputs.decisions.kafka": "out-decisions"})
        brokers.grant("TOPIC", "in-", "READ")
        brokers.grant("TOPIC", "out-", "READ", "WRITE")
        brokers.grant("TOPIC", "own", "CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS")
        brokers.grant("GROUP", "own", "READ")
        brokers.grant("TRANSACTIONAL_ID", "own", "WRITE")

        brokers.create("own-by-hand-inbox")
        said = join(gate, "own-by-hand").finish(1).stderr
        assert "`own-by-hand-inbox` has one replica, though there are 2 brokers" in said
        assert "Give this client the right Delete on it" in join(gate, "own").finish(1).stderr
        assert [brokers.replicas(f"own-{topic}") for topic in ("nodes", "inbox", "changes")] == [[2]] * 3

        brokers.grant("TOPIC", "own", "DELETE")
        client = CLIENT | {"bootstrap.servers": brokers.open_address}
        producer = Producer(client)
        producer.produce("in-orders", json.dumps(order("a", 10)))
        producer.produce("in-risks", json.dumps(watermark(20)))
        assert producer.flush(DEADLINE_SECONDS) == 0
        reader = stack.enter_context(contextlib.closing(Consumer(client | {"group.id": "reader"})))
        reader.assign([TopicPartition("out-decisions", 0, 0)])
        node = join(gate, "own")
        assert json.loads(node.until(lambda: reader.consume(1, 0.1), "the decision")[0].value())["id"] == "a"

        brokers.revoke("TOPIC", "own", "DELETE")
        times = itertools.count(21)

        def has_warned():
            # Only a cluster that has work commits, and trims.
            producer.produce("in-risks", json.dumps(watermark(next(times))))
            producer.poll(0)
            return "task 0 cannot delete records to trim the topic" in node.stderr

        node.until(has_warned, "a warning", pause=0.02)
        brokers.revoke("TOPIC", "own", "DESCRIBE_CONFIGS")
        node.stop()
        assert "the right DescribeConfigs" in join(gate, "own").finish(1).stderr


def test_a_transaction_that_a_quota_slows_down_gets_more_time(gate, broker, decisions):
    client = broker.name("slow")
    settings = {"client.id": client, "transaction.timeout.ms": 2000, "message.max.bytes": 100_000}
    gate.configure(broker.settings() | {f"kafka.{name}": value for name, value in settings.items()})
    broker.limit_writes(client, 100_000)
    broker.send("orders", *(order(f"o-{n}", 10) | {"note": "x" * 50_000} for n in range(30)))
    node = join(gate, broker.name("cluster"))
    node.until(lambda: len(decisions.ids()) == 31, "every decision")
    assert "its transactions get 8000 ms from now on" in node.stderr
