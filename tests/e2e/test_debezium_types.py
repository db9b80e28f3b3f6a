"""Debezium's dates, times, JSON columns, documents and text revisions."""

import json

import pytest
from driver import KEEP, complete, order, outcome, risk, watermark

COMMIT = 1772445600000  # 2026-03-02T10:00:00Z
LATER = "2026-03-05T00:00:00Z"
RISKS = {
    "sources.risks.format": "debezium",
    "sources.risks.primary_key": "user",
    "sources.risks.time": None,
    "sources.risks.time_unit": None,
}


def change(after, types=None, op="c", before=None, **source):
    payload = {"before": before, "after": after, "op": op, "source": {"ts_ms": COMMIT} | source}
    if types is None:
        return payload
    names = {
        column: name if name.startswith("org.") else f"io.debezium.{name}" for column, name in types.items()
    }
    columns = [{"field": column, "name": name} for column, name in names.items()]
    images = [{"type": "struct", "field": image, "fields": columns} for image in ("before", "after")]
    return {"schema": {"type": "struct", "fields": images}, "payload": payload}


def answers(gate, settings, *users):
    gate.configure(RISKS | settings)
    gate.append("orders.jsonl", *(order(str(n), LATER, user) for n, user in enumerate(users)))
    said = gate.replay("--out", "out").stderr
    assert "no record so far has" not in said
    return [gate.decision(str(n))["features"]["risk"] for n in range(len(users))]


@pytest.mark.parametrize(
    ("name", "sent", "meant"),
    [
        ("time.Date", 20514, "2026-03-01T16:00:00Z"),
        ("org.apache.kafka.connect.data.Date", -1, "1969-12-30T16:00:00Z"),
        ("time.Timestamp", COMMIT + 5, "2026-03-02T02:00:00.005Z"),
        ("org.apache.kafka.connect.data.Timestamp", 1000, "1969-12-31T16:00:01Z"),
        ("time.MicroTimestamp", -1, "1969-12-31T15:59:59.999999Z"),
        ("time.NanoTimestamp", COMMIT * 10**6 + 1, "2026-03-02T02:00:00.000000001Z"),
        ("time.IsoTimestamp", "2026-03-02T10:00:00Z", "2026-03-02T02:00:00Z"),
        ("time.ZonedTimestamp", "2026-03-02T10:00:00.000000Z", "2026-03-02T10:00:00Z"),
    ],
)
def test_a_time_is_what_its_schema_says_and_outputs_keep_what_was_sent(gate, name, sent, meant):
    gate.append("risks.jsonl", change({"user": "ann", "at": sent}, {"at": name}))
    settings = {
        "sources.risks.time": "at",
        "sources.risks.time_zone": "Asia/Shanghai",
        "features.risk.values": ["at"],
    }
    [answer] = answers(gate, settings, "ann")
    assert (answer["as_of"], answer["values"]) == (meant, {"at": sent})


def test_a_zoneless_time_in_a_repeated_hour_follows_the_log(gate):
    night = 1761444000000  # 2025-10-26 02:00 on the wall
    for user, minutes in (("ann", 50), ("bob", 10)):
        row = {"user": user, "at": night + minutes * 60_000, "score": 1}
        gate.append("risks.jsonl", change(row, {"at": "time.Timestamp"}))
    found = answers(
        gate, {"sources.risks.time": "at", "sources.risks.time_zone": "Europe/Warsaw"}, "ann", "bob"
    )
    assert [answer["as_of"] for answer in found] == ["2025-10-26T00:50:00Z", "2025-10-26T01:10:00Z"]


@pytest.mark.parametrize(
    ("name", "old", "new", "keys"),
    [
        ("time.Date", 20514, 2932896, ["2026-03-02", "9999-12-31"]),
        ("time.MicroTimestamp", 0, COMMIT * 1000, ["1970-01-01T00:00:00Z", "2026-03-02T10:00:00Z"]),
        ("time.MicroTime", 0, 36_000_500_000, ["00:00:00", "10:00:00.500"]),
    ],
)
def test_a_key_is_what_its_schema_says_also_when_it_changes(gate, name, old, new, keys):
    gate.append("risks.jsonl", change({"user": old, "score": 1}, {"user": name}))
    gate.append("risks.jsonl", change({"user": new, "score": 2}, {"user": name}, "u", {"user": old}))
    found = answers(gate, {"features.risk.values": ["user", "score"]}, *keys)
    assert [answer["values"] for answer in found] == [None, {"user": new, "score": 2}]


@pytest.mark.parametrize("day", ["2026-03-02", 20514])
def test_a_filter_takes_a_date_as_it_is_meant_or_sent(gate, day):
    for user, sent in (("ann", 20514), ("bob", 20515)):
        gate.append("risks.jsonl", change({"user": user, "day": sent, "score": 1}, {"day": "time.Date"}))
    found = answers(gate, {"features.risk.where.day": day}, "ann", "bob")
    assert [answer["status"] for answer in found] == ["found", "missing"]


def test_a_reject_shows_the_change_as_it_was_sent(gate):
    message = change({"user": None, "day": 20514, "score": 1}, {"day": "time.Date"})
    gate.append(
        "risks.jsonl", message, change({"user": "ann", "day": 20514, "score": 1}, {"day": "time.Date"})
    )
    answers(gate, {"sources.risks.time": "day"}, "ann")
    assert [json.loads(reject["raw"]) for reject in gate.records("rejects")] == [message["payload"]]


def test_a_dotted_name_reaches_into_a_json_column(gate):
    types = {"profile": "data.Json"}
    text = json.dumps({"points": 40, "home": {"city": "Oulu"}}, indent=2)
    for user, profile in (("ann", text), ("bob", "[1]"), ("cy", None), ("di", text)):
        gate.append("risks.jsonl", change({"user": user, "profile": profile}, types))
    gate.append("risks.jsonl", change({"user": "di", "profile": "__debezium_unavailable_value"}, types, "u"))
    names = ["profile", "profile.points", "profile.home"]
    found = answers(gate, {"features.risk.values": names}, "ann", "bob", "cy", "di")
    whole = [text, 40, {"city": "Oulu"}]
    assert [list(a["values"].values()) for a in found] == [whole, ["[1]", None, None], [None] * 3, whole]


@pytest.mark.parametrize(
    ("field", "column", "name", "sent"),
    [("day", "day", "time.Date", 20514), ("info.day", "info", "data.Json", '{"day": "2026-03-02"}')],
)
def test_a_held_trigger_keeps_the_meaning_of_its_key_across_a_restart(gate, field, column, name, sent):
    orders = {"format": "debezium", "primary_key": "id", "time": None}
    settings = {f"sources.orders.{setting}": value for setting, value in orders.items()}
    gate.configure(settings | {"triggers.review.key": field, "triggers.review.needs.risk.key": field})
    row = {"id": "held", column: sent}
    gate.append("orders.jsonl", change(row, {column: name}), change({"id": "read"}, {column: name}))
    run = gate.start(*KEEP)
    gate.decision("read")
    run.stop()
    gate.append("risks.jsonl", risk(1, 7, "2026-03-02"), watermark(LATER))
    gate.start(*KEEP)
    assert (outcome(gate.decision("held")), gate.decision("held")["event"]) == (complete(7), row)


def test_mongodbs_documents_are_read_without_their_wrappers(gate):
    def document(number, **fields):
        return json.dumps({"_id": {"$oid": f"{number:024x}"}} | fields)

    wrapped = {
        "long": ({"$numberLong": "9007199254740993"}, 9007199254740993),
        "decimal": ({"$numberDecimal": "12.50"}, 12.5),
        "nan": ({"$numberDouble": "NaN"}, None),
        "date": ({"$date": COMMIT + 5}, "2026-03-02T10:00:00.005Z"),
        "old": ({"$date": {"$numberLong": "-1000"}}, "1969-12-31T23:59:59Z"),
        "uuid": (
            {"$binary": "ABEiM0RVZneImaq7zN3u/w==", "$type": "04"},
            "00112233-4455-6677-8899-aabbccddeeff",
        ),
        "nested": ([{"n": {"$numberInt": "1"}}, {}], [{"n": 1}, {}]),
    }
    sellers = {"collection": "sellers", "db": "app"}
    gate.append(
        "risks.jsonl",
        change(document(1, **{name: sent for name, (sent, _) in wrapped.items()}), **sellers),
        change(document(2), **sellers),
        change(None, op="d", before=document(2), **sellers),
        change(document(3), collection="buyers", db="app"),
        change(None, op="u", **sellers),
        change("{", **sellers),
    )
    settings = {
        "sources.risks.primary_key": "_id",
        "sources.risks.table": "sellers",
        "features.risk.key": "_id",
    }
    settings |= {"features.risk.values": list(wrapped), "triggers.review.needs.risk.key": "user"}
    found = answers(gate, settings, *(f"{number:024x}" for number in (1, 2, 3)))
    assert [a["values"] for a in found] == [{name: meant for name, (_, meant) in wrapped.items()}, None, None]
    update, broken = (reject["reason"] for reject in gate.records("rejects"))
    assert "capture.mode" in update
    assert "no MongoDB document" in broken


def test_a_bare_nan_in_a_change_is_null(gate):
    gate.append("risks.jsonl", change({"user": "ann", "score": float("nan")}))
    assert answers(gate, {}, "ann")[0]["values"] == {"score": None}


def test_a_text_revision_tells_a_redelivery_across_a_restart(gate):
    first, second = (
        change({"user": "ann", "score": n}, lsn=f"0000002b:00000a10:000{last}") for n, last in enumerate("9f")
    )
    gate.configure(RISKS | {"sources.risks.revision": "source.lsn"})
    gate.append("risks.jsonl", first, second)
    gate.replay(*KEEP)
    gate.append("risks.jsonl", first)
    gate.append("orders.jsonl", order("a", LATER))
    gate.replay(*KEEP, "--strict")
    assert outcome(gate.decision("a")) == complete(1)
