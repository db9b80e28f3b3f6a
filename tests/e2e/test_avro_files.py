"""Avro container files, written by fastavro."""

import base64
import datetime as dt
import gzip
import io
import json
import random
import subprocess
import uuid
import zlib
from decimal import Decimal

import fastavro
import pytest
from avro_files import SYNC, block, container, encoded, header, long, packed
from driver import KEEP, complete, memory_limit, order, outcome, risk, unless_sanitized
from registry import record

CODECS = ("null", "deflate", "snappy", "zstandard")


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name} | more


ORDER = record("Order", id="string", t="long", user=["null", "string"])
RISK = record("Risk", t="long", user="string", score="double")


def use_orders(gate, data, name="orders.avro", changes=None):
    gate.configure({"sources.orders.path": name} | (changes or {}))
    (gate.folder / name).write_bytes(data)


def exact_events(gate):
    decisions = [json.loads(line, parse_float=Decimal) for line in gate.written().splitlines()]
    return [decision["event"] for decision in sorted(decisions, key=lambda d: d["position"])]


def traffic(count):
    rng = random.Random(1)
    users = [None, "žąsis", 'a "b"\n', *(f"u-{number}" for number in range(50))]
    orders = [order(f"o-{i}", i, rng.choice(users)) for i in range(count)]
    return orders, [risk(i, rng.randrange(10**6) / 100, rng.choice(users[1:])) for i in range(count)]


@pytest.mark.parametrize("codec", CODECS)
def test_each_codec_gives_the_decisions_of_the_same_records_as_json(gate, codec):
    orders, risks = traffic(3000)
    total = {"source": "risks", "key": "user", "window": "10m", "aggregates.sum": "sum(score)"}
    changes = {f"features.total.{name}": value for name, value in total.items()}
    changes |= {"triggers.review.needs.total.until": "complete"}
    gate.configure(changes)
    gate.append("orders.jsonl", *orders)
    gate.append("risks.jsonl", *risks)
    gate.replay("--out", "out")
    expected = sorted(gate.records(), key=lambda d: d["position"])
    use_orders(gate, container(ORDER, orders, codec), changes=changes | {"sources.risks.path": "risks.AVRO"})
    gate.append_bytes("risks.AVRO", container(RISK, risks, codec))
    gate.replay("--out", "out")
    assert sorted(gate.records(), key=lambda d: d["position"]) == expected
    assert len(expected) == 3000


def test_types_arrive_as_what_they_mean(gate):
    instant = dt.datetime(2026, 3, 4, 5, 6, 7, 890_000, dt.UTC)
    colour = {"type": "enum", "name": "Colour", "symbols": ["RED", "BLUE"]}
    wide = Decimal("-12345678901234567890123456.7890")
    node = record("Node", next=["null", "Node"])
    cases = {
        "flag": ("boolean", True, True),
        "least": ("long", -(2**63), -(2**63)),
        "single": ("float", 0.1, Decimal("0.1")),
        "whole": ("double", 100000.0, 100000),
        "nan": ("double", float("nan"), None),
        "raw": ("bytes", b"\0\xff", base64.b64encode(b"\0\xff").decode()),
        "colour": (colour, "BLUE", "BLUE"),
        "either": (["null", "long", "string"], "x", "x"),
        "price": (logical("bytes", "decimal", precision=30, scale=4), wide, wide),
        "cents": (logical("fixed", "decimal", name="C", size=4, precision=6, scale=2), Decimal("0.05"), None),
        "day": (logical("int", "date"), dt.date(1969, 12, 31), "1969-12-31"),
        "never": (logical("int", "date"), dt.date(9999, 12, 31), "9999-12-31"),
        "clock": (logical("int", "time-millis"), dt.time(1, 2, 3, 4000), "01:02:03.004"),
        "micros": (logical("long", "timestamp-micros"), -1, "1969-12-31T23:59:59.999999Z"),
        "ancient": (logical("long", "timestamp-millis"), -62135596799999, "0001-01-01T00:00:00.001Z"),
        "local": (logical("long", "local-timestamp-millis"), 1000, "1970-01-01T00:00:01"),
        "uuid": (logical("fixed", "uuid", name="U", size=16), bytes(range(16)), None),
        "unknown": (logical("long", "stardate"), 7, 7),
        "list": ({"type": "array", "items": ["null", "Colour"]}, ["RED", None], ["RED", None]),
        "map": ({"type": "map", "values": "double"}, {'"': 1.5}, {'"': Decimal("1.5")}),
        "chain": (node, {"next": {"next": None}}, {"next": {"next": None}}),
    }
    types = {name: case[0] for name, case in cases.items()}
    schema = record("All", id="string", t=logical("long", "timestamp-millis"), user="string", **types)
    written = order("a", instant) | {name: case[1] for name, case in cases.items()}
    use_orders(gate, container(schema, [written]))
    gate.replay("--out", "out")
    expected = order("a", "2026-03-04T05:06:07.890Z") | {name: case[2] for name, case in cases.items()}
    expected |= {"cents": Decimal("0.05"), "uuid": str(uuid.UUID(bytes=bytes(range(16))))}
    assert exact_events(gate) == [expected]
    assert gate.records()[0]["time"] == "2026-03-04T05:06:07.890Z"


def test_numbers_are_those_that_fastavro_reads(gate):
    rng = random.Random(2)
    rows = [
        order(str(i), i)
        | {
            "n": rng.randrange(-(2 ** (i % 64)), 2 ** (i % 64)),
            "x": round(rng.uniform(-1, 9) * 10 ** rng.randrange(-6, 18), rng.randrange(8)),
        }
        for i in range(5000)
    ]
    data = container(record("R", id="string", n="long", x="double", t="long", user="string"), rows)
    use_orders(gate, data)
    gate.replay("--out", "out")
    assert [event | {"x": float(event["x"])} for event in exact_events(gate)] == list(
        fastavro.reader(io.BytesIO(data))
    )


@pytest.mark.parametrize("spoiled", [False, True])
def test_simple_fields_arrive_the_same_whether_or_not_a_neighbour_is_rejected(gate, spoiled):
    rng = random.Random(4)
    values = [None, True, -7, 10**15, 0.25, "", "plain", 'a"\n', "ž" * 20, "x" * 70]
    mixed = ["null", "boolean", "long", "double", "string"]
    fields = {
        "id": "string",
        "t": ["null", "long", "string"],
        "v": mixed,
        "n" * 40: "float",
        "user": "string",
    }
    rows = [
        {"id": str(n), "t": rng.choice([n, str(n)]), "v": rng.choice(values), "n" * 40: n / 4, "user": "ann"}
        for n in range(300)
    ]
    data = container(record("R", **fields), [*rows, rows[0] | {"id": "last", "t": None, "user": "spoil"}])
    use_orders(gate, data.replace(b"spoil", b"spoi\xff") if spoiled else data)
    gate.replay("--out", "out")
    assert exact_events(gate) == rows
    (reject,) = gate.records("rejects")
    assert ("UTF-8" if spoiled else "no time") in reject["reason"]


def test_a_date_is_a_key_and_a_dotted_name_reaches_into_a_record(gate):
    schema = record("R", t="long", user=logical("int", "date"), inner=record("I", score="int"), junk="bytes")
    rows = [{"t": 1, "user": dt.date(2026, 1, 2), "inner": {"score": 7}, "junk": b"x"}]
    gate.append_bytes("risks.avro", container(schema, rows))
    gate.append("orders.jsonl", order("a", 2, "2026-01-02"))
    gate.configure({"sources.risks.path": "risks.avro", "features.risk.values": ["inner.score"]})
    gate.replay("--out", "out")
    assert [outcome(d) for d in gate.records()] == [("found", "complete", {"inner.score": 7})]


@pytest.mark.parametrize("way", ["file", "gzip", "pipe"])
def test_files_with_other_schemas_may_be_joined_and_may_unpack_to_many_chunks(gate, way):
    wider = record("Order", note="string", id="string", t="long", user="string")
    data = container(wider, [order("same", 1) | {"note": "x" * 50_000}] * 200, "zstandard")
    data += container(ORDER, [order("last", 2)])
    only_last = {"triggers.review.where.id": "last", "sources.orders.format": "avro"}
    use_orders(gate, gzip.compress(data) if way == "gzip" else data, changes=only_last)
    if way == "pipe":
        gate.configure(only_last | {"sources.orders.path": "-"})
    process = gate.spawn("replay", "pipeline.toml", "--out", "out", stdin=subprocess.PIPE)
    with process.popen.stdin as pipe:
        pipe.write(data if way == "pipe" else b"")
    process.finish()
    assert [(d["position"], d["event"]) for d in gate.records()] == [(201, order("last", 2))]


def test_a_growing_file_is_resumed_after_each_kill(gate):
    orders, _ = traffic(6000)
    data = container(ORDER, orders, "deflate")
    gate.append("risks.jsonl", risk(0, 1), {"$watermark": 10**6})
    use_orders(gate, data[:20])
    for end in (len(data) // 3, len(data) * 2 // 3, len(data)):
        process = gate.start(*KEEP, "--checkpoint-every", "10ms")
        gate.append_bytes("orders.avro", data[(gate.folder / "orders.avro").stat().st_size : end])
        whole = data[: data.rfind(SYNC, 0, end) + len(SYNC)]
        count = len(list(fastavro.reader(io.BytesIO(whole))))
        process.until(lambda count=count: gate.written().count(b"\n") == count, "the whole blocks")
        # A stop makes sure of a saved position inside the file.
        process.stop() if end == len(data) // 3 else process.kill()
    gate.replay(*KEEP)
    assert sorted((d["position"], d["id"]) for d in gate.records()) == [
        (i + 1, f"o-{i}") for i in range(6000)
    ]
    assert gate.reasons() == []


def test_damage_costs_its_block_and_a_bad_string_its_record(gate):
    def one(name):
        return encoded(ORDER, order(name, 1))

    def good(data, count=1):
        return block(count, packed("snappy", data))

    blocks = [
        good(one("a")),
        block(1, packed("snappy", one("x"))[:-1] + b"?"),
        good(one("x") + one("y")[:-2], 2),
        good(one("x"))[:-1] + b"?" + good(one("lost in the search")),
        good(one("x").replace(b"x", b"\xff") + one("b"), 2),
        good(one("x"))[:-5],
    ]
    use_orders(gate, header(ORDER, "snappy") + b"".join(blocks))
    gate.replay("--out", "out")
    assert gate.decided() == ["a", "b"]
    causes = [
        "checksum",
        "of 2 records is lost",
        "cut off or damaged",
        "not valid UTF-8",
        "cut off or damaged",
    ]
    assert [cause in reason for cause, reason in zip(causes, gate.reasons(), strict=True)] == [True] * 5


def nested(depth):
    return '{"type":"array","items":' * depth + '"int"' + "}" * depth


def deflated(data):
    packer = zlib.compressobj(1, wbits=-15)
    return packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH)


NULLS = record("R", a={"type": "array", "items": "null"})
REFUSALS = {
    "not an Avro container file": lambda: b'{"id":"a"}\n',
    "header is cut off": lambda: header(ORDER)[:-3],
    "the codec `xz` cannot be read": lambda: header(ORDER, "xz"),
    "uses the type `Other`": lambda: header(record("R", a="Other")),
    "larger than 1 MiB": lambda: header(ORDER | {"doc": "x" * 2**20}),
    "it is nested more than 64 deep": lambda: header(nested(65)),
    "or is nested more than 64 deep": lambda: header(nested(30_000)),
    "more than 1,000,000 items": lambda: header(NULLS) + block(1, long(2**60) + long(0)),
    "more than 128 times its size": lambda: header(NULLS) + block(1, long(999_999) + long(0)),
    "nested more than 100 deep": lambda: header(record("R", a=["null", "R"])) + block(1, b"\2" * 10**6),
    "unpacks to far more": lambda: header(ORDER, "deflate") + block(1, deflated(bytes(2**20)) * 4096),
    "is larger than 67108864 bytes": lambda: (
        header(ORDER, "zstandard") + block(1, packed("zstandard", bytes(2**20)) * 16384)
    ),
    "cannot be unpacked": lambda: header(ORDER, "snappy") + block(1, b"\xff\xff\xff\xff\x0f" + bytes(9)),
    "write smaller blocks": lambda: header(record("Empty")) + block(2**60, b""),
}


@unless_sanitized("it caps memory")
@pytest.mark.parametrize("cause", REFUSALS)
def test_what_is_beyond_a_limit_is_refused_under_a_cap_on_memory(gate, cause):
    use_orders(gate, REFUSALS[cause]())
    assert (
        cause
        in gate.replay("--out", "out", "--threads", "2", status=1, preexec_fn=memory_limit(2**31)).stderr
    )


def test_init_reads_avro_files(gate):
    start = 1_767_225_600
    gate.append_bytes("orders.avro", container(ORDER, [order("a", start + 2), order("b", start + 3)]))
    gate.append_bytes("risks.avro", container(RISK, [risk(start, 7)], "deflate"))
    (gate.folder / "pipeline.toml").unlink()
    gate.spawn("init", "orders.avro", "risks.avro", "-o", "pipeline.toml").finish()
    gate.replay("--out", "out")
    assert [outcome(decision, "risks") for decision in gate.records()] == [complete(7)] * 2
