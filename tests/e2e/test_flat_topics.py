"""Decisions as Avro on a topic, read by Confluent's own deserializer."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from driver import order, risk, watermark
from flat import TYPES, read_rows, without_nulls
from registry import URL, Registry, proto_file, proto_message, record

AVRO = {"registry.url": URL, "outputs.decisions.format": "avro"}
FAST = ("--state", "state", "--checkpoint-every", "20ms")


@pytest.fixture
def client():
    Registry()
    return SchemaRegistryClient({"url": URL})


def reader_of(broker, client, topic="decisions"):
    deserializer = AvroDeserializer(client, conf={"subject.name.strategy.type": "TOPIC"})
    context = SerializationContext(broker.name(topic), MessageField.VALUE)
    return broker.reader(topic, decode=lambda value: deserializer(value, context))


@pytest.fixture
def topics(broker):
    for topic in ("orders", "risks", "decisions"):
        broker.create(topic)
    broker.send("risks", risk(0, 7), watermark(10**6))
    return broker


def test_rows_come_once_across_kills_and_a_new_column(gate, topics, client):
    more = {"price": "decimal(9,2)", '"to.zip code"': "varchar", "tags": "varchar[]", "paid": "timestamptz"}
    settings = topics.settings() | AVRO | TYPES | {f"sources.orders.types.{n}": t for n, t in more.items()}
    reader = reader_of(topics, client)
    extra = {"price": -1.5, "to": {"zip code": "0\n1"}, "tags": ["a", None], "paid": 60}
    for number in range(4):
        gate.configure(settings | ({"triggers.review.derive.twice": "2 * t"} if number >= 2 else {}))
        topics.send("orders", *(order(f"o-{number}-{n}", 10 * number + 1) | extra for n in range(500)))
        node = gate.start(*FAST, "--chunk-bytes", 2000)
        node.until(
            lambda number=number: any(r["id"].startswith(f"o-{number}") for r in reader.records()), "rows"
        )
        node.kill()
    node = gate.start(*FAST)
    node.until(lambda: len(reader.records()) >= 2000, "every row")
    node.stop()
    rows = {row["id"]: row for row in reader.all()}
    assert len(rows) == len(reader.messages) == 2000
    assert rows["o-3-0"] == {
        "trigger": "review",
        "id": "o-3-0",
        "time": datetime.fromtimestamp(31, UTC),
        "degraded": False,
        **{f"event__{name}": value for name, value in order("o-3-0", 31).items()},
        "event__price": Decimal("-1.50"),
        "event__to": {"zip_code": "0\n1"},
        "event__tags": ["a", None],
        "event__paid": datetime.fromtimestamp(60, UTC),
        "risk__score": 7,
        "status__risk": "found",
        "derived__twice": 62,
    }
    assert {message.key() for message, _ in reader.messages} == {b"ann"}
    assert len(client.get_versions(topics.name("decisions") + "-value")) == 2
    assert "--allow-state-loss" in gate.start("--state", "typo").finish(1).stderr


def test_a_schema_that_the_registry_refuses_stops_the_start(gate, topics, client):
    gate.configure(topics.settings() | AVRO | TYPES)
    gate.replay("--write-live", "--state", "state")
    client.set_compatibility(topics.name("decisions") + "-value", "BACKWARD")
    gate.configure(topics.settings() | AVRO | TYPES | {"sources.risks.types.score": "boolean"})
    assert "A column has changed its type" in gate.start(*FAST).finish(1).stderr
    topics.send("orders", order("a", 1))
    assert json.loads(gate.replay().stdout)["id"] == "a"


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_a_topics_schema_gives_a_run_its_types(gate, topics, kind):
    registry = Registry()
    if kind == "avro":
        write = registry.avro(record("Order", id="string", t="long", user="string", amount="double"))
    else:
        fields = {"id": "string", "t": "int64", "user": "string", "amount": "double"}
        write = registry.protobuf(
            proto_file(proto_message("First", x="bool"), proto_message("Order", **fields)), "Order"
        )
    topics.send("orders", write(order("a", 1) | {"amount": 2}))
    gate.configure(topics.settings() | {"registry.url": URL, "sources.risks.types.score": "bigint"})
    node = gate.start(*FAST, "--out", "out", "--format", "csv")
    (row,) = node.until(lambda: read_rows(gate.folder / "out/decisions.csv"), "a row")
    assert (row["event__amount"], row["event__t"]) == ("2.0", "1")


@pytest.mark.parametrize("kind", ["AVRO", "JSON"])
def test_an_empty_topic_takes_its_types_from_its_subject(gate, topics, client, kind):
    schema = record("Order", id="string", t="long", user="string", amount="double")
    if kind == "JSON":
        fields = {"id": "string", "t": "integer", "user": "string", "amount": ["null", "number"]}
        schema = {"type": "object", "properties": {name: {"type": kinds} for name, kinds in fields.items()}}
    client.register_schema(topics.name("orders") + "-value", Schema(json.dumps(schema), kind))
    gate.configure(topics.settings() | {"registry.url": URL, "sources.risks.types.score": "bigint"})
    path = gate.folder / "out/decisions.csv"
    node = gate.start(*FAST, "--out", "out", "--format", "csv")
    assert "event__amount" in node.until(lambda: path.exists() and path.read_text(), "the header")


def test_a_cluster_writes_the_rows_of_a_backfill(gate, topics, client):
    gate.configure(topics.settings() | AVRO | TYPES | {"kafka.group.id": None})
    topics.send("orders", *(order(f"o-{n}", n + 1, f"u-{n % 7}" if n % 2 else "ann") for n in range(200)))
    reader = reader_of(topics, client)
    nodes = [
        gate.start(
            "--cluster",
            topics.name("flat"),
            "--tasks",
            3,
            "--state",
            f"node-{n}",
            "--checkpoint-every",
            "50ms",
        )
        for n in range(2)
    ]
    nodes[0].until(lambda: len(reader.records()) >= 200, "every row")
    for node in nodes:
        node.stop()
    gate.replay("--out", "out", "--format", "parquet")
    assert without_nulls(reader.all()) == without_nulls(read_rows(gate.folder / "out/decisions.parquet"))
    topics.delete_topics()
