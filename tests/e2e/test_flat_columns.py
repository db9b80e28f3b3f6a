"""The columns of flat outputs: their names, their types and their values."""

import json
import re
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from driver import ROOT, jsonl, order, risk, watermark
from flat import TYPES, flattened, read_rows, types_of, without_nulls
from listening import Node

PARQUET = ("--out", "out", "--format", "parquet")
CSV = ("--out", "out", "--format", "csv")


def table(gate, kind="parquet"):
    return gate.folder / f"out/decisions.{kind}"


def rows_by_id(gate, kind="parquet"):
    return {row["id"]: row for row in read_rows(table(gate, kind))}


def test_the_fraud_example_gives_the_same_decisions_as_lines_as_parquet_and_as_csv(gate):
    (gate.folder / "pipeline.toml").unlink()
    subprocess.run([sys.executable, ROOT / "examples/fraud/make_data.py", gate.folder], check=True)
    for flags in (("--out", "out"), PARQUET, CSV):
        assert "wrong type" not in gate.replay(*flags).stderr
    assert without_nulls(read_rows(table(gate))) == without_nulls(map(flattened, gate.records()))
    types = types_of(table(gate))
    assert list(types)[:7] == [
        *("trigger", "id", "time", "degraded"),
        *("event__card", "event__station", "recent__wrong_pins_10m"),
    ]
    assert list(types.items())[-6:] == [
        ("derived__tankfuls", "double"),
        ("derived__km", "double"),
        ("derived__hours", "double"),
        ("derived__night", "bool"),
        ("verdict", "string"),
        ("rules", "list<string>"),
    ]
    assert (types["time"], types["resale__eur"]) == ("timestamp[us, tz=UTC]", "int64")
    listed = gate.spawn("explain", "pipeline.toml", "--columns").finish().stdout.decode().splitlines()
    assert [line.split()[0] for line in listed] == list(types) and listed[-1].endswith(" varchar[]")
    from_csv = f"select * replace (cast(rules::json as varchar[]) as rules) from '{table(gate, 'csv')}'"
    assert duckdb.sql(f"from '{table(gate)}' except all {from_csv}").fetchall() == []


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        ([1, None, 2], "int64", None),
        ([1, 2.5], "double", None),
        ([True, False], "bool", None),
        ([1, "x"], "string", ["1", "x"]),
        ([2**53 + 1, 0.5], "string", [str(2**53 + 1), "0.5"]),
        ([2**70, -1], "decimal128(38, 0)", None),
        ([None], "string", None),
        ([[1], [], [2.5, None]], "list<double>", None),
        (
            [{"a": 1}, {"b": ["x"]}],
            "struct<a: int64, b: list<string>>",
            [{"a": 1, "b": None}, {"a": None, "b": ["x"]}],
        ),
        ([{"a": 1}, "x"], "string", ['{"a": 1}', '"x"']),
        ([{}], "string", ["{}"]),
        (['a"\\\n\0é😀'], "string", None),
    ],
)
def test_a_replay_finds_the_type_that_holds_every_value(gate, values, kind, read):
    gate.append("orders.jsonl", *(order(f"o-{n}", n) | {"v": value} for n, value in enumerate(values)))
    gate.replay(*PARQUET)
    assert types_of(table(gate))["event__v"] == kind
    assert [row["event__v"] for _, row in sorted(rows_by_id(gate).items())] == (read or values)
    assert gate.records("rejects") == []


def test_the_last_record_of_a_pipe_still_decides_a_type(gate):
    gate.configure({"sources.orders.path": "-"})
    gate.append("orders.jsonl", *(order(f"o-{n}", n) | {"v": n} for n in range(30_000)))
    gate.append("orders.jsonl", order("last", 30_000) | {"v": 0.5, "new": True})
    with (gate.folder / "orders.jsonl").open() as orders:
        gate.replay(*PARQUET, stdin=orders)
    last = rows_by_id(gate)["last"]
    assert (last["event__v"], last["event__new"], len(rows_by_id(gate))) == (0.5, True, 30_001)


TYPED = {
    "small": (pa.int8(), -5, "int64"),
    "hash": (pa.uint64(), 2**64 - 1, "uint64"),
    "rate": (pa.float64(), 3.0, "double"),
    "price": (pa.decimal128(30, 10), Decimal("-12345678901234567890.0123456789"), "decimal128(30, 10)"),
    "day": (pa.date32(), date(1, 1, 1), "date32[day]"),
    "never": (pa.timestamp("us"), datetime(9999, 12, 31, 23, 59, 59, 999_999), "timestamp[us]"),
    "berlin": (
        pa.timestamp("ms", "Europe/Berlin"),
        datetime(1960, 1, 1, tzinfo=UTC),
        "timestamp[us, tz=Europe/Berlin]",
    ),
    "fine": (pa.timestamp("ns", "UTC"), 1_767_225_600_123_456_789, "timestamp[ns, tz=UTC]"),
    "kind": (pa.dictionary(pa.int32(), pa.string()), "007", "string"),
    "items": (
        pa.list_(pa.struct({"sku": pa.string(), "at": pa.date32()})),
        [{"sku": "a", "at": date(2026, 1, 1)}, None],
        "list<struct<sku: string, at: date32[day]>>",
    ),
}


@pytest.mark.parametrize("command", ["replay", "run"])
def test_the_types_of_a_parquet_input_carry_over(gate, command):
    columns = {name: pa.array([value, None], kind) for name, (kind, value, _) in TYPED.items()}
    given = pa.table({"id": ["a", "b"], "t": [1, 2], "user": ["ann"] * 2} | columns)
    pq.write_table(given, gate.folder / "orders.parquet")
    ends = {f"sources.{name}.follow": False for name in ("orders", "risks")}
    gate.configure(ends | {"sources.orders.path": "orders.parquet", "sources.risks.types.score": "bigint"})
    gate.spawn(command, "pipeline.toml", *PARQUET).finish()
    written = pq.read_table(table(gate)).sort_by("id")
    assert {name: types_of(table(gate))[f"event__{name}"] for name in TYPED} == {
        name: kind for name, (_, _, kind) in TYPED.items()
    }
    for name in TYPED:
        assert written[f"event__{name}"].to_pylist() == given[name].to_pylist()


def test_avro_files_and_their_folders_give_their_types(gate):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    fields = {"id": "string", "t": "long", "user": "string", "whole": "double", "fee": ["null", money]}
    schema = {"type": "record", "name": "o", "fields": [{"name": n, "type": t} for n, t in fields.items()]}
    (folder := gate.folder / "orders/hour=7").mkdir(parents=True)
    with (folder / "a.avro").open("wb") as file:
        fastavro.writer(file, schema, [order("a", 1) | {"whole": 2.0, "fee": Decimal("0.10")}])
    gate.configure({"sources.orders.path": "orders"})
    gate.replay(*PARQUET)
    types = types_of(table(gate))
    assert [types[f"event__{name}"] for name in ("whole", "fee", "hour")] == [
        "double",
        "decimal128(38, 2)",
        "int64",
    ]
    assert rows_by_id(gate)["a"]["event__fee"] == Decimal("0.10")


COMPUTED = {
    "count()": "int64",
    "distinct(user)": "int64",
    "sum(n)": "int64",
    "sum(x)": "double",
    "sum(n * 2) filter (where x > 0)": "int64",
    "avg(n)": "double",
    "median(n)": "double",
    "min(n)": "int64",
    "max(user)": "string",
    "first(x)": "double",
    "last(n, 2)": "list<int64>",
}
DERIVED = {
    "n + 1": "int64",
    "n / 1": "double",
    "n * 1.0": "double",
    "round(x)": "double",
    "cast(x as bigint)": "int64",
    "hour($time)": "int64",
    "epoch($time)": "double",
    "coalesce(n, 0.5)": "double",
    "case when n > 0 then n end": "int64",
    "case when n > 0 then 'a' else 'b' end": "string",
    "n > 1": "bool",
    "as_of($own)": "timestamp[us, tz=UTC]",
    "status($own)": "string",
    "items[].n": "list<int64>",
    "list_max(items[].n)": "int64",
    "$own.a2 - $d0": "int64",
    "null": "string",
}


def test_aggregates_and_derived_values_take_their_types_from_their_expressions(gate):
    gate.configure(
        {"features.own.source": "orders", "features.own.key": "user", "triggers.review.needs.own.shift": "0s"}
        | {f"features.own.aggregates.a{number}": text for number, text in enumerate(COMPUTED)}
        | {f"triggers.review.derive.d{number}": text for number, text in enumerate(DERIVED)}
    )
    gate.append("orders.jsonl", order("a", 1) | {"n": 3, "x": 2.5, "items": [{"n": 4}]})
    gate.replay(*PARQUET)
    types = types_of(table(gate))
    assert {text: types[f"own__a{number}"] for number, text in enumerate(COMPUTED)} == COMPUTED
    assert {text: types[f"derived__d{number}"] for number, text in enumerate(DERIVED)} == DERIVED
    assert gate.records("rejects") == []


def test_triggers_share_columns_and_show_defaults_lists_and_whole_records(gate):
    gate.configure(
        {
            "features.all.source": "risks",
            "features.all.key": "user",
            "triggers.review.needs.risk.default.score": 0.5,
            "triggers.audit.source": "orders",
            "triggers.audit.event": ["user"],
            "triggers.audit.needs.all.shift": "0s",
            "triggers.audit.needs.each.feature": "risk",
            "triggers.audit.needs.each.key": "friends[]",
            "triggers.audit.needs.records.feature": "all",
            "triggers.audit.needs.records.key": "friends[]",
        }
    )
    gate.append("risks.jsonl", risk(1, 7))
    gate.append(
        "orders.jsonl", order("a", 2) | {"friends": ["x", "ann"]}, order("b", 3, "bob") | {"friends": []}
    )
    gate.replay(*PARQUET)
    audit, _, review, defaulted = without_nulls(read_rows(table(gate)))
    assert {name: value for name, value in audit.items() if "__" in name and "status" not in name} == {
        "event__user": "ann",
        **{f"all__{name}": value for name, value in risk(1, 7).items()},
        "each__score": [None, 7],
        "records__values": [None, risk(1, 7)],
    }
    assert (review["risk__score"], defaulted["risk__score"], defaulted["status__risk"]) == (7, 0.5, "missing")


@pytest.mark.parametrize(
    ("kind", "fits", "read", "misfit"),
    [
        ("bigint", "77.0", 77, 1.5),
        ("bigint", -(2**63), -(2**63), 2**63),
        ("double", "12.50", 12.5, "12 EUR"),
        ("double", 2**53, 2.0**53, 2**53 + 1),
        ("decimal(4,2)", 1.5e1, Decimal("15.00"), 0.001),
        ("decimal(4,2)", "-99.99", Decimal("-99.99"), 100),
        ("boolean", "T", True, "maybe"),
        ("date", "2026-02-28", date(2026, 2, 28), "2026-02-28T01:00:00"),
        ("timestamptz", "2026-01-01T01:00:00+01:00", datetime(2026, 1, 1, tzinfo=UTC), "soon"),
        ("bigint[]", [1, None], [1, None], 1),
    ],
)
def test_a_value_that_does_not_fit_is_reported_and_degrades_its_row(gate, kind, fits, read, misfit):
    gate.configure({"sources.orders.types.v": kind})
    gate.append("orders.jsonl", order("a", 1) | {"v": fits}, order("b", 2) | {"v": misfit})
    assert "2 decisions, 1 degraded" in gate.replay(*PARQUET).stderr
    assert {name: (row["event__v"], row["degraded"]) for name, row in rows_by_id(gate).items()} == {
        "a": (read, False),
        "b": (None, True),
    }
    (reject,) = gate.records("rejects")
    assert (reject["position"], reject["used"], json.loads(reject["raw"])["v"]) == (2, True, misfit)
    assert f"{json.dumps(misfit)} does not fit the column `event__v`" in reject["reason"]
    assert "event__v" in gate.replay(*PARQUET, "--strict", status=1).stderr


def add_the_types_that_a_run_asks_for(gate):
    message = gate.start(*PARQUET, "--state", "state").finish(2).stderr
    assert not (gate.folder / "state").exists() and not (gate.folder / "out").exists()
    lines = re.findall(r"\[(sources\.\w+)\].*\n  (types = .*)", message)
    assert len(lines) == 2
    with (gate.folder / "pipeline.toml").open("a") as file:
        file.writelines(f"{source}.{line}\n" for source, line in lines)


def test_a_run_without_types_is_refused_with_the_line_to_add(gate):
    gate.append("orders.jsonl", order("a", 1) | {"to": {"zip code": "01"}, "items": [{"n": 1.5}]})
    gate.append("risks.jsonl", watermark(5))
    assert "`run` would be refused" in gate.spawn("check", "pipeline.toml", *PARQUET).finish().stderr
    add_the_types_that_a_run_asks_for(gate)
    node = gate.start(*PARQUET, "--state", "state")
    (row,) = node.until(lambda: read_rows(table(gate)), "a part")
    assert (row["event__to"], row["event__items"]) == ({"zip code": "01"}, [{"n": 1.5}])


@pytest.mark.parametrize(
    "fields",
    [
        {"to": {"zip": "01"}, "last": 1},
        {"buyer.age": 3, "id.old": 7},
        {"sizes[]": [1, 2]},
        {"span": {"http.method": "GET", "tags[]": ["a"]}},
        {"items": [{"price.net": 1.5}]},
        {"a.b": {"c": 1}, "a": {"d": 2}},
    ],
    ids=json.dumps,
)
def test_the_suggested_types_give_a_run_the_columns_of_a_replay_whatever_the_names(gate, fields):
    gate.append("orders.jsonl", order("a", 1) | fields)
    gate.append("risks.jsonl", risk(0, 7), watermark(5))
    gate.replay("--out", "backfill", "--format", "parquet")
    backfill = gate.folder / "backfill/decisions.parquet"
    add_the_types_that_a_run_asks_for(gate)
    node = gate.start(*PARQUET, "--state", "state")
    (row,) = node.until(lambda: read_rows(table(gate)), "a part")
    assert {name: row.get(f"event__{name}") for name in fields} == fields
    assert list(types_of(table(gate)).items()) == list(types_of(backfill).items())


def test_a_field_that_a_live_input_gains_is_warned_of_and_keeps_no_restart_down(gate):
    gate.configure(TYPES)
    gate.append("risks.jsonl", watermark(100))
    for number in (1, 2):
        node = gate.start(*PARQUET, "--state", "state")
        node.until(table(gate).exists, "its start")
        gate.append("orders.jsonl", order(f"o-{number}", number) | {"coupon": "x"})
        node.until(lambda number=number: len(read_rows(table(gate))) == number, "a part")
        assert node.stop().stderr.count("has the field `coupon`") == 1


def test_init_writes_the_types_that_a_run_needs(gate):
    gate.append("orders.jsonl", *(order(f"o-{n}", 1_767_225_600 + n) | {"amount": n / 2} for n in range(5)))
    gate.append("risks.jsonl", risk(1_767_225_600, 7), watermark(1_767_225_700))
    gate.spawn("init", "orders.jsonl", "risks.jsonl", "-o", "first.toml").finish()
    assert 'amount = "double"' in (gate.folder / "first.toml").read_text()
    node = gate.spawn("run", "first.toml", *CSV)
    node.until(lambda: len(read_rows(table(gate, "csv"))) == 5, "its rows")


def test_text_stays_text_in_a_spreadsheet(gate):
    formulas = ["=1+1", "+1", "-1", "@A1", "\t=1", " =1", "'=1", "＝1"]  # noqa: RUF001
    plain = ["a=1", "'a", 'say "x", y', "x;=1", "two\nlines", "", "NULL"]
    gate.configure({"triggers.review.needs.risk.until": None, 'triggers.review.needs."=x".feature': "risk"})
    for number, text in enumerate(formulas + plain):
        gate.append("orders.jsonl", order(f"o-{number:02}", number) | {"note": text, "n": -1})
    gate.append("orders.jsonl", order("=id", 50) | {"n": -1})
    gate.replay(*CSV)
    own, *rows = (row for _, row in sorted(rows_by_id(gate, "csv").items()))
    assert [row["event__note"] for row in rows] == [f"'{text}" for text in formulas] + plain
    assert (own["id"], own["event__n"], "'=x__score" in own) == ("'=id", "-1", True)
    assert all(f",{cell}," in table(gate, "csv").read_text() for cell in ('"x;=1"', '""', '"NULL"'))


def test_csv_goes_to_standard_output_and_an_empty_result_keeps_its_columns(gate):
    gate.configure(TYPES)
    header = "trigger,id,time,degraded,event__id,event__t,event__user,risk__score,status__risk"
    assert gate.replay("--format", "csv").stdout.decode() == header + "\n"
    for flags in ((), ("--state", "state", "--overwrite")):
        gate.replay(*PARQUET, *flags)
        assert list(types_of(table(gate))) == header.split(",")


def test_diverted_decisions_are_flat_too_and_the_console_still_shows_lines(gate):
    rule = '[[triggers.review.rules]]\nname = "high"\nwhen = "$risk.score > t"\nthen = "stop"\n'
    gate.configure(TYPES | {"triggers.review.timeout": "50ms", "triggers.review.on_degraded": "divert"})
    gate.append_bytes("pipeline.toml", rule.encode())
    gate.append_bytes("risks.jsonl", jsonl(risk(1, 7), watermark(5)))
    gate.append("orders.jsonl", order("a", 2), order("late", 9))
    node = Node(gate, "--format", "csv")
    diverted = node.until(lambda: read_rows(gate.folder / "out/diverted.csv"), "the timeout")
    assert [(row["id"], row["degraded"]) for row in diverted] == [("late", "true")]
    assert node.until(lambda: rows_by_id(gate, "csv"), "a row")["a"]["rules"] == '["high"]'
    assert "$risk.score" in node.text("why a")


@pytest.mark.parametrize(
    ("changes", "flags", "status", "message"),
    [
        ({"sources.orders.types.v": "int"}, (), 2, "`int` is not a type"),
        ({"sources.orders.types.v": "decimal(40,2)"}, (), 2, "is not a type"),
        ({"outputs.rejects": "bad.csv"}, (), 2, "only decisions can be flat"),
        ({"features.risk.publish.path": "risk.parquet"}, (), 2, "published as JSON lines"),
        ({"outputs.decisions.path": "d.jsonl", "outputs.decisions.format": "avro"}, (), 2, "only a topic"),
        ({}, ("--format", "parquet"), 2, "--format needs --out"),
        ({}, ("--source", "order=x.csv"), 2, "there is no source `order`"),
        (
            TYPES | {"triggers.review.needs.event.feature": "risk", "triggers.review.event": ["score"]},
            PARQUET,
            1,
            "two columns named `event__score`",
        ),
    ],
)
def test_what_cannot_be_flat_is_refused(gate, changes, flags, status, message):
    gate.configure(changes)
    assert message in gate.replay(*flags, status=status).stderr
