"""The console: from scripts, on a stopped node's state, and in a real terminal."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios

import pytest
from driver import order, risk, watermark
from listening import AWKWARD, Node, has_control_characters

PROMPT = "tidegate> "


class Terminal:
    """A console whose controlling terminal is a pty."""

    def __init__(self, node):
        self._keyboard, tty = pty.openpty()
        fcntl.ioctl(tty, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self.process = node.gate.spawn(
            *("console", "--connect", node.address),
            **dict.fromkeys(("stdin", "stdout", "stderr"), tty),
            env=os.environ | {"TERM": "xterm", "XDG_STATE_HOME": str(node.gate.folder)},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
        )
        self._tty = tty
        self._unseen = b""
        self.expect(PROMPT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._keyboard)
        os.close(self._tty)

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def expect(self, text):
        """Returns what was shown before it. A prompt counts once the terminal takes single keys."""

        def is_shown():
            while select.select([self._keyboard], [], [], 0)[0]:
                self._unseen += os.read(self._keyboard, 1 << 16)
            edits = not termios.tcgetattr(self._tty)[3] & termios.ICANON
            return text.encode() in self._unseen and (edits or text != PROMPT)

        self.process.until(is_shown, repr(text))
        before, self._unseen = self._unseen.split(text.encode(), 1)
        return before.decode().replace("\r\n", "\n")

    def run(self, keys):
        self.type(keys + "\r")
        return self.expect(PROMPT)


@pytest.fixture
def node(gate):
    """Holds o-held, for which the second partition of the slice eu is 20 seconds short. o-done is decided."""
    gate.configure(
        {
            "sources.risks.path": ["risks.jsonl", "risks-1.jsonl"],
            "sources.risks.slice": "region",
            "triggers.review.timeout": "1h",
        }
    )
    eu = {"region": "eu"}
    gate.append("risks.jsonl", risk(80, 5) | eu, risk(90, 7) | eu, watermark(200))
    gate.append("risks-1.jsonl", watermark(100) | eu)
    started = Node(gate, "--state", "state", "--checkpoint-every", "50ms")
    gate.append("orders.jsonl", order("o-done", 95) | eu, order("o-held", 120) | eu)
    started.decision("o-done")
    started.holds(1)
    return started


def test_why_names_the_need_the_slice_the_partition_and_whom_to_page(node):
    text = node.text("why o-held")
    for part in ("o-held is held", "times out in 59m", "Need risk", "slice eu", "20s short", "partition 1"):
        assert part in text
    assert re.search(r"page +the owner of the source risks", text)
    (held,) = node.answer("why o-held")["held"]
    assert 0 < held["time_left_ms"] <= 3_600_000
    wanted = {"need": "risk", "slice": "eu", "partition": 1, "short_by_ms": 20_000, "owner": "source"}
    assert {name: held["needs"][0][name] for name in wanted} == wanted

    node.gate.append("risks-1.jsonl", watermark(121))
    decision = node.decision("o-held")
    # A line is kept for the console only after it has been written.
    node.until(lambda: "o-held" in node.text("tap"), "the node to remember it")
    assert "o-held was released" in node.text("why o-held")
    (decided,) = node.answer("why o-held")["decided"]
    assert (decided["released_by"], decided["decision"]) == ("complete", decision)


def test_actors_are_listed_in_pages_and_can_be_inspected(node):
    node.until(lambda: node.answer("actors trigger_key")["total"] == 1, "the key's actor")
    everyone = node.answer("actors limit 1000")["actors"]
    assert {"watermark_source", "feature_partition", "trigger_key"} <= {actor["kind"] for actor in everyone}
    assert all(isinstance(actor["mailbox"], int) for actor in everyone)
    second_page = node.answer("actors page 2 --limit=3")["actors"]
    assert [actor["name"] for actor in second_page] == [actor["name"] for actor in everyone[3:6]]
    assert f"4 to 6 of {len(everyone)}; add `page 3`" in node.text("actors 2 limit 3")
    for actor in {actor["kind"]: actor for actor in everyone}.values():
        (inspected,) = node.answer(f"inspect {actor['name']}")["actors"]
        assert inspected["kind"] == actor["kind"]
        assert inspected["details"] or actor["kind"] == "sink"


def test_watermarks_pending_versions_and_checkpoints_show_the_state(node):
    eu = next(row for row in node.answer("watermarks")["slices"] if row["slice"] == "eu")
    assert (eu["seen"], eu["complete"]) == ("1970-01-01T00:01:30Z", "1970-01-01T00:01:40Z")
    assert re.search(r"risk +eu +\S+01:30Z +\S+01:40Z .* risks/1", node.text("watermarks"))
    assert re.search(r"o-held +review +ann .* risk \(eu\)\nHeld triggers: 1\n", node.text("pending"))
    value = node.answer("get risk eu ann at 1970-01-01 00:01:25")["value"]
    assert value["answer"]["values"] == {"score": 5}
    assert [version["values"] for version in value["versions"]] == [{"score": 7}, {"score": 5}]
    assert "Versions: 2" in node.text("get risk ann slice eu")
    node.until(lambda: "CHECKPOINT" in node.text("checkpoints"), "a checkpoint")
    assert node.text("alerts") == "No alert is open.\n"
    assert [json.loads(line)["id"] for line in node.text("tap").splitlines()] == ["o-done"]
    assert re.search(r"review +risk +1 +1 complete +1 found", node.text("top"))


def test_a_paused_source_is_not_read_until_it_is_resumed(node):
    assert "risks: paused" in node.text("pause risks")
    node.gate.append("risks-1.jsonl", watermark(121))
    node.gate.append("orders.jsonl", order("o-later", 96) | {"region": "eu"})
    node.decision("o-later")
    assert "whoever runs tidegate" in node.text("why o-held")
    assert "risks: reading" in node.text("resume")
    node.decision("o-held")


def test_a_script_gets_a_line_for_each_command_and_the_worst_status(node):
    done = node.console("why nobody", "pending", flags=["--json"], status=1)
    missing, pending = map(json.loads, done.stdout.splitlines())
    assert "nobody" in missing["error"]
    assert pending["total"] == 1
    for command, hint in {
        "pendig": "did you mean `pending`",
        "why": "usage: why ID",
        "why 'a": "quote",
    }.items():
        assert hint in node.console(command, "why nobody", status=2).stderr
    piped = subprocess.Popen(["printf", "# a comment\n\nalerts\nquit\nnonsense\n"], stdout=subprocess.PIPE)
    with piped:
        assert node.console(stdin=piped.stdout).stdout == b"No alert is open.\n"
    node.process.stop()
    assert f"cannot reach {node.address}" in node.console("pending", status=1).stderr
    assert "--connect" in node.gate.spawn("console").finish(2).stderr


def test_a_stopped_node_is_asked_through_its_state(node):
    node.process.stop()

    def ask(command, status=0):
        return node.gate.spawn("console", "--state", "state", "-c", command).finish(status)

    assert b"o-held" in ask("pending").stdout
    assert b"20s short" in ask("why o-held").stdout
    assert b'{"score":7}' in ask("get risk eu ann").stdout
    assert b"1970-01-01T00:01:40Z" in ask("watermarks").stdout
    ask("pause", status=2)


def test_control_characters_never_reach_the_terminal(gate):
    gate.configure({"sources.risks.slice": "region"})
    there = {"region": AWKWARD}
    records = [risk(90, AWKWARD, AWKWARD) | there, watermark(100)]
    gate.append("risks.jsonl", *(json.dumps(record, ensure_ascii=False) for record in records))
    node = Node(gate)
    gate.append("orders.jsonl", order("done", 95, AWKWARD) | there, order(AWKWARD, 120, AWKWARD) | there)
    node.decision("done")
    node.holds(1)
    # As `pending` shows it, so it can be pasted.
    word = re.match(r'"(\\.|[^"])*"', node.text("pending").split("\n")[1])[0]
    assert json.loads(word) == AWKWARD
    commands = [f"why {word}", "why done", f"get risk {word} {word}", "pending", "watermarks", "tap", "top"]
    for flags in ([], ["--json"]):
        done = node.console(*commands, "actors trigger_key", f"get {word} 1", flags=flags, status=1)
        assert done.stderr.count("error:") == 1
        assert not has_control_characters(done.stdout.decode() + done.stderr)
    assert node.answer(f"get risk {word} {word}")["value"]["answer"]["values"] == {"score": AWKWARD}


def test_the_shell_has_help_completion_and_a_history_that_lasts(node):
    with Terminal(node) as terminal:
        listed = re.findall(r"^[a-z]+", terminal.run("help"), re.MULTILINE)
        wanted = "actors inspect watermarks pending why get checkpoints alerts tap top pause resume"
        assert set(wanted.split()) <= set(listed)
        assert "Example: why" in terminal.run("help why")
        assert "unknown command `é`" in terminal.run("é")
        terminal.type("p\t")
        terminal.expect("pause  pending")
        terminal.expect(PROMPT)
        assert "Held triggers: 1" in terminal.run("e\t")
        assert "o-held is held" in terminal.run("wh\to\t")
        terminal.run("alerts")
        assert "o-held is held" in terminal.run("\x1b[A\x1b[A")
        terminal.type("\x04")
        terminal.process.finish()
    with Terminal(node) as terminal:
        assert "o-held is held" in terminal.run("\x1b[A")
        terminal.type("quit\r")
        terminal.process.finish()


def test_an_interrupt_ends_a_line_or_a_tap_and_not_the_shell(node):
    with Terminal(node) as terminal:
        terminal.type("nonsense")
        terminal.expect("nonsense")
        terminal.type("\x03")
        terminal.expect(PROMPT)
        terminal.type("tap\r")
        terminal.expect('"id":"o-done"')
        node.gate.append("risks-1.jsonl", watermark(121))
        assert '"id":"o-done"' not in terminal.expect('"id":"o-held"')
        terminal.type("\x03")
        terminal.expect(PROMPT)
        terminal.type("top\r")
        for _ in range(2):
            terminal.expect("DECISIONS")
        terminal.type("\rpending\r")
        terminal.expect("Held triggers: 0")
