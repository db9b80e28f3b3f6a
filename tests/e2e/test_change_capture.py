"""Debezium itself on real databases: tidegate's table must equal the database's."""

import contextlib
import json
import time
from collections import Counter
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from broker import CLIENT
from confluent_kafka import Consumer, TopicPartition
from databases import COLUMNS, CUSTOMERS, IDS, Connector, MariaDb, Postgres, Shop
from driver import KEEP, eventually, outcome, whole_lines

LIVE = (*KEEP, "--checkpoint-every", "50ms")
KILLS = 3

# The source is the one in docs/changelogs.md.
PIPELINE = """
[kafka]
bootstrap.servers = "{brokers}"
group.id = "{group}"

[sources.orders]
kafka = "{topic}"
format = "debezium"
primary_key = "id"
table = "{table}"
heartbeat_table = "heartbeat"
out_of_order = "1s"
{more}

[sources.asks]
path = "asks.jsonl"
time = "t"

[features.order]
source = "orders"
key = "id"
publish = {{ path = "published.jsonl" }}

[features.totals]
source = "orders"
key = "customer"
aggregates = {{ orders = "count()", priced = "count(amount)", items = "sum(items)" }}

[triggers.ask]
source = "asks"
id = "name"
timeout = "never"
needs.order = {{}}
needs.totals = {{}}
"""


def exact_lines(data):
    return [json.loads(line, parse_float=Decimal) for line in whole_lines(data).splitlines()]


def as_sent(value):
    """Debezium sends a timestamp as a count, and tidegate gives what was sent."""
    is_time = isinstance(value, datetime)
    return (value - datetime(1970, 1, 1)) // timedelta(microseconds=1) if is_time else value


class Moment:
    """The database at an instant when nobody writes, and questions to tidegate about that instant."""

    def __init__(self, shop):
        self.rows = {
            row[0]: dict(zip(COLUMNS, map(as_sent, row), strict=True))
            for row in shop.execute("SELECT * FROM orders")
        }
        query = "SELECT count(*), count(amount), coalesce(sum(items), 0) FROM orders WHERE customer = %s"
        self.totals = {
            name: dict(zip(("orders", "priced", "items"), shop.execute(query, name)[0], strict=True))
            for name in CUSTOMERS
        }
        t = time.time_ns() // 1000
        self.asks = [
            {"name": f"{t}/{key}", "t": t, "id": key, "customer": CUSTOMERS[key % len(CUSTOMERS)]} for key in IDS
        ]

    def assert_answered_by(self, decisions):
        by_name = {decision["id"]: decision for decision in decisions}
        for ask in self.asks:
            decision, row = by_name[ask["name"]], self.rows.get(ask["id"])
            assert outcome(decision, "order") == ("found" if row else "missing", "complete", row), ask
            assert outcome(decision, "totals") == ("found", "complete", self.totals[ask["customer"]]), ask


class Capture:
    """A shop whose snapshot has been taken while it was written to, and a pipeline on its topic."""

    def __init__(self, gate, broker, stack, kind, has_schemas):
        self.gate, self._broker, self._moments = gate, broker, []
        self.shop = Shop(kind, stack, seed=f"{kind.service}-{has_schemas}")
        partitions, topic = 1 if has_schemas else 3, broker.name("changes")
        broker.create("changes", partitions)
        # Messages are partitioned by key, and every partition needs a heartbeat.
        for key in range(1 if partitions == 1 else 12):
            self.shop.execute("INSERT INTO heartbeat VALUES (%s, 0)", key)

        more = ['revision = "source.lsn"'] if kind is Postgres else []
        settings = {}
        if not has_schemas:
            more.append("decimals = { amount = 2 }")
            for part in ("key", "value"):
                settings[f"{part}.converter"] = "org.apache.kafka.connect.json.JsonConverter"
                settings[f"{part}.converter.schemas.enable"] = False
        names = {"brokers": CLIENT["bootstrap.servers"], "group": broker.name("group"), "topic": topic}
        pipeline = PIPELINE.format(table=self.shop.server.table, more="\n".join(more), **names)
        (gate.folder / "pipeline.toml").write_text(pipeline)
        gate.append("asks.jsonl")

        self._seen = Counter()
        self._consumer = stack.enter_context(contextlib.closing(Consumer(CLIENT | {"group.id": topic})))
        self._consumer.assign([TopicPartition(topic, number, 0) for number in range(partitions)])
        self._connector = Connector(self.shop, topic, stack, settings)
        eventually(lambda: self._write_and(lambda: self.seen()["u"]), "the snapshot's end")

    def _write_and(self, condition):
        self._connector.assert_has_not_failed()
        self.shop.write(2)
        return condition()

    def seen(self):
        """How many messages of each kind the topic has had about orders."""
        for message in self._consumer.consume(100_000, 0):
            if message.value() is None:
                self._seen["tombstone"] += 1
                continue
            value = json.loads(message.value())
            change = value.get("payload", value)
            if change["source"]["table"] == "orders":
                self._seen[change["op"]] += 1
                self._seen["toast"] += b"__debezium_unavailable_value" in message.value()
                self._seen["new key"] += "__debezium.oldkey" in dict(message.headers() or [])
        return +self._seen

    def write_until_a_checkpoint(self):
        """Offsets are committed once a checkpoint has them."""
        before = self._broker.committed("changes")
        self.gate.until(
            lambda: self._write_and(lambda: self._broker.committed("changes") != before), "a checkpoint"
        )

    def ask_about_now(self):
        self._moments.append(Moment(self.shop))
        self.gate.append("asks.jsonl", *self._moments[-1].asks)

        def is_answered():
            self._connector.assert_has_not_failed()
            self.shop.beat()
            return self.gate.written().count(b"\n") >= len(self._moments) * len(IDS)

        self.gate.processes[-1].until(is_answered, "the answers", pause=0.1)

    def assert_equals_the_database(self, folder):
        def lines(output):
            return exact_lines((self.gate.folder / folder / f"{output}.jsonl").read_bytes())

        assert lines("rejects") == []
        assert len(lines("decisions")) == len(self._moments) * len(IDS)
        for moment in self._moments:
            moment.assert_answered_by(lines("decisions"))
        table = {}
        for change in lines("feature-order"):
            if "op" not in change:
                continue
            key = int(change["key"])
            assert (key in table) == (change["op"] != "+I"), change
            table[key] = change["values"]
            if change["op"] == "-D":
                del table[key]
        assert table == self._moments[-1].rows


@pytest.fixture
def capture(gate, broker):
    with contextlib.ExitStack() as stack:
        yield lambda kind, has_schemas=True: Capture(gate, broker, stack, kind, has_schemas)


@pytest.mark.parametrize("has_schemas", [True, False], ids=["defaults", "no-schemas-in-three-partitions"])
@pytest.mark.parametrize("kind", [Postgres, MariaDb])
def test_the_table_equals_the_databases_across_kills_and_in_a_replay(gate, capture, kind, has_schemas):
    captured = capture(kind, has_schemas)
    process = gate.start(*LIVE)
    captured.ask_about_now()
    for _ in range(KILLS):
        captured.write_until_a_checkpoint()
        captured.shop.write(20)
        assert process.kill()
        captured.shop.write(20)
        process = gate.start(*LIVE)
        captured.ask_about_now()
    process.stop()
    captured.assert_equals_the_database("out")

    gate.replay("--out", "replayed")
    captured.assert_equals_the_database("replayed")

    kinds = {"r", "c", "u", "d", "tombstone", "new key"} | ({"toast"} if kind is Postgres else set())
    eventually(lambda: captured.seen().keys() == kinds, f"messages of the kinds {kinds}")
