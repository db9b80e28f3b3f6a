"""The `corrections` output of real processes. tests/model holds its rules against a model."""

import json
import random

import pytest
from driver import KEEP, complete, order, outcome, risk, watermark

NAMED = {"outputs.corrections": "advice.jsonl"}


def scores(corrections):
    return [
        (c["id"], *((c[side]["values"] or {}).get("score") for side in ("was", "now"))) for c in corrections
    ]


def test_a_late_record_corrects_history_and_the_online_value_only_if_it_is_the_newest(gate):
    gate.configure(NAMED | {"features.risk.publish.path": "risk.jsonl"})
    gate.append("orders.jsonl", order("a", 20), order("b", 40), order("c", 60))
    gate.append(
        "risks.jsonl", risk(10, 1), risk(30, 3), watermark(50), risk(15, 2), watermark(55), risk(35, 4)
    )
    gate.replay("--out", "out")
    first, second = gate.records("corrections")
    answer = {"status": "found", "wait": "complete"}
    assert first == {
        "trigger": "review",
        "id": "a",
        "partition": 0,
        "position": 1,
        "need": "risk",
        "was": answer | {"as_of": "1970-01-01T00:00:10Z", "values": {"score": 1}},
        "now": answer | {"as_of": "1970-01-01T00:00:15Z", "values": {"score": 2}},
    }
    assert scores([second]) == [("b", 3, 4)]
    assert {d["id"]: outcome(d) for d in gate.records()} == {
        "a": complete(1),
        "b": complete(3),
        "c": complete(4),
    }
    assert [change["values"]["score"] for change in gate.records("feature-risk")] == [1, 3, 4]


def test_nothing_is_written_unless_the_pipeline_names_it(gate):
    gate.append("orders.jsonl", order("a", 20))
    gate.append("risks.jsonl", risk(10, 1), watermark(50), risk(15, 2))
    gate.replay(*KEEP)
    assert not gate.path("corrections").exists()


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.parametrize("until", ["complete", "none"])
def test_an_answer_of_an_earlier_run_is_corrected(gate, end, until):
    gate.configure(NAMED | {"triggers.review.needs.risk.until": until})
    gate.append("risks.jsonl", risk(5, 0), risk(10, 1), watermark(50))
    gate.append("orders.jsonl", order("a", 20))
    process = gate.start(*KEEP, "--checkpoint-every", "1h")
    gate.decision("a")
    getattr(process, end)()
    gate.append("risks.jsonl", risk(15, 2))
    process = gate.start(*KEEP, "--checkpoint-every", "20ms")
    gate.until(lambda: gate.records("corrections"), "the correction")
    process.stop()
    assert scores(gate.records("corrections")) == [("a", 1, 2)]
    assert gate.decided() == ["a"]


def test_a_backfill_with_state_corrects_what_an_earlier_one_decided(gate):
    gate.configure(NAMED)
    gate.append("orders.jsonl", order("a", 20))
    gate.append("risks.jsonl", risk(10, 1))
    gate.replay(*KEEP)
    for more in ([risk(12, 2)], [watermark(50), risk(15, 3)], []):
        gate.append("risks.jsonl", *more)
        gate.replay(*KEEP)
    assert scores(gate.records("corrections")) == [("a", 1, 2), ("a", 2, 3)]


def test_the_state_is_bounded_by_expire_after(gate):
    def state_bytes(seconds):
        for name in ("orders.jsonl", "risks.jsonl"):
            (gate.folder / name).unlink()
        gate.append("orders.jsonl", *(order(t, t) for t in range(seconds)))
        gate.append("risks.jsonl", *(risk(t - 3 * (t % 2), t) for t in range(seconds)))
        state = f"state-{seconds}"
        pace = ("--chunk-bytes", "512", "--checkpoint-every", "1h")
        gate.replay("--out", "out", "--state", state, "--overwrite", *pace)
        assert len(gate.records("corrections")) > seconds / 4
        return json.loads(gate.spawn("state", "inspect", state, "--json").finish().stdout)["features"][0][
            "bytes"
        ]

    gate.configure(NAMED | {"triggers.review.expire_after": "10s"})
    bounded = state_bytes(3000)
    gate.configure(NAMED | {"triggers.review.expire_after": "never"})
    assert 5 * bounded < state_bytes(1000)


def late_traffic(count):
    """Each order has its own user, whose risk is revised twice, both times late."""
    orders = [order(f"o-{n}", 10 * n + 5, n) for n in range(count)]
    risks = [
        record
        for n in range(count)
        for record in (
            risk(10 * n, 0, n),
            watermark(10 * n + 9),
            risk(10 * n + 1, 1, n),
            risk(10 * n + 2, 2, n),
        )
    ]
    return orders, risks, sorted((f"o-{n}", was, was + 1) for n in range(count) for was in (0, 1))


def run_through_kills(gate, append, corrections, count, parts=5):
    orders, risks, expected = late_traffic(count)
    rng = random.Random(1)
    for part in range(parts):
        process = gate.start(*KEEP[2:], "--checkpoint-every", "20ms", "--chunk-bytes", "512")
        begin, end = count * part // parts, count * (part + 1) // parts
        append("orders", *orders[begin:end])
        append("risks", *risks[4 * begin : 4 * end])
        wanted = len(expected) if end == count else 2 * rng.randrange(begin, end) + 1
        process.until(lambda wanted=wanted: len(corrections()) >= wanted, "corrections")
        if end < count:
            process.kill()
    process.stop()
    return expected


def test_a_file_gets_each_correction_once_through_kills(gate):
    gate.configure(
        {"outputs.decisions": "out/decisions.jsonl", "outputs.corrections": "out/corrections.jsonl"}
    )
    expected = run_through_kills(
        gate,
        lambda name, *records: gate.append(f"{name}.jsonl", *records),
        lambda: gate.records("corrections"),
        1000,
    )
    assert sorted(scores(gate.records("corrections"))) == expected


def test_a_topic_gets_each_correction_once_through_kills_keyed_by_id(gate, broker):
    for topic in ("orders", "risks", "decisions"):
        broker.create(topic)
    broker.create("corrections", 2)
    gate.configure(broker.settings() | {"outputs.corrections.kafka": broker.name("corrections")})
    reader = broker.reader("corrections")
    expected = run_through_kills(gate, broker.send, reader.records, 150, parts=3)
    assert sorted(scores(reader.all())) == expected
    assert all(message.key().decode() == line["id"] for message, line in reader.messages)
