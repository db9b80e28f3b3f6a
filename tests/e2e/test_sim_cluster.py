"""`tidegate sim` with nodes. The shipped scenarios, and the search over them, run from scripts/test."""

import json
import re

import pytest
from driver import ROOT
from test_sim import sim

BUSY = ROOT / "scenarios/busy-cluster-tables.scenario"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("at 1s node 1 crash", "2:7: this is about a cluster; add `nodes 3`"),
        ("nodes 2\nnodes 3", "3:1: a scenario has one `nodes` statement"),
        ("nodes 2\nat 1s crash\nat 2s start", "3:7: this step is for one process"),
        ("nodes 2\nat 1s node 2 start", "3:7: node 2 is already running"),
        ("nodes 2\nat 1s node 2 wipe\nfrom 2s to 3s node 2 freeze", "4:15: node 2 is not running"),
        ("nodes 2\nfrom 1s to 2s links of 1 with 3 cut", "3:15: node 3 never runs"),
        ("nodes 1\nat 1s node 1 stop", "3:7: no node runs after this"),
        ("nodes 2\nat 1s node 1 crsh", "3:14: unknown step `crsh`; did you mean `crash`?"),
    ],
)
def test_a_mistake_about_a_cluster_is_named_by_line_and_column(gate, script, message):
    assert sim(gate, script, status=2).stderr.startswith("my.scenario:" + message)


def test_a_dead_nodes_tasks_move_after_the_session_timeout_and_a_stopped_ones_at_once(gate):
    def starts(step):
        log = sim(gate, f"nodes 2 tasks 2 session-timeout 3s\nat 1s node 2 {step}\n", "--verbose").stderr
        return re.findall(r"at (\w+): node (\d) starts task", log)

    assert starts("crash") == [("0s", "1"), ("0s", "2"), ("4s", "1")]
    assert starts("stop") == [("0s", "1"), ("0s", "2"), ("1s", "1")]


def test_one_seed_gives_the_same_bytes_in_a_cluster(gate):
    def run(folder):
        flags = ("--seed", 3, "--seeds", 1, "--out", folder, "--report", f"{folder}/page.html", "--json")
        assert json.loads(gate.spawn("sim", BUSY, *flags).finish().stdout)["scenarios"][0]["faults"] > 0
        return {file.name: file.read_bytes() for file in (gate.folder / folder).iterdir()}

    assert run("first") == run("again")
