"""A source's `max_delay`, and `replay --as-run`."""

import time

import pytest
from driver import KEEP, Gate, complete, order, outcome, parse, risk
from listening import Node

PROMISED = {
    "sources.orders.time_unit": "ms",
    "sources.risks.time_unit": "ms",
    "sources.risks.out_of_order": "1h",
    "sources.risks.max_delay": "50ms",
}


def now():
    return time.time_ns() // 10**6


def by_id(decisions):
    return {d["id"]: outcome(d) for d in decisions}


def replayed(gate, *flags):
    name = f"replay-{len(gate.processes)}"
    gate.replay("--out", name, *flags)
    return [parse((gate.folder / name / f"{output}.jsonl").read_bytes()) for output in ("decisions", "late")]


def test_a_quiet_partition_gives_complete_answers(gate):
    gate.configure(PROMISED)
    gate.append("risks.jsonl", risk(now() - 1000, 7))
    gate.start()
    asked = now()
    gate.append("orders.jsonl", order("a", asked))
    assert outcome(gate.decision("a")) == complete(7)
    assert now() >= asked + 50


def break_the_promise(gate, name):
    """Returns once a risk that is older than a decided order has been read, and a later order is decided."""
    asked = now()
    gate.append("orders.jsonl", order(f"{name}-before", asked))
    gate.decision(f"{name}-before")
    late = len(gate.records("late"))
    gate.append("risks.jsonl", risk(asked - 1, asked))
    gate.until(lambda: len(gate.records("late")) > late, "the late record")
    gate.append("orders.jsonl", order(f"{name}-after", now()))
    gate.decision(f"{name}-after")


def test_a_record_that_breaks_the_promise_is_late_and_opens_an_alert(gate):
    gate.configure(PROMISED)
    gate.append("risks.jsonl", risk(now() - 1000, 7))
    node = Node(gate)
    break_the_promise(gate, "a")
    alert = node.until(lambda: node.json("/v1/alerts")["alerts"], "the alert")[0]
    assert (alert["alert"], alert["owner"]) == ("max_delay/risks/0", "source")
    assert outcome(gate.decision("a-before")) == complete(7)


@pytest.mark.parametrize("checkpoints", ["5ms", "1h"])
def test_a_replay_as_run_gives_the_live_answers_through_kills_and_a_rebuild(gate, checkpoints):
    gate.append("risks.jsonl", risk(now() - 1000, 7))
    for name, values in (("a", ["score"]), ("b", ["score"]), ("c", ["score", "user"])):
        gate.configure(PROMISED | {"features.risk.values": values})
        process = gate.start(*KEEP, "--checkpoint-every", checkpoints)
        break_the_promise(gate, name)
        assert process.kill()

    def scores(decisions):
        return {d["id"]: d["features"]["risk"]["values"]["score"] for d in decisions}

    decisions, late = replayed(gate, "--as-run", "state")
    assert scores(decisions) == scores(gate.records()) and len(decisions) == len(gate.records()) == 6
    assert [r["position"] for r in late] == [r["position"] for r in gate.records("late")] == [2, 3, 4]
    plain, late = replayed(gate)
    differing = {name for name, score in scores(plain).items() if score != scores(decisions)[name]}
    assert late == [] and differing >= {"a-before", "b-before", "c-before"}


def test_as_run_needs_a_state_of_this_pipeline(gate):
    gate.configure(PROMISED)
    assert "holds no tidegate state" in gate.replay("--as-run", "nowhere", status=1).stderr


def test_a_record_that_came_while_the_node_was_down_is_not_late(gate):
    gate.configure(PROMISED)
    process = gate.start(*KEEP)
    gate.append("orders.jsonl", order("a", now()))
    gate.decision("a")
    process.stop()
    written = now()
    gate.append("risks.jsonl", risk(written, 9))
    gate.append("orders.jsonl", order("b", written + 500))
    gate.start(*KEEP)
    assert (outcome(gate.decision("b")), gate.records("late")) == (complete(9), [])


def test_recorded_traffic_keeps_the_promise_by_its_own_clock(gate):
    gate.configure(PROMISED | {"sources.orders.arrival": "seen", "sources.risks.arrival": "seen"})
    gate.append("risks.jsonl", risk(990, 1) | {"seen": 1030}, risk(995, 2) | {"seen": 1200})
    gate.append("orders.jsonl", order("a", 1000) | {"seen": 1000})
    gate.replay("--out", "out")
    [decision] = gate.records()
    assert (outcome(decision), decision["waited_ms"]) == (complete(1), 50)
    assert [record["position"] for record in gate.records("late")] == [2]


@pytest.fixture
def topics(broker):
    for topic, partitions in (("orders", 1), ("risks", 3), ("decisions", 1)):
        broker.create(topic, partitions)
    return broker.reader("decisions")


def await_quiet_second(tmp_path):
    """Another node, on files, shows that the promise would have been kept by now."""
    with Gate(tmp_path / "witness") as witness:
        witness.configure(PROMISED)
        witness.start()
        witness.append("orders.jsonl", order("a", now() + 1000))
        witness.decision("a")


def test_an_open_transaction_holds_its_partition_back(gate, broker, topics, tmp_path):
    gate.configure(broker.settings() | PROMISED)
    producer = broker.transaction()
    written = now()
    broker.send("risks", risk(written, 5), partition=1, producer=producer)
    node = Node(gate, "--state", "state", out=None)
    broker.send("orders", order("a", written + 1))
    node.holds(1)
    await_quiet_second(tmp_path)
    assert topics.records() == []
    producer.commit_transaction()
    assert by_id(node.until(topics.records, "the decision")) == {"a": complete(5)}


def test_brokers_that_cannot_be_reached_move_no_watermark(gate, broker, topics):
    relay = broker.relay()
    # Orders come from a file, so that one can be sent once the brokers are out of reach.
    from_file = {"sources.orders.path": "orders.jsonl", "sources.orders.kafka": None}
    gate.configure(broker.settings() | PROMISED | from_file | {"kafka.bootstrap.servers": relay.address})
    node = Node(gate, "--state", "state", out=None)
    gate.append("orders.jsonl", order("before", now()))
    node.until(topics.records, "the promise to be kept")
    relay.go_down()
    asked = now()
    gate.append("orders.jsonl", order("a", asked))
    node.holds(1)
    broker.send("risks", risk(asked, 5))
    node.until(lambda: now() > asked + 500, "the promise to be due")
    relay.come_up()
    assert node.until(lambda: by_id(topics.records()).get("a"), "the decision") == complete(5)


def test_check_warns_against_it_for_the_output_of_another_job(gate):
    gate.configure(PROMISED)
    assert "max_delay" not in gate.spawn("check", "pipeline.toml").finish().stderr
    gate.configure(PROMISED | {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "user"})
    assert "silence may be a stall" in gate.spawn("check", "pipeline.toml").finish().stderr
