"""POST /v1/triggers/NAME."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from driver import complete, order, outcome, risk, watermark
from listening import Node

RECENT = {
    "sources.orders.out_of_order": "0s",
    "features.recent.source": "orders",
    "features.recent.key": "user",
    "features.recent.window": "1h",
    "features.recent.aggregates.orders": "count()",
}


def ready_node(gate, changes=None, *orders):
    gate.configure(changes)
    gate.append("risks.jsonl", risk(10, 7), watermark(200))
    gate.append("orders.jsonl", *orders)
    node = Node(gate)
    node.has_read("risks", 1)
    node.has_read("orders", len(orders))
    return node


def test_it_decides_as_the_log_would_and_stores_nothing(gate):
    rules = {"triggers.review.derive.double": "2 * $risk.score", "triggers.review.otherwise": "allow"}
    node = ready_node(gate, rules)
    tried = node.decide(order("a", 100))
    assert (outcome(tried), tried["derived"], tried["verdict"]) == (complete(7), {"double": 14}, "allow")
    gate.append("orders.jsonl", order("a", 100))
    logged = node.decision("a")
    assert tried | {"waited_ms": 0} == logged | {"partition": None, "position": None, "waited_ms": 0}
    assert gate.decided() == ["a"]


@pytest.mark.parametrize(("upto", "count"), [("self", 3), ("previous", 2), ("instant", 3)])
def test_the_event_counts_in_its_own_features_as_upto_says(gate, upto, count):
    node = ready_node(
        gate, RECENT | {"triggers.review.needs.recent.upto": upto}, order("a", 90), order("b", 100)
    )
    for _ in range(2):
        assert node.decide(order("c", 100))["features"]["recent"]["values"] == {"orders": count}


def test_an_event_that_the_log_already_has_counts_once(gate):
    changes = RECENT | {"triggers.review.needs.recent.upto": "self", "triggers.review.dedup": "1h"}
    node = ready_node(gate, changes, order("a", 90), order("b", 100))
    assert node.decide(order("b", 100))["features"]["recent"]["values"] == {"orders": 2}


def test_with_no_wait_it_answers_from_what_has_been_read_and_says_so(gate):
    assert outcome(ready_node(gate).decide(order("a", 300))) == ("found", "none", {"score": 7})


def test_a_wait_that_runs_out_is_a_timeout(gate):
    decision = ready_node(gate).decide(order("a", 300), "30ms")
    assert (outcome(decision), decision["degraded"]) == (("found", "timeout", {"score": 7}), True)
    assert decision["waited_ms"] >= 30


def test_a_wait_ends_when_the_need_is_met_and_holds_up_no_other_request(gate):
    node = ready_node(gate)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(node.decide, order("a", 300), "1m")
        assert outcome(node.decide(order("b", 100))) == complete(7)
        assert not waiting.done()
        gate.append("risks.jsonl", risk(250, 8), watermark(400))
        assert outcome(waiting.result()) == complete(8)


@pytest.mark.parametrize(
    ("target", "body", "status", "message"),
    [
        ("reveiw", order("a", 1), 404, "review"),
        ("review", [1], 400, "JSON object"),
        ("review", {"id": "a"}, 400, "would be rejected"),
        ("review", {"t": 1, "user": "ann"}, 400, "its id `id` is absent"),
        ("review", order("a", 1, "nobody"), 400, "fails a `where`"),
        ("review?wait=never", order("a", 1), 400, "wait: give 0"),
        ("review?wiat=1s", order("a", 1), 400, "wiat"),
    ],
)
def test_a_bad_request_is_told_why_and_harms_nothing(gate, target, body, status, message):
    node = ready_node(gate, {"triggers.review.where": "user <> 'nobody'"})
    assert (
        message in node.json(f"/v1/triggers/{target}", status, method="POST", body=json.dumps(body))["error"]
    )
    assert outcome(node.decide(order("b", 100))) == complete(7)
