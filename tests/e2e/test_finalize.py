"""Partitioned outputs, their markers, commit notifications, and `wait`."""

import json
import random
import re
import resource
from collections import Counter

import pytest
from driver import KILLS, jsonl, order, parse, risk, watermark
from hourly import HOURLY, LIVE, Table, at, t
from listening import Node


def test_a_partition_is_final_only_when_no_trigger_of_its_time_is_held(gate):
    gate.configure(HOURLY)
    table = Table(gate)
    gate.append("orders.jsonl", order("a", t(10.5)), order("b", t(11.5)), watermark(t(14)))
    gate.append("risks.jsonl", risk(t(10), 1), watermark(t(11.25)))
    gate.start(*LIVE)
    table.reaches(at(11.5))
    assert (table.final(), table.ids()) == ([10], {10: ["a"]})
    gate.append("risks.jsonl", watermark(t(12)))
    table.reaches(at(14))
    assert (table.final(), table.ids()) == ([10, 11, 12, 13], {10: ["a"], 11: ["b"]})


def test_markers_follow_the_checkpoint_and_not_what_was_read(gate):
    gate.configure(HOURLY)
    table = Table(gate)
    gate.append("orders.jsonl", order("a", t(10.5), user=None), order("b", t(12.5), user=None))
    process = gate.start("--state", "state", "--checkpoint-every", "1h")
    gate.until(lambda: table.ids() == {10: ["a"], 12: ["b"]}, "both decisions")
    process.kill()
    assert (table.final(), table.watermark()) == ([], "")
    gate.start(*LIVE)
    table.reaches(at(12.5))
    assert (table.final(), table.ids()) == ([10, 11], {10: ["a"], 12: ["b"]})


def test_late_data_is_kept_and_reported_and_the_watermark_stays_across_a_restart(gate):
    gate.configure(HOURLY)
    table = Table(gate)
    gate.append("orders.jsonl", order("a", t(10.5), user=None), order("b", t(12.5), user=None))
    process = gate.start(*LIVE)
    table.reaches(at(12.5))
    process.kill()
    gate.configure(HOURLY | {"finalize.hours.margin": "5h"})
    gate.append("orders.jsonl", order("same-hour", t(12.25), user=None), order("late", t(10.75), user=None))
    process = gate.start(*LIVE)
    (report,) = gate.until(table.late, "a report")
    assert (report["partition"], report["rows"], report["min_time"]) == (
        "date=2026-01-01/hour=10",
        1,
        at(10.75),
    )
    assert "late data" in process.stop().stderr
    assert (table.watermark(), table.ids()[10]) == (at(12.5), ["a", "late"])

    assert "--overwrite" in gate.start("--checkpoint-every", "1s").finish(1).stderr
    assert table.watermark() == at(12.5)


def test_statistics_follow_a_column_that_is_not_the_triggers_time(gate):
    changes = {"column": "created", "commits": 2, "margin": "15m"}
    gate.configure(HOURLY | {f"finalize.hours.{name}": value for name, value in changes.items()})
    table = Table(gate)
    for step, created in enumerate((3.5, 2.5, 5.5, 6.5)):
        gate.append("orders.jsonl", order(f"o{step}", t(20 + step), user=None) | {"created": t(created)})
        process = gate.start(*LIVE)
        gate.until(lambda created=created: int(created) in table.ids(), "its decision")
        process.stop()
        assert table.watermark() == ["", at(2.25), at(2.25), at(5.25)][step]
    assert table.final() == [2, 3, 4]
    gate.append("orders.jsonl", watermark(t(23.5)))
    gate.start(*LIVE)
    table.reaches(at(23.25))


def test_a_replay_finalizes_all_that_it_decides_and_starts_over_each_time(gate):
    gate.configure(HOURLY)
    table = Table(gate, "out/decisions")
    gate.append("orders.jsonl", *(order(f"o{hour}", t(hour + 0.5)) for hour in (1, 2, 4, 5)))
    gate.replay("--out", "out")
    assert (table.final(), table.watermark(), len(table.ids())) == ([1, 2, 3, 4, 5], at(6), 4)
    assert not (gate.folder / "table").exists()
    (gate.folder / "orders.jsonl").write_bytes(jsonl(order("again", t(2.5))))
    gate.replay("--out", "out")
    assert (table.final(), table.watermark(), table.ids()) == ([2], at(3), {2: ["again"]})


def test_a_published_feature_is_partitioned_by_day(gate):
    changes = {"output": "risk", "path": "table", "partition": "daily"}
    gate.configure({f"finalize.days.{name}": value for name, value in changes.items()})
    table = Table(gate)
    gate.append("risks.jsonl", risk(t(5), 1), risk(t(29), 2), risk(t(30), 3))
    gate.start(*LIVE)
    table.reaches("2026-01-02T06:00:00Z")
    days = {path.parent.name: parse(path.read_bytes()) for path in table.folder.glob("*/*.jsonl")}
    assert {day: [line["values"]["score"] for line in lines] for day, lines in days.items()} == {
        "date=2026-01-01": [1],
        "date=2026-01-02": [2],
    }
    assert [path.parent.name for path in table.folder.glob("*/_SUCCESS")] == ["date=2026-01-01"]


def test_each_decision_is_written_once_through_kills_with_few_open_files(gate):
    rng = random.Random(1)
    gate.configure(HOURLY | {"sources.orders.out_of_order": "3h", "triggers.review.expire_after": "never"})
    table = Table(gate)
    hours = [step / 30 - rng.random() * (100 if step % 50 == 0 else 3) for step in range(6000)]
    gate.append("orders.jsonl", *(order(f"o{step}", t(hour)) for step, hour in enumerate(hours)))
    flags = ("replay", "pipeline.toml", *LIVE, "--chunk-bytes", "2000", "--threads", "2")

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))

    def size():
        return sum(path.stat().st_size for path in table.folder.glob("*/*/*.jsonl"))

    watermarks = []
    for _ in range(KILLS // 3):
        goal = size() + rng.randrange(100_000)
        process = gate.spawn(*flags, preexec_fn=few_files)
        process.until(lambda goal=goal, process=process: size() > goal or process.ended, "more output")
        process.kill()
        watermarks.append(table.watermark())
    gate.spawn(*flags, preexec_fn=few_files).finish()
    assert watermarks == sorted(watermarks)
    found = Counter()
    for path in table.folder.glob("*/*/*.jsonl"):
        assert (path.parent / "_SUCCESS").exists()
        for line in parse(path.read_bytes()):
            assert f"date={line['time'][:10]}/hour={line['time'][11:13]}" in str(path)
            found[line["id"]] += 1
    assert found == Counter(f"o{step}" for step in range(len(hours)))


@pytest.mark.parametrize("change", ["moved", "unpartitioned", "removed"])
def test_lines_past_the_checkpoint_are_found_wherever_the_output_goes_next(gate, change):
    gate.configure(HOURLY)
    gate.append("orders.jsonl", order("a", t(10.5), user=None))
    process = gate.start("--state", "state", "--checkpoint-every", "1h")
    gate.until(lambda: Table(gate).ids() == {10: ["a"]}, "a decision")
    process.kill()
    gate.append("orders.jsonl", order("b", t(10.75), user=None))
    if change == "unpartitioned":
        gate.configure()
        assert [line["id"] for line in parse(gate.replay(*LIVE, "--allow-state-loss").stdout)] == ["b"]
        return
    (gate.folder / "table").rename(gate.folder / "other")
    if change == "removed":
        assert "unknown what was already released" in gate.replay(*LIVE, status=1).stderr
        return
    gate.configure(HOURLY | {"finalize.hours.path": "other"})
    gate.replay(*LIVE)
    assert Table(gate, "other").ids() == {10: ["a", "b"]}


def test_wait_blocks_on_a_folder_that_does_not_exist_yet(gate):
    gate.configure(HOURLY)
    sensor = gate.spawn("wait", "table", "--until", at(11), "--poll", "10ms")
    gate.append("orders.jsonl", order("a", t(10.5), user=None))
    gate.start(*LIVE)
    Table(gate).reaches(at(10.5))
    timed_out = gate.spawn("wait", "pipeline.toml", "--until", at(11), "--timeout", "50ms", "--json").finish(
        1
    )
    assert json.loads(timed_out.stdout) | {"until": 0} == {
        "reached": False, "until": 0, "watermark": at(10.5), "ended": False, "fault": None,
        "incomplete": False, "forced": False, "changed": [],
    }  # fmt: skip
    assert not sensor.ended
    gate.append("orders.jsonl", watermark(t(11)))
    assert sensor.finish().stdout.decode() == at(11) + "\n"
    assert Table(gate).final() == [10]


def test_wait_blocks_on_a_nodes_table_feature_or_source(gate):
    gate.configure(HOURLY)
    gate.append("orders.jsonl", watermark(t(11)))
    gate.append("risks.jsonl", watermark(t(9)))
    node = Node(gate, *LIVE)

    def wait(hours, *flags):
        return gate.spawn("wait", "--connect", node.address, "--until", at(hours), *flags)

    for hours, flags in (
        (11, ()),
        (11, ("--finalize", "hours")),
        (11, ("--source", "orders")),
        (9, ("--feature", "risk")),
    ):
        wait(hours, *flags).finish()
        assert at(hours) in wait(hours + 1, *flags, "--timeout", "0s").finish(1).stderr
    assert "hours" in wait(1, "--finalize", "days").finish(2).stderr
    wait(1, "--feature", "riks").finish(2)
    assert node.metrics()['tidegate_finalization_watermark_seconds{table="hours"}'] == t(11)


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        (("--until", at(1)), "wait for one of: a folder"),
        (("table", "--until", "noon"), "--until: "),
        (("table", "--until", at(1), "--timeout", "soon"), "--timeout: `soon` is not a duration"),
        (("table", "--connect", "127.0.0.1:1", "--until", at(1)), "wait for one of: a folder"),
        (("--catalog", "localhost", "--table", "shop.orders", "--until", at(1)), "--catalog is not a URL"),
        (("pipeline.toml", "--until", at(1)), "pipeline.toml has no [finalize] table"),
    ],
)
def test_wait_refuses_what_could_never_end(gate, flags, fault):
    assert fault in gate.spawn("wait", *flags).finish(2).stderr


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"finalize.hours.partition": "weekly"}, "no length that divides a day"),
        ({"finalize.hours.partition": None}, "has no `partition`"),
        ({"finalize.hours.path": None}, "has no `path`"),
        ({"finalize.hours.output": None}, "say what to finalize"),
        ({"finalize.hours.output": "diverted"}, "no trigger writes to"),
        ({"finalize.hours.margn": "1m"}, "did you mean `margin`"),
        ({"finalize.hours.token": "secret"}, "only for a `catalog`"),
        ({"finalize.hours.late": "orders.jsonl"}, "already an input or an output"),
        ({"finalize.hours.strategy": "watermark", "finalize.hours.commits": 3}, "only for `statistics`"),
        ({"outputs.decisions": "elsewhere.jsonl"}, "another destination"),
        (
            {"finalize.b.catalog": "http://ann:secret@127.0.0.1:1", "finalize.b.table": "a.b"},
            "user or a password",
        ),
        ({"finalize.b.catalog": "http://127.0.0.1:1", "finalize.b.table": "orders"}, "NAMESPACE.TABLE"),
    ],
)
def test_wrong_settings_are_refused_with_their_place(gate, changes, fault):
    gate.configure(HOURLY | changes)
    error = gate.spawn("check", "pipeline.toml").finish(2).stderr
    assert re.match(r"pipeline\.toml:\d+:\d+: ", error)
    assert fault in error
    assert "secret" not in error


@pytest.mark.parametrize("computed", [None, "lower(country)"])
def test_a_line_that_outlives_a_kill_keeps_its_slice(gate, computed):
    changes = {"column": "created", "commits": 1, "margin": "0s"}
    settings = {"sources.orders.slice": "region", "sources.orders.fields.region": computed}
    gate.configure(HOURLY | settings | {f"finalize.hours.{name}": value for name, value in changes.items()})
    place = {"country": "EU"} if computed else {"region": "eu"}
    table = Table(gate)
    gate.append("orders.jsonl", order("a", t(20), user=None) | place | {"created": t(2.5)})
    first = gate.start("--state", "state", "--checkpoint-every", "1h")
    gate.until(lambda: 2 in table.ids(), "its decision")
    first.kill()
    gate.start(*LIVE)
    table.reaches(at(2.5))
    gate.append("orders.jsonl", order("b", t(21), user=None) | place | {"created": t(5.5)})
    table.reaches(at(5.5))
