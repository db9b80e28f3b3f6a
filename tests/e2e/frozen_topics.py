#!/usr/bin/env python3
"""The story of a frozen state on Kafka: an earlier version ran its first half, and today's runs the second.

A folder of tests/frozen_topics has the pipeline, a copy of every topic, and a single node's state. The
topics' names start with the folder's. For a new format, copy the last folder's pipeline, rename its topics,
and run: tests/e2e/frozen_topics.py tests/frozen_topics/node-N (or cluster-N)
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

from broker import Broker
from driver import Gate, order, risk, watermark
from topic_copies import copy_topics

USERS = range(8)


@contextlib.contextmanager
def broker_of(story):
    with contextlib.ExitStack() as stack:
        broker = Broker(stack, story.name)
        broker.delete_topics()
        stack.callback(broker.delete_topics)
        yield broker


def start(gate, broker, story):
    shutil.copy(story / "pipeline.toml", gate.folder)
    as_cluster = (
        ("--cluster", broker.name("cluster"), "--tasks", 2) if story.name.startswith("cluster") else ()
    )
    return gate.start("--state", "state", "--checkpoint-every", "250ms", *as_cluster)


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


def second_half(gate, broker, story):
    """Odd users get no new row, so their answers come from the state alone."""
    decisions = broker.reader("decisions")
    process = start(gate, broker, story)
    send_orders(broker, "new", 600)
    send_risks(broker, USERS[::2], 400, until=1000)
    process.until(lambda: len(decisions.ids()) >= 3 * len(USERS), "every decision")
    process.stop()
    return decisions.all()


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
