"""Debezium's messages, from a file to decisions."""

import base64
import json
from decimal import Decimal

import pytest
from driver import KEEP, MISSING, complete, order, outcome

CAPTURE = {
    "sources.risks.format": "debezium",
    "sources.risks.primary_key": "user",
    "sources.risks.time": None,
}
UNCHANGED = "__debezium_unavailable_value"


def change(op, t, before=None, after=None, **source):
    source = {"table": "risks", "ts_ms": t * 1000} | source
    return {"op": op, "before": before, "after": after, "source": source, "ts_ms": 999_000}


def row(score, user="ann", **more):
    return {"user": user, "score": score} | more


def answers(gate, *asks):
    """The outcomes of orders at these (time, user) pairs."""
    gate.append("orders.jsonl", *(order(f"o-{n}", *ask) for n, ask in enumerate(asks)))
    gate.replay("--out", "out")
    by_id = {d["id"]: outcome(d) for d in gate.records()}
    return [by_id[f"o-{n}"] for n in range(len(asks))]


def test_a_truncation_deletes_the_rows_before_it_and_none_after(gate):
    gate.configure(CAPTURE)
    gate.append("risks.jsonl", change("r", 0, after=row(1)), change("c", 20, after=row(2, "bob")))
    gate.append("risks.jsonl", change("t", 20), change("c", 20, after=row(3, "cy")))
    found = answers(gate, (19, "ann"), (20, "ann"), (20, "bob"), (20, "cy"))
    assert found == [complete(1), MISSING, MISSING, complete(3)]


def test_a_revision_in_the_envelope_orders_the_changes_of_one_commit(gate):
    gate.configure(CAPTURE | {"sources.risks.revision": "source.lsn"})
    gate.append("risks.jsonl", change("u", 10, after=row(2), lsn="10"), change("u", 10, after=row(1), lsn=9))
    assert answers(gate, (10, "ann")) == [complete(2)]


@pytest.mark.parametrize("others", [{}, {"at": None, "version": None}, {"at": 0, "version": 0}])
def test_a_before_with_only_the_key_deletes_though_time_and_revision_are_columns(gate, others):
    gate.configure(CAPTURE | {"sources.risks.time": "at", "sources.risks.revision": "version"})
    gate.append(
        "risks.jsonl",
        change("c", 11, after=row(1, at=10, version=1)),
        change("u", 21, {"user": "ann"} | others, row(1, "bob", at=20, version=2)),
        change("d", 30, {"user": "bob"} | others),
    )
    found = answers(gate, (19, "ann"), (20, "ann"), (20, "bob"), (29, "bob"), (30, "bob"))
    assert found == [complete(1), MISSING, complete(1), complete(1), MISSING]
    assert gate.records("rejects") == []


@pytest.mark.parametrize("primary_key", ["user", "id"])
def test_a_placeholder_is_never_served(gate, primary_key):
    gate.configure(CAPTURE | {"sources.risks.primary_key": primary_key})
    gate.append("risks.jsonl", change("c", 10, after=row("long", id=1)))
    gate.append("risks.jsonl", change("u", 20, after=row(UNCHANGED, id=1)))
    gate.append("risks.jsonl", change("u", 20, after=row(UNCHANGED, "bob", id=2)))
    assert answers(gate, (20, "ann"), (20, "bob")) == [complete("long"), complete(None)]


@pytest.mark.parametrize("unscaled", [0, -1, 255, -256, 10**16, -(7**300)])
def test_a_decimal_reaches_the_decision_digit_for_digit(gate, unscaled):
    gate.configure(CAPTURE | {"sources.risks.decimals.score": 3})
    encoded = base64.b64encode(unscaled.to_bytes(unscaled.bit_length() // 8 + 1, "big", signed=True))
    gate.append("risks.jsonl", change("c", 10, after=row(encoded.decode())))
    answers(gate, (10, "ann"))
    assert outcome(json.loads(gate.written(), parse_float=Decimal)) == complete(Decimal(f"{unscaled}e-3"))


def test_streamed_inserts_and_updates_are_triggers_and_nothing_else_is(gate):
    gate.configure(CAPTURE | {"triggers.review.source": "risks", "triggers.review.id": None})
    gate.append(
        "risks.jsonl",
        change("r", 1, after=row(1)),
        change("c", 1, after=row(1, "bob"), snapshot="last"),
        change("c", 2, after=row(2, "cy")),
        change("u", 3, row(2, "cy"), row(3, "di")),
        change("d", 4, row(3, "di")),
    )
    gate.replay("--out", "out")
    assert {d["id"]: d["event"] for d in gate.records()} == {"0:3": row(2, "cy"), "0:4": row(3, "di")}


def test_only_the_heartbeat_table_moves_a_quiet_watermark(gate):
    gate.configure(CAPTURE | {"sources.risks.heartbeat_table": "beat"})
    gate.append("risks.jsonl", change("c", 10, after=row(1)), {"ts_ms": 500_000})
    gate.append("orders.jsonl", order("a", 100))
    gate.start()
    gate.settle()
    # Had the connector's heartbeat counted, this row would be late and the answer would be 1.
    gate.append("risks.jsonl", change("u", 90, after=row(2)), change("u", 101, after={"n": 1}, table="beat"))
    assert outcome(gate.decision("a")) == complete(2)
    assert gate.records("late") == gate.records("rejects") == []


def test_a_second_table_is_rejected_after_a_restart_too(gate):
    gate.configure(CAPTURE)
    gate.append("risks.jsonl", change("c", 10, after=row(1)))
    gate.replay("--out", "out", "--state", "state")
    stranger = change("c", 20, after=row(2), table="users")
    gate.append("risks.jsonl", stranger)
    gate.replay("--out", "out", "--state", "state")
    [reject] = gate.records("rejects")
    assert (reject["position"], json.loads(reject["raw"])) == (2, stranger)
    assert "`table`" in reject["reason"]


def test_a_table_that_matches_nothing_is_warned_of(gate):
    gate.configure(CAPTURE | {"sources.risks.table": "risk"})
    gate.append("risks.jsonl", change("c", 10, after=row(1)))
    assert "there are some of `risks`" in gate.replay().stderr


def test_debezium_settings_are_refused_in_other_formats(gate):
    gate.configure({"sources.risks.heartbeat_table": "beat"})
    assert 'format = "debezium"' in gate.replay(status=2).stderr


def test_a_delete_is_dated_by_its_commit_and_not_by_its_rows_last_update(gate):
    gate.configure(CAPTURE | {"sources.risks.time": "at"})
    gate.append("risks.jsonl", change("c", 10, after=row(1, at=10)), change("d", 30, row(1, at=10)))
    assert answers(gate, (29, "ann"), (30, "ann")) == [complete(1), MISSING]


def test_a_row_that_is_inserted_anew_starts_its_revision_again(gate):
    gate.configure(CAPTURE | {"sources.risks.revision": "version"})
    gate.append("risks.jsonl", change("u", 10, after=row(1, version=7)), change("d", 20, row(1, version=7)))
    gate.append("risks.jsonl", change("c", 20, after=row(2, version=1)))
    assert answers(gate, (20, "ann")) == [complete(2)]


def test_a_revision_that_falls_while_time_goes_on_is_reported_and_not_taken_for_a_redelivery(gate):
    gate.configure(CAPTURE | {"sources.risks.revision": "source.pos"})
    gate.append("risks.jsonl", change("c", 10, after=row(1), pos=900), change("u", 20, after=row(2), pos=4))
    answers(gate, (20, "ann"))
    [reject] = gate.records("rejects")
    assert reject["position"] == 2 and "`revision` that never starts again" in reject["reason"]


@pytest.mark.parametrize("repeated", range(4))
@pytest.mark.parametrize("with_update", [False, True])
def test_an_insert_that_waited_for_a_delete_outlasts_their_redelivery(gate, repeated, with_update):
    gate.configure(CAPTURE | {"sources.risks.revision": "source.lsn"})
    log = [
        change("c", 5, after=row(1), lsn=50),
        change("u", 10, after=row(2), lsn=115),
        change("d", 10, {"user": "ann"}, lsn=120),
        change("c", 20, after=row(3), lsn=100),
    ]
    if with_update:
        log.append(change("u", 20, after=row(4), lsn=110))
    gate.append("risks.jsonl", *log)
    gate.replay(*KEEP)
    gate.append("risks.jsonl", *log[repeated:], change("d", 30, {"user": "ann"}, lsn=130))
    gate.append("orders.jsonl", order("a", 19), order("b", 20), order("c", 30))
    gate.replay(*KEEP)
    found = {d["id"]: outcome(d) for d in gate.records()}
    assert found == {"a": MISSING, "b": complete(4 if with_update else 3), "c": MISSING}
    assert gate.records("rejects") == []


def test_oracles_commit_time_dates_a_change(gate):
    gate.configure(CAPTURE)
    gate.append("risks.jsonl", change("r", 5, after=row(1), commit_ts_ms=0))
    gate.append("risks.jsonl", change("u", 10, after=row(2), commit_ts_ms=50_000))
    assert answers(gate, (4, "ann"), (49, "ann"), (50, "ann")) == [MISSING, complete(1), complete(2)]


def test_a_snapshot_row_makes_no_change_late(gate):
    gate.configure(CAPTURE)
    gate.append("risks.jsonl", change("r", 500, after=row(1, "bob")), change("c", 10, after=row(2)))
    assert answers(gate, (10, "ann")) == [complete(2)]
    assert gate.records("late") == []


@pytest.mark.parametrize("edit", [{}, {"features.risk.values": ["score", "user"]}], ids=["kept", "rebuilt"])
def test_the_order_of_the_log_outlasts_a_restart(gate, edit):
    settings = CAPTURE | {"sources.risks.slice": "region", "sources.risks.revision": "source.lsn"}
    gate.configure(settings)
    first = change("c", 10, after=row(1, region="eu"), lsn=1)
    gate.append("risks.jsonl", first, change("u", 20, after=row(2, region="eu"), lsn=2))
    gate.append("risks.jsonl", change("c", 20, after=row(3, "bob", region="eu"), lsn=3))
    gate.append("risks.jsonl", change("c", 20, after=row(4, "cy", region="eu"), lsn=4))
    gate.replay(*KEEP)
    gate.configure(settings | edit)
    gate.append("risks.jsonl", first, change("u", 15, after=row(5, "bob", region="eu"), lsn=5))
    gate.append("risks.jsonl", change("d", 25, {"user": "cy", "region": ""}, lsn=6))
    gate.append("orders.jsonl", *(order(user, 30, user) | {"region": "eu"} for user in ("ann", "bob", "cy")))
    gate.replay(*KEEP)
    scores = {d["id"]: (outcome(d)[2] or {}).get("score") for d in gate.records()}
    assert scores == {"ann": 2, "bob": 5, "cy": None}


def test_a_delete_whose_slice_cannot_be_found_is_reported(gate):
    gate.configure(CAPTURE | {"sources.risks.slice": "region"})
    gate.append(
        "risks.jsonl", change("c", 1, after=row(1, region="eu")), change("d", 2, row(0, "bob", region=""))
    )
    gate.replay("--out", "out")
    assert "REPLICA IDENTITY FULL" in gate.records("rejects")[0]["reason"]


@pytest.mark.parametrize("function", ["sum", "max"])
def test_a_decimal_with_no_known_scale_makes_its_answers_partial(gate, function):
    gate.configure(
        CAPTURE | {"features.risk.values": None, "features.risk.aggregates.x": f"{function}(score)"}
    )
    gate.append("risks.jsonl", change("c", 10, after=row("BNI=")))
    assert answers(gate, (10, "ann"))[0][0] == "partial"
    assert "decimals = { score = 2 }" in gate.records("rejects")[0]["reason"]


def test_a_redelivered_delete_leaves_the_same_key_in_another_slice(gate):
    gate.configure(CAPTURE | {"sources.risks.slice": "region"})
    gate.append("risks.jsonl", *(change("c", 1, after=row(1, region=region)) for region in ("eu", "us")))
    gate.append("risks.jsonl", *[change("d", 2, row(1, region="us"))] * 2)
    gate.append("orders.jsonl", *(order(region, 3) | {"region": region} for region in ("eu", "us")))
    gate.replay("--out", "out")
    assert {d["id"]: outcome(d) for d in gate.records()} == {"eu": complete(1), "us": MISSING}
