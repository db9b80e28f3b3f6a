"""A start that would lose decisions is refused, and `check` says so beforehand."""

import json
import signal
import subprocess

import pytest
from driver import KEEP, order, parse, risk, watermark

STATE = ("--state", "state")
FINITE = {"sources.orders.follow": False, "sources.risks.follow": False}


@pytest.fixture
def gate(gate):
    gate.configure(FINITE)
    gate.append("risks.jsonl", risk(90, 1), watermark(200))
    gate.append("orders.jsonl", order("a", 100))
    return gate


def to_topic(broker, changes=None):
    broker.create("decisions")
    kafka = {name: value for name, value in broker.settings().items() if not name.startswith("sources.")}
    return FINITE | kafka | (changes or {})


@pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
def test_a_state_that_writes_to_a_topic_is_not_advanced_past_it(gate, broker, delivery):
    gate.configure(to_topic(broker, {"kafka.delivery": delivery}))
    gate.start(*STATE).finish()
    gate.append("orders.jsonl", order("b", 100))
    for flags in ((), ("--out", "out"), ("--allow-state-loss",)):
        assert "Pass --write-live" in gate.replay(*STATE, *flags, status=1).stderr
    assert "Leave out --out" in gate.start(*KEEP).finish(1).stderr
    gate.replay(*STATE, "--write-live")
    assert sorted(d["id"] for d in broker.reader("decisions").all()) == ["a", "b"]


def test_a_state_that_writes_to_a_store_is_not_advanced_past_it(gate, redis):
    gate.configure(FINITE | {"features.risk.publish.store.redis": redis.url})
    gate.start(*KEEP).finish()
    assert "Pass --write-live" in gate.replay(*KEEP, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("run", *STATE), "sends to standard output"),
        (("replay", *STATE, "--out", "backfill"), "Give the same --out"),
        (("replay", *KEEP, "--from", "150"), "outside --from/--to"),
    ],
    ids=["no-out", "other-out", "range"],
)
def test_a_live_state_is_not_advanced_past_its_files(gate, arguments, words):
    gate.start(*KEEP).finish()
    gate.append("orders.jsonl", order("b", 100))
    command, *flags = arguments
    assert words in gate.spawn(command, "pipeline.toml", *flags).finish(1).stderr
    gate.start(*KEEP).finish()
    assert gate.decided() == ["a", "b"]


def assert_check_tells_the_refusal(gate, words, *flags):
    """`check` fails with the very message of the start."""
    refusal = gate.start(*flags).finish(1).stderr.rpartition("error: ")[2].strip()
    assert words in refusal
    check = gate.spawn("check", "pipeline.toml", *flags).finish(1)
    assert refusal in check.stderr
    assert check.stdout == b"pipeline.toml would be refused at its start\n"
    report = json.loads(gate.spawn("check", "pipeline.toml", *flags, "--json").finish(1).stdout)
    assert (report["valid"], report["refusal"]) == (False, refusal)


def test_check_tells_of_a_switch_from_files_to_a_topic(gate, broker):
    gate.start(*KEEP).finish()
    gate.configure(broker.settings())
    assert_check_tells_the_refusal(gate, "the state is of files, not of a topic", *KEEP)


def test_check_tells_of_a_replaced_input(gate):
    gate.start(*KEEP).finish()
    (gate.folder / "risks.jsonl").write_bytes(b"")
    assert_check_tells_the_refusal(gate, "risks.jsonl", *KEEP)


def test_check_tells_of_a_mistyped_state(gate):
    gate.start(*KEEP).finish()
    assert_check_tells_the_refusal(gate, "holds lines", "--out", "out", "--state", "stat")


def test_check_tells_of_a_topic_that_another_state_has_written(gate, broker):
    gate.configure(to_topic(broker))
    gate.start(*STATE).finish()
    assert_check_tells_the_refusal(gate, "would be written again", "--state", "stat")
    assert not (gate.folder / "stat").exists()


def test_a_cluster_nodes_folder_is_checked_as_such_and_is_no_state_for_a_single_node(cluster):
    gate = cluster.gate
    node = cluster.start("a")
    cluster.await_shares()
    check = gate.spawn("check", "pipeline.toml", "--state", "a").finish()
    assert "this checks `run --cluster`" in check.stderr
    node.process.stop()
    assert "is the folder of a cluster's node" in gate.start("--state", "a").finish(1).stderr
    cluster.configure({"features.card.window": "6s"})
    check = gate.spawn("check", "pipeline.toml", "--state", "a").finish(2)
    assert 'features.card.window: "6s" here, "5s" in the cluster' in check.stderr


def test_check_passes_beside_the_running_node_without_its_out(gate):
    gate.configure()
    gate.start(*KEEP)
    gate.decision("a")
    assert b"kept source `orders`" in gate.spawn("check", "pipeline.toml", *STATE).finish().stdout


def test_run_gives_the_warnings_of_check(gate):
    gate.configure({"sources.risks.out_of_order": None})
    warnings = json.loads(gate.spawn("check", "pipeline.toml", "--json").finish().stdout)["warnings"]
    assert any("set `out_of_order`" in warning for warning in warnings)
    process = gate.start()
    gate.decision("a")
    assert [warning for warning in warnings if warning not in process.stderr] == []


@pytest.mark.parametrize("command", ["run", "replay"])
def test_decisions_are_not_diverted_to_nowhere(gate, command):
    diverts = FINITE | {"triggers.review.on_degraded": "divert"}
    gate.configure(diverts)
    assert "Set `diverted`" in gate.spawn(command, "pipeline.toml").finish(1).stderr
    gate.configure(diverts | {"outputs.diverted": "/dev/null"})
    assert len(parse(gate.spawn(command, "pipeline.toml").finish().stdout)) == 1


def test_a_stop_that_drops_triggers_of_standard_input_is_a_failure(gate):
    gate.configure({"sources.orders.path": "-"})
    process = gate.start(stdin=subprocess.PIPE)
    process.send(order("held", 300), order("free", 100))
    gate.decision("free")
    process.popen.send_signal(signal.SIGTERM)
    assert "those from standard input get no decision" in process.finish(1).stderr


def newest_first(count):
    return (risk(10_000 - n, n) for n in range(count))


def test_a_backfill_of_mostly_late_records_fails_with_the_out_of_order_that_fits(gate):
    gate.append("risks.jsonl", *newest_first(997))
    gate.replay()
    gate.append("risks.jsonl", risk(2800, 0))
    message = gate.replay(status=1).stderr
    assert "997 of the 1,000 records of the source `risks` were late" in message
    assert '`out_of_order = "2h"` would fit' in message
    gate.configure({"sources.risks.out_of_order": "2h"})
    assert " 0 late" in gate.replay().stderr.splitlines()[-1]


def test_such_a_backfill_does_not_pass_by_being_run_again_on_its_state(gate):
    gate.append("risks.jsonl", *newest_first(2000))
    for _ in range(2):
        assert "a new --state" in gate.replay(*KEEP, status=1).stderr
