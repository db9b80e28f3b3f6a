"""A marker stands only over a whole partition, whatever is replayed, moved, deleted or restored."""

import json
import shutil
import time
from datetime import UTC, datetime

import pytest
from driver import order, parse, risk, watermark
from hourly import HOURLY, LIVE, Table, at, t

PLAIN = {"sources.orders.out_of_order": "0s", "outputs.decisions": "decisions.jsonl"}
BY_COLUMN = HOURLY | {"finalize.hours.column": "created", "finalize.hours.margin": "2h"}
WINDOWS = {
    "features.totals.source": "risks",
    "features.totals.key": "user",
    "features.totals.tumble": "1h",
    "features.totals.aggregates.sum": "sum(score)",
    "finalize.hours.output": "totals",
    "finalize.hours.path": "table",
    "finalize.hours.partition": "hourly",
}
NOTIFIED = {
    "sources.commits.path": "commits.jsonl",
    "sources.commits.time": "committed_at",
    "finalize.hours.source": "commits",
    "finalize.hours.path": "table",
    "finalize.hours.partition": "hourly",
    "finalize.hours.commits": 1,
}
HOUR_10 = ("--from", at(10), "--to", at(11))


def send(gate, *hours, **fields):
    """Orders that never wait, each named after its time."""
    gate.append("orders.jsonl", *(order(hour, t(hour), user=None) | fields for hour in hours))


def run_to(gate, hours, folder="table"):
    process = gate.start(*LIVE)
    Table(gate, folder).reaches(at(hours))
    return process


def hours_in(table):
    return {hour: sorted(map(float, ids)) for hour, ids in table.ids().items()}


@pytest.fixture
def table(gate):
    gate.configure(HOURLY)
    return Table(gate)


def test_a_backfill_is_refused_beside_a_node_and_after_it_replaces_only_its_range(gate, table):
    send(gate, 9.5, 10.25, 10.75, 11.5, 12.5)
    node = run_to(gate, 12.5)
    before = table.contents()
    for flags in (HOUR_10, (*HOUR_10, "--overwrite")):
        assert "is locked by another tidegate" in gate.replay(*flags, status=1).stderr
    gate.spawn("check", "pipeline.toml", "--state", "state").finish()
    node.stop()
    for flags in (HOUR_10, (), ("--allow-state-loss",), ("--state", "mistyped")):
        assert "pass --overwrite to replace" in gate.replay(*flags, status=1).stderr
    assert table.contents() == before
    assert not (gate.folder / "mistyped").exists()

    send(gate, 10.5)
    gate.configure(HOURLY | {"triggers.review.needs.risk.default.score": 7})
    gate.replay(*HOUR_10, "--overwrite")
    changed = {path for path, data in before.items() if path.read_bytes() != data}
    assert changed - set(table.folder.glob("_*")) == {table.hour(10) / "part-0.jsonl"}
    assert (table.final(), table.watermark()) == ([9, 10, 11], at(12.5))
    table.wait(at(11))

    send(gate, 10.875, 13.5)
    run_to(gate, 13.5)
    assert hours_in(table) == {9: [9.5], 10: [10.25, 10.5, 10.75, 10.875], 11: [11.5], 12: [12.5], 13: [13.5]}
    assert [(report["rows"], report["min_time"]) for report in table.late()] == [(1, "2026-01-01T10:52:30Z")]


@pytest.mark.parametrize(
    "flags", [HOUR_10, ("--from", at(10.4)), (), ("--from", at(11), "--state", "own")], ids=str
)
def test_a_node_goes_on_after_a_backfill_of_hours_that_it_had_not_finished(gate, table, flags):
    send(gate, 9.5, 10.25)
    run_to(gate, 10.25).stop()
    send(gate, 10.5)
    crashed = gate.start("--state", "state", "--checkpoint-every", "1h")
    gate.until(lambda: hours_in(table)[10] == [10.25, 10.5], "a line past the checkpoint")
    crashed.kill()
    send(gate, 10.75, 11.25)
    for _ in range(2):
        gate.replay(*flags, "--overwrite")
    assert table.watermark() >= at(10.25)
    assert 11 not in table.final()
    send(gate, 11.5, 12.5)
    run_to(gate, 12.5)
    assert hours_in(table) == {9: [9.5], 10: [10.25, 10.5, 10.75], 11: [11.25, 11.5], 12: [12.5]}
    assert (table.final(), table.late()) == ([9, 10, 11], [])


def test_a_backfill_by_a_column_replaces_its_lines_in_whichever_partition_they_are(gate, table):
    gate.configure(BY_COLUMN)
    send(gate, 9.5, 10.25, created=t(9.25))
    send(gate, 10.5, 11.5, created=t(10.25))
    gate.append("orders.jsonl", watermark(t(14)))
    run_to(gate, 12).stop()
    gate.replay(*HOUR_10, "--overwrite")
    assert hours_in(table) == {9: [9.5, 10.25], 10: [10.5, 11.5]}
    assert (table.final(), table.watermark()) == ([9, 10, 11], at(12))


def test_a_backfill_that_is_cut_off_or_lacks_input_leaves_no_marker_over_missing_lines(gate, table):
    send(gate, 9.5, 10.25, 11.5, 12.5)
    run_to(gate, 12.5).stop()
    whole = (gate.folder / "orders.jsonl").read_bytes()
    (gate.folder / "orders.jsonl").write_bytes(b"bad line\n" + whole)
    gate.replay(*HOUR_10, "--overwrite", "--strict", status=1)
    assert table.final() == [9, 11]
    assert f"lacks lines from {at(10)} to {at(11)}" in table.wait(at(11), 1)

    (gate.folder / "orders.jsonl").write_bytes(b"".join(whole.splitlines(keepends=True)[:2]))
    assert "does not span the whole range" in gate.replay("--from", at(10), "--overwrite").stderr
    assert (table.final(), table.watermark()) == ([9, 10], at(12.5))


def test_replays_of_ranges_add_up_and_the_hours_between_them_are_not_final(gate, table):
    send(gate, 1.5, 2.5, 4.5, 5.25, 5.875, 7.5)
    gate.replay("--from", at(2.25), "--to", at(5.75))
    assert (table.final(), table.watermark()) == ([3, 4], at(5.75))
    gate.replay("--from", at(7), "--to", at(8))
    assert (table.final(), table.watermark()) == ([3, 4, 7], at(8))
    assert f"lacks lines from {at(5)} to {at(7)}" in table.wait(at(7), 1)
    gate.replay("--from", at(5.75), "--to", at(7))
    gate.replay("--to", at(2.25))
    assert (table.final(), table.watermark()) == ([1, 2, 3, 4, 5, 6, 7], at(8))
    assert hours_in(table) == {1: [1.5], 2: [2.5], 4: [4.5], 5: [5.25, 5.875], 7: [7.5]}
    table.wait(at(2))


def test_a_folder_that_another_state_has_taken_over_is_refused(gate, table):
    send(gate, 10.5, 11.5)
    run_to(gate, 11.5).stop()
    send(gate, 12.5, 13.5)
    assert "this state did not write" in gate.start("--state", "other").finish(1).stderr
    other = gate.start("--state", "other", "--overwrite", "--checkpoint-every", "10ms")
    table.reaches(at(13.5))
    other.stop()
    assert hours_in(table) == {10: [10.5], 11: [11.5], 12: [12.5], 13: [13.5]}
    assert "this state did not write" in gate.start(*LIVE).finish(1).stderr
    checked = gate.spawn("check", "pipeline.toml", "--state", "state").finish(1)
    assert "this state did not write" in checked.stderr


@pytest.mark.parametrize("end", ["stop", "crash"])
@pytest.mark.parametrize("earlier", [PLAIN, HOURLY | {"finalize.hours.path": "old"}], ids=["added", "moved"])
def test_an_hour_that_began_elsewhere_gets_no_marker(gate, table, earlier, end):
    gate.configure(earlier)
    send(gate, 9.5, 10.25)
    process = gate.start("--state", "state", "--checkpoint-every", "1h")

    def decided():
        files = [*gate.folder.glob("decisions.jsonl"), *gate.folder.glob("old/*/*/*.jsonl")]
        return sum(len(parse(path.read_bytes())) for path in files)

    gate.until(lambda: decided() == 2, "two decisions")
    process.stop() if end == "stop" else process.kill()
    gate.configure(HOURLY)
    send(gate, 10.75, 11.5, 12.5)
    node = gate.start(*LIVE, "--listen", "127.0.0.1:0")
    table.reaches(at(12.5))
    assert (table.final(), hours_in(table)[10]) == ([11], [10.75])
    assert f"the table begins at {at(11)}" in table.wait(at(11), 1)
    table.wait(at(12))
    remote = gate.spawn("wait", "--connect", node.address(), "--until", at(11)).finish(1)
    assert f"the table begins at {at(11)}" in remote.stderr
    node.stop()
    gate.replay(*HOUR_10, "--overwrite")
    assert (table.final(), hours_in(table)[10]) == ([10, 11], [10.25, 10.75])


def test_an_hour_that_a_topic_has_lost_a_part_of_gets_no_marker(gate, table, broker):
    broker.create("orders")
    broker.create("risks")
    gate.configure(HOURLY | broker.settings() | {"outputs.decisions.kafka": None})

    def produce(*hours):
        broker.send("orders", *(order(hour, t(hour), user=None) for hour in hours))

    produce(10.25, 10.5, 11.5, 12.25)
    broker.delete_before("orders", 1)
    run_to(gate, 12.25).stop()
    assert table.final() == [11]
    produce(12.5, 12.75, 13.5, 14.5)
    broker.delete_before("orders", 5)
    gate.start(*LIVE, "--skip-gaps")
    table.reaches(at(14.5))
    assert table.final() == [11, 13]


def test_a_features_hour_that_began_elsewhere_gets_no_marker(gate):
    settings = {"finalize.hours.output": "risk", "finalize.hours.partition": "hourly"}
    gate.configure(settings | {"finalize.hours.path": "old"})
    gate.append("risks.jsonl", risk(t(10.25), 1), watermark(t(10.5)))
    run_to(gate, 10.5, "old").stop()
    gate.configure(settings | {"finalize.hours.path": "table"})
    gate.append("risks.jsonl", risk(t(10.75), 2), risk(t(11.5), 3), watermark(t(12)))
    run_to(gate, 12)
    assert Table(gate).final() == [11]


@pytest.mark.parametrize("harm", ["deleted", "emptied", "moved", "deleted while stopped"])
@pytest.mark.parametrize("next_orders", [(10.75, 11.5), (11.5,)], ids=["more lines", "no more"])
def test_an_open_hour_that_has_lost_lines_is_an_error_and_gets_no_marker(gate, table, harm, next_orders):
    send(gate, 10.25)
    process = run_to(gate, 10.25)
    if harm == "deleted while stopped":
        process.stop()
    if harm == "emptied":
        (table.hour(10) / "part-0.jsonl").write_bytes(b"")
    elif harm == "moved":
        table.hour(10).rename(gate.folder / "aside")
    else:
        shutil.rmtree(table.hour(10))
    send(gate, *next_orders)
    if not process.ended:
        process.until(lambda: process.ended or table.final(), "an error")
        assert table.final() == []
        assert "hour=10/part-0.jsonl was deleted, moved or cut short" in process.finish(1).stderr
    process = gate.start(*LIVE)
    process.until(lambda: process.ended or table.final(), "a refusal")
    assert table.final() == []
    assert f"--from {at(10)} --to {at(11)} --overwrite" in process.finish(1).stderr

    if harm == "deleted":
        gate.replay(*HOUR_10, "--overwrite")
    send(gate, 12.5)
    gate.start(*LIVE, *(() if harm == "deleted" else ("--allow-state-loss",)))
    table.reaches(at(12.5))
    assert table.final() == ([10, 11] if harm == "deleted" else [11])
    assert hours_in(table)[11] == [11.5]


@pytest.mark.parametrize("reached", [10.25, 11.5], ids=["open", "final"])
def test_a_deleted_hour_that_was_backfilled_stays_whole_when_the_node_goes_on(gate, table, reached):
    send(gate, *(hour for hour in (9.5, 10.25, 11.5) if hour <= reached))
    run_to(gate, reached).stop()
    shutil.rmtree(table.hour(10))
    send(gate, 11.75)
    gate.replay(*HOUR_10, "--overwrite")
    send(gate, 12.5)
    run_to(gate, 12.5).stop()
    assert (table.final(), hours_in(table)[10]) == ([9, 10, 11], [10.25])
    table.wait(at(11))


@pytest.mark.parametrize("finalized", [HOURLY, PLAIN | WINDOWS], ids=["decisions", "feature"])
def test_a_backfill_leaves_the_plain_files_of_a_node_alone(gate, table, finalized):
    files = {"outputs.rejects": "rejects.jsonl", "features.risk.publish.path": "published.jsonl"}
    gate.configure(finalized | files)
    gate.append("risks.jsonl", risk(t(9.5), 1), {"user": "timeless"}, risk(t(10.5), 2), watermark(t(12)))
    send(gate, 9.5, 10.25, 12)
    run_to(gate, 12).stop()
    before = {path: path.read_bytes() for path in gate.folder.glob("*.jsonl")}
    assert "leaves a node's plain files alone" in gate.replay(*HOUR_10, "--overwrite").stderr
    assert {path: path.read_bytes() for path in before} == before
    gate.append("risks.jsonl", watermark(t(13)))
    send(gate, 13)
    run_to(gate, 13).stop()
    assert table.final() == [9, 10, 11, 12]


@pytest.mark.parametrize(
    "flags", [("--from", at(9), "--to", at(11)), (), ("--to", at(11), "--state", "own")], ids=str
)
def test_a_backfill_from_a_rotated_log_marks_no_hour_whose_lines_it_lacks(gate, table, flags):
    send(gate, 9.25, 10.25, 10.75, 11.5, 12.5)
    run_to(gate, 12.5).stop()
    log = gate.folder / "orders.jsonl"
    whole = log.read_bytes()
    log.write_bytes(b"".join(whole.splitlines(keepends=True)[2:]))
    for _ in range(2):
        assert "had lines from before the input begins" in gate.replay(*flags, "--overwrite").stderr
        assert table.final() == [11]
        for end in (10, 11):
            assert "is not whole" in table.wait(at(end), 1)
    log.write_bytes(whole)
    gate.replay("--to", at(11), "--overwrite")
    assert (table.final(), hours_in(table)[10]) == ([9, 10, 11], [10.25, 10.75])


def test_a_backfill_whose_input_reaches_back_may_write_fewer_lines(gate, table):
    send(gate, 9.5, 10.25, 10.75, 11.5)
    run_to(gate, 11.5).stop()
    (gate.folder / "orders.jsonl").write_bytes(b"")
    send(gate, 9.5, 10.75, 11.5)
    gate.replay(*HOUR_10, "--overwrite")
    assert (table.final(), hours_in(table)[10]) == ([9, 10], [10.75])


@pytest.mark.parametrize("when", ["running", "stopped"])
@pytest.mark.parametrize("next_orders", [(10.75, 11.5), (11.5,)], ids=["more lines", "no more"])
def test_an_open_hour_that_something_else_adds_to_is_an_error_and_gets_no_marker(
    gate, table, when, next_orders
):
    send(gate, 10.25)
    process = run_to(gate, 10.25)
    if when == "stopped":
        process.stop()
    path = table.hour(10) / "part-0.jsonl"
    with path.open("ab") as file:
        file.write(path.read_bytes())
    send(gate, *next_orders)
    if when == "stopped":
        process = gate.start(*LIVE)
    process.until(lambda: process.ended or table.final(), "an error")
    assert table.final() == []
    assert "something else has written" in process.finish(1).stderr

    send(gate, 12.5)
    process = gate.start(*LIVE, *(("--allow-state-loss",) if when == "stopped" else ()))
    table.reaches(at(12.5))
    process.stop()
    assert table.final() == [11]
    gate.replay(*HOUR_10, "--overwrite")
    assert (table.final(), hours_in(table)[10]) == ([10, 11], [10.25, *next_orders[:-1]])


def test_a_backup_of_a_stopped_node_takes_the_lines_of_later_runs_for_its_own(gate, table):
    send(gate, 10.25)
    run_to(gate, 10.25).stop()
    shutil.copytree(gate.folder / "state", gate.folder / "backup")
    send(gate, 10.5)
    run_to(gate, 10.5).stop()
    send(gate, 11.5)
    gate.start("--state", "backup", "--checkpoint-every", "10ms")
    table.reaches(at(11.5))
    assert (table.final(), hours_in(table)[10]) == ([10], [10.25, 10.5])


def test_wait_fails_for_a_partition_before_the_table_begins(gate, table):
    send(gate, 10.25, 10.5, 11.5)
    gate.replay("--from", "2026-01-01T10:20:00Z")
    assert (table.folder / "_WATERMARK").read_text() == at(12) + "\n"
    for until in (at(11), "2025-12-01"):
        assert (
            f"the table begins at {at(11)}" in gate.spawn("wait", "table", "--until", until).finish(1).stderr
        )
    table.wait(at(12))
    gate.replay()
    table.wait(at(11))
    answer = gate.spawn("wait", "pipeline.toml", "--until", "2025-12-01", "--json").finish(1).stdout
    assert json.loads(answer).items() >= {"reached": False, "fault": f"the table begins at {at(10)}"}.items()


@pytest.mark.parametrize("strategy", ["watermark", "statistics"])
@pytest.mark.parametrize(
    "stray",
    ["2200-01-01T00:00:00Z", "2262-04-11T23:30:00Z", "1677-09-21T00:30:00Z", "1970-01-01T00:00:00Z", at(20)],
)
def test_a_stray_value_of_the_column_is_written_and_moves_nothing(gate, table, stray, strategy):
    gate.configure(HOURLY | {"finalize.hours.column": "created", "finalize.hours.strategy": strategy})
    send(gate, 10.25, created=t(10.25))
    send(gate, 10.5, created=stray)
    send(gate, 11.5, created=t(11.5))
    gate.replay()
    lines = [line for path in table.folder.glob("*/*/*.jsonl") for line in parse(path.read_bytes())]
    assert sorted(float(line["id"]) for line in lines) == [10.25, 10.5, 11.5]
    assert table.watermark() == at(12)
    assert len(list(table.folder.glob("*/*/_SUCCESS"))) == (3 if stray.startswith("1970") else 2)
    assert "the table begins" in table.wait(at(10), 1)


def test_the_end_of_a_replay_does_not_make_the_hour_final_that_is_under_way(gate, table):
    gate.append("orders.jsonl", order("now", int(time.time()), user=None))
    gate.replay()
    assert datetime.fromisoformat(table.watermark()) <= datetime.now(UTC)


@pytest.mark.parametrize("field", ["min_time", "$watermark"])
def test_a_notification_does_not_finalize_what_comes_after_its_commit(gate, field):
    gate.configure(NOTIFIED)
    table = Table(gate)
    gate.append("commits.jsonl", {"committed_at": at(10.5), "min_time": at(10.25)})
    process = run_to(gate, 10.25)
    if field == "$watermark":
        assert "is locked" in gate.replay(status=1).stderr
    gate.append("commits.jsonl", {"committed_at": at(11), field: at(20)})
    gate.append("commits.jsonl", {"committed_at": at(11.5), "min_time": at(10.75)})
    table.reaches(at(10.75))
    assert "`max_ahead`" in process.stop().stderr


def windows_in(table):
    return {
        int(path.parent.name[-2:]): [
            (line["window_start"], line["time"], line["values"]["sum"]) for line in lines
        ]
        for path in table.folder.glob("*/*/*.jsonl")
        if (lines := parse(path.read_bytes()))
    }


def test_a_tumbling_window_is_filed_by_its_start(gate):
    gate.configure(WINDOWS)
    table = Table(gate)
    gate.append("risks.jsonl", risk(t(9.5), 1), risk(t(10.25), 2), risk(t(10.5), 3), risk(t(11.25), 4))
    run_to(gate, 11).stop()
    assert windows_in(table) == {9: [(at(9), at(10), 1)], 10: [(at(10), at(11), 5)]}
    gate.replay("--overwrite")
    gate.append("risks.jsonl", risk(t(11.5), 5), watermark(t(12)))
    run_to(gate, 12)
    assert windows_in(table) == {
        9: [(at(9), at(10), 1)],
        10: [(at(10), at(11), 5)],
        11: [(at(11), at(12), 9)],
    }
    assert (table.final(), table.late()) == ([9, 10, 11], [])


def test_an_hour_is_not_final_while_a_longer_window_that_starts_in_it_is_open(gate):
    gate.configure(WINDOWS | {"features.totals.tumble": "6h"})
    table = Table(gate)
    gate.append("risks.jsonl", risk(t(1), 1), risk(t(7), 2), watermark(t(11)))
    run_to(gate, 6)
    gate.append("risks.jsonl", watermark(t(12)))
    table.reaches(at(12))
    assert (windows_in(table), table.late()) == ({0: [(at(0), at(6), 1)], 6: [(at(6), at(12), 2)]}, [])


def test_a_window_of_a_zone_is_filed_by_its_start_in_utc(gate):
    gate.configure(WINDOWS | {"features.totals.tumble": "2h", "features.totals.time_zone": "+05:30"})
    table = Table(gate)
    gate.append("risks.jsonl", risk(t(1), 1), risk(t(2.25), 2), risk(t(3), 4), watermark(t(4)))
    run_to(gate, 2.5)
    gate.append("risks.jsonl", watermark(t(4.5)))
    table.reaches(at(4.5))
    assert (windows_in(table), table.late()) == ({0: [(at(0.5), at(2.5), 3)], 2: [(at(2.5), at(4.5), 4)]}, [])


def back_up_and_go_on(gate, table):
    """Leaves a backup from within hour 10, and a folder that is final up to hour 13, with one late line."""
    send(gate, 9.5, 10.25)
    process = run_to(gate, 10.25)
    gate.spawn("state", "backup", "state", "backup").finish()
    send(gate, 10.5, 11.5, 12.5)
    table.reaches(at(12.5))
    send(gate, 10.75)
    gate.append("orders.jsonl", watermark(t(13)))
    table.reaches(at(13))
    process.stop()
    shutil.rmtree(gate.folder / "state")
    (gate.folder / "backup").rename(gate.folder / "state")


def test_a_restore_reports_only_what_is_newly_late(gate, table):
    back_up_and_go_on(gate, table)
    send(gate, 11.75, 14.5)
    run_to(gate, 14.5)
    assert [report["min_time"] for report in table.late()] == [at(10.75), at(11.75)]
    assert hours_in(table) == {9: [9.5], 10: [10.25, 10.5, 10.75], 11: [11.5, 11.75], 12: [12.5], 14: [14.5]}


@pytest.mark.parametrize("last_deleted", [10, 12])
def test_final_partitions_that_were_deleted_stay_so_after_a_restore(gate, table, last_deleted):
    back_up_and_go_on(gate, table)
    for hour in range(9, last_deleted + 1):
        shutil.rmtree(table.hour(hour))
    gate.append("orders.jsonl", watermark(t(14)))
    process = run_to(gate, 14)
    left = list(range(last_deleted + 1, 14))
    assert sorted(int(path.name[-2:]) for path in table.folder.glob("*/hour=*")) == left
    assert len(table.late()) == 1

    send(gate, 10.875)
    gate.append("orders.jsonl", watermark(t(14.5)))
    table.reaches(at(14.5))
    process.stop()
    assert (hours_in(table)[10], table.final(), len(table.late())) == ([10.875], left, 2)
    assert "lacks lines" in table.wait(at(11), 1)


def test_a_features_deleted_partitions_stay_so_after_a_restore(gate):
    gate.configure(WINDOWS)
    table = Table(gate)
    gate.append("risks.jsonl", risk(t(9.5), 1), risk(t(10.25), 2))
    process = run_to(gate, 10)
    gate.spawn("state", "backup", "state", "backup").finish()
    gate.append("risks.jsonl", risk(t(11.5), 3), risk(t(12.5), 4))
    table.reaches(at(12))
    process.stop()
    for path in table.folder.glob("*/*/*"):
        path.unlink()
    gate.append("risks.jsonl", watermark(t(13)))
    gate.start("--state", "backup", "--checkpoint-every", "10ms")
    table.reaches(at(13))
    assert (windows_in(table), table.final(), table.late()) == ({12: [(at(12), at(13), 4)]}, [12], [])
