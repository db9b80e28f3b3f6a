"""What --state carries over a clean stop, and the `state` commands."""

import json
import shutil

import pytest
from driver import KEEP, OUTPUTS, complete, order, outcome, risk, watermark


@pytest.mark.parametrize("mode", ["backfill", "recorded"])
def test_a_finished_replay_run_again_adds_nothing(gate, traffic, mode):
    traffic.install(gate, mode)
    gate.replay(*KEEP)
    traffic.assert_as_unbroken(gate, mode)
    sizes = [gate.size(output) for output in OUTPUTS]
    gate.replay(*KEEP)
    assert [gate.size(output) for output in OUTPUTS] == sizes
    traffic.assert_as_unbroken(gate, mode)


@pytest.fixture
def stopped(gate):
    """A gate that saved a watermark of 120, ann's score of 1, and the pending trigger `held`."""
    gate.append("risks.jsonl", risk(90, 1), watermark(120))
    gate.append("orders.jsonl", order("first", 100), order("held", 130))
    process = gate.start(*KEEP)
    gate.decision("first")
    gate.settle()
    process.stop()
    assert gate.decided() == ["first"]
    return gate


def test_a_trigger_below_the_saved_watermark_is_released_although_features_are_silent(stopped):
    stopped.start(*KEEP)
    stopped.append("orders.jsonl", order("below", 119))
    assert outcome(stopped.decision("below")) == complete(1)
    assert stopped.decided() == ["below", "first"]


def test_a_straggler_is_still_late_after_a_restart(stopped):
    stopped.start(*KEEP)
    stopped.append("risks.jsonl", risk(95, 2))
    [late] = stopped.until(lambda: stopped.records("late"), "a late record")
    assert (late["position"], late["watermark"]) == (3, "1970-01-01T00:02:00Z")
    stopped.append("orders.jsonl", order("below", 119))
    assert outcome(stopped.decision("below")) == complete(1)


def test_a_pending_trigger_survives_and_is_decided_once(stopped):
    process = stopped.start(*KEEP)
    stopped.settle()
    process.stop()
    process = stopped.start(*KEEP, "--threads", 3)
    stopped.append("risks.jsonl", risk(125, 2), risk(131, 3))
    held = stopped.decision("held")
    assert (outcome(held), held["position"], held["event"]) == (complete(2), 2, order("held", 130))
    process.stop()
    assert stopped.decided() == ["first", "held"]


def test_dedup_remembers_ids_over_a_restart(gate):
    gate.configure({"triggers.review.dedup": "1h"})
    gate.append("risks.jsonl", watermark(200))
    for name in ("b", "c"):
        gate.append("orders.jsonl", order("a", 100), order(name, 101))
        process = gate.start(*KEEP)
        gate.decision(name)
        process.stop()
    assert gate.decided() == ["a", "b", "c"]


def test_inspect_names_what_is_stored(stopped):
    text = stopped.spawn("state", "inspect", "state").finish().stdout.decode()
    report = json.loads(stopped.spawn("state", "inspect", "state", "--json").finish().stdout)
    for name in ("orders", "risks", "review"):
        assert name in text
        assert name in json.dumps(report)


def test_a_backup_of_a_running_gate_can_take_the_place_of_its_state(stopped):
    process = stopped.start(*KEEP)
    stopped.settle()
    stopped.spawn("state", "backup", "state", "copy").finish()
    process.stop()
    stopped.spawn("state", "verify", "copy").finish()

    shutil.rmtree(stopped.folder / "state")
    stopped.append("risks.jsonl", watermark(200))
    process = stopped.start("--out", "out", "--state", "copy")
    assert outcome(stopped.decision("held")) == complete(1)
    process.stop()
    assert stopped.decided() == ["first", "held"]


@pytest.mark.parametrize("command", ["inspect", "verify"])
def test_a_folder_without_state_is_an_error_and_is_left_alone(gate, command):
    (gate.folder / "vacant").mkdir()
    assert "vacant" in gate.spawn("state", command, "vacant").finish(1).stderr
    assert list((gate.folder / "vacant").iterdir()) == []
