#!/usr/bin/env python3
"""The story of a frozen state on Kafka: an earlier version ran its first half, and today's runs the second.

A folder of tests/frozen_topics has the pipeline, a copy of every topic, and a single node's state. The
topics' names start with the folder's. For a new format, copy the last folder's pipeline, rename its topics,
and run: tests/e2e/frozen_topics.py tests/frozen_topics/KIND-N

| KIND | The first half ends |
| --- | --- |
| node, cluster | With a clean stop. |
| node-committed | With a kill, after a transaction was committed and before the node heard so. |
| node-aborted | With a kill within a transaction, which the broker then aborted. |
| cluster-trimmed | With a clean stop, once every task has trimmed its inbox and its log of changes. |
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

from broker import CLIENT, Broker
from driver import DEADLINE_SECONDS, Gate, order, risk, watermark
from topic_copies import copy_topics, end_of, start_of

USERS = range(8)
# What a relay loses, to leave a transaction in doubt.
LOSSES = {"node-committed": "replies", "node-aborted": "commits"}


def kind_of(story):
    return story.name.rpartition("-")[0]


@contextlib.contextmanager
def broker_of(story):
    with contextlib.ExitStack() as stack:
        broker = Broker(stack, story.name)
        broker.delete_topics()
        stack.callback(broker.delete_topics)
        yield broker


def start(gate, broker, story, brokers=CLIENT["bootstrap.servers"], interval="250ms"):
    pipeline = (story / "pipeline.toml").read_text()
    (gate.folder / "pipeline.toml").write_text(pipeline.replace(CLIENT["bootstrap.servers"], brokers))
    as_cluster = (
        ("--cluster", broker.name("cluster"), "--tasks", 2) if story.name.startswith("cluster") else ()
    )
    return gate.start("--state", "state", "--checkpoint-every", interval, *as_cluster)


def send_orders(broker, name, t):
    for user in USERS:
        broker.send("orders", order(f"{name}-{user}", t, f"u-{user}"), partition=user % 2)


def send_risks(broker, users, t, until):
    """A user's score is the time and the user's number."""
    for user in users:
        broker.send("risks", risk(t, t + user, f"u-{user}"), partition=user // 2 % 2)
    for partition in (0, 1):
        broker.send("risks", watermark(until), partition=partition)


def first_half(gate, broker, story):
    """The held orders go first, so they have been read once the others are decided."""
    for topic in ("orders", "risks", "decisions"):
        broker.create(topic, 2)
    send_orders(broker, "held", 500)
    send_orders(broker, "decided", 150)
    send_risks(broker, USERS, 100, until=200)
    decisions = broker.reader("decisions")
    process = start(gate, broker, story)
    process.until(lambda: len(decisions.ids()) == len(USERS), "the first decisions")
    process.stop()
    if kind_of(story) in LOSSES:
        leave_in_doubt(gate, broker, story)
    if kind_of(story) == "cluster-trimmed":
        trim_logs(gate, broker, story)


def leave_in_doubt(gate, broker, story):
    relay = broker.relay()
    relay.loses = LOSSES[kind_of(story)]
    send_orders(broker, "doubted", 160)
    process = start(gate, broker, story, relay.address)
    process.until(lambda: relay.losses, "the commit")
    process.kill()
    # Topics can be copied only with no transaction open, and a new producer with its id ends it.
    broker.producer(**{"transactional.id": broker.name("writer")}).init_transactions(DEADLINE_SECONDS)


def trim_logs(gate, broker, story):
    """Within a few minutes, even idle checkpoints outgrow so small a state."""
    logs = [(f"cluster-{log}", task) for log in ("changes", "inbox") for task in (0, 1)]
    process = start(gate, broker, story, interval="20ms")
    while not all(start_of(broker, *log) > 0 for log in logs):
        end = end_of(broker, *logs[0])
        process.until(lambda end=end: end_of(broker, *logs[0]) > end, "a checkpoint", pause=0.05)
    process.stop()


def second_half(gate, broker, story):
    """Odd users get no new row, so their answers come from the state alone."""
    decisions = broker.reader("decisions")
    process = start(gate, broker, story)
    send_orders(broker, "new", 600)
    send_risks(broker, USERS[::2], 400, until=1000)
    rounds = 4 if kind_of(story) in LOSSES else 3
    process.until(lambda: len(set(decisions.ids())) == rounds * len(USERS), "every decision")
    return process.stop().stderr, decisions.all()


def freeze(story):
    with tempfile.TemporaryDirectory() as folder, broker_of(story) as broker, Gate(Path(folder)) as gate:
        first_half(gate, broker, story)
        (story / "topics.json").write_text(json.dumps(copy_topics(broker), indent=1) + "\n")
        if story.name.startswith("node"):
            gate.spawn("state", "backup", "state", story / "state").finish()
    for lock in story.glob("state/*lock*"):
        lock.unlink()


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).resolve())
