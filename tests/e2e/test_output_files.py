"""No command destroys or repeats the lines of an output file unless it is told to."""

import os
import shutil

import pytest
from driver import KEEP, jsonl, order, parse, risk, watermark

OUT = ("--out", "out")
MISTYPED = ("--out", "out", "--state", "stat")


def decide(gate, name, *flags, end="stop"):
    """Runs until this new order is decided."""
    gate.append("orders.jsonl", order(name, 100))
    process = gate.start(*(flags or KEEP))
    gate.decision(name)
    return getattr(process, end)() if end else process


def files(gate):
    return {path: path.read_bytes() for path in (gate.folder / "out").iterdir()}


def refusal(gate, command, *flags):
    """The message of a start that changes no output."""
    before = files(gate)
    message = gate.spawn(command, "pipeline.toml", *flags).finish(1).stderr
    assert files(gate) == before
    return message


@pytest.fixture
def gate(gate):
    gate.append("risks.jsonl", risk(90, 1), watermark(200))
    return gate


@pytest.mark.parametrize(
    "flags", [OUT, MISTYPED, (*OUT, "--overwrite")], ids=["none", "mistyped", "overwrite"]
)
def test_a_replay_beside_the_live_run_is_refused(gate, flags):
    live = decide(gate, "a", end=None)
    assert "decisions.jsonl is in use" in refusal(gate, "replay", *flags)
    gate.append("orders.jsonl", order("b", 100))
    live.until(lambda: gate.decided() == ["a", "b"], "the live run to go on")


@pytest.mark.parametrize("flags", [OUT, MISTYPED], ids=["none", "mistyped"])
@pytest.mark.parametrize("command", ["replay", "run"])
def test_another_states_lines_are_replaced_only_with_overwrite(gate, command, flags):
    gate.configure({"sources.orders.follow": False, "sources.risks.follow": False})
    gate.append("orders.jsonl", order("a", 100))
    gate.start(*KEEP).finish()
    for _ in range(2):
        message = refusal(gate, command, *flags)
        assert "decisions.jsonl holds lines" in message
        assert "--overwrite" in message
    assert not (gate.folder / "stat").exists()
    gate.spawn(command, "pipeline.toml", *flags, "--overwrite").finish()
    assert gate.decided() == ["a"]


@pytest.mark.parametrize("name", ["late", "rejects", "diverted", "corrections", "alerts", "feature-risk"])
def test_every_output_is_guarded_before_any_is_touched(gate, name):
    named = {"outputs.corrections": "c", "features.risk.publish.path": "r", "alerts.risk.max_lag": "1m"}
    gate.configure(named)
    gate.append("orders.jsonl", order("a", 100))
    gate.replay(*OUT)
    gate.append(gate.path(name), "a note")
    assert f"{name}.jsonl holds lines" in refusal(gate, "replay", *OUT)


def test_only_a_replay_without_state_replaces_another_such_replay(gate):
    gate.configure({"sources.orders.follow": False, "sources.risks.follow": False})
    for name in ("a", "b"):
        gate.append("orders.jsonl", order(name, 100))
        gate.replay(*OUT)
    assert gate.decided() == ["a", "b"]
    assert sorted(path.stem for path in gate.folder.glob("out/[!.]*")) == [
        "decisions",
        "diverted",
        "late",
        "rejects",
    ]
    assert "holds lines" in refusal(gate, "run", *OUT)
    assert "holds lines" in refusal(gate, "replay", *KEEP)
    gate.start(*OUT, "--overwrite").finish()
    assert "holds lines" in refusal(gate, "replay", *OUT)
    assert "holds lines" in refusal(gate, "run", *OUT)


FOREIGN = {"trigger": "review", "id": "x", "partition": 0, "position": 2}


@pytest.mark.parametrize(("end", "line"), [("stop", "a note"), ("kill", "a note"), ("stop", FOREIGN)])
def test_lines_that_something_else_added_are_neither_cut_off_nor_believed(gate, end, line):
    decide(gate, "a", end=end)
    gate.append(gate.path("decisions"), line)
    assert "something else has written to it" in refusal(gate, "replay", *KEEP)
    gate.append("orders.jsonl", order("b", 100))
    gate.replay(*KEEP, "--overwrite")
    assert gate.decided() == ["a", "b"]


def test_a_state_does_not_take_the_lines_of_another_for_its_own(gate):
    gate.replay(*KEEP)
    gate.append("orders.jsonl", order("a", 100))
    gate.replay(*MISTYPED)
    assert "this state does not account for" in refusal(gate, "replay", *KEEP)


def test_an_output_moves_to_a_new_file_and_back_but_not_into_anothers(gate):
    def replay_into(file, name, status=0):
        gate.configure({"outputs.decisions": file})
        gate.append("orders.jsonl", order(name, 100))
        return gate.replay("--state", "state", status=status).stderr

    gate.append("taken.jsonl", FOREIGN)
    replay_into("first.jsonl", "a")
    assert "taken.jsonl holds lines" in replay_into("taken.jsonl", "b", status=1)
    replay_into("second.jsonl", "c")
    replay_into("first.jsonl", "d")
    for file, ids in {"first": "ad", "second": "bc", "taken": "x"}.items():
        assert sorted(d["id"] for d in parse((gate.folder / f"{file}.jsonl").read_bytes())) == list(ids)


def replace(path):
    path.with_suffix(".new").write_bytes(b"")
    path.with_suffix(".new").rename(path)


DAMAGE = {
    "deleted": os.unlink,
    "replaced": replace,
    "moved": lambda path: path.rename(path.with_suffix(".1")),
    "truncated": lambda path: os.truncate(path, 0),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_output_that_is_lost_under_a_node_ends_it(gate, damage):
    decide(gate, "a")
    process = decide(gate, "b", end=None)
    whole = gate.written()
    DAMAGE[damage](gate.path("decisions"))
    gate.append("orders.jsonl", order("c", 100))
    message = process.finish(1).stderr
    assert "decisions.jsonl was" in message
    assert damage in message
    assert "Put the file back" in gate.start(*KEEP).finish(1).stderr

    gate.path("decisions").write_bytes(whole)
    decide(gate, "d")
    assert gate.decided() == ["a", "b", "c", "d"]


def test_a_quiet_node_without_state_notices_a_deleted_output_too(gate):
    process = decide(gate, "a", *OUT, end=None)
    gate.path("decisions").unlink()
    assert "decisions.jsonl was deleted" in process.finish(1).stderr


def restore(gate):
    shutil.rmtree(gate.folder / "state")
    shutil.copytree(gate.folder / "backup", gate.folder / "state")


def test_a_restored_backup_writes_no_line_of_any_output_again(gate):
    gate.configure({"outputs.corrections": "c", "features.risk.publish.path": "r"})
    decide(gate, "a")
    gate.spawn("state", "backup", "state", "backup").finish()
    gate.append("risks.jsonl", risk(95, 2), "bad", risk(96, 3), risk(210, 4), watermark(300))
    process = decide(gate, "b", end=None)
    process.until(
        lambda: all(gate.size(name) for name in ("corrections", "late", "rejects")), "the late risks"
    )
    process.until(lambda: b'"score":4' in gate.written("feature-risk"), "the last risk")
    process.stop()
    before = files(gate)

    restore(gate)
    # A start that gets no further than its first checkpoint must not forget what the files hold.
    risks = (gate.folder / "risks.jsonl").read_bytes()
    os.truncate(gate.folder / "risks.jsonl", len(jsonl(risk(90, 1), watermark(200))))
    gate.replay(*KEEP)
    (gate.folder / "risks.jsonl").write_bytes(risks)
    gate.replay(*KEEP)
    assert files(gate) == before

    gate.append("risks.jsonl", risk(97, 5))
    gate.replay(*KEEP)
    told = [
        (c["was"]["values"]["score"], c["now"]["values"]["score"])
        for c in gate.records("corrections")
        if c["id"] == "a"
    ]
    assert told == [(1, 2), (2, 3), (3, 5)]


def test_a_restored_backup_knows_the_files_that_appeared_after_it(gate):
    gate.configure({"sources.orders.path": "orders*.jsonl"})
    decide(gate, "a")
    gate.spawn("state", "backup", "state", "backup").finish()
    process = gate.start(*KEEP)
    # They appear in another order than that of their names.
    for file, name in (("orders-z.jsonl", "b"), ("orders-m.jsonl", "c")):
        gate.append(file, order(name, 100))
        gate.decision(name)
    process.stop()

    restore(gate)
    gate.append("orders-a.jsonl", order("d", 100))
    gate.append("orders-z.jsonl", order("e", 100))
    gate.replay(*KEEP)
    partitions = sorted((d["id"], d["partition"]) for d in gate.records())
    assert partitions == [("a", 0), ("b", 1), ("c", 2), ("d", 3), ("e", 1)]
