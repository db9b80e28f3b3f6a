"""Debezium itself on real databases: tidegate's table must equal the database's."""

import contextlib
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import cycle

import pytest
from broker import CLIENT
from confluent_kafka import Consumer, TopicPartition
from databases import COLUMNS, CUSTOMERS, IDS, Connector, MariaDb, Postgres, Shop, execute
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
        self.time = time.time_ns() // 1000
        self.asks = [
            {"name": f"{self.time}/{key}", "t": self.time, "id": key, "customer": customer}
            for key, customer in zip(IDS, cycle(CUSTOMERS))
        ]

    def assert_answered_by(self, decisions):
        by_name = {decision["id"]: decision for decision in decisions}
        for ask in self.asks:
            decision, row = by_name[ask["name"]], self.rows.get(ask["id"])
            assert outcome(decision, "order") == ("found" if row else "missing", "complete", row), ask
            assert outcome(decision, "totals") == ("found", "complete", self.totals[ask["customer"]]), ask


class Capture:
    """A shop, Debezium on it, and a pipeline on its topic."""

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
        self._connect = lambda: Connector(self.shop, topic, stack, settings)

    def take_snapshot(self, meanwhile=lambda: None):
        self._connector = self._connect()

        def has_ended():
            self._connector.assert_has_not_failed()
            meanwhile()
            return self.seen()["snapshot's end"]

        eventually(has_ended, "the snapshot's end")

    def seen(self):
        """How many messages of each kind the topic has had about orders."""
        for message in self._consumer.consume(100_000, 0):
            if message.value() is None:
                self._seen["tombstone"] += 1
                continue
            value = json.loads(message.value())
            change = value.get("payload", value)
            self._seen["snapshot's end"] += change["source"]["snapshot"] == "last"
            if change["source"]["table"] == "orders":
                self._seen[change["op"]] += 1
                self._seen["toast"] += b"__debezium_unavailable_value" in message.value()
                self._seen["new key"] += "__debezium.oldkey" in dict(message.headers() or [])
        return +self._seen

    def write_until_a_checkpoint(self):
        """Offsets are committed once a checkpoint has them."""
        before = self._broker.committed("changes")

        def has_moved():
            self.shop.write(2)
            return self._broker.committed("changes") != before

        self.gate.until(has_moved, "a checkpoint")

    def ask_about_now(self):
        moment = Moment(self.shop)
        self._moments.append(moment)
        self.gate.append("asks.jsonl", *moment.asks)

        def is_published():
            marks = [line["$watermark"] for line in self.gate.records("feature-order") if "op" not in line]
            return marks and as_sent(datetime.fromisoformat(marks[-1].removesuffix("Z"))) > moment.time

        def is_answered():
            self._connector.assert_has_not_failed()
            self.shop.beat()
            return self.gate.written().count(b"\n") >= len(self._moments) * len(IDS) and is_published()

        self.gate.processes[-1].until(is_answered, "the answers", pause=0.1)

    def assert_equals_the_database(self, folder):
        def lines(output):
            return exact_lines((self.gate.folder / folder / f"{output}.jsonl").read_bytes())

        decisions = lines("decisions")
        assert lines("rejects") == []
        assert len(decisions) == len(self._moments) * len(IDS)
        for moment in self._moments:
            moment.assert_answered_by(decisions)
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
    captured.take_snapshot(meanwhile=lambda: captured.shop.write(2))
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
    eventually(lambda: captured.seen().keys() >= kinds, f"messages of the kinds {kinds}")


def test_postgres_numbers_changes_in_another_order_than_it_commits_them(gate, capture):
    captured = capture(Postgres)
    shop = captured.shop
    keys = iter(IDS[2::2])

    def begin_deleting(key):
        connection = shop.connect()
        execute(connection, "BEGIN")
        execute(connection, "DELETE FROM orders WHERE id = %s", key)
        return connection

    def is_waited_for(connection):
        query = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
        return shop.execute(query, connection.info.backend_pid)

    # The snapshot waits for the transactions that it finds open, but not for all that begin meanwhile. One is
    # open at all times, so the last is not in the snapshot, and yet its change has a lower `lsn`.
    deleter = begin_deleting(next(keys))

    def hand_over():
        nonlocal deleter
        if is_waited_for(deleter):
            earlier, deleter = deleter, begin_deleting(next(keys))
            execute(earlier, "COMMIT")
            earlier.close()

    captured.take_snapshot(meanwhile=hand_over)
    execute(deleter, "COMMIT")

    # An insert is logged before it waits for its key, so its `lsn` is below that of the delete before it.
    key = IDS[0]
    execute(deleter, "BEGIN")
    execute(deleter, "UPDATE orders SET items = 1 WHERE id = %s", key)
    with ThreadPoolExecutor() as threads, contextlib.closing(deleter):
        insert = threads.submit(execute, shop.connect(), "INSERT INTO orders (id) VALUES (%s)", key)
        eventually(lambda: is_waited_for(deleter), "the insert to wait")
        execute(deleter, "DELETE FROM orders WHERE id = %s", key)
        execute(deleter, "COMMIT")
        insert.result()

    gate.start(*LIVE)
    captured.ask_about_now()
    gate.processes[-1].stop()
    captured.assert_equals_the_database("out")


def test_mariadb_dates_a_change_long_before_its_commit(gate, capture):
    captured = capture(MariaDb)
    captured.take_snapshot()
    process = gate.start(*LIVE)
    slow = captured.shop.connect()
    execute(slow, "BEGIN")
    execute(slow, "UPDATE orders SET items = 1000 WHERE id = 0")
    execute(slow, "UPDATE orders SET id = 3 WHERE id = 2")
    execute(slow, "DELETE FROM orders WHERE id = 4")
    # The watermark has passed those statements once this is answered.
    captured.ask_about_now()
    execute(slow, "COMMIT")
    captured.ask_about_now()
    process.stop()
    gate.replay("--out", "replayed")
    captured.assert_equals_the_database("out")
    captured.assert_equals_the_database("replayed")
    assert {line["event"]["id"] for line in gate.records("late")} == {0, 2, 3, 4}


@pytest.mark.parametrize("kind", [Postgres, MariaDb])
def test_columns_of_dates_times_and_json_are_keys_by_what_they_mean(gate, capture, kind):
    captured = capture(kind)
    captured.take_snapshot()
    # The columns come after the snapshot, so the schema changes within the topic.
    captured.shop.execute("ALTER TABLE orders ADD due date, ADD slot time(3), ADD profile json")
    captured.shop.execute(
        "INSERT INTO orders (id, placed_at, due, slot, profile)"
        " VALUES (1, '2026-03-02 10:00:00.250', '2026-03-09', '08:30:00.500', '{\"tier\": \"gold\"}')"
    )
    eventually(lambda: captured.seen()["c"], "the insert")
    keys = {"placed_at": "2026-03-02T10:00:00.250Z", "due": "2026-03-09", "slot": "08:30:00.500"}
    keys["profile.tier"] = "gold"
    with (gate.folder / "pipeline.toml").open("a") as pipeline:
        for number in range(len(keys)):
            print(f'needs.by_{number}.key = "key_{number}"', file=pipeline)
        for number, column in enumerate(keys):
            print(
                f'[features.by_{number}]\nsource = "orders"\nkey = "{column}"\nvalues = ["id"]', file=pipeline
            )
    ask = {"name": "a", "t": time.time_ns(), "id": 1, "customer": "ann"}
    gate.append("asks.jsonl", ask | {f"key_{number}": key for number, key in enumerate(keys.values())})
    gate.replay("--out", "out")
    [decision] = gate.records()
    found = {column: outcome(decision, f"by_{number}") for number, column in enumerate(keys)}
    assert found == dict.fromkeys(keys, ("found", "complete", {"id": 1}))
