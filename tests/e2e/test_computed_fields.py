"""Expressions over a source's records: `fields`, `where`, and those inside aggregates."""

import csv
import json

import fastavro
import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from driver import KEEP, MISSING, aggregates, complete, order, outcome, risk, watermark
from test_debezium import CAPTURE, UNCHANGED, answers, change, row
from test_debezium_types import LATER
from test_debezium_types import change as typed_change
from test_doubtful_answers import outcomes

DOUBLED = {"sources.risks.fields.score": "score * 2"}


def found(**values):
    return "found", "complete", values


def partial(**values):
    return "partial", "complete", values


def reasons(gate):
    return {reject["position"]: reject["reason"] for reject in gate.records("rejects")}


def write(path, records):
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([records[0], *(record.values() for record in records)])
    elif path.suffix == ".msgpack":
        path.write_bytes(b"".join(map(msgpack.packb, records)))
    elif path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    else:
        types = {int: "long", float: "double", str: "string", bool: "boolean"}
        fields = [{"name": name, "type": types[type(value)]} for name, value in records[0].items()]
        with path.open("wb") as file:
            fastavro.writer(file, {"type": "record", "name": "R", "fields": fields}, records)


@pytest.mark.parametrize("extension", ["jsonl", "csv", "msgpack", "avro", "parquet"])
def test_fields_filters_and_aggregates_in_each_format(gate, extension):
    gate.configure(
        aggregates(
            paid="SUM(cents / 100 * rate) FILTER (WHERE ok)", n="count(*)", codes="distinct(lower(code))"
        )
        | {f"sources.{name}.path": f"{name}.{extension}" for name in ("orders", "risks")}
        | {"sources.risks.fields.user": "lower(user)", "sources.risks.fields.t": "minute * 60"}
        | {"sources.orders.fields.user": "trim(who)", "sources.orders.fields.id": "'o-' || id"}
        | {"features.risk.where": "cents between 1 and 999", "triggers.review.where": "id != 'o-3'"}
    )
    names = ("minute", "user", "cents", "rate", "ok", "code")
    risks = [(1, "ANN", 250, 2.0, True, "12E3"), (2, "Ann", 100, 0.5, False, "12e3")]
    risks += [(3, "ann", 5000, 1.0, True, "x"), (4, "ann", 50, 3.0, True, "12000")]
    write(gate.folder / f"risks.{extension}", [dict(zip(names, values, strict=True)) for values in risks])
    orders = [{"id": n, "t": t, "who": " ann"} for n, t in ((1, 180), (2, 240), (3, 240))]
    write(gate.folder / f"orders.{extension}", orders)
    assert "warning" not in gate.replay("--out", "out").stderr
    assert outcomes(gate) == {"o-1": found(paid=5, n=2, codes=1), "o-2": found(paid=6.5, n=3, codes=2)}
    assert gate.decision("o-1")["event"] == orders[0]


def test_csv_numbers_are_read_where_an_expression_needs_them_and_keys_stay_as_written(gate):
    gate.configure(
        {"sources.risks.path": "risks.csv", "sources.risks.decimal": ","}
        | {"sources.risks.fields.user": "coalesce(card, account)", "sources.risks.fields.score": "price * 2"}
    )
    gate.append("risks.csv", "t;card;account;price", "1;4,10;;1,5", "1;;12e3;2")
    assert answers(gate, (2, "4,10"), (2, "12e3"), (2, 12000)) == [complete(3), complete(4), MISSING]


def test_a_field_that_an_expression_reads_and_no_record_has_is_reported(gate):
    gate.configure({"sources.risks.fields.score": "scor * 2", "features.risk.where": "usr is null"})
    gate.append("risks.jsonl", risk(1, 1))
    said = gate.replay("--out", "out").stderr
    assert "`scor`; the nearest name is `score`" in said and "`usr`; the nearest name is `user`" in said


def test_fields_read_the_records_own_and_other_expressions_read_the_fields(gate):
    gate.configure(
        DOUBLED
        | {"sources.risks.fields.own": "score + epoch($time)", "features.risk.where": "score = 10"}
        | {"features.risk.values": ["score", "own", "items[].sku"]}
    )
    gate.append("risks.jsonl", risk(1, 5) | {"items": [{"sku": "a"}, {}]}, risk(2, 10))
    assert answers(gate, (3, "ann")) == [
        ("found", "complete", {"score": 10, "own": 6, "items[].sku": ["a", None]})
    ]


def test_a_name_that_is_no_expression_is_still_one_field(gate):
    gate.configure(aggregates(a="sum(unit price)", b="max(speed (km/h))", c='sum("a-b")', d="count(end)"))
    gate.append("risks.jsonl", risk(1, 1) | {"unit price": 2, "speed (km/h)": 3, "a-b": 4, "end": 0})
    assert answers(gate, (2, "ann")) == [found(a=2, b=3, c=4, d=1)]


def test_a_field_with_brackets_in_its_name_goes_before_a_list(gate):
    gate.configure({"features.risk.values": ["tags[]"]})
    gate.append("risks.jsonl", risk(1, 1) | {"tags[]": "own"}, risk(2, 1) | {"tags": [1]})
    assert [values["tags[]"] for _, _, values in answers(gate, (1, "ann"), (2, "ann"))] == ["own", [1]]


def test_a_rule_that_reads_a_flawed_field_is_degraded(gate):
    gate.configure(
        {"sources.orders.fields.cents": "amount * 100", "triggers.review.derive.big": "cents > 500"}
    )
    gate.append("orders.jsonl", order("a", 1) | {"amount": 6}, order("b", 1) | {"amount": "6 EUR"})
    gate.replay("--out", "out")
    assert {d["id"]: (d["derived"]["big"], d["degraded"]) for d in gate.records()} == {
        "a": (True, False),
        "b": (None, True),
    }
    assert list(reasons(gate)) == [2]


def test_every_aggregate_of_each_window_passes_over_a_row_that_a_flaw_left_out(gate):
    wanted = {"n": "count()", "m": "median(score * 2)", "l": "last(score, 2)", "d": "distinct(score % 2, 5)"}
    gate.configure(
        aggregates(**wanted) | {"features.risk.where": "score < 9", "features.risk.windows": ["1s", "1h"]}
    )
    gate.append("risks.jsonl", risk(1, 1), risk(2, "n/a"), risk(3, 2))
    assert answers(gate, (3, "ann")) == [
        partial(n_1s=1, m_1s=4, l_1s=[2], d_1s=1, n_1h=2, m_1h=3, l_1h=[2, 1], d_1h=2)
    ]


def test_the_time_may_give_a_slice_but_not_itself(gate):
    day = {f"sources.{name}.fields.day": "isodow($time)" for name in ("orders", "risks")}
    gate.configure(day | {"sources.risks.slice": "day"})
    gate.append("risks.jsonl", risk(1, 1))
    assert answers(gate, (2, "ann"), (86_400, "ann")) == [complete(1), MISSING]
    gate.configure({"sources.risks.fields.t": "epoch($time)"})
    assert "cannot read `$time`" in gate.spawn("check", "pipeline.toml").finish(2).stderr


def test_the_time_in_a_repeated_hour_is_the_one_that_the_record_is_given(gate):
    gate.configure({"sources.risks.time_zone": "Europe/Warsaw", "sources.risks.fields.score": "hour($time)"})
    gate.append("risks.jsonl", risk("2025-10-26 02:50", 0), risk("2025-10-26 02:10", 0, "bob"))
    assert answers(gate, (LATER, "ann"), (LATER, "bob")) == [complete(0), complete(1)]


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"features.risk.window": "1h"},
        {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "t"},
    ],
    ids=["total", "window", "table"],
)
def test_a_flawed_filter_or_cell_makes_partial_only_what_rests_on_it(gate, shape):
    gate.configure(
        aggregates(n="count()", big="count() filter (where size > 5)")
        | {"features.risk.where": "score < 9", "triggers.review.expire_after": "0s"}
        | {"features.plain.source": "risks", "features.plain.key": "user", "features.plain.where": "score<9"}
        | {"features.plain.aggregates.n": "count()", "triggers.review.needs.plain.until": "complete"}
        | shape
    )
    for t in range(1, 200, 2):
        gate.append("risks.jsonl", risk(t, "n/a" if t == 3 else 1) | {"size": 6})
        gate.append("risks.jsonl", risk(t + 1, 1, "bob") | {"size": "XL" if t == 5 else 6})
    gate.append("risks.jsonl", risk(201, 10, "cy") | {"size": "XL"})
    gate.append("orders.jsonl", order("before", 2), order("early", 300))
    gate.replay(*KEEP, "--chunk-bytes", "500")
    gate.append(
        "orders.jsonl", *(order(user, 400, user) for user in ("ann", "bob", "cy")), order("later", 4000)
    )
    gate.replay(*KEEP)
    assert outcomes(gate) == {
        "before": found(n=1, big=1),
        "early": partial(n=99, big=99),
        "ann": partial(n=99, big=99),
        "bob": partial(n=100, big=99),
        "cy": found(n=0, big=0),
        "later": found(n=0, big=0) if "features.risk.window" in shape else partial(n=99, big=99),
    }
    assert [outcome(gate.decision(user), "plain") for user in ("ann", "bob")] == [partial(n=99), found(n=100)]
    assert list(reasons(gate)) == [3, 6] and '`size` is "XL", which is not a number' in reasons(gate)[6]


def test_a_retraction_takes_the_doubt_with_it(gate):
    gate.configure(
        aggregates(n="count()")
        | {"sources.risks.changelog": "retract", "features.risk.where": "score < 9"}
        | {"sources.risks.time": "at", "sources.risks.fields.at": "t + 1"}
    )
    gate.append("risks.jsonl", risk(0, 1), risk(1, "n/a"), risk(3, "n/a") | {"op": "-D"})
    assert answers(gate, (2, "ann"), (4, "ann")) == [partial(n=1), found(n=1)]


@pytest.mark.parametrize("values", [["score"], None])
def test_the_newest_row_is_partial_while_a_flawed_one_may_be_newer(gate, values):
    gate.configure({"features.risk.where": "score < 9", "features.risk.values": values})
    gate.append("risks.jsonl", risk(1, 1), risk(2, "n/a"), risk(3, 2))
    assert [status for status, _, _ in answers(gate, *((t, "ann") for t in (1, 2, 3)))] == [
        "found",
        "partial",
        "found",
    ]


def test_a_flawed_trigger_is_reported_and_never_clean(gate):
    gate.configure({"sources.orders.fields.user": "ip_prefix(ip, 8)", "triggers.review.where": "amount > 1"})
    gate.append("risks.jsonl", risk(1, 1, "10.0.0.0/8"))
    rows = [("10.1.1.1", 2), ("10.1.1.1", "2 EUR"), ("unknown", 2), (None, 2), ("unknown", 0)]
    gate.append(
        "orders.jsonl", *({"id": n, "t": 2, "ip": ip, "amount": a} for n, (ip, a) in enumerate(rows, 1))
    )
    gate.replay("--out", "out")
    assert {d["id"]: (outcome(d)[0], d["degraded"]) for d in gate.records()} == {
        "1": ("found", False),
        "3": ("partial", True),
        "4": ("missing", False),
    }
    said = reasons(gate)
    assert list(said) == [2, 3] and "does not pass the `where`" in said[2] and "not an IP address" in said[3]


def test_a_record_is_rejected_if_its_time_or_op_is_flawed_or_its_key_too_long(gate):
    gate.configure(
        {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "user"}
        | {"sources.risks.fields.t": "t + 0", "sources.risks.fields.user": "replace(user, 'x', user)"}
        | {"sources.risks.fields.op": "case when gone > 0 then 'd' end"}
    )
    gate.append(
        "risks.jsonl", risk(1, 1), risk("soon", 2), risk(2, 3) | {"gone": "yes"}, risk(2, 4, "x" * 300)
    )
    assert answers(gate, (3, "ann")) == [complete(1)]
    said = reasons(gate)
    assert '`t` is "soon"' in said[2] and '`gone` is "yes"' in said[3] and "is longer than" in said[4]


def test_debezium_has_a_computed_key_in_deletes_and_in_changes_of_key(gate):
    gate.configure(CAPTURE | DOUBLED | {"sources.risks.fields.user": "lower(name)"})
    gate.append(
        "risks.jsonl",
        change("c", 1, after={"name": "Ann", "score": 1}),
        change("u", 2, {"name": "Ann"}, {"name": "ANN", "score": 2}),
        change("u", 3, {"name": "ANN"}, {"name": "Bob", "score": 3}),
        change("d", 4, {"name": "Bob", "score": ""}),
    )
    asks = [(2, "ann"), (3, "ann"), (3, "bob"), (4, "bob")]
    assert answers(gate, *asks) == [complete(4), MISSING, complete(6), MISSING]
    assert reasons(gate) == {}


def test_debezium_keeps_what_is_computed_from_unchanged_columns_alone(gate):
    gate.configure(
        CAPTURE
        | {"sources.risks.fields.size": "length(note)", "features.risk.values": ["size", "mixed"]}
        | {"sources.risks.fields.mixed": "case when score = 3 then note || '!' end"}
    )
    gate.append("risks.jsonl", change("c", 1, after=row(1, note="long")))
    gate.append("risks.jsonl", *(change("u", t, after=row(t, note=UNCHANGED)) for t in (2, 3)))
    assert answers(gate, (2, "ann"), (3, "ann")) == [found(size=4, mixed=None), partial(size=4, mixed=None)]
    assert "`note` was left out of the change" in reasons(gate)[3]


def test_debezium_dates_and_json_columns_are_what_they_mean(gate):
    gate.configure(
        CAPTURE
        | {"sources.risks.fields.score": "isodow(day) + doc.n", "features.risk.where": "day > '2026-01-01'"}
    )
    sent = {"user": "ann", "day": 20514, "doc": '{"n": 10}'}
    gate.append("risks.jsonl", typed_change(sent, {"day": "time.Date", "doc": "data.Json"}))
    assert answers(gate, (LATER, "ann")) == [complete(11)]


def test_kafkas_keys_and_headers_are_read_and_a_tombstone_finds_its_computed_key(gate, broker):
    broker.create("orders")
    broker.create("risks")
    gate.configure(
        broker.settings()
        | {"outputs.decisions.kafka": None, "sources.risks.fields.user": "lower(name)"}
        | {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "user"}
        | {"sources.orders.fields.user": "lower($kafka_key)"}
        | {"triggers.review.where": "$kafka_headers.\"x-kind\" like 'ord%'"}
    )
    broker.send("risks", {"t": 1, "score": 7}, key='{"name": "Ann"}')
    broker.send("risks", None, key="ANN", timestamp=3000)
    for t, kind in ((2, "order"), (4, "order"), (5, "refund")):
        broker.send("orders", {"id": t, "t": t}, key="aNN", headers={"x-kind": kind})
    gate.replay("--out", "out")
    assert outcomes(gate) == {"2": complete(7), "4": MISSING}


def test_a_held_trigger_has_its_computed_key_after_a_kill(gate):
    gate.configure(DOUBLED | {"sources.orders.fields.user": "lower(user) || hour($time)"})
    gate.append("risks.jsonl", risk(1, 4, "ann1"))
    gate.append("orders.jsonl", order("held", 3600, "ANN"))
    node = gate.start(*KEEP)
    gate.settle(3600)
    node.stop()
    assert (
        '"held"'
        in gate.spawn("console", "--state", "state", "-c", "why held", "--json").finish().stdout.decode()
    )
    node = gate.start(*KEEP)
    gate.settle(3600)
    node.kill()
    gate.append("risks.jsonl", watermark(9000))
    gate.start(*KEEP)
    assert outcome(gate.decision("held")) == complete(8)
    assert gate.decided() == ["held"]


def test_an_edit_of_a_field_rebuilds_only_the_features_that_read_it(gate):
    base = {"features.other.source": "risks", "features.other.key": "user", "features.other.where": "t>0"}
    gate.append("risks.jsonl", risk(1, 5))
    gate.configure(base | DOUBLED)
    gate.replay(*KEEP)

    def rebuilt(changes):
        gate.configure(base | changes)
        said = gate.spawn("check", "pipeline.toml", "--state", "state").finish()
        return [name for name in ("risk", "other") if f"kept feature `{name}`" not in said.stdout.decode()]

    assert rebuilt({"sources.risks.fields.score": "(score*2)", "features.other.where": "(t > 0)"}) == []
    assert rebuilt({"sources.risks.fields.score": "score * 3"}) == ["risk"]
    gate.append("orders.jsonl", order("a", 2))
    gate.replay(*KEEP)
    assert outcomes(gate) == {"a": complete(15)}
