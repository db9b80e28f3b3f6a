"""A source's `history`, and a trigger's `start`."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from driver import KEEP, complete, jsonl, order, outcome, risk, watermark
from listening import Node

UNTIL = 100
RECENT = {
    "sources.orders.out_of_order": "0s",
    "features.recent.source": "orders",
    "features.recent.key": "user",
    "features.recent.window": "1h",
    "features.recent.aggregates.orders": "count()",
    "triggers.review.needs.recent.until": "complete",
}


def history(source, path):
    return {f"sources.{source}.history.path": path, f"sources.{source}.history.until": "1970-01-01T00:01:40Z"}


def counted(decision):
    return decision["features"]["recent"]["values"]["orders"]


def export(gate, name, *records):
    path = gate.folder / name
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(list(records)), path)
    elif path.suffix == ".csv":
        lines = [records[0].keys(), *(record.values() for record in records)]
        path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    else:
        path.write_bytes(jsonl(*records))


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_rows_before_until_come_from_the_files_in_any_order_and_the_rest_from_the_log(gate, kind):
    gate.configure(history("risks", f"old-*.{kind}"))
    export(gate, f"old-1.{kind}", risk(90, 2), risk(UNTIL, 666), risk(10, 7, "bob"))
    export(gate, f"old-2.{kind}", risk(20, 1))
    gate.append("risks.jsonl", risk(95, 666), risk(105, 3))
    gate.append("orders.jsonl", order("a", 50), order("b", 101), order("c", 101, "bob"), order("d", 110))
    gate.replay("--out", "out")
    assert {d["id"]: outcome(d) for d in gate.records()} == {
        "a": complete(1),
        "b": complete(2),
        "c": complete(7),
        "d": complete(3),
    }
    assert gate.records("late") == gate.records("rejects") == []


def old_and_new_orders(gate, changes=None):
    gate.configure(RECENT | history("orders", "old.jsonl") | (changes or {}))
    export(gate, "old.jsonl", order("old-2", 90), order("old-1", 80))
    gate.append("risks.jsonl", risk(0, 1), watermark(1000))
    gate.append("orders.jsonl", order("old-2", 90), order("new", 110), watermark(120))


def test_the_history_has_triggers_in_a_replay(gate):
    old_and_new_orders(gate)
    gate.replay("--out", "out")
    assert {d["id"]: counted(d) for d in gate.records()} == {"old-1": 1, "old-2": 2, "new": 3}


def test_the_history_has_no_triggers_under_run(gate):
    old_and_new_orders(gate)
    gate.start()
    assert counted(gate.decision("new")) == 3
    assert gate.decided() == ["new"]


def test_an_id_of_the_history_is_a_duplicate_in_every_partition_of_the_log(gate):
    old_and_new_orders(gate, {"triggers.review.dedup": "1h", "sources.orders.path": "orders*.jsonl"})
    gate.append("orders2.jsonl", order("old-1", 105), order("other", 111), watermark(120))
    gate.start()
    gate.decision("other")
    gate.decision("new")
    assert gate.decided() == ["new", "other"]


def test_the_history_is_decided_silently_for_a_source_that_is_made_from_a_trigger(gate):
    old_and_new_orders(
        gate,
        {
            "triggers.enrich.source": "orders",
            "triggers.enrich.output": False,
            "triggers.enrich.timeout": "never",
            "triggers.enrich.needs.risk.until": "complete",
            "triggers.enrich.derive.points": "10 * $risk.score",
            "sources.enriched.from": "enrich",
            "features.recent.source": "enriched",
            "features.recent.aggregates.orders": "sum(points)",
        },
    )
    gate.start()
    assert outcome(gate.decision("new"), "recent") == ("found", "complete", {"orders": 30})
    assert gate.decided() == ["new"]


def test_a_restart_needs_no_history_but_a_rebuild_reads_it_again(gate):
    old_and_new_orders(gate)
    process = gate.start(*KEEP)
    gate.decision("new")
    process.stop()

    (gate.folder / "old.jsonl").rename(gate.folder / "away")
    gate.append("orders.jsonl", order("second", 130), watermark(140))
    process = gate.start(*KEEP)
    assert counted(gate.decision("second")) == 4
    process.stop()

    (gate.folder / "away").rename(gate.folder / "old.jsonl")
    gate.configure(RECENT | history("orders", "old.jsonl") | {"features.recent.window": "2h"})
    gate.append("orders.jsonl", order("third", 150), watermark(160))
    gate.start(*KEEP)
    assert counted(gate.decision("third")) == 5
    assert gate.decided() == ["new", "second", "third"]


def test_kills_while_the_history_is_read_lose_and_repeat_nothing(gate):
    rng = random.Random(3)
    old = [order(f"o-{n}", rng.randrange(UNTIL), f"u-{rng.randrange(20)}") for n in range(6000)]
    gate.configure(RECENT | history("orders", "old-*.jsonl") | {"triggers.review.needs.risk.until": None})
    for part in range(3):
        export(gate, f"old-{part}.jsonl", *old[part::3], "no record")
    gate.append("orders.jsonl", order("new", 110, "u-1"))
    gate.replay("--out", "whole")
    slowly = ("--chunk-bytes", 256, "--chunks-in-flight", 1, "--checkpoint-every", "2ms")
    kills = 0
    for rejects in (1, 2):
        process = gate.spawn("replay", "pipeline.toml", *KEEP, *slowly)
        process.until(lambda n=rejects: len(gate.records("rejects")) >= n, "progress", pause=0.0002)
        kills += process.kill()
    gate.replay(*KEEP)
    for output in ("decisions", "rejects"):
        whole = (gate.folder / f"whole/{output}.jsonl").read_bytes()
        assert sorted(gate.written(output).splitlines()) == sorted(whole.splitlines())
    assert kills and len(gate.records()) == len(old) + 1


def test_a_bad_record_of_the_history_is_named_by_its_file_and_line(gate):
    gate.configure(history("risks", "old-*.jsonl"))
    export(gate, "old-1.jsonl", risk(1, 1), risk(2, 2))
    export(gate, "old-2.jsonl", risk(3, 3), "broken")
    gate.append("orders.jsonl", order("a", 50))
    assert "old-2.jsonl:2: rejected from `risks`" in gate.replay("--out", "out").stderr
    assert outcome(gate.records()[0]) == complete(3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sources.risks.history": "old.jsonl"}, "`history` names files and a time"),
        ({"sources.risks.history.path": "old.jsonl"}, "`until`"),
        (history("risks", "old.jsonl") | {"sources.risks.history.until": "then"}, "`until` is not a time"),
        (history("risks", "-"), "cannot be standard input"),
        ({"triggers.review.start": "soon"}, "`start` is not a time"),
    ],
)
def test_wrong_settings_are_refused(gate, changes, message):
    gate.configure(changes)
    assert message in gate.replay(status=2).stderr


def test_a_missing_history_stops_a_first_start(gate):
    gate.configure(history("risks", "old-*.jsonl"))
    assert "old-*.jsonl" in gate.start().finish(1).stderr


@pytest.mark.parametrize(("first_kept", "status"), [(90, "found"), (105, "partial")])
def test_a_gap_between_the_history_and_a_trimmed_topic_makes_answers_partial(
    gate, broker, first_kept, status
):
    for topic in ("orders", "risks", "decisions"):
        broker.create(topic)
    broker.send("risks", risk(0, 1), watermark(10**5))
    broker.send(
        "orders", order("gone", 80), order("kept", first_kept), order("new", 110), order("next", 9000)
    )
    broker.send("orders", watermark(10**5))
    broker.delete_before("orders", 1)
    export(gate, "old.jsonl", order("gone", 80), order("kept", 90))
    gate.configure(broker.settings() | RECENT | history("orders", "old.jsonl"))
    decisions = broker.reader("decisions")
    gate.start("--state", "state").until(lambda: {"new", "next"} <= set(decisions.ids()), "both decisions")
    statuses = {d["id"]: outcome(d, "recent")[0] for d in decisions.records()}
    assert (statuses["new"], statuses["next"]) == (status, "found")


@pytest.mark.parametrize(("first_kept", "status"), [(1, 0), (2, 1)])
def test_a_rebuild_is_refused_once_the_topic_no_longer_reaches_back_to_the_history(
    gate, broker, first_kept, status
):
    for topic in ("orders", "risks", "decisions"):
        broker.create(topic)
    broker.send("risks", watermark(1000))
    broker.send("orders", order("a", 80), order("b", 90), order("c", 110), watermark(120))
    export(gate, "old.jsonl", order("a", 80), order("b", 90))
    settings = broker.settings() | RECENT | history("orders", "old.jsonl")
    gate.configure(settings)
    decisions = broker.reader("decisions")
    process = gate.start("--state", "state")
    process.until(decisions.records, "a decision")
    process.stop()
    broker.delete_before("orders", first_kept)
    gate.configure(settings | {"features.recent.where": "t > 0"})
    said = gate.replay("--state", "state", "--write-live", status=status).stderr
    assert ("can no longer be read" in said) == bool(status)


@pytest.mark.parametrize("command", ["run", "replay"])
def test_records_before_start_are_rows_and_count_for_dedup(gate, command):
    gate.configure(RECENT | {"triggers.review.start": "1970-01-01T00:01:40Z", "triggers.review.dedup": "1h"})
    gate.append("risks.jsonl", risk(0, 1), watermark(1000))
    gate.append(
        "orders.jsonl", order("old", 99), order("at", 100), order("old", 101), order("last", 102, "bob")
    )
    gate.append("orders.jsonl", watermark(200))
    gate.spawn(command, "pipeline.toml", "--out", "out")
    gate.decision("last")
    assert counted(gate.decision("at")) == 2
    assert gate.decided() == ["at", "last"]


def test_latest_is_the_end_at_the_first_start_alone(gate):
    gate.configure(RECENT | {"triggers.review.start": "latest"})
    gate.append("risks.jsonl", risk(0, 1), watermark(1000))
    gate.append("orders.jsonl", order("old", 100))
    Node(gate, "--state", "state").process.stop()
    gate.append("orders.jsonl", order("while down", 110), watermark(120))
    gate.start(*KEEP)
    assert counted(gate.decision("while down")) == 2
    assert gate.decided() == ["while down"]


def test_a_trigger_that_is_added_with_latest_starts_at_the_end_of_its_topic(gate, broker):
    for topic in ("orders", "risks", "decisions"):
        broker.create(topic)
    broker.send("risks", risk(0, 1), watermark(1000))
    broker.send("orders", order("first", 100))
    gate.configure(broker.settings())
    decisions = broker.reader("decisions")
    process = gate.start("--state", "state")
    process.until(decisions.records, "a decision")
    process.stop()
    broker.send("orders", order("second", 101))
    gate.configure(
        broker.settings()
        | {"triggers.audit.source": "orders", "triggers.audit.id": "id", "triggers.audit.start": "latest"}
    )
    process = gate.start("--state", "state")
    process.until(lambda: len(decisions.records()) == 2, "the second decision")
    broker.send("orders", order("third", 102))
    process.until(lambda: len(decisions.records()) >= 4, "both decisions of the third")
    audited = [d["id"] for d in decisions.records() if d["trigger"] == "audit"]
    assert audited == ["third"]
