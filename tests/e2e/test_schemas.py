"""Topics in Avro, Protobuf and JSON Schema: a real registry, and messages from Confluent's serializers."""

import base64
import datetime as dt
import io
import json
import random
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from driver import KEEP, MISSING, complete, memory_limit, order, outcome, risk, unless_sanitized, watermark
from google.protobuf import duration_pb2, struct_pb2, timestamp_pb2, wrappers_pb2
from google.type import date_pb2
from registry import URL, Gateway, Registry, framed, proto_class, proto_file, proto_message, record

SECOND = 1_700_000_000
ORDER = record("Order", id="string", t="long", user="string")
RISK = record("Risk", t="long", user="string", score="double")
ORDER_PROTO = proto_message("Order", id="string", t="int64", user="string")


@pytest.fixture(scope="module")
def registry():
    return Registry()


@pytest.fixture
def configure(gate, broker):
    broker.create("orders")
    broker.create("risks")

    def with_changes(changes=None):
        own = {"outputs.decisions.kafka": None, "registry.url": URL}
        gate.configure(broker.settings() | own | (changes or {}))

    with_changes()
    return with_changes


def in_order(decisions):
    return sorted(decisions, key=lambda decision: (decision["partition"], decision["position"]))


def replayed(gate):
    gate.replay("--out", "out")
    return in_order(json.loads(line, parse_float=Decimal) for line in gate.written().splitlines())


def assert_rejects(gate, *causes):
    reasons = gate.reasons()
    assert len(reasons) == len(causes), reasons
    assert all(cause in reason for cause, reason in zip(causes, reasons, strict=True)), reasons


def serializers(registry, kind):
    """For orders, for risks without their user, and for the key that has that."""
    if kind == "json":
        return [json.dumps] * 3
    if kind == "json-schema":
        return [registry.json()] * 3
    if kind == "avro":
        schemas = ORDER, record("Risk", t="long", score="double"), record("Key", user="string")
        return [registry.avro(schema) for schema in schemas]
    messages = (
        ORDER_PROTO,
        proto_message("Risk", t="int64", score="double"),
        proto_message("Key", user="string"),
    )
    file = proto_file(*messages)
    return [registry.protobuf(file, name) for name in ("Order", "Risk", "Key")]


class Shop:
    """The same seeded records in topics of each format. Risks are a keyed table with deletes."""

    KINDS = ("json", "json-schema", "avro", "protobuf")
    COUNT = 200

    def __init__(self, gate, broker, registry):
        self._broker = broker
        self._serializers = {kind: serializers(registry, kind) for kind in self.KINDS}
        settings = {
            "registry.url": URL,
            "kafka.bootstrap.servers": broker.settings()["kafka.bootstrap.servers"],
        }
        settings["outputs.decisions.kafka"] = broker.name("decisions")
        broker.create("decisions")
        for kind in self.KINDS:
            for name in (f"orders-{kind}", f"risks-{kind}"):
                broker.create(name, 2)
                source = {"kafka": broker.name(name), "time": "t", "out_of_order": "0s"}
                source |= {"changelog": "upsert", "primary_key": "user"} if name.startswith("risks") else {}
                settings |= {f"sources.{name}.{setting}": value for setting, value in source.items()}
            feature = {"source": f"risks-{kind}", "key": "user", "values": ["score"]}
            trigger = {"source": f"orders-{kind}", "id": "id", "key": "user", "timeout": "never"}
            settings |= {f"features.{kind}.{setting}": value for setting, value in feature.items()}
            settings |= {f"triggers.{kind}.{setting}": value for setting, value in trigger.items()}
            settings[f"triggers.{kind}.needs.risk.feature"] = kind
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        (gate.folder / "pipeline.toml").write_text("".join(lines))
        self._rng = random.Random(3)
        self._table = {}
        self.expected = {}

    def send(self, half):
        """The last orders of the first half stay held."""
        producer = self._broker.producer()
        for number in range(half * self.COUNT // 2, (half + 1) * self.COUNT // 2):
            t, (user, buyer) = SECOND + number, (self._rng.randrange(9) for _ in range(2))
            score = self._table[user] = self._rng.choice([None, 0, 0.25, 7, -1e-7])
            event = order(f"o-{number}", t, f"ü-{buyer}")
            found = self._table.get(buyer)
            self.expected[event["id"]] = event, MISSING if found is None else complete(found)
            for kind, (of_order, of_risk, of_key) in self._serializers.items():
                value = None if score is None else of_risk({"t": t, "score": score})
                key = of_key({"user": f"ü-{user}"})
                producer.produce(self._broker.name(f"risks-{kind}"), value, key, user % 2, timestamp=t * 1000)
                producer.produce(self._broker.name(f"orders-{kind}"), of_order(event), partition=number % 2)
        assert producer.flush(60) == 0
        for kind in self.KINDS if half else ():
            for partition in (0, 1):
                self._broker.send(f"risks-{kind}", watermark(t + 1), partition=partition)

    def verify(self, decisions):
        by_kind = [
            in_order(d | {"trigger": "", "waited_ms": 0} for d in decisions if d["trigger"] == kind)
            for kind in self.KINDS
        ]
        assert len(by_kind[0]) == self.COUNT
        assert {d["id"]: (d["event"], outcome(d)) for d in by_kind[0]} == self.expected
        assert by_kind == [by_kind[0]] * len(self.KINDS)


@pytest.mark.parametrize("mode", ["replay", "run", "cluster"])
def test_every_format_gives_the_same_decisions(gate, broker, registry, mode):
    shop = Shop(gate, broker, registry)
    shop.send(0)
    if mode == "replay":
        shop.send(1)
        gate.replay("--out", "out")
        return shop.verify(gate.records())
    decisions = broker.reader("decisions")
    names = ["a", "b"] if mode == "cluster" else ["a"]

    def start(name):
        member = (
            "--cluster",
            broker.name("cluster"),
            "--name",
            name,
            "--tasks",
            2,
            "--listen",
            "127.0.0.1:0",
        )
        return gate.start("--state", name, "--checkpoint-every", "100ms", *(member if len(names) > 1 else ()))

    processes = [start(name) for name in names]
    gate.until(lambda: {d["trigger"] for d in decisions.records()} == set(Shop.KINDS), "the first decisions")
    if mode == "run":
        processes.pop().kill()
        processes.append(start("a"))
    shop.send(1)
    gate.until(lambda: len(decisions.records()) >= len(Shop.KINDS) * Shop.COUNT, "every decision")
    for process in processes:
        process.stop()
    shop.verify(decisions.all())


def test_one_topic_may_hold_several_versions_and_types(gate, broker, registry, configure):
    wider = record("Risk", note="string", score="long", user="string", t="long", extra=["null", "int"])
    either = [record("Other", x="int"), RISK]
    in_protobuf = proto_file(proto_message("Risk", user="string", score="sint32", t="fixed64"))
    writers = [
        registry.avro(RISK),
        registry.avro(wider),
        registry.protobuf(in_protobuf, "Risk"),
        json.dumps,
        registry.json(),
        registry.avro(either),
    ] * 2
    extra = {1: {"note": "", "extra": 1}}
    broker.send("risks", *(write(risk(t, t) | extra.get(t % 6, {})) for t, write in enumerate(writers)))
    broker.send("risks", registry.avro(record("Risk", t="long", user="string"))({"t": 12, "user": "ann"}))
    broker.send("orders", *(order(str(t), t) for t in range(13)))
    assert [outcome(d) for d in replayed(gate)] == [*map(complete, range(12)), complete(None)]
    assert_rejects(gate)


def test_runs_of_one_schema_may_alternate(gate, broker, registry, configure):
    reordered = record("Risk", score="long", user="string", t="long")
    writers = [
        write for write in (registry.avro(RISK), registry.avro(reordered), json.dumps) for _ in range(3)
    ] * 2
    broker.send("risks", *(write(risk(t, t)) for t, write in enumerate(writers)))
    broker.send("orders", *(order(str(t), t) for t in range(len(writers))))
    assert [outcome(d) for d in replayed(gate)] == [*map(complete, range(len(writers)))]
    assert_rejects(gate)


def test_schemas_may_refer_to_others(gate, broker, registry, configure):
    money = record("Money", cents="long") | {"namespace": "bank"}
    _, to_money = registry.register(json.dumps(money), "AVRO", name="bank.Money")
    line = record("Line", price="bank.Money")
    _, to_line = registry.register(json.dumps(line), "AVRO", [to_money], "Line")
    in_avro = registry.avro(record("Order", id="string", t="long", user="string", line="Line"), [to_line])

    inner = proto_file(proto_message("Money", cents="int64"))
    middle = proto_file(proto_message("Line", price=".shop.Money"), imports=[inner])
    nested = proto_message("Order", id="string", t="int64", user="string", line=".shop.Line")
    holder = proto_message("Second", f"nested_type {proto_message('Unused')} nested_type {nested}")
    in_protobuf = registry.protobuf(
        proto_file(proto_message("First"), holder, imports=[middle]), "Second.Order"
    )

    # Java's clients register the text, not a descriptor.
    _, to_text = registry.register(
        'syntax = "proto3"; message Money { int64 cents = 1; }', "PROTOBUF", name="m.proto"
    )
    text = """syntax = "proto3"; import "m.proto";
        message Order { string id = 1; int64 t = 2; string user = 3; Line line = 4; }
        message Line { Money price = 1; }"""
    text_id, _ = registry.register(text, "PROTOBUF", [to_text])

    event = order("a", 1) | {"line": {"price": {"cents": 5}}}
    indexed = in_protobuf(event)
    assert indexed[5:8] == b"\4\2\2"
    broker.send("orders", in_avro(event), indexed, framed(text_id, b"\0" + indexed[8:]))
    assert [d["event"] for d in replayed(gate)] == [event] * 3


def test_protobufs_types_arrive_as_what_they_mean(gate, broker, registry, configure):
    entry = proto_message("CountsEntry", "options { map_entry: true }", key="int32", value="string")
    inner = f"""nested_type {entry} oneof_decl {{ name: "choice" }}
        enum_type {{ name: "Colour" value {{ name: "RED" number: 0 }} value {{ name: "BLUE" number: 1 }} }}"""
    meta = struct_pb2.Struct()
    meta.update({"a": [1.5, None, "x", {"b": True}]})
    cases = {
        "id": ("string", "a", "a"),
        "t": (
            ".google.protobuf.Timestamp",
            {"seconds": SECOND, "nanos": 5000},
            "2023-11-14T22:13:20.000005Z",
        ),
        "user": (".google.protobuf.StringValue", {"value": "ann"}, "ann"),
        "zero": (".google.protobuf.Int64Value", {}, 0),
        "unset": (".google.protobuf.Int64Value", None, None),
        "default": ("double", None, 0),
        "negative": ("int32", -5, -5),
        "huge": ("uint64", 2**64 - 1, 2**64 - 1),
        "single": ("float", 0.1, Decimal("0.1")),
        "flag": ("bool", True, True),
        "raw": ("bytes", b"\0\xff", "AP8="),
        "colour": (".shop.All.Colour", 1, "BLUE"),
        "newer": (".shop.All.Colour", 9, 9),
        "packed": ("sint64 label: LABEL_REPEATED", [-1, 2], [-1, 2]),
        "texts": ("string label: LABEL_REPEATED", ["\n", ""], ["\n", ""]),
        "counts": (".shop.All.CountsEntry label: LABEL_REPEATED", {0: ""}, {"0": ""}),
        "this": ("int32 oneof_index: 0", None, None),
        "that": ("int32 oneof_index: 0", 0, 0),
        "span": (".google.protobuf.Duration", {"seconds": 1, "nanos": 500_000_000}, Decimal("1.5")),
        "meta": (".google.protobuf.Struct", meta, {"a": [Decimal("1.5"), None, "x", {"b": True}]}),
        "day": (".google.type.Date", {"year": 2026, "month": 1, "day": 2}, "2026-01-02"),
        "price": (".confluent.type.Decimal", {"value": b"\xff\x00", "scale": 2}, Decimal("-2.56")),
    }
    modules = timestamp_pb2, wrappers_pb2, duration_pb2, struct_pb2, date_pb2, decimal_pb2
    message = proto_message("All", inner, **{name: case[0] for name, case in cases.items()})
    write = registry.protobuf(proto_file(message, imports=[module.DESCRIPTOR for module in modules]), "All")
    written = {name: case[1] for name, case in cases.items()} | {"meta": dict(meta.items())}
    # Messages in a row are merged: the last of a oneof wins, and an unknown field is passed over.
    earlier = write({"id": "replaced", "this": 3, "packed": [7]}) + b"\xf8\x07\x01"
    broker.send("orders", write(written), earlier + write(written)[6:])
    expected = {name: case[2] for name, case in cases.items()}
    assert [d["event"] for d in replayed(gate)] == [expected, expected | {"packed": [7, -1, 2]}]


def test_a_damaged_message_is_one_reject(gate, broker, registry, configure):
    avro = registry.avro(ORDER)(order("a", 1))
    protobuf = registry.protobuf(proto_file(ORDER_PROTO), "Order")(order("b", 1))
    damaged = {
        "Avro record is cut off": avro[:-1],
        "goes on after its Avro record": avro + b"\0",
        "Protobuf message is cut off": protobuf[:-1],
        "indexes name no message": protobuf[:5] + b"\2\x08",
        "`shop.Order.id` is not of its type": protobuf + b"\x08\1",
        "not valid UTF-8": protobuf.replace(b"ann", b"\xffnn"),
        "not valid JSON": registry.json()(order("x", 1))[:-1],
        "has nothing at /schemas/ids/2000000000": framed(2_000_000_000, b"x"),
        "no schema can have that id": framed(2**32 - 1, b"x"),
    }
    broker.send("orders", avro, *damaged.values(), protobuf)
    broker.send("orders", avro, key=avro[:-1])
    broker.send("orders", avro, key=(7).to_bytes(8))
    assert [d["id"] for d in replayed(gate)] == ["a", "b", "a"]
    assert_rejects(gate, *damaged, "its key cannot be read")


def test_without_a_registry_the_reject_says_what_is_missing(gate, broker, registry, configure):
    configure({"registry.url": None})
    broker.send("orders", registry.avro(ORDER)(order("a", 1)))
    assert "set `url` in [registry]" in gate.replay(status=1).stderr


@pytest.mark.parametrize("outage", [0, 503])
def test_a_registry_that_is_away_makes_the_source_wait(gate, broker, registry, configure, outage):
    with Gateway() as gateway:
        configure({"registry.url": gateway.url})
        known, new = registry.avro(ORDER), registry.protobuf(proto_file(ORDER_PROTO), "Order")
        broker.send("risks", risk(1, 7), watermark(9))
        broker.send("orders", known(order("a", 2)))
        process = gate.start(*KEEP)
        gate.decision("a")
        gateway.outage = outage
        broker.send("orders", known(order("b", 2)), new(order("c", 2)), known(order("d", 2)))
        gate.decision("b")
        process.until(lambda: gateway.refusals >= 3, "some attempts")
        assert "cannot be reached" in process.stop().stderr
        process = gate.start(*KEEP)
        process.until(lambda: "cannot be reached" in process.stderr, "the warning")
        assert gate.decided() == ["a", "b"]
        gateway.outage = None
        gate.decision("d")
        process.stop()
    assert gate.decided() == ["a", "b", "c", "d"]
    assert_rejects(gate)


def test_timeouts_run_while_a_needed_source_waits_for_the_registry(gate, broker, registry, configure):
    with Gateway() as gateway:
        gateway.outage = 503
        configure({"registry.url": gateway.url, "triggers.review.timeout": "50ms"})
        broker.send("risks", registry.avro(RISK)(risk(1, 7)))
        broker.send("orders", order("a", 2))
        gate.start()
        assert gate.decision("a")["degraded"]


@pytest.mark.parametrize(
    ("credentials", "header"),
    [
        ({"user": "ann", "password": "s3cret"}, "Basic " + base64.b64encode(b"ann:s3cret").decode()),
        ({"token": "s3cret"}, "Bearer s3cret"),
    ],
)
def test_a_registry_may_need_tls_and_credentials(gate, broker, registry, configure, credentials, header):
    broker.send("orders", registry.avro(ORDER)(order("a", 1)))
    with Gateway(gate.folder) as gateway:
        settings = {f"registry.{name}": value for name, value in (credentials | {"url": gateway.url}).items()}
        configure(settings)
        process = gate.start()
        process.until(lambda: "certificate" in process.stderr, "a warning")
        process.stop()
        configure(settings | {"registry.ca": "ca.pem"})
        gateway.authorization = "Bearer another"
        assert "refuses access (HTTP status 401)" in gate.replay(*KEEP, status=1).stderr
        gateway.authorization = header
        gate.replay(*KEEP)
    assert gate.decided() == ["a"]
    assert_rejects(gate)
    written = [path for path in gate.folder.rglob("*") if path.is_file() and path.name != "pipeline.toml"]
    assert [path for path in written if b"s3cret" in path.read_bytes()] == []


def test_a_wrong_url_rejects_nothing(gate, broker, registry, configure):
    configure({"registry.url": URL.removesuffix("/v6")})
    broker.send("orders", registry.avro(ORDER)(order("a", 1)))
    assert "check `url`" in gate.replay("--out", "out", status=1).stderr
    assert_rejects(gate)


def debezium_writers(registry, kind):
    """For an envelope and for a key, with the schemas that Confluent's converters give them."""
    if kind == "avro":
        decimal = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
        decimal["connect.name"] = "org.apache.kafka.connect.data.Decimal"
        day = {"type": "int", "logicalType": "date", "connect.name": "org.apache.kafka.connect.data.Date"}
        row = record("Value", user="string", score=["null", decimal], day=["null", day])
        source = record("Source", ts_ms="long", table="string")
        envelope = record(
            "Envelope", before=["null", row], after=["null", "Value"], source=source, op="string"
        )
        return registry.avro(envelope), registry.avro(record("Key", user="string")), Decimal("12.50")
    if kind == "json":
        decimal = {"title": "org.apache.kafka.connect.data.Decimal", "connect.parameters": {"scale": "2"}}
        row = {
            "type": "object",
            "properties": {"score": {"oneOf": [{"type": "null"}, decimal | {"type": "string"}]}},
        }
        envelope = {"type": "object", "properties": {"after": {"oneOf": [{"type": "null"}, row]}}}
        return registry.json(envelope), registry.json(), base64.b64encode((1250).to_bytes(2)).decode()
    file = proto_file(
        proto_message(
            "Envelope", before=".shop.Value", after=".shop.Value", source=".shop.Source", op="string"
        ),
        proto_message("Value", user="string", score=".confluent.type.Decimal", day="int32"),
        proto_message("Source", ts_ms="int64", table="string"),
        proto_message("Key", user="string"),
        imports=[decimal_pb2.DESCRIPTOR],
    )
    score = {"value": (1250).to_bytes(2), "scale": 2}
    return registry.protobuf(file, "Envelope"), registry.protobuf(file, "Key"), score


@pytest.mark.parametrize("kind", ["avro", "json", "protobuf"])
def test_debezium_may_write_through_the_registry(gate, broker, registry, configure, kind):
    debezium = {"format": "debezium", "time": None, "primary_key": "user", "table": "risks"}
    configure(
        {f"sources.risks.{name}": value for name, value in debezium.items()} | {"features.risk.values": None}
    )
    write, write_key, score = debezium_writers(registry, kind)
    row = {"user": "ann", "score": score, "day": 20_000}

    def change(op, second, before, after):
        source = {"ts_ms": (SECOND + second) * 1000, "table": "risks"}
        return write({"op": op, "before": before, "after": after, "source": source})

    changes = change("c", 0, None, row), change("d", 10, row, None), None, change("c", 20, None, row), None
    broker.send("risks", *changes, key=write_key({"user": "ann"}), timestamp=(SECOND + 30) * 1000)
    broker.send("orders", *(order(str(t), SECOND + t) for t in (5, 15, 25, 35)))
    found = ("found", "complete", row | {"score": Decimal("12.50")})
    assert [outcome(d) for d in replayed(gate)] == [found, MISSING, found, MISSING]
    assert_rejects(gate)


def test_a_date_in_debeziums_avro_is_a_key_and_its_lone_tombstone_deletes(gate, broker, registry, configure):
    debezium = {"format": "debezium", "time": None, "primary_key": "user"}
    configure({f"sources.risks.{name}": value for name, value in debezium.items()})
    day = {"type": "int", "connect.name": "io.debezium.time.Date"}
    row = record("Value", user=day, score="long")
    source = record("Source", ts_ms="long", table="string")
    write = registry.avro(record("Envelope", after=row, source=source, op="string"))
    origin = {"ts_ms": SECOND * 1000, "table": "risks"}
    insert = write({"op": "c", "after": {"user": 20_000, "score": 7}, "source": origin})
    key = registry.avro(record("Key", user=day))({"user": 20_000})
    broker.send("risks", insert, None, key=key, timestamp=(SECOND + 10) * 1000)
    broker.send("orders", *(order(str(t), SECOND + t, "2024-10-04") for t in (5, 15)))
    assert [outcome(d) for d in replayed(gate)] == [("found", "complete", {"score": 7}), MISSING]
    assert_rejects(gate)


PROTO_FILES = {
    "protos/shop/risk.proto": """\ufeffsyntax = "proto2";\r
        package shop; import "shop/user.proto"; import "only/options.proto";
        message Other {}
        message Risk {
          required int64 t = 1 [(only.rule).min = 0];
          optional User who = 2;
          optional sint32 score = 3 [default = -7];
        }""",
    "protos/shop/user.proto": 'syntax = "proto3"; package shop; message User { string name = 1; }',
}


def write_files(gate, files):
    for name, text in files.items():
        (gate.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (gate.folder / name).write_text(text)


def test_without_a_registry_a_source_names_its_schema(gate, broker, configure):
    schema = record(
        "Order", user=["null", "string"], id="string", t={"type": "long", "logicalType": "timestamp-millis"}
    )
    write_files(gate, PROTO_FILES)
    (gate.folder / "order.avsc").write_text(json.dumps(schema, indent=1), encoding="utf-16")
    configure(
        {"registry.url": None, "sources.orders.format": "avro", "sources.orders.schema": "order.avsc"}
        | {"sources.risks.format": "protobuf", "sources.risks.schema": "protos/shop/risk.proto"}
        | {
            "sources.risks.message": "Risk",
            "features.risk.key": "who.name",
            "triggers.review.needs.risk.key": "user",
        }
    )

    def avro(name, user):
        out = io.BytesIO()
        fastavro.schemaless_writer(out, schema, order(name, dt.datetime.fromtimestamp(2, dt.UTC), user))
        return out.getvalue()

    file = proto_file(
        proto_message("User", name="string"), proto_message("Risk", t="int64", who=".shop.User")
    )
    broker.send(
        "risks", proto_class(file, "Risk")(t=1, who={"name": "ann"}).SerializeToString(), watermark(9)
    )
    broker.send("orders", avro("no user", None), framed(1, avro("x", "ann")), avro("a", "ann"))
    process = gate.start()
    assert outcome(gate.decision("a")) == complete(-7)
    process.stop()
    assert gate.decided() == ["a", "no user"]
    assert_rejects(gate, "if it starts with Confluent's header, set [registry]")
    assert "risks" in gate.spawn("explain", "pipeline.toml").finish().stdout.decode()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


@unless_sanitized("it caps memory")
def test_a_message_beyond_a_limit_is_rejected_under_a_cap_on_memory(gate, broker, registry, configure):
    wide = "".join(f"int64 a_field_with_a_long_name_{n} = {n};" for n in range(1, 2000))
    text = f"""syntax = "proto3"; message M {{ M next = 1; repeated Wide wide = 2; repeated bool bits = 3; }}
        message Wide {{ {wide} }}"""
    schema_id, _ = registry.register(text, "PROTOBUF")
    chain = b""
    for _ in range(500):
        chain = b"\x0a" + varint(len(chain)) + chain
    large_id, _ = registry.register(json.dumps(ORDER | {"doc": "x" * 2**20}), "AVRO")
    beyond = {
        "the record is nested more than 100 deep": framed(schema_id, b"\0" + chain),
        "nested more than 100 deep": framed(schema_id, b"\0" + b"\x23" * 500_000),
        "more than 128 times its size": framed(schema_id, b"\0" + b"\x12\0" * 400_000),
        "more than 1,000,000 items": framed(schema_id, b"\0\x1a" + varint(1_000_001) + bytes(1_000_001)),
        "larger than 1 MiB": framed(large_id, b""),
    }
    producer = broker.producer(**{"message.max.bytes": 2**21})
    broker.send("orders", *beyond.values(), order("a", 1), producer=producer)

    gate.replay("--out", "out", "--threads", "2", preexec_fn=memory_limit(2**31))
    assert gate.decided() == ["a"]
    assert_rejects(gate, *beyond)


TOPIC = {"kafka.bootstrap.servers": "127.0.0.1:19092", "sources.risks.path": None, "sources.risks.kafka": "r"}
PROTOBUF = TOPIC | {"sources.risks.format": "protobuf", "sources.risks.schema": "s"}
AVRO = PROTOBUF | {"sources.risks.format": "avro"}
MISTAKES = {
    "or set `url` in [registry]": (AVRO | {"sources.risks.schema": None}, ""),
    "there is no file": (AVRO | {"sources.risks.schema": "absent"}, ""),
    "not valid JSON": (AVRO, "{"),
    "not the schema of a record": (AVRO, '"string"'),
    "`message` names a message of a Protobuf": (AVRO | {"sources.risks.message": "M"}, ""),
    "`schema` is only for Avro and Protobuf": (AVRO | {"sources.risks.format": None}, ""),
    "`schema` is only for topics": ({"sources.risks.format": "avro", "sources.risks.schema": "s"}, ""),
    "in Avro only in a topic": ({"sources.risks.format": "debezium", "sources.risks.path": "r.avro"}, ""),
    "it is only for topics": ({"sources.risks.format": "protobuf"}, ""),
    "line 2, column 29": (PROTOBUF, "\nmessage M { optional int32 a; }"),
    "one of its messages: A, B": (PROTOBUF, "message A {} message B {}"),
    "b.proto was not found": (PROTOBUF, 'import "b.proto"; message A { optional B b = 1; }'),
    "nested more than 64 deep": (PROTOBUF, "message A {" * 50_000),
    "`url` holds credentials": ({"registry.url": "https://ann:s3cret@registry"}, ""),
    "not the address of one registry": ({"registry.url": "registry:8081"}, ""),
    "give both `user` and `password`": ({"registry.url": URL, "registry.password": "s3cret"}, ""),
    "without `Bearer`": ({"registry.url": URL, "registry.token": "Bearer s3cret"}, ""),
    "does nothing without TLS": ({"registry.url": URL, "registry.ca": "s"}, ""),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_check_names_the_mistake(gate, cause):
    changes, schema = MISTAKES[cause]
    gate.configure(changes)
    (gate.folder / "s").write_text(schema)
    stderr = gate.spawn("check", "pipeline.toml").finish(2).stderr
    assert cause in stderr
    assert "s3cret" not in stderr


@pytest.mark.parametrize("is_secured", [False, True])
def test_init_reads_topics(gate, broker, registry, monkeypatch, is_secured):
    of_order, of_risk, of_key = serializers(registry, "avro")
    broker.create("orders", 2)
    broker.create("risks")
    for partition, t in ((0, 25), (1, 5)):
        name = f"o-{t}"
        broker.send("orders", of_order(order(name, SECOND + t)), key=name, partition=partition)
    values = of_risk({"t": SECOND, "score": 7}), None
    broker.send("risks", *values, key=of_key({"user": "ann"}), timestamp=(SECOND + 10) * 1000)
    brokers = broker.settings()["kafka.bootstrap.servers"]
    servers = f'[kafka]\nbootstrap.servers = "{brokers}"\n[registry]\nurl = "{URL}"\ntoken = "${{TOKEN}}"'
    monkeypatch.setenv("TOKEN", "s3cret")
    (gate.folder / "servers.toml").write_text(servers)
    (gate.folder / "pipeline.toml").unlink()
    topics = [f"kafka:{broker.name(name)}" for name in ("orders", "risks")]
    assert "--brokers" in gate.spawn("init", *topics).finish(2).stderr
    flags = ("--servers", "servers.toml") if is_secured else ("--brokers", brokers, "--registry", URL)
    gate.spawn("init", *topics, *flags, "-o", "pipeline.toml").finish()
    text = (gate.folder / "pipeline.toml").read_text()
    assert "2 records are in order" in text
    assert "s3cret" not in text
    need = broker.name("risks").replace("-", "_")
    assert {d["id"]: outcome(d, need) for d in replayed(gate)} == {"o-5": complete(7), "o-25": MISSING}
