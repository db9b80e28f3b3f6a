"""Input that could give a wrong answer gives the right one, or one that is marked."""

import subprocess

import pytest
from driver import KEEP, aggregates, complete, order, outcome, risk, unless_sanitized, watermark

OWN_WINDOW = {
    "sources.orders.out_of_order": "0s",
    "features.risk.source": "orders",
    "features.risk.values": None,
    "features.risk.window": "1h",
    "features.risk.aggregates.n": "count()",
}
RETRACT = {"sources.risks.changelog": "retract", "sources.risks.primary_key": "user"}


def outcomes(gate):
    return {d["id"]: outcome(d) for d in gate.records()}


def counts(gate):
    return {name: values["n"] for name, (_, _, values) in outcomes(gate).items()}


def test_a_burst_of_late_triggers_counts_itself_on_a_key_with_many_late_rows(gate):
    gate.configure(OWN_WINDOW)
    gate.append("orders.jsonl", order("fast", 900, "bob"), *(order(f"o-{n}", n) for n in range(1, 301)))
    gate.replay("--out", "out")
    assert counts(gate) == {"fast": 1} | {f"o-{n}": n for n in range(1, 301)}


def test_a_held_trigger_still_sees_its_own_log_after_a_restart(gate):
    gate.configure(
        OWN_WINDOW
        | {"features.other.source": "risks", "features.other.key": "user"}
        | {"triggers.review.needs.other.until": "complete"}
    )
    gate.append("orders.jsonl", order("fast", 90, "bob"), order("a", 10), order("b", 11))
    node = gate.start(*KEEP)
    gate.settle()
    node.stop()
    gate.append("risks.jsonl", watermark(1000))
    gate.start(*KEEP)
    assert [outcome(gate.decision(name))[2] for name in "ab"] == [{"n": 1}, {"n": 2}]


def test_a_fast_clock_moves_the_watermark_no_further_than_its_arrival(gate):
    gate.configure({"sources.orders.arrival": "seen", "sources.risks.arrival": "seen"})
    gate.append("risks.jsonl", risk(150, 1, "bob") | {"seen": 100}, risk(101, 2) | {"seen": 101})
    gate.append("orders.jsonl", order("a", 102) | {"seen": 102})
    gate.replay("--out", "out")
    assert (outcomes(gate), gate.records("late")) == ({"a": complete(2)}, [])


@pytest.mark.parametrize(
    "dedup",
    [{"triggers.review.dedup": "1h"}, {"sources.orders.dedup.id": "id", "sources.orders.dedup.within": "1h"}],
    ids=["trigger", "source"],
)
def test_a_resent_record_counts_once_across_a_restart_and_a_rebuild(gate, dedup):
    gate.configure(OWN_WINDOW | dedup)
    gate.append("orders.jsonl", order("a", 10), order("a", 10), order("b", 11))
    gate.replay(*KEEP)
    gate.append("orders.jsonl", order("b", 11), order("c", 12))
    gate.replay(*KEEP)
    gate.configure(OWN_WINDOW | dedup | {"features.risk.window": "2h"})
    gate.append("orders.jsonl", order("c", 12), order("d", 13))
    gate.replay(*KEEP)
    assert gate.decided() == list("abcd")
    assert counts(gate) == {"a": 1, "b": 2, "c": 3, "d": 4}


def test_folded_rows_keep_wide_integers_times_and_doubt_across_a_restart(gate):
    gate.configure(aggregates(total="sum(score)", last="max(at)") | {"triggers.review.expire_after": "0s"})
    wide = 10**37 + 1
    for t in range(200):
        at = f"2026-01-01T{t % 24:02}:00:00+0{t % 2}:00"
        gate.append("risks.jsonl", risk(t, wide if t == 3 else "1") | {"at": at}, risk(t, t or "n/a", "bob"))
    gate.append("orders.jsonl", order("early", 300))
    gate.replay(*KEEP, "--chunk-bytes", "500")
    gate.append("orders.jsonl", order("a", 400), order("b", 400, "bob"))
    gate.replay(*KEEP)
    found = outcomes(gate)
    assert found["a"] == ("found", "complete", {"total": wide + 199, "last": "2026-01-01T23:00:00+01:00"})
    assert found["b"] == ("partial", "complete", {"total": 199 * 100, "last": None})


def test_a_value_that_is_no_number_is_reported_and_marks_what_is_published(gate):
    gate.configure(aggregates(total="sum(score)") | {"features.risk.publish.path": "totals.jsonl"})
    gate.append("risks.jsonl", risk(1, 5), risk(2, "12 EUR"))
    gate.replay("--out", "out")
    assert [r["values"] for r in gate.records("feature-risk")] == [
        {"total": 5},
        {"total": 5, "$partial": True},
    ]
    [reject] = gate.records("rejects")
    assert (
        reject["position"] == 2
        and '`score` is "12 EUR"' in reject["reason"]
        and "`where`" in reject["reason"]
    )


@pytest.mark.parametrize(
    ("until", "statuses"),
    [(None, ["missing", "partial"]), (99_999, ["missing", "missing"]), (7000, ["partial", "partial"])],
)
def test_a_label_is_partial_past_the_end_of_its_data(gate, until, statuses):
    gate.configure({"triggers.review.needs.risk.shift": "2h", "sources.risks.complete_until": until})
    gate.append("risks.jsonl", risk(1, 1, "bob"), watermark(7200))
    gate.append("orders.jsonl", order("a", 0), order("b", 1))
    gate.replay("--out", "out")
    assert [outcomes(gate)[name][0] for name in "ab"] == statuses


@pytest.mark.parametrize("text", ["<2", ">= 10", "!=LT"])
def test_a_where_that_looks_like_a_comparison_is_refused_unless_it_is_escaped(gate, text):
    gate.configure({"features.risk.where.band": text})
    refusal = gate.spawn("check", "pipeline.toml").finish(2).stderr
    assert "tests only for equality" in refusal and f"write '\\{text}'" in refusal
    gate.configure({"features.risk.where.band": "\\" + text})
    gate.append("risks.jsonl", risk(1, 1) | {"band": text})
    gate.append("orders.jsonl", order("a", 2))
    gate.replay("--out", "out")
    assert outcomes(gate) == {"a": complete(1)}


def test_a_where_that_matches_no_record_is_reported(gate):
    gate.configure({"features.risk.where.user": "Ann", "triggers.review.where.user": "ann"})
    gate.append("risks.jsonl", risk(1, 1))
    gate.append("orders.jsonl", order("a", 2))
    said = gate.replay().stderr
    assert "the `where` of feature `risk` matched no record" in said and "of trigger" not in said


def test_a_key_that_is_an_object_or_a_list_is_never_a_clean_miss(gate):
    gate.append("risks.jsonl", risk(1, 1), risk(1, 2, {"id": "bob"}))
    gate.append("orders.jsonl", order("a", 2, ["ann"]))
    gate.replay("--out", "out")
    assert outcomes(gate) == {"a": ("partial", "none", None)}
    assert ["the key `user` is an object or a list" in r["reason"] for r in gate.records("rejects")] == [
        True
    ] * 2
    gate.configure({"features.risk.values": ["user.id"]})
    assert "the key `user` is an object" in gate.spawn("check", "pipeline.toml").finish(2).stderr


@pytest.mark.parametrize("primary_key", ["user", "id"])
def test_a_lone_retraction_removes_its_row_or_is_reported(gate, primary_key):
    gate.configure(RETRACT | {"sources.risks.primary_key": primary_key})
    ann, bob, cy = (risk(10, 1, user) | {"id": user} for user in ("ann", "bob", "cy"))
    gate.append(
        "risks.jsonl", ann, bob, cy, cy | {"op": "-U"}, cy | {"score": 2}, ann | {"op": "-U", "t": 20}
    )
    gate.append("orders.jsonl", order("before", 19), order("after", 20), order("bob", 20, "bob"))
    assert "no +U follows" not in gate.replay("--out", "out").stderr
    assert outcomes(gate) == {
        "before": complete(1),
        "after": ("missing", "complete", None),
        "bob": complete(1),
    }
    gate.append("risks.jsonl", bob | {"op": "-U"})
    assert "position 7: no +U follows this -U" in gate.replay("--out", "out").stderr


@unless_sanitized("it measures memory")
@pytest.mark.parametrize(
    ("how", "count"), [((), 15_000), (("--always-hold",), 4000)], ids=["past 32-bit offsets", "by key actors"]
)
def test_a_large_row_answers_more_triggers_than_one_batch_could_hold(gate, how, count):
    score = "x" * 300_000
    gate.configure({"triggers.review.id": None})
    gate.append("risks.jsonl", risk(1, score))
    gate.append("orders.jsonl", *['{"t":2,"user":"ann"}'] * count)
    replay = gate.spawn("replay", "pipeline.toml", "--chunk-bytes", "1000000", *how, stdout=subprocess.PIPE)
    ending = f'"values":{{"score":"{score}"}}}}}}}}\n'.encode()
    whole = 0
    with open(replay.popen.stdout.fileno(), "rb", buffering=1 << 20, closefd=False) as lines:
        for line in lines:
            whole += line.endswith(ending)
            if whole == count // 2:
                peak = int(replay.kernel_status("VmHWM"))
    replay.finish()
    assert whole == count
    assert peak < 1 << 20, "kB"


def test_a_date_that_stands_for_never_is_the_greatest_time(gate):
    gate.configure(aggregates(first="min(score)", last="max(score)"))
    gate.append("risks.jsonl", risk(1, "2026-03-01"), risk(2, "9999-12-31"), risk(3, "0001-01-01T00:00:00Z"))
    gate.append("orders.jsonl", order("a", 5))
    gate.replay("--out", "out")
    assert outcomes(gate)["a"] == (
        "found",
        "complete",
        {"first": "0001-01-01T00:00:00Z", "last": "9999-12-31"},
    )


def test_a_primary_key_that_is_an_object_is_reported(gate):
    gate.configure({"sources.risks.changelog": "upsert", "sources.risks.primary_key": "id"})
    gate.append("risks.jsonl", risk(1, 1) | {"id": {"a": 1}})
    gate.replay("--out", "out")
    [reject] = gate.records("rejects")
    assert reject["used"] and "the key `id` is an object" in reject["reason"]


def test_the_least_text_may_be_empty(gate):
    gate.configure({"features.risk.values": None, "features.risk.aggregates.least": "min(score)"})
    gate.append("risks.jsonl", risk(90, ""), risk(91, "a"))
    gate.append("orders.jsonl", order("a", 100))
    gate.replay("--out", "out")
    assert gate.records()[0]["features"]["risk"]["values"] == {"least": ""}
