"""Parquet files, as pyarrow and DuckDB write them."""

import datetime as dt
import decimal
import gzip
import json
import random
import re
import resource
import struct
import tomllib
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from driver import KEEP, SANITIZER, Gate, complete, order, outcome, parse, risk
from tables import BY_FOLDER, Shop, by_duckdb, parquet, put, tally

BY_FILE = {"sources.orders.path": "orders.parquet", "sources.risks.path": "risks.parquet"}
ORDERS = {"sources.orders.path": "orders.parquet"}
NOON = dt.datetime(2026, 1, 1, 12)
D = decimal.Decimal


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    made = Shop(12_000)
    with Gate(tmp_path_factory.mktemp("shop")) as gate:
        made.decisions = made.decisions_from_json(gate)
    made.folder = gate.folder
    return made


def orders_with(values):
    count = len(values)
    return pa.table(
        {"id": list(map(str, range(count))), "t": [1] * count, "user": ["ann"] * count, "v": values}
    )


def events(gate, *flags):
    """Numbers with a point stay as they were written."""
    lines = [json.loads(line, parse_float=D) for line in gate.replay(*flags).stdout.splitlines()]
    return [line["event"] for line in sorted(lines, key=lambda line: line["position"])]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row_group_size": 999, "compression": "zstd", "data_page_version": "2.0", "use_dictionary": False},
        {"compression": "gzip", "version": "1.0", "data_page_size": 500, "write_page_checksum": True},
        "duckdb",
    ],
    ids=str,
)
def test_the_same_records_give_the_same_decisions_as_json(gate, shop, options):
    gate.configure(shop.SETTINGS | BY_FILE)
    for name, records in (("orders", shop.orders), ("risks", shop.risks)):
        if options == "duckdb":
            by_duckdb(gate.folder / f"{name}.parquet", f"FROM '{shop.folder}/{name}.jsonl'")
        else:
            put(gate.folder / f"{name}.parquet", parquet(records, **options))
    assert tally(gate.replay("--strict").stdout) == shop.decisions


def test_a_run_that_is_killed_in_the_middle_of_its_files_gives_them_too(gate, shop):
    # The few triggers that may be held keep the run from reading on, until the risks are whole.
    gate.configure(shop.SETTINGS | BY_FILE | {"limits.held_triggers": 10})
    put(gate.folder / "orders.parquet", parquet(shop.orders, row_group_size=5000))
    risks = parquet(shop.risks, row_group_size=5000)
    put(gate.folder / "risks.parquet", risks[:-100])
    flags = (*KEEP, "--checkpoint-every", "10ms", "--chunk-bytes", "20000")
    run = gate.start(*flags)

    def saved_position():
        report = gate.spawn("state", "inspect", "state")
        report.popen.wait()
        found = re.search(rb"orders.parquet, after position (\d+)", report.stdout)
        return found and int(found[1])

    assert run.until(saved_position, "a checkpoint", pause=0.05) < len(shop.orders)
    assert run.kill()
    gate.append_bytes("risks.parquet", risks[-100:])
    for share in (0.01, 0.5):
        run = gate.start(*flags)
        run.until(lambda share=share: gate.written().count(b"\n") >= share * len(shop.orders), "decisions")
        run.kill()
    gate.start(*flags).finish()
    assert tally(gate.written()) == shop.decisions


def test_recorded_traffic_gives_them_too(gate, shop):
    timing = {
        "sources.orders.arrival": "seen",
        "sources.risks.arrival": "seen",
        "triggers.review.timeout": "1s",
    }
    for name, records in (("orders", shop.orders), ("risks", shop.risks)):
        seen = [record | {"seen": 100_000 + 10 * number} for number, record in enumerate(records[:1500])]
        gate.append(f"{name}.jsonl", *seen)
        put(gate.folder / f"{name}.parquet", parquet(seen, row_group_size=400))
    gate.configure(shop.SETTINGS | timing)
    from_json = parse(gate.replay().stdout)
    gate.configure(shop.SETTINGS | timing | BY_FILE)
    assert len(from_json) == 1500
    assert parse(gate.replay().stdout) == from_json


TYPES = {
    "int8": (pa.array([-128, 127, None], pa.int8()), [-128, 127, None]),
    "int64": (pa.array([-(2**63), 2**63 - 1, 10**8, 10**16]), [-(2**63), 2**63 - 1, 10**8, 10**16]),
    "uint": (pa.array([2**64 - 1, 0], pa.uint64()), [2**64 - 1, 0]),
    "double": (
        pa.array([0.1, -2.0, 1e-7, 1e300, 123456789.0, float("nan"), float("-inf")]),
        [D("0.1"), D("-2.0"), D("1e-7"), D("1e300"), D("123456789.0"), None, None],
    ),
    "float": (pa.array([0.1, float("nan")], pa.float32()), [D("0.1"), None]),
    "half": (pa.array([-1.5, float("inf")], pa.float32()).cast(pa.float16()), [D("-1.5"), None]),
    "bool": (pa.array([True, None, False]), [True, None, False]),
    "null": (pa.array([None]), [None]),
    "decimal9": (pa.array([D("-0.05"), D("12.50"), D(0)], pa.decimal128(9, 2)), [D("-0.05"), D("12.5"), 0]),
    "decimal38": (pa.array([D("-" + "9" * 28 + "." + "1" * 10)], pa.decimal128(38, 10)), None),
    "decimal76": (pa.array([D("7" * 70 + ".000001")], pa.decimal256(76, 6)), None),
    "date": (
        pa.array([dt.date(2026, 1, 1), dt.date(1969, 12, 31), dt.date(9999, 12, 31), dt.date(1, 1, 1)]),
        ["2026-01-01", "1969-12-31", "9999-12-31", "0001-01-01"],
    ),
    "time": (pa.array([dt.time(9, 5, 1, 500)]), ["09:05:01.000500"]),
    "seconds": (pa.array([1767268800], pa.timestamp("s", "UTC")), ["2026-01-01T12:00:00Z"]),
    "millis": (pa.array([-1], pa.timestamp("ms", "Europe/Paris")), ["1969-12-31T23:59:59.999Z"]),
    "micros": (
        pa.array([NOON, dt.datetime.max, dt.datetime(1, 1, 1, microsecond=1)]),
        ["2026-01-01T12:00:00", "9999-12-31T23:59:59.999999", "0001-01-01T00:00:00.000001"],
    ),
    "nanos": (
        pa.array([1767268800_000000001], pa.timestamp("ns", "UTC")),
        ["2026-01-01T12:00:00.000000001Z"],
    ),
    "duration": (pa.array([1500], pa.duration("ms")), [D("1.5")]),
    "text": (pa.array(["", 'a"b\\', "line\nend", "ž", None, "plain"]), None),
    "large_text": (pa.array(["a", "\t"], pa.large_string()), None),
    "text_view": (pa.array(["short", "longer than twelve bytes"], pa.string_view()), None),
    "category": (pa.array(["a", None, "b", "a"]).dictionary_encode(), None),
    "binary": (pa.array([b"text", b"\xff\x00"]), ["text", "/wA="]),
    "uuid": (pa.array([uuid.UUID(int=2**127 + 10).bytes], pa.uuid()), [str(uuid.UUID(int=2**127 + 10))]),
    "json": (pa.array(['{"a":\n[1]}', '1,"id":2', "null"], pa.json_()), [{"a": [1]}, '1,"id":2', None]),
    "list": (pa.array([[1, None], [], None, [3]]), None),
    "large_list": (pa.array([["a"], ["b", "c"]], pa.large_list(pa.string())), None),
    "fixed_list": (pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)), None),
    "struct": (pa.array([{"a": {"b": [{"c": "x"}]}}, None, {"a": None}]), None),
    "map": (
        pa.array([[(1, "a"), (2, None)], []], pa.map_(pa.int32(), pa.string())),
        [{"1": "a", "2": None}, {}],
    ),
}


def test_each_type_arrives_as_what_it_means(gate):
    gate.configure({"sources.orders.path": "orders"})
    for name, (values, _) in TYPES.items():
        put(gate.folder / f"orders/type={name}/0.parquet", parquet(orders_with(values)))
    found = {name: [] for name in TYPES}
    for event in events(gate, "--strict"):
        found[event["type"]].append(event["v"])
    assert found == {name: meant or values.to_pylist() for name, (values, meant) in TYPES.items()}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_page_size": 300, "dictionary_pagesize_limit": 2000, "write_batch_size": 77},
        {"data_page_version": "2.0", "row_group_size": 2500, "data_page_size": 2000},
        {"compression": "none", "use_dictionary": False},
        {"compression": "zstd", "use_dictionary": ["v"], "column_encoding": {"t": "DELTA_BINARY_PACKED"}},
    ],
    ids=str,
)
def test_pages_of_every_usual_shape_give_what_was_written(gate, options):
    rng, count = random.Random(5), 4000
    words = ["", "gold", 'a"b', "ž", "x" * 17, "ab" * 90]

    def with_nulls(make):
        return [None if 900 < n < 2100 or rng.random() < 0.2 else make(n) for n in range(count)]

    columns = {
        "id": [f"order-{n:06}" for n in range(count)],
        "t": pa.array(range(count), pa.int32()),
        "flag": [n % 3 == 0 for n in range(count)],
        "v": with_nulls(lambda n: rng.choice(words)),
        "name": with_nulls(lambda n: rng.randbytes(n % 40).hex()),
        "small": pa.array(with_nulls(lambda n: n % 100), pa.int8()),
        "a_name_that_is_longer_than_most_names": pa.array(with_nulls(lambda n: -n), pa.int32()),
        "big": with_nulls(lambda n: rng.randrange(10 ** (n % 19))),
        "price": with_nulls(lambda n: n / 8),
        "nothing": pa.array([None] * count, pa.string()),
    }
    table = pa.table(columns)
    table = table.cast(table.schema.set(0, pa.field("id", pa.string(), nullable=False)))
    gate.configure(ORDERS)
    put(gate.folder / "orders.parquet", parquet(table, **options))
    assert events(gate, "--strict") == table.to_pylist()


def test_a_footer_that_hides_an_encoding_costs_no_row(gate):
    table = orders_with(list(range(3000)))
    options = {"use_dictionary": False, "compression": "none", "row_group_size": 2000}
    data = parquet(table, column_encoding={"v": "DELTA_BINARY_PACKED"}, **options)
    # This is Thrift's list of the encodings RLE and DELTA_BINARY_PACKED. The second becomes PLAIN.
    listed = b"\x19\x25\x06\x0a"
    assert data.count(listed) == 2
    gate.configure(ORDERS)
    put(gate.folder / "orders.parquet", data.replace(listed, listed[:-1] + b"\x00"))
    assert events(gate, "--strict") == table.to_pylist()


def test_every_double_reads_back_the_same(gate):
    rng = random.Random(2)
    values = [round(rng.uniform(-1, 1) * 10 ** rng.randrange(12), rng.randrange(9)) for _ in range(3000)]
    values += [0.0001, 0.00001, 9999.9999, 10000.0, 100000.0, 99999999.9999, 1e8, 0.0, 0.1 + 0.2]
    gate.configure(ORDERS)
    put(gate.folder / "orders.parquet", parquet(orders_with(values)))
    assert [event["v"] for event in events(gate)] == [D(repr(value)) for value in values]


def test_duckdbs_types_and_sparks_timestamps_arrive_as_what_they_mean(gate):
    gate.configure({"sources.orders.path": "orders"})
    name = "6ba7b810-9dad-11d1-80b4-00c04fd430c8"
    by_duckdb(
        gate.folder / "orders/0.parquet",
        f"""SELECT 'a' AS id, 1 AS t, 'ann' AS "user", '{name}'::UUID AS name, 'b'::ENUM('a', 'b') AS kind,
            1.25::DECIMAL(4, 2) AS price, MAP {{'k': [DATE '2026-01-01']}} AS days,
            '{{"a": 1}}'::JSON AS doc""",
    )
    times = orders_with([{"at": NOON}, {"at": dt.datetime(9999, 12, 31)}])
    put(
        gate.folder / "orders/1.parquet",
        parquet(times, use_deprecated_int96_timestamps=True, store_schema=False),
    )
    found = {event["id"]: event for event in events(gate, "--strict")}
    typed = {"name": name, "kind": "b", "price": D("1.25"), "days": {"k": ["2026-01-01"]}, "doc": {"a": 1}}
    assert found["a"] == order("a", 1) | typed
    assert [found[row]["v"]["at"] for row in "01"] == ["2026-01-01T12:00:00Z", "9999-12-31T00:00:00Z"]


def test_typed_columns_serve_as_times_keys_and_numbers(gate):
    by_day = {
        "sources.risks.path": "risks.parquet",
        "sources.risks.time_zone": "Europe/Paris",
        "features.risk.key": "day",
        "features.risk.values": None,
        "features.risk.aggregates.total": "sum(price.net)",
        "features.risk.aggregates.last": "max(t)",
    }
    gate.configure(by_day | {"triggers.review.needs.risk.key": "day"})
    rows = [
        {"t": NOON + dt.timedelta(hours=hour), "day": NOON.date(), "price": {"net": D("2.25"), "tax": 1}}
        for hour in range(3)
    ]
    put(gate.folder / "risks.parquet", parquet(rows))
    gate.append("orders.jsonl", order("a", "2026-01-01T12:00:00Z") | {"day": "2026-01-01"})
    (decision,) = parse(gate.replay("--strict").stdout)
    assert outcome(decision) == ("found", "complete", {"total": 4.5, "last": "2026-01-01T13:00:00"})


def damage_column(data, name):
    group = pq.ParquetFile(pa.BufferReader(data)).metadata.row_group(0)
    (column,) = (c for c in map(group.column, range(group.num_columns)) if c.path_in_schema == name)
    at = column.dictionary_page_offset
    return data[:at] + b"\xff" * 20 + data[at + 20 :]


def test_only_the_columns_that_are_needed_are_read(gate):
    gate.append("orders.jsonl", order("a", 5))
    rows = [risk(1, 7) | {"model": {"name": "m", "trees": 3}, "note": "n"}, risk(None, 8) | {"note": "n"}]
    put(gate.folder / "risks.parquet", damage_column(damage_column(parquet(rows), "note"), "model.trees"))
    gate.configure({"sources.risks.path": "risks.parquet", "features.risk.values": ["score", "model.name"]})
    gate.replay("--out", "out")
    assert outcome(gate.records()[0]) == ("found", "complete", {"score": 7, "model.name": "m"})
    (reject,) = gate.records("rejects")
    assert (reject["position"], json.loads(reject["raw"])) == (2, risk(None, 8) | {"model": None})

    gate.configure({"sources.risks.path": "risks.parquet", "features.risk.values": ["note"]})
    assert "risks.parquet: it is damaged" in gate.replay(status=1).stderr


def flipped(data):
    return data[:60] + bytes([data[60] ^ 1]) + data[61:]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "no Parquet footer"),
        (lambda data: data[:-1], "no Parquet footer"),
        (lambda data: b'{"id": "a", "t": 1}\n', "not a Parquet file"),
        (gzip.compress, "compressed as a whole"),
        (lambda data: b"PARE" + data[4:-4] + b"PARE", "encrypted"),
        (lambda data: data[:-8] + struct.pack("<I", 2**32 - 1) + b"PAR1", "footer is longer than the file"),
        (lambda data: data[:-8] + struct.pack("<I", 9) + b"PAR1", "it is damaged"),
        (flipped, "CRC checksum"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(gate, spoil, cause):
    gate.configure(ORDERS)
    data = parquet([order(f"order-{n}", n) for n in range(50)], compression="none", write_page_checksum=True)
    put(gate.folder / "orders.parquet", spoil(data))
    for process in (gate.replay(status=1), gate.spawn("check", "pipeline.toml").finish()):
        assert "orders.parquet" in process.stderr
        assert cause in process.stderr


def test_no_changed_byte_makes_it_crash(gate):
    gate.configure(ORDERS)
    names = ("struct", "map", "category", "text", "decimal38", "json")
    table = orders_with([0] * 4)
    for name in names:
        table = table.append_column(name, TYPES[name][0].take([0] * 4))
    data, rng = (
        parquet(table, compression="none", store_schema=False, write_statistics=False),
        random.Random(3),
    )
    statuses = set()
    for _ in range(60):
        spoiled = bytearray(data)
        spoiled[rng.randrange(len(data))] = rng.choice([0, 1, 0x7F, 0xFF])
        put(gate.folder / "orders.parquet", spoiled)
        statuses.add(gate.spawn("replay", "pipeline.toml").popen.wait())
    assert statuses == {0, 1}


def capped():
    """A sanitizer reserves far more than it uses."""
    if not SANITIZER:
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))


def test_a_page_that_unpacks_to_too_much_is_refused(gate):
    gate.configure(ORDERS)
    size = 300 << 20
    offsets, zeros = pa.py_buffer(struct.pack("<2i", 0, size)), pa.py_buffer(bytes(size))
    huge = orders_with(pa.Array.from_buffers(pa.binary(), 1, [None, offsets, zeros]))
    data = parquet(huge, compression="zstd", use_dictionary=False, write_statistics=False)
    assert len(data) < 100_000
    put(gate.folder / "orders.parquet", data)
    assert "MiB of memory at once" in gate.replay(status=1, preexec_fn=capped).stderr


def test_rows_that_repeat_a_large_value_are_read_a_few_at_a_time(gate):
    gate.configure({"sources.risks.path": "risks.parquet", "features.risk.where.note": "small"})
    gate.append("orders.jsonl", order("a", 9000))
    count = 3500
    notes = pa.DictionaryArray.from_arrays(
        [int(200 <= n < count - 1) for n in range(count)], ["small", "x" * 10**5]
    )
    table = pa.table({"t": range(count), "user": ["ann"] * count, "score": range(count), "note": notes})
    put(gate.folder / "risks.parquet", parquet(table, store_schema=False))
    assert outcome(parse(gate.replay(preexec_fn=capped).stdout)[0]) == complete(count - 1)


def test_a_row_beyond_the_limits_is_one_reject(gate):
    gate.configure(BY_FILE | {"limits.record_bytes": 100_000})
    texts = pa.array([b"a", b"\xff", b"x" * 200_000, b"d", b"e"]).view(pa.string())
    table = orders_with(texts).append_column("list", [[[], [], [], [None] * 50_000, [1]]])
    put(gate.folder / "orders.parquet", parquet(table))
    put(gate.folder / "risks.parquet", parquet([risk(0, 1, user="u" * 70_000), risk(0, 2)]))
    gate.replay("--out", "out")
    assert [(d["id"], outcome(d)) for d in gate.records()] == [("0", complete(2)), ("4", complete(2))]
    reasons = {(reject["source"], reject["position"]): reject["reason"] for reject in gate.records("rejects")}
    assert reasons == {
        ("orders", 2): "the text in `v` is not UTF-8",
        ("orders", 3): "with `v`, the record is longer than `limits.record_bytes`, 100000 bytes",
        ("orders", 4): "with `list`, the record is longer than `limits.record_bytes`, 100000 bytes",
        ("risks", 1): "the key `user` is longer than 65536 bytes",
    }


def test_a_schema_that_is_too_deep_is_refused(gate):
    gate.configure(ORDERS)
    deep = pa.array([1])
    for _ in range(150):
        deep = pa.StructArray.from_arrays([deep], ["a"])
    put(gate.folder / "orders.parquet", parquet(orders_with(deep), store_schema=False))
    assert "too deeply nested" in gate.replay(status=1).stderr


@pytest.mark.parametrize("path", ["orders", "orders/", "orders/*", "orders/**/*.parquet", "orders/**"])
def test_a_folder_is_read_without_its_markers(gate, path):
    gate.configure({"sources.orders.path": path})
    put(gate.folder / "orders/a.parquet", parquet([order("a", 1), order("b", 2)]))
    put(gate.folder / "orders/b/c/c.snappy.parquet", parquet([order("c", 3) | {"new": 1}]))
    put(gate.folder / "orders/empty.parquet", parquet(orders_with([1]).slice(0, 0)))
    for marker in ("_SUCCESS", ".a.parquet.crc", "a.parquet.crc", "_committed_1", "_temporary/0/d.parquet"):
        put(gate.folder / "orders" / marker, b"junk")
    places = {d["id"]: (d["partition"], d["position"]) for d in parse(gate.replay("--strict").stdout)}
    assert places == {"a": (0, 1), "b": (0, 2), "c": (1, 1)}


@pytest.mark.parametrize("rolled", [False, True])
def test_a_run_takes_new_files_and_waits_for_one_that_is_half_written(gate, rolled):
    gate.configure({"sources.risks.path": "risks/*/*.parquet", "sources.risks.rolled": rolled or None})
    put(gate.folder / "risks/day=1/0.parquet", parquet([risk(1, 1), risk(10, 2)]))
    gate.append("orders.jsonl", order("a", 5), order("b", 15), order("c", 25))
    gate.start(*KEEP)
    assert outcome(gate.decision("a")) == complete(1)

    second = parquet([risk(12, 3), risk(20, 4)])
    put(gate.folder / "risks/day=2/0.parquet", second[:50])
    put(gate.folder / "risks/day=3/0.parquet", parquet([risk(21, 5), risk(22, 6)]))
    gate.settle()
    assert gate.processes[-1].kill()
    gate.start(*KEEP)
    gate.settle()
    assert gate.decided() == ["a"]
    gate.append_bytes("risks/day=2/0.parquet", second[50:])
    assert outcome(gate.decision("b")) == complete(3)

    # The newest file holds the watermark, since a later one may yet come.
    gate.settle()
    assert gate.decided() == ["a", "b"]
    put(gate.folder / "risks/day=4/0.parquet", parquet([risk(24, 7), risk(30, 8)]))
    assert outcome(gate.decision("c")) == complete(7)


def test_a_file_that_its_writer_gives_up_holds_nothing_back_and_may_come_again(gate):
    gate.configure(BY_FOLDER)
    put(gate.folder / "orders/0.parquet", b"PAR1")
    put(gate.folder / "orders/1.parquet", parquet([order("a", 5)]))
    put(gate.folder / "risks/0.parquet", b"PAR1")
    put(gate.folder / "risks/1.parquet", parquet([risk(1, 1), risk(10, 2)]))
    run = gate.start()
    gate.until(lambda: run.stderr.count("is not whole yet") == 2, "its wait")
    for source in ("orders", "risks"):
        (gate.folder / source / "0.parquet").unlink()
    assert outcome(gate.decision("a")) == complete(1)
    gate.until(lambda: run.stderr.count("removed before it was whole") == 2, "its warnings")
    put(gate.folder / "orders/0.parquet", parquet([order("b", 6)]))
    gate.decision("b")

    put(gate.folder / "orders/1.parquet", parquet([order("c", 7)]))
    gate.until(lambda: "1.parquet was replaced" in run.stderr, "its warning")


def test_many_files_are_read_in_turn(gate):
    gate.configure({"sources.orders.path": "orders"})
    for file in range(20):
        rows = [order(f"{file}-{row}", 100 * file + row) for row in range(100)]
        put(gate.folder / f"orders/{file:02}.parquet", parquet(rows, row_group_size=80))
    places = sorted((d["partition"], d["position"], d["id"]) for d in parse(gate.replay().stdout))
    assert places == [(file, row + 1, f"{file}-{row}") for file in range(20) for row in range(100)]


def test_a_state_knows_which_files_were_read(gate):
    gate.configure({"sources.orders.path": "orders"})
    for day in "12":
        put(gate.folder / f"orders/day={day}/0.parquet", parquet([order(day, 1)]))
    gate.replay(*KEEP)
    (gate.folder / "orders/day=1/0.parquet").unlink()
    put(gate.folder / "orders/day=0/0.parquet", parquet([order("0", 2)]))
    gate.replay(*KEEP)
    assert gate.decided() == ["0", "1", "2"]

    put(gate.folder / "orders/day=2/0.parquet", parquet([order("3", 1)]))
    assert "day=2/0.parquet was replaced" in gate.replay(*KEEP, status=1).stderr


def test_a_new_feature_is_built_from_files_that_were_read(gate):
    settings = {"sources.risks.path": "risks"}
    gate.configure(settings)
    put(gate.folder / "risks/0.parquet", parquet([risk(1, 1) | {"tier": "gold"}]))
    gate.replay(*KEEP)
    gate.configure(settings | {"features.risk.values": ["tier"]})
    gate.append("orders.jsonl", order("a", 1))
    gate.replay(*KEEP)
    assert outcome(gate.records()[0]) == ("found", "complete", {"tier": "gold"})


def test_init_takes_files_and_folders(gate):
    paid = [
        {"payment_id": f"p{n}", "at": NOON + dt.timedelta(hours=n), "shop": f"s{n % 2}"} for n in range(4)
    ]
    put(gate.folder / "payments.parquet", parquet(paid))
    shops = [{"shop": f"s{n}", "since": NOON.date(), "risk": n} for n in range(2)]
    put(gate.folder / "shops/region=eu/0.parquet", parquet(shops))
    gate.spawn("init", "payments.parquet", "shops/", "-o", "first.toml").finish()
    assert list(tomllib.loads((gate.folder / "first.toml").read_text())["sources"]) == ["payments", "shops"]
    decisions = {d["id"]: d for d in parse(gate.spawn("replay", "first.toml", "--strict").finish().stdout)}
    assert decisions["p3"]["features"]["shops"]["values"] == {"risk": 1, "region": "eu"}


def test_check_names_a_column_that_is_not_there(gate):
    put(gate.folder / "risks.parquet", parquet([{"t": 1, "user": "ann", "scores": 1}]))
    gate.configure({"sources.risks.path": "risks.parquet"})
    for process in (gate.spawn("check", "pipeline.toml").finish(), gate.replay()):
        assert "the field `score`; the nearest name is `scores`" in process.stderr

    gate.configure({"sources.risks.path": "-", "sources.risks.format": "parquet"})
    assert "only files can be Parquet" in gate.spawn("check", "pipeline.toml").finish(2).stderr


@pytest.mark.parametrize("unit", [None, "ms", "d"])
def test_an_integer_is_the_time_that_its_digits_are(gate, unit):
    edges = [10**9, 9_214_646_400, 10**12, 10**15, 10**18, 9_214_646_400 * 10**9, 2**63 // 10**6, 20_000, 0]
    rows = [
        order(str(n), 0) | {"t": t}
        for n, t in enumerate(edge + step for edge in edges for step in (-1, 0, 1))
    ]
    gate.append("orders.jsonl", *rows)
    put(gate.folder / "orders.parquet", parquet(rows))
    found = []
    for name in ("orders.jsonl", "orders.parquet"):
        settings = {"path": name, "time_unit": unit, "max_ahead": "100000d", "time_zone": "Asia/Tokyo"}
        gate.configure({f"sources.orders.{key}": value for key, value in settings.items()})
        gate.replay("--out", "out")
        times = {decision["id"]: decision["time"] for decision in gate.records()}
        found.append((times, {reject["position"]: reject["reason"] for reject in gate.records("rejects")}))
    assert all(found[0])
    assert found[0] == found[1]
