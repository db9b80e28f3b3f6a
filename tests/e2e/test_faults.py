"""Each fault gives a clear error and exit status 1, loses nothing, and passes once its cause is gone."""

import os
import random
import re
import resource

import pytest
from driver import KEEP, complete, file_size_limit, jsonl, order, outcome, parse, risk, watermark


def test_a_disk_that_fills_under_the_outputs(gate, traffic):
    traffic.install(gate, "backfill")
    limit = file_size_limit(len(traffic.unbroken("backfill")["decisions"]) * 3 // 4)
    # Small chunks hold few triggers, so the state stays well under the limit.
    flags = ("--checkpoint-every", "20ms", "--chunk-bytes", 4096)
    message = gate.replay(*KEEP, *flags, status=1, preexec_fn=limit).stderr
    assert "decisions.jsonl" in message
    assert "File too large" in message
    gate.replay(*KEEP)
    traffic.assert_as_unbroken(gate, "backfill")


def test_a_disk_that_fills_under_the_state(gate):
    gate.append("risks.jsonl", *(risk(90, i, f"u-{i}") for i in range(50_000)))
    gate.append("orders.jsonl", order("a", 100, "u-49999"))
    process = gate.start(*KEEP, "--checkpoint-every", "20ms", preexec_fn=file_size_limit(128 * 1024))
    assert "state" in process.finish(1).stderr

    gate.append("risks.jsonl", watermark(200))
    process = gate.start(*KEEP)
    assert outcome(gate.decision("a")) == complete(49_999)
    process.stop()
    assert gate.decided() == ["a"]


def test_an_output_that_cannot_be_opened(gate):
    gate.append("orders.jsonl", order("a", 100))
    # Permissions would not stop root.
    gate.path("decisions").mkdir(parents=True)
    assert "decisions.jsonl" in gate.replay(*KEEP, status=1).stderr
    gate.path("decisions").rmdir()
    gate.replay(*KEEP)
    assert gate.decided() == ["a"]


def test_a_closed_pipe(gate):
    gate.append("orders.jsonl", order("a", 100))
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert re.search("pipe|closed", gate.replay("--state", "state", status=1, stdout=pipe).stderr)
    assert [d["id"] for d in parse(gate.replay("--state", "state").stdout)] == ["a"]


@pytest.fixture
def stopped(gate):
    """A gate that decided `first` and was stopped, with `second` yet to be read."""
    gate.append("risks.jsonl", risk(90, "remarkable"), watermark(200))
    gate.append("orders.jsonl", order("first", 100))
    process = gate.start(*KEEP)
    gate.decision("first")
    process.stop()
    gate.append("orders.jsonl", order("second", 101))
    return gate


def assert_it_goes_on(gate):
    process = gate.start(*KEEP)
    assert outcome(gate.decision("second")) == complete("remarkable")
    process.stop()
    assert gate.decided() == ["first", "second"]


# LMDB's file begins with two header pages.
HEADER = 2 * resource.getpagesize()
DAMAGE = {
    "header": lambda data: random.Random(1).randbytes(HEADER) + data[HEADER:],
    "pages": lambda data: data[:HEADER] + random.Random(1).randbytes(len(data) - HEADER),
    "cut-short": lambda data: data[:HEADER],
    "one-value": lambda data: data.replace(b"remarkable", b"remarkab1e"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_state_file(stopped, damage):
    file = stopped.folder / "state/data.mdb"
    sound = file.read_bytes()
    file.write_bytes(DAMAGE[damage](sound))
    assert file.read_bytes() != sound
    for arguments in (("state", "verify", "state"), ("run", "pipeline.toml", *KEEP)):
        message = stopped.spawn(*arguments).finish(1).stderr
        assert "state" in message
        assert re.search("damaged|corrupt", message)

    file.write_bytes(sound)
    stopped.spawn("state", "verify", "state").finish()
    assert_it_goes_on(stopped)


def test_a_second_process_on_the_same_state(stopped):
    first = stopped.start(*KEEP)
    stopped.decision("second")
    message = stopped.start(*KEEP).finish(1).stderr
    assert "state" in message
    assert re.search("in use|another", message)

    stopped.append("orders.jsonl", order("third", 102))
    first.until(lambda: "third" in stopped.decided(), "the first process to go on")
    first.stop()
    again = stopped.start(*KEEP)
    stopped.settle()
    again.stop()
    assert stopped.decided() == ["first", "second", "third"]


@pytest.mark.parametrize(
    "content", [b"", jsonl(*(risk(t, "other") for t in range(10)))], ids=["truncated", "replaced"]
)
def test_an_input_that_is_not_the_one_that_was_read(stopped, content):
    file = stopped.folder / "risks.jsonl"
    original = file.read_bytes()
    file.write_bytes(content)
    message = stopped.start(*KEEP).finish(1).stderr
    assert "risks.jsonl" in message
    assert re.search("truncated|replaced", message)

    file.write_bytes(original)
    assert_it_goes_on(stopped)
