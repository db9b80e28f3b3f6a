"""What the cells of CSV, loose JSON, times, revisions and a changelog's words mean."""

import json
import subprocess

import pytest
from driver import KEEP, aggregates, complete, jsonl, order, outcome, risk, watermark

UPSERT = {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "user"}


def look_up(gate, name, data, users=("ann",), settings=None, at=100):
    """The values of each user, which must not depend on how the input is cut."""
    (gate.folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    (gate.folder / "orders.jsonl").write_bytes(jsonl(*(order(f"{n:03}", at, u) for n, u in enumerate(users))))
    gate.configure({"sources.risks.path": name} | (settings or {}))
    found = []
    for flags in (("--chunk-bytes", 3), ()):
        gate.replay("--out", "out", *flags)
        found.append([outcome(d)[2] for d in sorted(gate.records(), key=lambda d: d["id"])])
    assert found[0] == found[1]
    return found[0]


def scores(*arguments, **options):
    return [values and values["score"] for values in look_up(*arguments, **options)]


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_csv_key_is_its_text_and_only_a_zero_fraction_is_dropped(gate, quote):
    cells = ["12000", "12e3", "4.1", "4.10", "77.0", "77.00", "0", "-0", "-5", "007", "1e999999999999"]
    data = "t,user,score\n" + "".join(f"1,{quote}{cell}{quote},{n}\n" for n, cell in enumerate(cells))
    users = [77 if cell == "77.0" else cell for cell in cells]
    assert scores(gate, "r.csv", data, users) == list(range(len(cells)))


def test_csv_ids_and_slices_are_their_text_across_a_restart(gate):
    slices = {"sources.risks.slice": "zone", "triggers.review.needs.risk.slice": "zone"}
    gate.configure({"sources.orders.path": "orders.csv"} | slices)
    gate.append("orders.csv", "id,t,user,zone", "1e3,5,4.10,2.50", "1000,5,4.1,2.5", "read,5,,2.5")
    gate.append("risks.jsonl", risk(1, 1, "4.10") | {"zone": "2.50"}, risk(1, 2, 4.1) | {"zone": 2.5})
    run = gate.start(*KEEP)
    gate.decision("read")
    run.stop()
    gate.append("risks.jsonl", watermark(9))
    gate.start(*KEEP)
    assert [outcome(gate.decision(name)) for name in ("1e3", "1000")] == [complete(1), complete(2)]


@pytest.mark.parametrize(
    ("nulls", "wanted"),
    [
        (None, [None, None, None, "NULL", "\\N", "null", "NA", -999]),
        (["NA", "-999"], [None, "\\N", "NULL", "NULL", "\\N", "null", None, None]),
        ([], [None, "\\N", "NULL", "NULL", "\\N", "null", "NA", -999]),
    ],
)
def test_csv_nulls_are_the_empty_cell_and_unquoted_marks(gate, nulls, wanted):
    cells = ["", "\\N", "NULL", '"NULL"', '"\\N"', "null", "NA", "-999"]
    data = "t,user,score\n" + "".join(f"1,u{n},{cell}\n" for n, cell in enumerate(cells))
    users = [f"u{n}" for n in range(len(cells))]
    assert scores(gate, "r.csv", data, users, {"sources.risks.nulls": nulls}) == wanted


@pytest.mark.parametrize(("value", "count"), [(True, 5), (False, 3), ("True", 1), (["t", True], 2)])
def test_a_csv_boolean_has_many_spellings_where_one_is_wanted(gate, value, count):
    cells = ["true", "True", '"TRUE"', "t", "T", "False", "f", "F", "yes", "1", ""]
    data = "t,user,bad\n" + "".join(f"1,ann,{cell}\n" for cell in cells)
    settings = aggregates(n="count()") | {"features.risk.where.bad": value}
    assert look_up(gate, "r.csv", data, settings=settings) == [{"n": count}]


def test_a_letter_is_text_where_no_boolean_is_wanted(gate):
    assert scores(gate, "r.csv", "t,user,score\n1,ann,F\n") == ["F"]


def test_escape_reads_sparks_quotes_and_a_row_that_needs_it_says_so(gate):
    cells = [r'"27\" matte"', r'"27\", glossy"', r'"27\""', r'"{\"a\":\"C:\\\\\"}"']
    plain = [r'"C:\\"', r'"a\b"', r"a\\b", '"say ""hi"""']
    users = [f"u{n}" for n in range(8)]
    rows = [f"1,u{n},{cell}\n" for n, cell in enumerate(cells + plain)]
    wanted = ['27" matte', '27", glossy', '27"', r'{"a":"C:\\"}', "C:\\", r"a\b", r"a\\b", 'say "hi"']
    assert (
        scores(gate, "r.csv", "t,user,score\n" + "".join(rows), users, {"sources.risks.escape": "\\"})
        == wanted
    )
    assert not gate.reasons()
    scores(gate, "r.csv", "t,user,score\n" + "".join(rows[:4]) + "1,ann,1\n")
    assert ['set escape = "\\\\"' in reason for reason in gate.reasons()] == [True] * 4


@pytest.mark.parametrize(("delimiter", "wanted"), [("\t", "1,2"), ("|", "1,2"), (";", 1.2)])
def test_between_tabs_or_bars_a_comma_makes_a_number_only_where_one_is_needed(gate, delimiter, wanted):
    data = "t;user;score\n1;ann;1,2\n".replace(";", delimiter)
    assert scores(gate, "r.csv", data) == [wanted]
    assert look_up(gate, "r.csv", data, settings=aggregates(total="sum(score)")) == [{"total": 1.2}]


@pytest.mark.parametrize(
    ("name", "value"), [("escape", "ab"), ("escape", ","), ("nulls", [1]), ("rolled", True)]
)
def test_a_setting_that_cannot_be_used_is_refused(gate, name, value):
    gate.configure({f"sources.risks.{name}": value})
    assert f"`{name}`" in gate.spawn("check", "pipeline.toml").finish(2).stderr


def test_bare_nan_and_infinity_are_null_also_in_an_event(gate):
    odd = [float("nan"), float("inf"), -float("inf"), {"a": [float("nan")]}, '"NaN" \\']
    rows = [risk(1, value, f"u{n}") | {"more": float("nan")} for n, value in enumerate(odd)]
    wanted = [None, None, None, {"a": [None]}, '"NaN" \\']
    assert scores(gate, "r.jsonl", jsonl(*rows), [row["user"] for row in rows]) == wanted
    gate.append("orders.jsonl", order("odd", 100) | {"x": float("inf")}, '{"id":"bad","t":100,"x":NaNa}')
    gate.replay("--out", "out")
    assert gate.decision("odd")["event"]["x"] is None
    assert [reject["raw"] for reject in gate.records("rejects")] == ['{"id":"bad","t":100,"x":NaNa}']


@pytest.mark.parametrize("between", [("", "", "", ""), (" ", "\t", " ", "\n"), ("\n", "", "\r\n", "")])
def test_objects_need_no_line_end_and_each_has_a_position(gate, between):
    events = [order(name, 1) | {"note": {"text": '}{ "}{\\'}} for name in "abcd"]
    text = "".join(json.dumps(event) + gap for event, gap in zip(events, between, strict=True))
    (gate.folder / "orders.jsonl").write_text(text)
    for flags in ((), ("--chunk-bytes", 3)):
        gate.replay("--out", "out", "--strict", *flags)
        assert sorted((d["position"], d["event"]) for d in gate.records()) == list(enumerate(events, 1))


def test_objects_that_run_together_may_be_longer_than_a_record_and_survive_a_cut_one(gate):
    records = [json.dumps(order(f"o{n}", 1)) for n in range(100)]
    records[50] = records[50][:10]
    (gate.folder / "orders.jsonl").write_text("".join(records))
    gate.configure({"limits.record_bytes": 1024})
    gate.replay("--out", "out")
    assert len(gate.records()) == 98
    assert [reject["raw"] for reject in gate.records("rejects")] == [records[50] + records[51]]


def test_objects_that_run_together_are_followed_across_a_restart(gate):
    gate.append("risks.jsonl", watermark(9))
    text = "".join(json.dumps(order(name, 1)) for name in "abcd").encode()
    gate.append_bytes("orders.jsonl", text[: len(text) * 5 // 8])
    run = gate.start(*KEEP)
    gate.decision("b")
    run.stop()
    gate.start(*KEEP)
    gate.append_bytes("orders.jsonl", text[len(text) * 5 // 8 :])
    gate.decision("d")
    assert sorted((d["position"], d["id"]) for d in gate.records()) == list(enumerate("abcd", 1))


def test_objects_that_run_together_on_a_pipe_do_not_wait_for_its_end(gate):
    gate.configure({"sources.orders.path": "-"})
    gate.append("risks.jsonl", watermark(9))
    pipe = gate.start(stdin=subprocess.PIPE).popen.stdin
    pipe.write((json.dumps(order("a", 1)) + json.dumps(order("b", 1))).encode())
    pipe.flush()
    gate.decision("b")
    pipe.close()


def times_read(gate, times, settings=None):
    (gate.folder / "orders.jsonl").write_bytes(jsonl(*(order(str(n), t) for n, t in enumerate(times))))
    gate.configure({f"sources.orders.{name}": value for name, value in (settings or {}).items()})
    gate.replay("--out", "out")
    return [d["time"] for d in sorted(gate.records(), key=lambda d: d["position"])]


def test_a_zone_may_follow_a_time(gate):
    times = [
        "2026-03-02T11:00:00+01:00[Europe/Paris]",
        "2026-03-02T11:00[Europe/Paris]",
        "2026-03-02T10:00:00Z[!Asia/Tokyo][u-ca=iso8601]",
        "2026-03-02T10:00:00[UTC]",
        "2026-03-02T12:00:00[+02:00]",
        "2026-03-02 11:00:00.000 Europe/Berlin",
        "2026-03-02 07:00:00 America/Argentina/Buenos_Aires",
        "2026-03-02 11:00:00+01:00 Europe/Berlin",
        "2026-03-02 10:00:00 +0000 UTC",
        "2026-03-02 11:00:00 +0100 CET m=+0.000012",
        "2026-03-02 07:00:00 -0300 -03",
        "2 Mar 2026 11:00 Europe/Berlin",
    ]
    assert times_read(gate, times, {"time_zone": "Asia/Tokyo"}) == ["2026-03-02T10:00:00Z"] * len(times)


def test_a_zone_that_is_unknown_or_ambiguous_is_rejected(gate):
    assert len(times_read(gate, ["2026-03-02 10:00:00 Mars/Base", "2026-03-02 10:00:00 CST", 1])) == 1
    assert ["not known" in gate.reasons()[0], "abbreviation" in gate.reasons()[1]] == [True, True]


@pytest.mark.parametrize(
    ("out_of_order", "local", "utc"),
    [
        (None, "01:30 02:00 02:30 02:30 02:00 02:30 03:00", "23:30 00:00 00:30 00:30 01:00 01:30 02:00"),
        ("10m", "02:40 02:30 02:55 02:05 02:01 02:58 02:20", "00:40 00:30 00:55 01:05 01:01 00:58 01:20"),
        ("1h", "02:50 02:00 03:10 02:05", "00:50 00:00 02:10 01:05"),
    ],
)
@pytest.mark.parametrize("suffix", ["", "[Europe/Warsaw]"])
def test_a_repeated_hour_is_read_in_the_order_of_its_partition(gate, out_of_order, local, utc, suffix):
    settings = {"out_of_order": out_of_order, "time_zone": None if suffix else "Europe/Warsaw"}
    times = times_read(gate, [f"2025-10-26 {clock}{suffix}" for clock in local.split()], settings)
    assert " ".join(time[11:16] for time in times) == utc


def test_a_repeated_hour_is_told_across_a_restart_and_in_arrivals(gate):
    zones = {f"sources.{name}.time_zone": "Europe/Warsaw" for name in ("orders", "risks")}
    gate.configure(zones | {"sources.orders.arrival": "t", "sources.risks.arrival": "t"})
    gate.append("orders.jsonl", order("first", "2025-10-26 02:50"))
    gate.replay(*KEEP)
    gate.append("orders.jsonl", order("second", "2025-10-26 02:10"))
    gate.replay(*KEEP, "--strict")
    assert [d["time"][11:16] for d in gate.records()] == ["00:50", "01:10"]


def test_a_watermark_that_trails_its_records_does_not_jump_to_the_second_hour(gate):
    rows = [risk("2025-10-26 02:20", 1), watermark("2025-10-26 02:15"), risk("2025-10-26 02:25", 2)]
    settings = {"sources.risks.time_zone": "Europe/Warsaw", "sources.risks.out_of_order": None}
    assert scores(gate, "r.jsonl", jsonl(*rows), settings=settings, at="2025-10-26T00:30:00Z") == [2]


def test_a_time_may_count_days(gate):
    wanted = ["2026-03-02T00:00:00Z", "2026-03-02T06:00:00Z", "1969-12-31T00:00:00Z", "1970-01-01T00:00:00Z"]
    assert times_read(gate, [20514, "20514.25", -1, 0, 10**9], {"time_unit": "d"}) == wanted
    assert times_read(gate, [20514], {"time_unit": "d", "time_zone": "Asia/Tokyo"}) == [
        "2026-03-01T15:00:00Z"
    ]


# Each list rises.
REVISIONS = {
    "numbers": [9, "10", 10.5],
    "times": ["2026-03-02T12:00:00+03:00", "2026-03-02T10:00:00Z", "2026-03-02T10:00:00.000000001Z"],
    "letters": ["a", "ab", "b"],
    "ulids": [f"01HQ3Z5V8K9M2N4P6R8T0W2Y4{last}" for last in "9AZ"],
    "hexadecimal": ["00000000000007D9", "00000000000007E1", "0000000000000800"],
    "long digits": [f"2026030210000000000000000000000000{last}" for last in "123"],
}


@pytest.mark.parametrize("kind", REVISIONS)
@pytest.mark.parametrize("changelog", [{}, UPSERT])
def test_the_greatest_revision_wins_in_any_order(gate, kind, changelog):
    orders = ["012", "021", "102", "120", "201", "210"]
    rows = [
        risk(1, int(user[turn]), user) | {"rev": REVISIONS[kind][int(user[turn])]}
        for turn in range(3)
        for user in orders
    ]
    assert (
        scores(gate, "r.jsonl", jsonl(*rows), orders, changelog | {"sources.risks.revision": "rev"})
        == [2] * 6
    )


def test_text_revisions_are_compared_across_a_restart(gate):
    low, middle, high = REVISIONS["ulids"]
    gate.configure(UPSERT | {"sources.risks.revision": "rev"})
    gate.append("risks.jsonl", risk(1, 1) | {"rev": middle}, risk(1, 1, "bob") | {"rev": middle})
    gate.replay(*KEEP)
    gate.append("risks.jsonl", risk(1, 2) | {"rev": high}, risk(1, 0, "bob") | {"rev": low})
    gate.append("orders.jsonl", order("ann", 5), order("bob", 5, "bob"))
    gate.replay(*KEEP)
    assert [outcome(gate.decision(name)) for name in ("ann", "bob")] == [complete(2), complete(1)]


def test_a_revision_of_another_type_is_rejected(gate):
    rows = [risk(1, 1) | {"rev": value} for value in (True, "", [1], 1)]
    assert scores(gate, "r.jsonl", jsonl(*rows), settings={"sources.risks.revision": "rev"}) == [1]
    assert ["not a number, a time or a text" in reason for reason in gate.reasons()] == [True] * 3


def test_op_takes_the_words_of_other_tools_in_any_case(gate):
    puts, deletes = (
        ["c", "r", "u", "C", "I", "U", "insert", "UPDATE", "+i"],
        ["d", "D", "delete", "Delete", "-d"],
    )
    words = [*puts, *deletes, "drop"]
    rows = [risk(1, 1, word) for word in words] + [risk(2, 2, word) | {"op": word} for word in words]
    assert scores(gate, "r.jsonl", jsonl(*rows), words, UPSERT) == [2] * len(puts) + [None] * len(deletes) + [
        1
    ]
    assert ['"drop", which is none of' in reason for reason in gate.reasons()] == [True]


def test_deleted_marks_a_delete_only_in_an_upsert_source(gate):
    marks = {"a": True, "b": "true", "c": False, "d": "false", "e": None}
    rows = jsonl(*(risk(1, 1, user) | {"__deleted": mark} for user, mark in marks.items()))
    assert scores(gate, "r.jsonl", rows, marks, UPSERT) == [None, None, 1, 1, 1]
    assert scores(gate, "r.jsonl", rows, marks) == [1] * 5
    assert scores(gate, "r.csv", "t,user,score,__deleted\n1,a,1,True\n1,b,1,False\n", "ab", UPSERT) == [
        None,
        1,
    ]
