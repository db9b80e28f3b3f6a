"""The broker of scripts/services as other jobs see it, and a relay that makes the way to it unreliable."""

import contextlib
import fcntl
import json
import select
import socket
import struct
import subprocess
import tempfile
import threading
import uuid
from pathlib import Path

import pytest
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from driver import DEADLINE_SECONDS, ROOT, eventually

HOST, PORT = "127.0.0.1", 19092
CLIENT = {"bootstrap.servers": f"{HOST}:{PORT}", "log_level": 2, "reconnect.backoff.max.ms": 500}
LOCK = Path(tempfile.gettempdir()) / "tidegate-broker.lock"
API_KEYS = {"ListOffsets": 2, "OffsetCommit": 8, "AddOffsetsToTxn": 25, "EndTxn": 26, "AlterClientQuotas": 49}


class Reader:
    """A read_committed consumer of one topic, from its start."""

    def __init__(self, topic, partitions, client=CLIENT, decode=json.loads):
        self.messages = []
        self._decode = decode
        self._consumer = Consumer(
            client
            | {
                "group.id": f"{topic}-reader",
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 20,
            }
        )
        self._consumer.assign([TopicPartition(topic, number, 0) for number in range(partitions)])

    def records(self):
        while batch := self._consumer.consume(10_000, 0):
            self.messages += [(m, self._decode(m.value())) for m in batch if not m.error()]
        return [record for _, record in self.messages]

    def ids(self):
        return sorted(record["id"] for record in self.records())

    def all(self):
        """Every record, once no transaction is open."""
        ends = {
            p.partition: self._consumer.get_watermark_offsets(p, DEADLINE_SECONDS)
            for p in self._consumer.assignment()
        }

        def at_end():
            self.records()
            positions = self._consumer.position(self._consumer.assignment())
            return all(max(p.offset, ends[p.partition][0]) >= ends[p.partition][1] for p in positions)

        eventually(at_end, "the topic's end")
        return self.records()

    def close(self):
        self._consumer.close()


def alter_write_quota(client_id, bytes_per_second):
    """None removes it. The Python client has no call for this, so it is version 0 of the request itself."""

    def text(value):
        return struct.pack(">h", len(value)) + value.encode()

    one = struct.pack(">i", 1)
    header = struct.pack(">hhi", API_KEYS["AlterClientQuotas"], 0, 1) + text("tests")
    entity = one + text("client-id") + text(client_id)
    change = text("producer_byte_rate") + struct.pack(">d?", bytes_per_second or 0, not bytes_per_second)
    request = header + one + entity + one + change + struct.pack(">?", False)
    with socket.create_connection((HOST, PORT)) as connection, connection.makefile("rb") as stream:
        connection.sendall(struct.pack(">i", len(request)) + request)
        reply = stream.read(int.from_bytes(stream.read(4)))
    _, _, entries, error = struct.unpack_from(">iiih", reply)
    assert (entries, error) == (1, 0), reply


class Broker:
    """Gives each test topics of its own: `orders` stands for a name that no other test has."""

    def __init__(self, stack, prefix=None, address=None):
        """`address` names brokers of the test's own, in place of the shared one."""
        self._stack = stack
        self._client = CLIENT | ({"bootstrap.servers": address} if address else {})
        if not address:
            self._share_the_broker()
        self._prefix = prefix or uuid.uuid4().hex[:12]
        self._partitions = {}
        self.admin = AdminClient(self._client)
        self._producer = self.producer()

    def _share_the_broker(self):
        self._lock = self._stack.enter_context(LOCK.open("w"))
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        try:
            socket.create_connection((HOST, PORT)).close()
        except OSError:
            pytest.skip("there is no Kafka broker: run scripts/services start")

    def name(self, topic):
        return f"{self._prefix}-{topic}"

    def producer(self, **settings):
        return Producer(
            self._client | {"enable.idempotence": True, "retry.backoff.ms": 10, "linger.ms": 1} | settings
        )

    def _await_partitions(self, topic, count):
        def ready():
            found = self.admin.list_topics(self.name(topic), DEADLINE_SECONDS).topics[self.name(topic)]
            return len(found.partitions) == count

        self._partitions[topic] = count
        eventually(ready, f"{count} partitions")
        self._producer = self.producer()

    def create(self, topic, partitions=1, config=None):
        wanted = NewTopic(self.name(topic), partitions, config=config or {})
        self.admin.create_topics([wanted])[self.name(topic)].result()
        self._await_partitions(topic, partitions)

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(self.name(topic), partitions)])[self.name(topic)].result()
        self._await_partitions(topic, partitions)

    def delete(self, topic):
        self.admin.delete_topics([self.name(topic)])[self.name(topic)].result()
        eventually(lambda: topic not in self.topics(), "the topic to go")

    def recreate(self, topic, config=None):
        self.admin.delete_topics([self.name(topic)])[self.name(topic)].result()
        self.create(topic, self._partitions[topic], config)

    def topics(self):
        """The number of partitions of each topic of this test, whoever made it."""
        own = self.name("")
        found = self.admin.list_topics(timeout=DEADLINE_SECONDS).topics
        return {name.removeprefix(own): len(found[name].partitions) for name in found if name.startswith(own)}

    def delete_topics(self):
        if own := [self.name(topic) for topic in self.topics()]:
            for deletion in self.admin.delete_topics(own).values():
                deletion.result()

    def delete_before(self, topic, offset):
        for future in self.admin.delete_records([TopicPartition(self.name(topic), 0, offset)]).values():
            future.result()

    def send(self, topic, *records, partition=0, producer=None, **options):
        """Returns once the broker has them. Bytes and None go as they are."""
        producer = self._producer if producer is None else producer
        faults = []
        producer.list_topics(self.name(topic), DEADLINE_SECONDS)
        for record in records:
            value = json.dumps(record) if isinstance(record, dict) else record
            producer.produce(
                self.name(topic),
                value,
                partition=partition,
                on_delivery=lambda e, _: faults.append(e),
                **options,
            )
        assert producer.flush(DEADLINE_SECONDS) == 0
        assert not any(faults)

    def transaction(self):
        producer = self.producer(**{"transactional.id": self.name(uuid.uuid4().hex)})
        producer.list_topics(timeout=DEADLINE_SECONDS)
        producer.init_transactions(DEADLINE_SECONDS)
        producer.begin_transaction()
        return producer

    def reader(self, topic, decode=json.loads):
        return self._stack.enter_context(
            contextlib.closing(Reader(self.name(topic), self._partitions[topic], self._client, decode))
        )

    def kept_values(self, topic):
        """All that a topic has not trimmed, whoever made it."""
        reader = Reader(
            self.name(topic),
            self.topics()[topic],
            self._client | {"auto.offset.reset": "earliest"},
            lambda value: value,
        )
        with contextlib.closing(reader):
            return reader.all()

    def committed(self, topic):
        """The offsets of the group that the pipeline names."""
        wanted = [TopicPartition(self.name(topic), number) for number in range(self._partitions[topic])]

        def offsets():
            # The group's coordinator may not be up yet.
            with contextlib.suppress(KafkaException):
                return [partition.offset for partition in consumer.committed(wanted, DEADLINE_SECONDS)]

        with contextlib.closing(Consumer(self._client | {"group.id": self.name("group")})) as consumer:
            return eventually(offsets, "the group's offsets")

    def commit(self, topic, offset):
        """As a consumer in the group that the pipeline names would."""
        self.committed(topic)
        with contextlib.closing(Consumer(self._client | {"group.id": self.name("group")})) as consumer:
            consumer.commit(offsets=[TopicPartition(self.name(topic), 0, offset)], asynchronous=False)

    def limit_writes(self, client_id, bytes_per_second):
        """Sets a quota for one client id until the test ends."""
        alter_write_quota(client_id, bytes_per_second)
        self._stack.callback(alter_write_quota, client_id, None)

    def relay(self):
        return self._stack.enter_context(contextlib.closing(Relay()))

    @contextlib.contextmanager
    def stopped(self):
        """Waits until no other test uses the broker."""
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        subprocess.run([ROOT / "scripts/services", "stop", "kafka"], check=True)
        try:
            yield
        finally:
            subprocess.run([ROOT / "scripts/services", "start", "kafka"], check=True)
            fcntl.flock(self._lock, fcntl.LOCK_SH)

    def settings(self):
        """Changes to the driver's pipeline that put it on the topics orders, risks and decisions."""
        return {
            "kafka.bootstrap.servers": self._client["bootstrap.servers"],
            "kafka.group.id": self.name("group"),
            "sources.orders.path": None,
            "sources.orders.kafka": self.name("orders"),
            "sources.risks.path": None,
            "sources.risks.kafka": self.name("risks"),
            "outputs.decisions.kafka": self.name("decisions"),
        }


class Relay:
    """Passes connections on to the broker, and has it give the relay's address as its own.

    `loses` may be "commits" or "replies": a connection is then cut before a request to end a transaction
    reaches the broker, or before its reply comes back. After `stop_losing_once`, one commit gets through.
    """

    def __init__(self):
        self.loses = None
        self.losses = 0
        self.offsets_delay = 0  # In seconds. A commit of offsets is dropped if its client hangs up meanwhile.
        self._spared_commits = 0
        self.is_down = False
        self._is_mute = False
        self._last_request = None
        self._sockets = []
        self._listener = socket.create_server((HOST, 0))
        self._port = self._listener.getsockname()[1]
        self.address = f"{HOST}:{self._port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def go_down(self):
        self.is_down = True
        if not self._is_mute:
            self._cut(*self._sockets)

    def go_down_at(self, request, mute=False):
        """Just before the next such request would reach the broker. If `mute`, connections stay open."""
        self._is_mute = mute
        self._last_request = API_KEYS[request]

    def stop_losing_once(self):
        self._spared_commits = 1

    def come_up(self):
        self.is_down = False

    def close(self):
        self.is_down = True
        self._cut(self._listener, *self._sockets)
        for one in (self._listener, *self._sockets):
            one.close()

    @staticmethod
    def _cut(*sockets):
        for one in sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.is_down and not self._is_mute:
                    client.close()
                    continue
                server = socket.create_connection((HOST, PORT))
                self._sockets += [client, server]
                doomed = set()
                for route in ((client, server, self._request), (server, client, self._reply)):
                    route[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=(*route, doomed), daemon=True).start()

    def _pump(self, source, target, change, doomed):
        with contextlib.suppress(OSError), source.makefile("rb") as stream:
            while len(size := stream.read(4)) == 4:
                if (frame := change(stream.read(int.from_bytes(size)), source, doomed)) is None:
                    self.losses += 1
                    break
                if not self.is_down:
                    target.sendall(size + frame)
                elif not self._is_mute:
                    break
        self._cut(source, target)

    def _request(self, frame, client, doomed):
        kind = int.from_bytes(frame[:2])
        if kind == self._last_request:
            self._last_request = None
            self.go_down()
        if kind == API_KEYS["OffsetCommit"] and self.offsets_delay:
            hang_up = select.poll()
            hang_up.register(client, select.POLLRDHUP)
            if hang_up.poll(1000 * self.offsets_delay):
                return None
        if kind == API_KEYS["EndTxn"] and self._spared_commits:
            self._spared_commits -= 1
        elif kind == API_KEYS["EndTxn"]:
            if self.loses == "commits":
                return None
            if self.loses == "replies":
                doomed.add(frame[4:8])
        return frame

    def _reply(self, frame, _, doomed):
        real, own = (HOST.encode() + struct.pack(">i", port) for port in (PORT, self._port))
        return None if frame[:4] in doomed else frame.replace(real, own)
