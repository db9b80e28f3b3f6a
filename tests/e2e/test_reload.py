"""SIGHUP gives a running node new rules and derived values."""

import pytest
from driver import KEEP, order, risk, watermark
from listening import Node


def configure(gate, when, changes=None, name="risky"):
    gate.configure({"outputs.version": True, "triggers.review.otherwise": "allow"} | (changes or {}))
    rules = f'triggers.review.rules = [{{ name = "{name}", when = "{when}", then = "decline" }}]\n'
    gate.append_bytes("pipeline.toml", rules.encode())


@pytest.fixture
def node(gate):
    configure(gate, "$risk.score > 5")
    gate.append("risks.jsonl", risk(10, 7), watermark(200))
    gate.append("orders.jsonl", order("first", 100))
    started = Node(gate, "--state", "state")
    assert started.decision("first")["verdict"] == "decline"
    return started


def test_new_rules_decide_from_then_on_and_held_triggers_too(gate, node):
    gate.append("orders.jsonl", order("held", 300) | {"amount": 900})
    node.holds(1)
    configure(gate, "$twice > 1000", {"triggers.review.derive.twice": "2 * amount"}, name="large")
    assert "is reloaded" in node.reload()
    gate.append("orders.jsonl", order("small", 100) | {"amount": 1})
    gate.append("risks.jsonl", watermark(400))
    held, small, first = node.decision("held"), node.decision("small"), node.decision("first")
    assert (held["rules"], held["derived"], small["verdict"]) == (["large"], {"twice": 1800}, "allow")
    assert first["version"] != held["version"] == small["version"] == node.decide(order("x", 100))["version"]
    assert "rebuil" not in node.process.stderr


def test_the_version_is_that_of_a_restart_and_of_a_backfill(gate, node):
    configure(gate, "$risk.score > 9")
    node.reload()
    gate.append("orders.jsonl", order("second", 100))
    version = node.decision("second")["version"]
    assert node.process.kill()
    gate.append("orders.jsonl", order("third", 100))
    gate.start(*KEEP)
    assert gate.decision("third")["version"] == version
    assert gate.decided() == ["first", "second", "third"]
    assert gate.replay().stdout.count(version.encode()) == 3


@pytest.mark.parametrize(
    ("when", "changes", "message"),
    [
        ("$risk.score >", {}, "pipeline.toml:"),
        ("$nothing.score > 1", {}, "nothing"),
        ("$risk.score > 9", {"features.risk.values": ["score", "t"]}, "takes a restart"),
    ],
)
def test_a_refused_change_leaves_the_old_pipeline_running(gate, node, when, changes, message):
    configure(gate, when, changes)
    assert "is not reloaded" in node.reload() and message in node.process.stderr
    gate.append("orders.jsonl", order("second", 100))
    second = node.decision("second")
    assert (second["verdict"], second["version"]) == ("decline", node.decision("first")["version"])


def test_a_derived_value_that_a_feature_counts_takes_a_restart(gate):
    changes = {
        "triggers.enrich.source": "orders",
        "triggers.enrich.output": False,
        "triggers.enrich.derive.points": "1",
        "sources.enriched.from": "enrich",
        "features.points.source": "enriched",
        "features.points.key": "user",
        "features.points.aggregates.total": "sum(points)",
    }
    gate.configure(changes)
    node = Node(gate)
    gate.configure(changes | {"triggers.enrich.derive.points": "2"})
    assert "the feature `points` is computed from derived values" in node.reload()


def test_a_new_rule_reads_a_column_of_csv_with_its_type(gate):
    on_csv = {"sources.orders.path": "orders.csv"}
    configure(gate, "$risk.score > 9", on_csv)
    gate.append("risks.jsonl", risk(10, 7), watermark(200))
    gate.append("orders.csv", "id,t,user,gift", "first,100,ann,true")
    node = Node(gate, "--state", "state")
    assert node.decision("first")["verdict"] == "allow"
    configure(gate, "gift = true", on_csv)
    node.reload()
    gate.append("orders.csv", "second,100,ann,true", "third,100,ann,false")
    assert [node.decision(name)["verdict"] for name in ("second", "third")] == ["decline", "allow"]
    assert gate.decided() == ["first", "second", "third"]


def test_reloads_under_load_give_each_trigger_one_decision_of_one_version(gate, broker):
    for topic in ("orders", "risks", "decisions"):
        broker.create(topic)
    broker.send("risks", risk(10, 7), watermark(200))
    settings = broker.settings()
    configure(gate, "field0 = 1", settings, name="rule0")
    node = Node(gate, "--state", "state", out=None)
    decisions = broker.reader("decisions")
    fields = {f"field{step}": 1 for step in range(6)}
    for step in range(1, 6):
        broker.send("orders", *(order(f"{step}-{n}", 100) | fields for n in range(2000)))
        configure(gate, f"field{step} = 1", settings, name=f"rule{step}")
        assert "is reloaded" in node.reload()
    node.until(lambda: len(decisions.records()) >= 10_000, "every decision")
    assert len(set(decisions.ids())) == len(decisions.ids()) == 10_000
    pairs = {(d["version"], *d["rules"]) for d in decisions.records()}
    assert all(len(pair) == 2 for pair in pairs) and len(pairs) == len(dict(pairs)) > 1
