"""The job of examples/fraud: its README is true, and it decides alike however it is run."""

import json
import random
import re
import subprocess
import sys
from collections import Counter

import pytest
from broker import CLIENT
from driver import KEEP, ROOT, Gate, whole_lines
from nodes import SESSION_MS
from pages import assert_prints, blocks

EXAMPLE = ROOT / "examples/fraud"


class Job:
    """A folder's pipeline, with no deadline that a busy machine could miss, and logs that arrive in steps."""

    def __init__(self, folder):
        text = re.sub(r"(?m)^(timeout|follow) = .*\n", "", (folder / "pipeline.toml").read_text())
        self.pipeline = re.sub(r"(?m)^\[triggers\.\w+\]\n", r'\g<0>timeout = "never"\n', text)
        self.logs = {path.stem: path.read_bytes() for path in folder.glob("*.jsonl")}

    def install(self, gate, share=1.0):
        """Grows each log to this share of its bytes, which may end within a line."""
        (gate.folder / "pipeline.toml").write_text(self.pipeline)
        for name, data in self.logs.items():
            gate.append(f"{name}.jsonl")
            gate.append_bytes(
                f"{name}.jsonl", data[(gate.folder / f"{name}.jsonl").stat().st_size : int(len(data) * share)]
            )


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fraud")
    subprocess.run([sys.executable, EXAMPLE / "make_data.py", folder], check=True)
    return Job(folder)


@pytest.fixture(scope="module")
def backfill(job, tmp_path_factory):
    with Gate(tmp_path_factory.mktemp("backfill")) as gate:
        job.install(gate)
        gate.replay("--out", "out")
        assert gate.records("late")
        return gate.records()


def tally(decisions, ignored=("waited_ms",)):
    return Counter(json.dumps({k: v for k, v in each.items() if k not in ignored}) for each in decisions)


def assert_same(got, want, **how):
    lost, extra = list(tally(want, **how) - tally(got, **how)), list(tally(got, **how) - tally(want, **how))
    assert (len(lost), len(extra)) == (0, 0), f"lost {sorted(lost)[:1]}, extra {sorted(extra)[:1]}"


def test_the_readme_prints_what_it_shows(tmp_path, tmp_path_factory):
    (tmp_path / "examples").symlink_to(EXAMPLE.parent)
    page = "examples/fraud/README.md"
    script, shown = ("".join(blocks(page, language)) for language in ("sh", "text"))
    assert_prints(script, shown, tmp_path, tmp_path_factory.mktemp("bin"))
    assert blocks("docs/rehearsing.md", "text")[0] in shown


def test_the_rules_catch_the_planted_frauds_and_nothing_else(backfill):
    caught = {
        (each["event"]["card"], each["verdict"], *each["rules"])
        for each in backfill
        if each["verdict"] != "allow"
    }
    assert {(card, verdict, rule) for card, verdict, rule, *_ in caught} == {
        ("card-3", "decline", "guessed_pin"),
        ("card-7", "decline", "cloned_card"),
        ("card-11", "review", "overfill"),
        ("card-14", "review", "gift_cards"),
    }
    assert any(each["rules"] == ["night_fill"] and each["verdict"] == "allow" for each in backfill)
    assert not any(each["degraded"] for each in backfill)


def test_live_decisions_are_those_of_a_backfill(gate, job, backfill):
    job.install(gate, 0)
    process = gate.start()
    process.until(gate.path("decisions").exists, "its output")
    for step in range(1, 21):
        job.install(gate, step / 20)
    process.until(lambda: len(gate.records()) >= len(backfill), "every decision")
    process.stop()
    assert_same(gate.records(), backfill)


@pytest.mark.parametrize("command", ["run", "replay"])
def test_kills_change_no_decision(gate, job, backfill, command):
    rng = random.Random(command)

    def start():
        flags = ("--threads", rng.choice([1, 2, 4]), "--checkpoint-every", rng.choice(["2ms", "10ms"]))
        flags += ("--chunk-bytes", 1024, "--chunks-in-flight", 1, *rng.choice([(), ("--always-hold",)]))
        return gate.spawn(command, "pipeline.toml", *KEEP, *flags)

    job.install(gate)
    released, kills = b"", 0
    for share in (0.05, 0.2, 0.35, 0.5, 0.65, 0.8):
        process = start()
        lines = min(max(share * len(backfill), released.count(b"\n") + 1), len(backfill))
        process.until(lambda lines=lines: gate.written().count(b"\n") >= lines, "progress", pause=0.0005)
        kills += process.kill()
        assert gate.written().startswith(released)
        released = whole_lines(gate.written())
    process = start()
    process.until(lambda: len(gate.records()) >= len(backfill), "every decision")
    process.stop() if command == "run" else process.finish()
    assert kills and gate.written().startswith(released)
    assert_same(gate.records(), backfill)


def test_three_nodes_decide_from_topics_as_a_backfill_does(gate, job, backfill, cluster):
    """One of them is killed on the way, and comes back."""
    broker = cluster.broker
    pipeline = re.sub(
        r'path = "(\w+).jsonl"', lambda m: f'kafka = "{broker.name(f"job-{m[1]}")}"', job.pipeline
    )
    pipeline += f'[outputs]\ndecisions = {{ kafka = "{broker.name("decisions")}" }}\n'
    pipeline += (
        f'[kafka]\nbootstrap.servers = "{CLIENT["bootstrap.servers"]}"\nsession.timeout.ms = {SESSION_MS}\n'
    )
    (gate.folder / "pipeline.toml").write_text(pipeline)
    logs = {f"job-{name}": data.splitlines() for name, data in job.logs.items()}
    for topic in logs:
        broker.create(topic)
    for name in "abc":
        cluster.start(name)
    cluster.await_shares()
    longest = max(logs, key=lambda topic: len(logs[topic]))
    half = len(logs[longest]) // 2
    for topic, lines in logs.items():
        broker.send(topic, *(lines[:half] if topic == longest else lines))
    cluster.until(cluster.decisions.records, "a decision")
    assert cluster.nodes.pop("b").process.kill()
    broker.send(longest, *logs[longest][half:])
    cluster.start("b")
    cluster.until(lambda: len(cluster.decisions.records()) >= len(backfill), "every decision")
    while cluster.nodes:
        cluster.nodes.popitem()[1].process.stop()
    # Offsets count from 0, and lines from 1.
    assert_same([each | {"position": each["position"] + 1} for each in cluster.decisions.all()], backfill)
