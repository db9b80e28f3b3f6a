"""`tidegate run` on files that grow."""

import signal
import subprocess

import pytest
from driver import complete, jsonl, order, outcome, parse, risk, watermark

both_paths = pytest.mark.parametrize("flags", [(), ("--always-hold",)], ids=["usual", "always-hold"])


@both_paths
def test_a_held_trigger_is_released_by_its_features_line_and_another_times_out(gate, flags):
    gate.configure(
        {
            "triggers.review.where.user": "ann",
            "triggers.hasty.source": "orders",
            "triggers.hasty.id": "id",
            "triggers.hasty.where.user": "bob",
            "triggers.hasty.timeout": "200ms",
            "triggers.hasty.needs.risk.until": "complete",
        }
    )
    gate.append("risks.jsonl", risk(80, 1), risk(90, 2, "bob"))
    gate.start("--out", "out", *flags)
    gate.append("orders.jsonl", order("patient", 100), order("hasty", 100, "bob"))

    hasty = gate.decision("hasty")
    assert outcome(hasty) == ("found", "timeout", {"score": 2})
    assert hasty["features"]["risk"]["watermark"] == "1970-01-01T00:01:30Z"
    assert hasty["degraded"]
    assert hasty["waited_ms"] >= 200
    assert gate.decided() == ["hasty"]

    gate.append("risks.jsonl", risk(99, 3), risk(101, 4))
    patient = gate.decision("patient")
    assert outcome(patient) == complete(3)
    assert not patient["degraded"]
    assert patient["waited_ms"] >= 200


@both_paths
def test_a_notification_wakes_only_its_own_key(gate, flags):
    gate.configure({"triggers.review.needs.risk.until": "ingested"})
    gate.start("--out", "out", *flags)
    gate.append("orders.jsonl", order("a", 100), order("b", 100, "bob"))
    gate.settle()
    gate.append("risks.jsonl", risk(100, 7, "bob"))
    assert outcome(gate.decision("b")) == ("found", "ingested", {"score": 7})
    gate.settle()
    assert gate.decided() == ["b"]


def test_a_half_written_line_is_read_once_it_is_whole(gate):
    gate.append("risks.jsonl", risk(90, 1), watermark(200))
    line = jsonl(order("second", 101))
    gate.append_bytes("orders.jsonl", jsonl(order("first", 100)) + line[:12])
    process = gate.start()
    gate.decision("first")
    gate.append_bytes("orders.jsonl", line[12:])
    assert gate.decision("second")["position"] == 2
    process.stop()
    assert gate.records("rejects") == []


def test_rotation_loses_no_line_and_positions_go_on_counting(gate):
    gate.append("risks.jsonl", watermark(200))
    gate.append("orders.jsonl", order("a", 100))
    gate.start()
    gate.decision("a")
    (gate.folder / "orders.jsonl").rename(gate.folder / "orders.old")
    gate.append("orders.old", order("b", 101))
    gate.append("orders.jsonl", order("c", 102))
    assert [gate.decision(name)["position"] for name in "abc"] == [1, 2, 3]
    assert gate.decided() == ["a", "b", "c"]


def test_standard_input_is_decided_line_by_line_and_its_end_ends_the_run(gate):
    gate.configure({"sources.orders.path": "-", "sources.risks.follow": False})
    gate.append("risks.jsonl", risk(90, 1), risk(105, 2))
    process = gate.spawn("run", "pipeline.toml", stdin=subprocess.PIPE)
    process.send(order("a", 100))
    process.until(lambda: parse(process.stdout), "a decision while the input is open")
    process.send(order("b", 110))
    process.popen.stdin.close()
    assert [outcome(d) for d in parse(process.finish().stdout)] == [complete(1), complete(2)]


def test_a_new_file_is_the_next_partition_whatever_its_name(gate):
    gate.configure({"sources.orders.path": "orders-*.jsonl"})
    gate.append("risks.jsonl", watermark(200))
    gate.append("orders-west.jsonl", order("a", 100))
    process = gate.start()
    assert gate.decision("a")["partition"] == 0
    gate.append("orders-east.jsonl", order("b", 101))
    assert (gate.decision("b")["partition"], gate.decision("b")["position"]) == (1, 1)
    assert "orders-east.jsonl" in process.stop().stderr


def test_a_new_partition_starts_at_its_sources_watermark(gate):
    gate.configure({"sources.risks.path": "risks*.jsonl"})
    gate.append("risks.jsonl", watermark(120))
    gate.append("orders.jsonl", order("a", 100))
    gate.start()
    gate.decision("a")
    gate.append("risks-new.jsonl", risk(90, 1))
    [late] = gate.until(lambda: gate.records("late"), "a late record")
    assert (late["partition"], late["watermark"]) == (1, "1970-01-01T00:02:00Z")


def test_an_idle_partition_stops_holding_triggers_back(gate):
    gate.configure({"sources.risks.idle_after": "50ms"})
    gate.append("risks.jsonl", risk(90, 1))
    gate.append("orders.jsonl", order("a", 100))
    gate.start()
    decision = gate.decision("a")
    assert outcome(decision) == ("found", "idle", {"score": 1})
    assert decision["features"]["risk"]["watermark"] == "1970-01-01T00:01:30Z"
    assert not decision["degraded"]


def test_caught_up_sees_every_row_that_was_there_before_the_trigger(gate):
    gate.configure({"triggers.review.needs.risk.until": "caught_up"})
    gate.start()
    gate.settle()
    gate.append("risks.jsonl", *(risk(90, score) for score in range(50_000)))
    gate.append("orders.jsonl", order("a", 100))
    assert outcome(gate.decision("a")) == ("found", "caught_up", {"score": 49_999})


def test_a_feed_further_behind_than_max_lag_is_not_waited_for(gate):
    gate.configure(
        {"triggers.review.needs.risk.max_lag": "1m", "triggers.review.needs.risk.default.score": -1}
    )
    gate.append("risks.jsonl", risk(90, 1))
    gate.append("orders.jsonl", order("early", 80))
    gate.start()
    gate.decision("early")
    gate.append("orders.jsonl", order("at-the-limit", 150), order("beyond", 151))
    assert outcome(gate.decision("beyond")) == ("stale", "lagging", {"score": -1})
    gate.append("risks.jsonl", watermark(200))
    assert outcome(gate.decision("at-the-limit")) == complete(1)


@pytest.mark.parametrize(("on_backlog", "wait"), [("wait", "complete"), ("count", "timeout")])
def test_a_cold_start_behind_a_backlog_degrades_only_if_the_backlog_counts(gate, on_backlog, wait):
    gate.configure({"triggers.review.timeout": "1ms", "triggers.review.on_backlog": on_backlog})
    rows = 400_000
    gate.append("risks.jsonl", *(f'{{"t":{t},"user":"u-{t % 1000}","score":{t}}}' for t in range(rows)))
    gate.append("risks.jsonl", watermark(rows + 1))
    gate.append("orders.jsonl", order("a", rows, "u-999"))
    gate.start("--out", "out", "--chunk-bytes", 4096)
    decision = gate.decision("a")
    assert (decision["features"]["risk"]["wait"], decision["degraded"]) == (wait, wait == "timeout")
    if wait == "complete":
        assert outcome(decision) == complete(rows - 1)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_run_cleanly_and_decides_nothing(gate, how):
    gate.append("orders.jsonl", order("held", 100))
    process = gate.start()
    gate.settle()
    process.stop(how)
    assert gate.decided() == []


def test_a_run_ends_with_its_files_when_none_is_followed(gate):
    gate.configure({"sources.orders.follow": False, "sources.risks.follow": False})
    gate.append("risks.jsonl", risk(90, 1))
    gate.append_bytes("orders.jsonl", jsonl(order("a", 100)).rstrip())
    gate.start().finish()
    assert [outcome(d) for d in gate.records()] == [complete(1)]


def test_the_hard_limit_on_held_triggers_fails_with_the_name_of_the_need(gate):
    # The need is on the triggers' own stream, so pausing that stream cannot help.
    gate.configure(
        {
            "limits.held_triggers": 10,
            "limits.held_triggers_hard": 100,
            "features.recent.source": "orders",
            "features.recent.key": "user",
            "triggers.review.needs.own_history.feature": "recent",
            "sources.orders.out_of_order": "1h",
        }
    )
    gate.append("risks.jsonl", watermark(200))
    gate.append("orders.jsonl", *(order(f"o-{i}", 100) for i in range(2000)))
    assert "own_history" in gate.start("--out", "out", "--chunk-bytes", 512).finish(1).stderr
