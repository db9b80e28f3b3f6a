"""A pipeline's life in production, on real Kafka: on one node, and on three."""

import json
import random
import threading
import time
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from broker import CLIENT
from listening import Node, ask
from nodes import SESSION_MS

DAY_MS = 86_400_000
GONE = "card-to-forget"
CARDS = [GONE, *(f"card-{number}" for number in range(9))]
FIRST = """
[kafka]
bootstrap.servers = "{brokers}"
session.timeout.ms = {session}

[sources.purchases]
kafka = "{purchases}"
time = "t"
out_of_order = "1h"
max_delay = "1s"
history = {{ path = "export/*.parquet", until = {until} }}

[features.month]
source = "purchases"
key = "card"
window = "30d"
aggregates = {{ payments = "count()", spent = "sum(amount)" }}

[features.shop]
source = "purchases"
key = "shop"
window = "30d"
aggregates = {{ cards = "distinct(card)" }}

[outputs]
decisions = {{ kafka = "{decisions}" }}
version = true

[triggers.score]
source = "purchases"
id = "id"
start = {start}
timeout = "never"
otherwise = "allow"
needs.month = {{ upto = "self" }}
needs.shop = {{ upto = "self" }}
"""
FIRST_RULE = 'rules = [{ name = "large", when = "amount > 90", then = "review" }]\n'
SECOND_RULE = """needs.usual = { upto = "previous" }
rules = [{ name = "unusual", when = "amount > $usual.amount + 30", then = "review" }]

[features.usual]
source = "purchases"
key = "shop"
where = "amount > 5"
window = "20d"
aggregates = { amount = "avg(amount)" }
"""


def now():
    return time.time_ns() // 10**6


class Shop:
    """Seeded purchases: an export of 30 days, a topic that has lost its start, and then live traffic."""

    def __init__(self, gate, broker):
        self.broker, self.rng, self.sent, self.start = broker, random.Random(4), 0, now()
        self.until = self.start - 3 * DAY_MS
        old = [self.purchase(f"old-{n}", self.start - 30 * DAY_MS + n * (DAY_MS // 20)) for n in range(600)]
        broker.create("purchases", 3)
        for partition in range(3):
            recent = [one for one in old[partition::3] if one["t"] > self.start - 7 * DAY_MS]
            broker.send("purchases", *recent, partition=partition)
        broker.delete_before("purchases", 5)
        exported = [one for one in old if one["t"] < self.until]
        self.rng.shuffle(exported)
        (gate.folder / "export").mkdir()
        for part in range(2):
            pq.write_table(pa.Table.from_pylist(exported[part::2]), gate.folder / f"export/{part}.parquet")
        self._ending = threading.Event()

    def purchase(self, name, t, cards=CARDS):
        pick = self.rng.randrange
        return {"id": name, "t": t, "card": self.rng.choice(cards), "shop": pick(4), "amount": pick(100)}

    def send(self, **how):
        self.broker.send("purchases", self.purchase(str(self.sent), now(), **how), partition=self.sent % 3)
        self.sent += 1

    def __enter__(self):
        def flow():
            while not self._ending.wait(0.01):
                self.send()

        self._thread = threading.Thread(target=flow)
        self._thread.start()

    def __exit__(self, *_):
        self._ending.set()
        self._thread.join()


class OneNode:
    def __init__(self, cluster):
        self.gate = cluster.gate
        self.start()

    def start(self):
        self.node = Node(self.gate, "--state", "a", "--checkpoint-every", "100ms", out=None)
        self.address, self.until = self.node.address, self.node.until

    def change_with_a_kill(self):
        self.node.process.stop()
        flags = ("--state", "a", "--chunk-bytes", 256, "--checkpoint-every", "1ms")
        process = self.gate.start(*flags)
        process.until(lambda: "rebuilt" in process.stderr, "the rebuild", pause=0.0005)
        assert process.kill()
        self.start()

    def stop(self):
        self.node.process.stop()


class ThreeNodes:
    def __init__(self, cluster):
        self.cluster, self.until = cluster, cluster.until
        self.address = [cluster.start(name) for name in "abc"][-1].address
        cluster.await_shares()

    def change_with_a_kill(self):
        cluster = self.cluster
        applying = cluster.gate.spawn("cluster", "apply", "pipeline.toml", "--connect", self.address)
        victim = cluster.nodes["b"].process
        victim.until(lambda: "as it was applied" in victim.stderr, "the change", pause=0.0005)
        assert cluster.nodes.pop("b").process.kill()
        cluster.start("b")
        applying.finish()
        cluster.await_shares()

    def stop(self):
        while self.cluster.nodes:
            self.cluster.nodes.popitem()[1].process.stop()


@pytest.mark.parametrize("deployment", [OneNode, ThreeNodes])
def test_from_history_through_a_change_to_an_erasure(gate, cluster, deployment):
    broker, decisions = cluster.broker, cluster.decisions
    shop = Shop(gate, broker)
    topics = {topic: broker.name(topic) for topic in ("purchases", "decisions")}
    times = {"until": shop.until, "start": shop.start, "session": SESSION_MS}
    first = FIRST.format(brokers=CLIENT["bootstrap.servers"], **topics, **times)
    versions = [first + FIRST_RULE, first + SECOND_RULE]
    (gate.folder / "pipeline.toml").write_text(versions[0])
    running = deployment(cluster)

    def await_decisions(more=0):
        wanted = {str(number) for number in range(shop.sent + more)}
        running.until(lambda: wanted <= set(decisions.ids()), f"{len(wanted)} decisions")

    # At night, one purchase comes, and no heartbeat.
    shop.send()
    await_decisions()
    (lonely,) = decisions.records()
    assert {(answer["status"], answer["wait"]) for answer in lonely["features"].values()} == {
        ("found", "complete")
    }
    assert lonely["features"]["month"]["values"]["payments"] > 30

    with shop:
        await_decisions(20)
        (gate.folder / "pipeline.toml").write_text(versions[1])
        running.change_with_a_kill()
        await_decisions(50)
    await_decisions()
    before_erasure = shop.sent

    def try_card():
        event = json.dumps({"id": "asked", "t": now(), "card": GONE, "shop": 0, "amount": 1})
        reply = ask(running.address, "/v1/triggers/score?wait=30s", "POST", body=event)
        return json.loads(reply.text)["features"]

    asked = try_card()
    assert asked["month"]["values"]["payments"] > 30 and asked["month"]["wait"] == "complete"
    gate.spawn("erase", f"card={GONE}", "--connect", running.address).finish()
    assert try_card()["month"]["values"] == {"payments": 1, "spent": 1}
    shop.send(cards=CARDS[1:])
    await_decisions()
    states = [path for name in "abc" for path in (gate.folder / name).rglob("*") if path.is_file()]
    assert [path for path in states if b"card-1" in path.read_bytes()]
    assert [path for path in states if GONE.encode() in path.read_bytes()] == []
    running.stop()
    for log in ("changes", "inbox") if deployment is ThreeNodes else ():
        kept = broker.kept_values(f"cluster-{log}")
        assert kept and not any(GONE.encode() in value for value in kept)

    released = decisions.all()
    assert Counter(d["id"] for d in released) == Counter(str(number) for number in range(shop.sent))
    # A backfill also reads the state, in case this machine has been too busy to keep the promise.
    state = "a" if deployment is OneNode else "."
    backfills = {}
    for text in versions:
        (gate.folder / "pipeline.toml").write_text(text)
        gate.replay("--as-run", state, "--out", "out")
        backfills |= {(d["version"], d["id"]): d for d in gate.records()}
    assert len({d["version"] for d in released}) == 2
    for decision in released:
        backfilled = backfills[decision["version"], decision["id"]]
        if int(decision["id"]) < before_erasure:
            assert decision | {"waited_ms": 0} == backfilled | {"waited_ms": 0}
        else:
            assert decision["features"]["shop"]["values"]["cards"] == len(CARDS) - 1
