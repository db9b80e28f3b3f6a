"""The rules of `windows`, local days, `upto` and single aggregates. Random ones are held against DuckDB."""

import json
import shutil
from datetime import datetime
from fractions import Fraction
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from driver import KEEP, order, outcome, risk, watermark


def feature(aggregates, **settings):
    """Settings that make `risk` a feature of these aggregates."""
    own = {"values": None} | settings | {f"aggregates.{name}": text for name, text in aggregates.items()}
    return {f"features.risk.{name}": value for name, value in own.items()}


def answer_over(gate, aggregates, *scores):
    gate.configure(feature(aggregates))
    gate.append(
        "risks.jsonl", *(f'{{"t":{t},"user":"ann","score":{score}}}' for t, score in enumerate(scores))
    )
    gate.append("orders.jsonl", order("a", len(scores)))
    gate.replay("--out", "out")
    status, _, values = outcome(gate.records()[0])
    return status, values


@pytest.mark.parametrize(
    "scores",
    [
        [1e9 + 0.1, 1e9 + 0.2, 1e9 + 0.3],
        [10**30 + 1, 10**30 + 2, 10**30 + 6],
        [-(2**62) - 1, -(2**62) - 3],
        [1e150, -1e150, 1e-300],
        [1e-150, 3e-150],
        [0.1] * 200,
    ],
)
def test_a_variance_loses_nothing_to_cancellation(gate, scores):
    numbers = [Fraction(score) for score in scores]
    mean = sum(numbers) / len(numbers)
    variance = float(sum((number - mean) ** 2 for number in numbers) / (len(numbers) - 1))
    _, values = answer_over(gate, {"variance": "variance(score)", "stddev": "stddev(score)"}, *scores)
    assert values == pytest.approx({"variance": variance, "stddev": variance**0.5}, rel=1e-15, abs=0)


def test_a_variance_beyond_a_double_is_null_and_its_root_is_not(gate):
    _, values = answer_over(gate, {"variance": "variance(score)", "stddev": "stddev(score)"}, 1e300, -1e300)
    assert values == {"variance": None, "stddev": pytest.approx(2**0.5 * 1e300)}


@pytest.mark.parametrize(("aggregate", "value"), [("median(score)", 2), ("variance(score)", 2)])
def test_text_that_is_a_number_counts_and_other_text_makes_it_partial(gate, aggregate, value):
    assert answer_over(gate, {"v": aggregate}, 1, '"3"', '"12 EUR"', "null") == ("partial", {"v": value})
    assert len(gate.records("rejects")) == 1


def test_first_and_last_give_any_value_as_it_was_written(gate):
    scores = ["null", "4.10", '"007"', "true", '{"a":[1]}', "12345678901234567890123", r'"a\"b"', "null"]
    aggregates = {"first": "first(score)", "last": "last(score)", "all": "last(score, 9)"}
    assert answer_over(gate, aggregates, *scores)[0] == "found"
    listed = ",".join(reversed(scores[1:-1]))
    assert f'{{"first":4.10,"last":{scores[-2]},"all":[{listed}]}}'.encode() in gate.written()


def test_folded_rows_take_the_room_of_the_cap(gate):
    def stored_bytes(aggregate, answer):
        for folder in ("state", "out"):
            shutil.rmtree(gate.folder / folder, ignore_errors=True)
        gate.configure(feature({"v": aggregate}) | {"triggers.review.expire_after": "1s"})
        gate.replay(*KEEP)
        assert outcome(gate.records()[0])[2] == {"v": answer}
        report = json.loads(gate.spawn("state", "inspect", "state", "--json").finish().stdout)
        return report["features"][0]["bytes"]

    gate.append("risks.jsonl", *(risk(t, f"card-{t}") for t in range(5000)))
    gate.append("orders.jsonl", order("a", 5000))
    assert stored_bytes("distinct(score, 5)", 5) < 1000 < 40_000 < stored_bytes("distinct(score)", 5000)


def test_a_published_feature_changes_when_a_row_leaves_any_of_its_windows(gate):
    aggregates = {"n": "count()", "last": "last(score)"}
    gate.configure(feature(aggregates, windows=["1m", "10s"]) | {"features.risk.publish.path": "risk.jsonl"})
    gate.append("risks.jsonl", risk(0, 7), watermark(100))
    gate.replay("--out", "out")
    changes = [(c["time"][-6:-1], c["op"], c["values"]) for c in gate.records("feature-risk")]
    assert changes[:2] == [
        ("00:00", "+I", {"n_1m": 1, "last_1m": 7, "n_10s": 1, "last_10s": 7}),
        ("00:10", "+U", {"n_1m": 1, "last_1m": 7, "n_10s": 0, "last_10s": None}),
    ]
    assert [change[:2] for change in changes[2:]] == [("01:00", "-D")]


def test_each_slice_has_its_own_windows(gate):
    gate.configure(feature({"m": "median(score)"}, windows=["5s", "1m"]) | {"sources.risks.slice": "region"})
    rows = [(1, 1, "eu"), (2, 50, "us"), (8, 3, "eu")]
    gate.append("risks.jsonl", *(risk(t, score) | {"region": region} for t, score, region in rows))
    gate.append("orders.jsonl", *(order(region, 10) | {"region": region} for region in ("eu", "us")))
    gate.replay("--out", "out")
    assert {d["id"]: outcome(d)[2] for d in gate.records()} == {
        "eu": {"m_5s": 3, "m_1m": 2},
        "us": {"m_5s": None, "m_1m": 50},
    }


def test_upto_counts_the_changes_of_rows_without_a_primary_key_in_their_order(gate):
    settings = feature({"n": "count()", "last": "last(score)"}) | {"sources.risks.changelog": "retract"}
    gate.configure(
        settings | {"triggers.review.source": "risks", "triggers.review.needs.risk.upto": "previous"}
    )
    changes = [("+I", 1), ("+I", 2), ("-D", 2), ("+I", 3)]
    gate.append("risks.jsonl", *(risk(5, score) | {"op": op, "id": score} for op, score in changes))
    gate.replay("--out", "out")
    assert {d["id"]: outcome(d)[2] for d in gate.records()} == {
        "1": {"n": 0, "last": None},
        "2": {"n": 1, "last": 1},
        "3": {"n": 1, "last": 1},
    }


def test_upto_still_tells_rows_apart_at_the_oldest_time_that_a_trigger_may_have(gate):
    settings = {
        "features.count.source": "risks",
        "features.count.key": "user",
        "features.count.aggregates.n": "count()",
        "triggers.review.source": "risks",
        "triggers.review.expire_after": "0s",
        "triggers.review.needs.risk.upto": "previous",
        "triggers.review.needs.count.upto": "self",
    }
    gate.configure(settings | {"sources.risks.path": "risks-*.jsonl"})
    # The second partition's rows are all pruned as far as can be before the first has any of their time.
    gate.append("risks-0.jsonl", risk(4, 0) | {"id": "old"}, watermark(5), risk(5, 1) | {"id": "first"})
    gate.append("risks-1.jsonl", *(risk(5, 100 + n) | {"id": n} for n in range(200)), watermark(6))
    gate.replay(*KEEP)
    gate.append("risks-0.jsonl", risk(5, 2) | {"id": "second"})
    gate.replay(*KEEP)
    second = gate.decision("second")
    assert (outcome(second)[2], outcome(second, "count")[2]) == ({"score": 1}, {"n": 3})


@pytest.mark.parametrize(
    ("zone", "tumble", "first", "hours"),
    [
        ("Europe/Berlin", "1d", "2026-03-28T00:00", [24, 23, 24]),
        ("Europe/Berlin", "1d", "2026-10-24T00:00", [24, 25, 24]),
        ("Europe/Berlin", "6h", "2026-10-24T18:00", [6, 7, 6]),
        ("Europe/Berlin", "1h", "2026-10-25T01:00", [1, 1, 1, 1]),
        ("Europe/Berlin", "1h", "2026-03-29T00:00", [1, 1, 1]),
        ("America/Havana", "1d", "2026-03-07T00:00", [24, 23, 24]),
        ("America/Havana", "1d", "2026-10-31T00:00", [24, 25, 24]),
        ("Australia/Lord_Howe", "1h", "2026-04-05T00:00", [1, 1.5, 1]),
        ("Asia/Kathmandu", "1h", "2026-01-01T00:00", [1, 1]),
        ("+05:45", "1d", "2026-01-01T00:00+05:45", [24, 24]),
    ],
)
def test_a_tumble_follows_the_clocks_of_its_zone(gate, zone, tumble, first, hours):
    start = datetime.fromisoformat(first)
    edges = [int((start if start.tzinfo else start.replace(tzinfo=ZoneInfo(zone))).timestamp())]
    for length in hours:
        edges.append(edges[-1] + int(length * 3600))
    settings = feature({"n": "count()"}, tumble=tumble, time_zone=zone)
    gate.configure(settings | {"features.risk.publish.path": "risk.jsonl"})
    gate.append("risks.jsonl", *(risk(t, 1) for t in range(edges[0], edges[-1], 900)), watermark(edges[-1]))
    gate.append("orders.jsonl", *(order(str(t), t) for edge in edges[1:] for t in (edge, edge + 3599)))
    gate.replay("--out", "out")

    def seconds(text):
        return datetime.fromisoformat(text).timestamp()

    windows = [(begin, end, (end - begin) // 900) for begin, end in pairwise(edges)]
    published = gate.records("feature-risk")
    assert [(seconds(c["window_start"]), seconds(c["time"]), c["values"]["n"]) for c in published] == windows
    read = sorted((seconds(d["features"]["risk"]["as_of"]), outcome(d)[2]["n"]) for d in gate.records())
    assert read == [window[1:] for window in windows for _ in range(2)]


COUNT = {"n": "count()"}
UPTO = {"triggers.review.needs.risk.upto": "self"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (feature(COUNT, windows=["1m"], window="1h"), "`windows` or a `window`, not both"),
        (feature(COUNT, windows=["1m"], tumble="1h"), "`windows` or a `tumble`, not both"),
        (feature(COUNT, windows=["1m", "1m"]), "lists `1m` twice"),
        (feature(COUNT, windows=["1m", "0s"]), "`0s` in `windows` is not a positive duration"),
        (feature(COUNT, windows=[]), "`windows` is an empty list"),
        ({"features.risk.windows": ["1m"]}, "`windows` needs them"),
        (feature(COUNT, windows=["1m"]) | {"sources.risks.changelog": "retract"}, "which window"),
        (feature(COUNT, window="1d", time_zone="Asia/Tokyo"), "applies only to a `tumble`"),
        (feature(COUNT, tumble="1d", time_zone="Tokyo"), "not a known time zone"),
        (UPTO, "`risk` is computed from `risks`"),
        (UPTO | {"triggers.review.source": "risks", "triggers.review.needs.risk.shift": "-1s"}, "not both"),
    ],
)
def test_what_cannot_be_meant_is_refused(gate, settings, cause):
    gate.configure(settings)
    assert cause in gate.spawn("check", "pipeline.toml").finish(2).stderr


def test_an_edit_of_a_window_or_a_second_argument_rebuilds_the_feature(gate):
    gate.append("risks.jsonl", *(risk(t, t) for t in range(100)), watermark(1000))
    steps = [
        ("quantile(score, 0)", "10s", 90),
        ("quantile(score, 1)", "10s", 99),
        ("quantile(score, 0)", "1m", 40),
    ]
    for step, (aggregate, window, value) in enumerate(steps):
        gate.configure(feature({"v": aggregate}, windows=[window]) | {"triggers.review.expire_after": "1s"})
        gate.append("orders.jsonl", order(str(step), 99))
        gate.replay(*KEEP)
        assert outcome(gate.decision(str(step)))[2] == {f"v_{window}": value}
