"""Published features, closed windows and released lines across restarts and rebuilds."""

import json

import pytest
from driver import KEEP, order, outcome, risk, watermark

MINUTES = {
    "features.risk.values": None,
    "features.risk.tumble": "1m",
    "features.risk.aggregates.n": "count()",
}
ANOTHER_FEATURE = {"features.other.source": "risks", "features.other.key": "user"}


def published(gate):
    return [record["values"] for record in gate.records("feature-risk") if "key" in record]


def test_a_row_that_would_change_what_a_finished_replay_published_stops_the_run(gate):
    gate.configure(MINUTES | {"features.risk.publish.path": "minutes.jsonl"})
    gate.append("risks.jsonl", risk(10, 1), risk(20, 1))
    gate.replay(*KEEP)
    gate.append("risks.jsonl", risk(30, 1), risk(70, 1))
    assert "`risk` was published to the end" in gate.replay(*KEEP, status=1).stderr
    assert published(gate) == [{"n": 2}]


def test_rows_after_what_a_finished_replay_published_go_on_from_there(gate):
    gate.configure(MINUTES | {"features.risk.publish.path": "minutes.jsonl"})
    gate.append("risks.jsonl", risk(10, 1), risk(20, 1))
    gate.replay(*KEEP)
    gate.append("risks.jsonl", risk(70, 1))
    gate.replay(*KEEP)
    assert published(gate) == [{"n": 2}, {"n": 1}]


@pytest.mark.parametrize(
    ("file", "change"), [("risks-2.jsonl", {}), ("risks-1.jsonl", {"sources.risks.out_of_order": "1m"})]
)
def test_a_rebuild_does_not_open_a_closed_window(gate, file, change):
    settings = MINUTES | {"sources.risks.path": "risks-*.jsonl"}
    gate.configure(settings)
    gate.append("risks-1.jsonl", risk(10, 1), risk(100, 1))
    gate.replay(*KEEP)
    gate.configure(settings | ANOTHER_FEATURE | change)
    gate.append(file, risk(50, 1))
    gate.append("orders.jsonl", order("a", 70))
    gate.replay(*KEEP)
    assert outcome(gate.decision("a")) == ("found", "complete", {"n": 1})
    assert [late["event"]["t"] for late in gate.records("late")] == [50]


def test_a_feature_redefined_after_a_crash_is_published_anew(gate):
    settings = {"features.risk.publish.path": "changes.jsonl"}
    gate.configure(settings)
    gate.append("risks.jsonl", risk(10, 1), watermark(20))
    process = gate.start(*KEEP, "--checkpoint-every", "1h")
    gate.until(lambda: published(gate), "the first change")
    process.kill()
    gate.configure(settings | {"features.risk.values": ["score", "t"]})
    gate.replay(*KEEP)
    assert published(gate) == [{"score": 1}, {"score": 1, "t": 10}]


def test_a_decision_nested_deeper_than_any_input_is_not_taken_for_a_torn_line(gate):
    gate.configure({"triggers.review.timeout": "1ms"})
    gate.append("orders.jsonl", order("deep", 100) | {"x": json.loads("[" * 127 + "]" * 127)})
    process = gate.start(*KEEP, "--checkpoint-every", "1h")
    assert outcome(gate.decision("deep"))[1] == "timeout"
    process.kill()
    before = gate.written()
    gate.replay(*KEEP)
    assert gate.written() == before


def test_a_hot_key_fed_by_several_partitions_is_read_right(gate):
    counting = {
        "features.count.source": "risks",
        "features.count.key": "user",
        "features.count.window": "500s",
        "features.count.aggregates.total": "sum(score)",
        "triggers.review.needs.count.until": "complete",
    }
    gate.configure(counting | {"sources.risks.path": "risks-*.jsonl", "triggers.review.expire_after": "10s"})
    for part in range(4):
        gate.append(f"risks-{part}.jsonl", *(risk(t, t) for t in range(part, 8000, 4)))
    gate.append("orders.jsonl", *(order(str(t), t) for t in range(500, 8000, 37)))
    gate.replay("--out", "out", "--chunk-bytes", "8000")
    answers = {int(d["id"]): (outcome(d)[2], outcome(d, "count")[2]) for d in gate.records()}
    assert answers == {t: ({"score": t}, {"total": sum(range(t - 499, t + 1))}) for t in range(500, 8000, 37)}
