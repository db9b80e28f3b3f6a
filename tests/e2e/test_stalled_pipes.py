"""The reader of standard output stops reading."""

import contextlib
import json
import os
import re
import signal

import pytest
from driver import complete, order, outcome, parse, reserved_port, risk, watermark
from listening import ask

STATE = ("--state", "state", "--checkpoint-every", "50ms")
LISTEN = ("--listen", "127.0.0.1:0")


class Pipe:
    """Standard output, which is read only on request."""

    def __init__(self):
        self._reader, self.writer = os.pipe()
        os.set_blocking(self._reader, False)
        self.data = b""

    def read(self):
        try:
            while part := os.read(self._reader, 1 << 20):
                self.data += part
        except BlockingIOError:
            pass
        return self.data

    def close(self):
        os.close(self._reader)
        os.close(self.writer)


@pytest.fixture
def pipe():
    made = Pipe()
    yield made
    made.close()


def stall(gate, pipe, *flags, count=1000, padding=0):
    """Starts a node whose decisions are more than the pipe holds."""
    gate.append("risks.jsonl", risk(90, 1), watermark(200))
    gate.append("orders.jsonl", *(order(f"o-{n}", 100) | {"pad": "x" * padding} for n in range(count)))
    process = gate.start(*flags, stdout=pipe.writer)
    process.until(lambda: "standard output takes no lines" in process.stderr, "the warning")
    return process


def test_a_stall_is_told_and_times_nobody_out_whose_row_has_come(gate, pipe):
    gate.configure({"triggers.review.timeout": "4s"})
    gate.append("orders.jsonl", order("held", 300))
    # So much that the node stops reading.
    process = stall(gate, pipe, *STATE, *LISTEN, "--threads", 1, count=240, padding=100_000)
    address = process.address()
    status, reason, _ = ask(address, "/ready")
    assert (status, "standard output takes no lines" in reason) == (503, True)
    process.until(lambda: 'backpressure{cause="outputs"} 1' in ask(address, "/metrics").text, "back-pressure")
    gate.append("risks.jsonl", risk(250, 2), watermark(400))

    def waited():
        return json.loads(ask(address, "/v1/why/held").text)["held"][0]["waited_ms"]

    process.until(lambda: waited() > 4500, "the timeout's length", pause=0.1)
    process.until(lambda: pipe.read().count(b"\n") == 241, "every decision")
    assert [outcome(d) for d in parse(pipe.data) if d["id"] == "held"] == [complete(2)]
    process.until(lambda: ask(address, "/ready").status == 200, "readiness")


def test_a_stop_does_not_wait_and_the_next_start_writes_the_rest_once(gate, pipe):
    process = stall(gate, pipe, *STATE).stop()
    assert "the next start writes them first" in process.stderr
    assert "has not taken yet" in gate.start(*STATE, "--out", "out").finish(1).stderr
    rest = gate.replay(*STATE).stdout
    assert sorted(d["id"] for d in parse(pipe.read() + rest)) == sorted(f"o-{n}" for n in range(1000))
    assert gate.replay(*STATE).stdout == b""


def test_a_stop_without_state_says_how_many_lines_are_unwritten(gate, pipe):
    process = stall(gate, pipe, "--threads", 1)
    process.popen.send_signal(signal.SIGTERM)
    message = process.finish(1).stderr
    assert f"stopped with {1000 - len(parse(pipe.read()))} lines unwritten" in message


def test_a_stop_works_although_the_log_shares_the_stalled_pipe(gate, pipe):
    gate.append("risks.jsonl", risk(90, 1), watermark(200))
    gate.append("orders.jsonl", *(order(f"o-{n}", 100) for n in range(2000)))
    with reserved_port() as port:
        process = gate.start(*STATE, "--listen", f"127.0.0.1:{port}", stdout=pipe.writer, stderr=pipe.writer)
        address = f"127.0.0.1:{port}"

        def tells_of_the_stall():
            with contextlib.suppress(ConnectionError):
                return "takes no lines" in ask(address, "/ready").text

        process.until(tells_of_the_stall, "/ready to tell of the stall")
        process.stop()
    ids = re.findall(rb'"id":"(o-\d+)","partition".*}}}\n', pipe.read())
    assert 0 < len(ids) < 2000
