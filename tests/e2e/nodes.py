"""Nodes of a cluster as real processes, the traffic that they get, and a check of what they decide."""

import contextlib
import json
import random
import re
import socket
import threading
import time
from collections import Counter

from broker import CLIENT, HOST
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec
from driver import DEADLINE_SECONDS, PIPELINE, reserved_port
from listening import ask

START_MS = 1_700_000_000_000
# The least that the broker allows.
SESSION_MS = 6000
PARTITIONS = {"payments": 4, "users": 3, "listings": 2, "decisions": 3, "late": 1, "volumes": 2}


def pipeline(broker):
    """Payments need their buyer, seller and card. No topic is keyed by any of those."""
    settings = dict.fromkeys(PIPELINE) | {
        "kafka.bootstrap.servers": CLIENT["bootstrap.servers"],
        "kafka.session.timeout.ms": SESSION_MS,
        "sources.listings.changelog": "upsert",
        "sources.listings.primary_key": "listing",
        "features.user.source": "users",
        "features.user.key": "user",
        "features.user.values": ["risk"],
        "features.stock.source": "listings",
        "features.stock.key": "seller",
        "features.stock.aggregates.listings": "count()",
        "features.stock.aggregates.worth": "sum(price)",
        "features.card.source": "payments",
        "features.card.key": "card",
        "features.card.window": "5s",
        "features.card.aggregates.spent": "sum(amount)",
        "features.burst.source": "payments",
        "features.burst.key": "card",
        "features.burst.window": "1s",
        "features.burst.aggregates.largest": "max(amount)",
        "features.volume.source": "payments",
        "features.volume.key": "seller",
        "features.volume.tumble": "2s",
        "features.volume.aggregates.payments": "count()",
        "features.volume.publish.kafka": broker.name("volumes"),
        "outputs.decisions.kafka": broker.name("decisions"),
        "outputs.late.kafka": broker.name("late"),
    }
    for source in ("payments", "users", "listings"):
        settings[f"sources.{source}.kafka"] = broker.name(source)
        settings[f"sources.{source}.time"] = "t"
        settings[f"sources.{source}.out_of_order"] = "100ms"
    for trigger, timeout in (("score", "never"), ("hurry", "2s")):
        own = {"source": "payments", "id": "id", "key": "buyer", "timeout": timeout}
        for side in ("buyer", "seller"):
            own |= {f"needs.{side}.feature": "user", f"needs.{side}.key": side}
        own |= {f"needs.{need}.until": "complete" for need in ("stock", "card", "burst", "volume")}
        settings |= {f"triggers.{trigger}.{name}": value for name, value in own.items()}
    return settings | {"triggers.hurry.where.urgent": True, "triggers.hurry.on_backlog": "count"}


def get(address, path):
    """The status and the JSON; no status if nothing answers."""
    try:
        reply = ask(address, path)
    except OSError:
        return None, None
    return reply.status, json.loads(reply.text)


def counters(node):
    """The series of its /metrics that must never fall."""
    reply = ask(node.address, "/metrics")
    assert reply.status == 200, reply.text
    found = re.findall(r"^(\w+_(?:total|bucket|count|sum)(?:{.*})?) (\S+)$", reply.text, re.M)
    return {series: float(value) for series, value in found}


class Cable:
    """Passes connections on to a port. While it is cut it takes them, and nothing gets through."""

    def __init__(self, port):
        self.is_cut = False
        self._port = port
        self._listener = socket.create_server((HOST, 0))
        self._sockets = [self._listener]
        self.address = f"{HOST}:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._end(*self._sockets)

    @staticmethod
    def _end(*sockets):
        for one in sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection((HOST, self._port))
                except OSError:
                    near.close()
                    continue
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, target):
        is_torn = False
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and (self.is_cut or not is_torn):
                is_torn = self.is_cut
                if not is_torn:
                    target.sendall(data)
        self._end(source, target)


class Market:
    """Seeded traffic with disorder and late rows. It flows, in step with the clock, until it is ended."""

    STEP_MS = 20

    def __init__(self, broker):
        self.payments = 0
        self.note = ""
        self._broker = broker
        self._rng = random.Random(9)
        self._by_crc32 = broker.producer()
        self._by_murmur2 = broker.producer(partitioner="murmur2")
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._flow)

    def start(self):
        self._thread.start()

    def close(self):
        self._ending.set()
        if self._thread.is_alive():
            self._thread.join()
        assert self._by_crc32.flush(DEADLINE_SECONDS) == self._by_murmur2.flush(DEADLINE_SECONDS) == 0

    def end(self):
        """Every trigger can be decided after this."""
        self.close()
        self.promise(START_MS + self.STEP_MS * self.payments + 10_000)

    def promise(self, t, sources=("payments", "users", "listings")):
        for source in sources:
            for partition in range(PARTITIONS[source]):
                self._broker.send(source, {"$watermark": t}, partition=partition)

    def _flow(self):
        while not self._ending.wait(self.STEP_MS / 1000):
            self._step(START_MS + self.STEP_MS * self.payments)
            self.payments += 1

    def _step(self, now):
        pick = self._rng.randrange
        buyer, seller, user, owner = (f"u-{pick(60)}" for _ in range(4))
        payment = {"id": self.payments, "buyer": buyer, "seller": seller, "card": pick(30), "note": self.note}
        listing = {"listing": pick(200), "seller": owner, "price": pick(100), "op": "+U" if pick(9) else "-D"}
        for producer, topic, record in (
            (self._by_crc32, "payments", payment | {"amount": pick(500), "urgent": pick(4) == 0}),
            (self._by_murmur2, "users", {"user": user, "risk": pick(1000)}),
            (self._by_murmur2, "listings", listing),
        ):
            stamped = record | {"t": now - pick(100 if pick(40) else 3000)}
            producer.produce(self._broker.name(topic), json.dumps(stamped), key=str(pick(1000)))
            producer.poll(0)


class Node:
    def __init__(self, name, process, address):
        self.name, self.process, self.address = name, process, address
        self.pid = process.popen.pid


class Cluster:
    """Topics, a pipeline, and the nodes that are meant to be running."""

    TASKS = 4

    def __init__(self, gate, broker, stack):
        self.gate, self.broker = gate, broker
        self.name = broker.name("cluster")
        self.nodes = {}
        self.cables = {}
        self._stack = stack
        stack.callback(self._delete_topics)
        for topic, partitions in PARTITIONS.items():
            broker.create(topic, partitions)
        self.configure()
        self.decisions = broker.reader("decisions")
        self.market = stack.enter_context(contextlib.closing(Market(broker)))

    def _delete_topics(self):
        self.gate.__exit__()
        self.broker.delete_topics()

    def configure(self, changes=None):
        self.gate.configure(pipeline(self.broker) | (changes or {}))

    def spawn(self, name, *flags):
        pace = () if "--checkpoint-every" in flags else ("--checkpoint-every", "250ms")
        return self.gate.start("--cluster", self.name, "--name", name, "--state", name, *pace, *flags)

    def start(self, name, *flags, cabled=False):
        if cabled:
            port = self._stack.enter_context(reserved_port())
            self.cables[name] = self._stack.enter_context(contextlib.closing(Cable(port)))
            flags += ("--bind", f"{HOST}:{port}", "--advertise", self.cables[name].address)
        process = self.spawn(name, "--tasks", self.TASKS, "--listen", f"{HOST}:0", *flags)
        card = self.gate.folder / name / "node.json"

        def own_card():
            found = json.loads(card.read_text()) if card.exists() else {}
            return found.get("pid") == process.popen.pid and found

        self.nodes[name] = Node(name, process, process.until(own_card, "its card")["address"])
        return self.nodes[name]

    def until(self, condition, what):
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not (value := condition()):
            is_sound = not any(node.process.ended for node in self.nodes.values())
            if not is_sound or time.monotonic() > deadline:
                logs = "".join(f"\n{node.name}:\n{node.process.stderr}" for node in self.nodes.values())
                raise AssertionError(f"gave up waiting for {what}{logs}")
            time.sleep(0.1)
        return value

    def status(self):
        code, status = get(next(iter(self.nodes.values())).address, "/v1/cluster")
        return status if code == 200 else {"ready": False, "nodes": []}

    def await_shares(self):
        """Until the nodes that are meant to be running have all tasks, each its share."""

        def are_shared():
            status = self.status()
            found = {node["pid"]: node["tasks"] for node in status["nodes"] if node["status"] == "ready"}
            # The nodes tell of a new assignment one by one, so a status can mix it with the old one.
            return (
                status["ready"]
                and found.keys() == {node.pid for node in self.nodes.values()}
                and all(found.values())
                and sorted(task for tasks in found.values() for task in tasks) == list(range(self.TASKS))
                and max(map(len, found.values())) - min(map(len, found.values())) <= 1
            )

        self.until(are_shared, "each node to have its share")

    def await_flow(self):
        """Until every payment so far, and some that are still to come, have been scored."""
        self.await_scores(self.market.payments + 10)

    def await_scores(self, count):
        wanted = {str(number) for number in range(count)}

        def are_scored():
            return wanted <= {d["id"] for d in self.decisions.records() if d["trigger"] == "score"}

        self.until(are_scored, f"{count} payments to be scored")

    def await_trimmed_logs(self):
        def are_trimmed():
            logs = {
                TopicPartition(f"{self.name}-{log}", task): OffsetSpec.earliest()
                for log in ("inbox", "changes")
                for task in range(self.TASKS)
            }
            return all(start.result().offset > 0 for start in self.broker.admin.list_offsets(logs).values())

        self.until(are_trimmed, "every log to be trimmed")

    def verify(self):
        """Ends the traffic, and holds all that was released against a backfill on a single node."""
        self.market.end()
        self.gate.replay("--out", "out")
        expected = {(d["trigger"], d["id"]): d for d in self.gate.records()}
        assert len(expected) > self.market.payments
        self.until(lambda: len(self.decisions.records()) >= len(expected), "every decision")
        volumes = self.broker.reader("volumes")

        def windows(records):
            return Counter(json.dumps(r, sort_keys=True) for r in records if "op" in r)

        closed = windows(self.gate.records("feature-volume"))
        self.until(lambda: windows(volumes.records()).total() >= closed.total(), "every window")
        while self.nodes:
            self.nodes.popitem()[1].process.stop()

        released = self.decisions.all()
        assert Counter((d["trigger"], d["id"]) for d in released) == Counter(expected.keys())
        for decision in released:
            backfilled = expected[decision["trigger"], decision["id"]]
            for field in ("partition", "position", "time", "event"):
                assert decision[field] == backfilled[field]
            for need, answer in decision["features"].items():
                if answer["wait"] == "complete" or decision["trigger"] == "score":
                    assert answer == backfilled["features"][need], (need, decision)
                else:
                    assert decision["degraded"], decision
        assert windows(volumes.all()) == closed

        def places(records):
            return Counter((r["source"], r["partition"], r["position"]) for r in records)

        assert places(self.broker.reader("late").all()) == places(self.gate.records("late"))
        return released
