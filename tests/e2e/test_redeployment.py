"""A restart with a changed pipeline."""

import re

import pytest
from driver import KEEP, complete, order, outcome, risk, watermark

COUNT_FEATURE = {
    "features.changes.source": "risks",
    "features.changes.key": "user",
    "features.changes.aggregates.rows": "count()",
    "triggers.review.needs.changes.until": "complete",
}
PROFILE_SOURCE = {
    "sources.profiles.path": "profiles.jsonl",
    "sources.profiles.time": "t",
    "sources.profiles.time_unit": "s",
    "features.profile.source": "profiles",
    "features.profile.key": "user",
    "triggers.review.needs.profile.until": "complete",
}
AUDIT_TRIGGER = {
    "triggers.audit.source": "orders",
    "triggers.audit.where.id": "first",
    "triggers.audit.timeout": "never",
    "triggers.audit.needs.risk.shift": "1h",
}
OTHER_VALUES = {"features.risk.values": ["score", "t"]}


def deploy(gate, changes=None, *orders):
    """Runs a first version until `first` is decided, with one late risk and a watermark of 120."""
    gate.configure(changes)
    gate.append("risks.jsonl", risk(80, 1), risk(90, 2), risk(85, 3), watermark(120))
    gate.append("profiles.jsonl", {"t": 50, "user": "ann", "tier": "pro"}, watermark(120))
    gate.append("orders.jsonl", order("first", 100), *orders)
    process = gate.start(*KEEP)
    gate.decision("first")
    gate.settle()
    process.stop()


def redeploy(gate, changes=None, *flags):
    """Returns the second version's decision of a new order, having seen that nothing was repeated."""
    gate.configure(changes)
    gate.append("orders.jsonl", order("second", 110))
    process = gate.start(*KEEP, *flags)
    decision = gate.decision("second")
    process.stop()
    assert gate.decided() == ["first", "second"]
    assert len(gate.records("late")) == 1
    return decision


def lose_the_log(gate):
    """The first version follows a rotation, and then the old file is deleted."""
    old = (gate.folder / "risks.jsonl").rename(gate.folder / "risks.jsonl.1")
    gate.append("risks.jsonl", watermark(120), "the new file")
    process = gate.start(*KEEP)
    process.until(lambda: gate.records("rejects"), "the new file")
    process.stop()
    old.unlink()


WINDOW = COUNT_FEATURE | {"features.changes.window": "1m", "features.changes.aggregates.total": "sum(score)"}


@pytest.mark.parametrize(
    ("edit", "values"),
    [
        ({"features.changes.window": "22s"}, {"rows": 1, "total": 2}),
        ({"features.changes.aggregates.total": "max(score)"}, {"rows": 3, "total": 3}),
        ({"features.changes.aggregates.rows": "count(score)"}, {"rows": 3, "total": 6}),
        ({"features.changes.aggregates.mean": "avg(score)"}, {"rows": 3, "total": 6, "mean": 2}),
    ],
)
def test_an_edit_that_the_saved_rows_can_serve_needs_no_log(gate, edit, values):
    deploy(gate, WINDOW)
    lose_the_log(gate)
    assert outcome(redeploy(gate, WINDOW | edit), "changes") == ("found", "complete", values)


@pytest.mark.parametrize(
    "edit",
    [
        {"features.changes.window": "2m"},
        {"features.changes.aggregates.total": "sum(t)"},
        {"features.changes.where": "score > 1"},
    ],
)
def test_an_edit_that_needs_other_rows_rebuilds_that_feature_alone(gate, edit):
    deploy(gate, WINDOW)
    gate.configure(WINDOW | edit)
    said = gate.spawn("check", "pipeline.toml", *KEEP).finish().stdout.decode()
    assert re.findall(r"rebuilt feature `(\w+)`", said) == ["changes"]


@pytest.mark.parametrize(
    ("edit", "filled_at"),
    [
        ({"features.changes.aggregates.users": "distinct(user)"}, 150),
        ({"features.changes.aggregates.high": "count() filter (where score > 1)"}, 150),
        ({"features.changes.window": "2m"}, 171),
    ],
)
def test_without_the_log_an_edit_keeps_its_rows_and_is_partial_until_its_window_has_filled(
    gate, edit, filled_at
):
    sibling = {name.replace("changes", "sibling"): value for name, value in WINDOW.items()}
    settings = WINDOW | sibling | {"triggers.review.expire_after": "0s", "sources.orders.out_of_order": "0s"}
    gate.append("risks.jsonl", *[risk(1, 0)] * 20_000)
    deploy(gate, settings)
    lose_the_log(gate)
    decision = redeploy(gate, settings | edit)
    status, _, values = outcome(decision, "changes")
    assert (status, values["total"], outcome(decision, "sibling")[0]) == ("partial", 6, "found")

    gate.append("risks.jsonl", risk(140, 9), watermark(200))
    gate.append("orders.jsonl", order("early", 149), order("filled", filled_at))
    gate.start(*KEEP)
    assert [outcome(gate.decision(name), "changes")[0] for name in ("early", "filled")] == [
        "partial",
        "found",
    ]


def test_a_changed_timeout_applies_to_triggers_that_are_already_held(gate):
    deploy(gate, None, order("held", 130))
    gate.configure({"triggers.review.timeout": "20ms"})
    gate.start(*KEEP)
    assert outcome(gate.decision("held")) == ("found", "timeout", {"score": 2})


def test_a_new_feature_is_built_from_the_start_of_its_source(gate):
    deploy(gate)
    decision = redeploy(gate, COUNT_FEATURE | {"triggers.review.timeout": "1ms"})
    assert outcome(decision, "changes") == ("found", "complete", {"rows": 3})
    assert outcome(decision) == complete(2)


def test_a_redefined_feature_is_rebuilt_and_its_neighbour_counts_no_row_twice(gate):
    deploy(gate, COUNT_FEATURE)
    decision = redeploy(gate, COUNT_FEATURE | OTHER_VALUES)
    assert outcome(decision) == ("found", "complete", {"score": 2, "t": 90})
    assert outcome(decision, "changes") == ("found", "complete", {"rows": 3})


def test_a_new_feature_on_the_triggers_own_stream_repeats_no_trigger(gate):
    deploy(gate)
    own_stream = COUNT_FEATURE | {
        "features.changes.source": "orders",
        "triggers.review.needs.changes.until": "none",
    }
    assert outcome(redeploy(gate, own_stream), "changes") == ("found", "none", {"rows": 2})


def test_a_held_trigger_gets_a_need_that_was_added_meanwhile(gate):
    deploy(gate, None, order("held", 130))
    gate.configure(COUNT_FEATURE)
    gate.append("risks.jsonl", watermark(200))
    gate.start(*KEEP)
    assert outcome(gate.decision("held"), "changes") == ("found", "complete", {"rows": 3})


@pytest.mark.parametrize(
    ("name", "removed"), [("audit", AUDIT_TRIGGER), ("changes", COUNT_FEATURE), ("profiles", PROFILE_SOURCE)]
)
def test_a_change_that_loses_state_needs_a_flag_once(gate, name, removed):
    deploy(gate, removed)
    gate.configure()
    message = gate.start(*KEEP).finish(1).stderr
    assert name in message
    assert "--allow-state-loss" in message

    assert outcome(redeploy(gate, None, "--allow-state-loss")) == complete(2)
    process = gate.start(*KEEP)
    gate.settle()
    process.stop()


def test_check_tells_what_a_restart_would_keep_rebuild_and_drop_and_changes_nothing(gate):
    deploy(gate, COUNT_FEATURE | PROFILE_SOURCE)
    saved = (gate.folder / "state/data.mdb").read_bytes()
    gate.configure(COUNT_FEATURE | OTHER_VALUES)
    process = gate.spawn("check", "pipeline.toml", "--state", "state").finish()
    lines = [
        set(re.findall(r"\w+", line)) for line in (process.stdout.decode() + process.stderr).splitlines()
    ]
    for words in ({"changes", "kept"}, {"risk", "rebuilt"}, {"profile", "dropped"}, {"profiles", "dropped"}):
        assert any(words <= line for line in lines), words
    assert (gate.folder / "state/data.mdb").read_bytes() == saved
