"""Derived values, rules and verdicts; chained look-ups, and those for each element of a list."""

import json

import pytest
from driver import KEEP, complete, order, outcome, risk, watermark
from listening import Node

RULES = """
[[triggers.review.rules]]
name = "watched"
when = "$double > 10"
then = "decline"
shadow = true
[[triggers.review.rules]]
name = "high"
when = "$double > 100 or amount > 1000"
then = "decline"
[[triggers.review.rules]]
name = "blind"
when = "$degraded"
then = "review"
"""
DERIVED = {
    "triggers.review.derive.double": "$half * 4",
    "triggers.review.derive.half": "$risk.score / 2",
    "triggers.review.otherwise": "allow",
}
# An order's shop has an owner, whose risk is wanted.
CHAIN = {
    "sources.shops.path": "shops.jsonl",
    "sources.shops.time": "t",
    "sources.shops.time_unit": "s",
    "sources.shops.out_of_order": "0s",
    "features.shop.source": "shops",
    "features.shop.key": "shop",
    "triggers.review.needs.risk.key": "$shop.owner.name",
    "triggers.review.needs.shop.key": "user",
}
LIST = {"triggers.review.needs.risk.key": "items[].by"}


def with_rules(gate, changes=None, rules=RULES):
    gate.configure(DERIVED | (changes or {}))
    gate.append("pipeline.toml", rules)


def replayed(gate):
    gate.replay("--out", "out")
    return {decision["id"]: decision for decision in gate.records()}


def shop(t, name, owner):
    return {"t": t, "shop": name, "owner": {"name": owner}}


def basket(name, *users):
    return order(name, 10) | {"items": [{"by": user} for user in users]}


def test_the_first_rule_that_is_no_shadow_gives_the_verdict(gate):
    with_rules(gate)
    gate.append("risks.jsonl", risk(1, 1), risk(2, 6), risk(3, 60))
    gate.append("orders.jsonl", order("low", 1), order("mid", 2), order("high", 3), order("new", 3, "bob"))
    summary = gate.replay("--out", "out").stderr
    assert {d["id"]: (d["derived"], d["rules"], d["verdict"]) for d in gate.records()} == {
        "low": ({"double": 2, "half": 0.5}, [], "allow"),
        "mid": ({"double": 12, "half": 3}, ["watched"], "allow"),
        "high": ({"double": 120, "half": 30}, ["watched", "high"], "decline"),
        "new": ({"double": None, "half": None}, [], "allow"),
    }
    assert "rule review.watched: true for 2 (shadow)" in summary
    assert "rule review.high: true for 1\n" in summary


def test_an_answer_without_values_gives_its_default_and_its_other_fields(gate):
    derive = {"score": "$risk.score", "status": "status($risk)", "age": "epoch($time) - epoch(as_of($risk))"}
    settings = {f"triggers.review.derive.{name}": text for name, text in derive.items()}
    gate.configure(settings | {"triggers.review.needs.risk.default.score": 50})
    gate.append("risks.jsonl", risk(1, 7))
    gate.append("orders.jsonl", order("known", 4), order("new", 4, "bob"))
    decisions = replayed(gate)
    assert decisions["known"]["derived"] == {"score": 7, "status": "found", "age": 3}
    assert decisions["new"]["derived"] == {"score": 50, "status": "missing", "age": None}
    assert "verdict" not in decisions["new"]


def test_a_value_of_the_wrong_type_degrades_the_decision_and_is_reported(gate):
    with_rules(gate, {"triggers.review.on_degraded": "divert"})
    gate.append("orders.jsonl", order("odd", 1) | {"amount": "12 EUR"}, order("text", 1) | {"amount": "1200"})
    assert replayed(gate)["text"]["verdict"] == "decline"
    (diverted,) = gate.records("diverted")
    assert (diverted["id"], diverted["degraded"], diverted["verdict"]) == ("odd", True, "review")
    (reject,) = gate.records("rejects")
    assert (reject["source"], reject["position"], reject["used"]) == ("orders", 1, True)
    assert "rule `high`" in reject["reason"]
    assert "12 EUR" in reject["reason"]
    assert "12 EUR" in gate.replay("--out", "out", "--strict", status=1).stderr


def test_a_rule_s_flaw_is_reported_once_across_a_kill(gate):
    with_rules(gate)
    gate.append("risks.jsonl", watermark(200))
    gate.append("orders.jsonl", order("odd", 1) | {"amount": "12 EUR"})
    first = gate.start(*KEEP, "--checkpoint-every", "1h")
    gate.decision("odd")
    gate.until(lambda: gate.records("rejects"), "the reject")
    first.kill()
    # The decision is lost, as by a power cut.
    gate.path("decisions").write_bytes(b"")
    second = gate.start(*KEEP)
    gate.decision("odd")
    second.stop()
    assert len(gate.records("rejects")) == 1


def test_a_decision_shows_only_the_fields_that_are_asked_for(gate):
    with_rules(gate, {"triggers.review.event": ["user", "card.country", "absent"]})
    gate.append("orders.jsonl", order("a", 1) | {"amount": 2000, "card": {"country": "LT", "number": "4111"}})
    decision = replayed(gate)["a"]
    assert decision["event"] == {"user": "ann", "card.country": "LT", "absent": None}
    assert decision["verdict"] == "decline"


def test_a_trigger_without_an_output_is_counted_and_not_written(gate):
    with_rules(gate, {"triggers.review.output": False})
    gate.append("orders.jsonl", order("a", 1) | {"amount": 2000})
    assert "rule review.high: true for 1" in gate.replay("--out", "out").stderr
    assert gate.written() == b""


@pytest.mark.parametrize(
    ("changes", "at", "message"),
    [
        ({"derive.half": "1 + $risk.scroe"}, "$risk.scroe", "has no value `scroe`; did you mean `score`?"),
        ({"derive.half": "1 + $rsik.score"}, "$rsik", "has no need `rsik`; did you mean `risk`?"),
        ({"derive.half": "1 + $risk"}, '$risk"', "is a need, and not one of its values"),
        ({"derive.half": "1 + $doubel"}, "$doubel", "did you mean `double`?"),
        ({"derive.half": "1 + $double"}, '$double"', "form a cycle: `double` -> `half` -> `double`"),
        ({"needs.risk.key": "$risk.score"}, '"$risk.score"', "form a cycle: `risk` -> `risk`"),
        ({"needs.risk.key": "$shop.owner"}, '"$shop.owner"', "has no need `shop`"),
    ],
)
def test_check_points_at_a_name_that_it_cannot_resolve(gate, changes, at, message):
    with_rules(gate, {f"triggers.review.{name}": value for name, value in changes.items()})
    lines = (gate.folder / "pipeline.toml").read_text().splitlines()
    number, line = next((number, line) for number, line in enumerate(lines, 1) if at in line)
    error = gate.spawn("check", "pipeline.toml").finish(2).stderr
    assert f"pipeline.toml:{number}:{line.index(at) + 1}: " in error
    assert message in error


def test_corrections_need_the_keys_in_the_event(gate):
    gate.configure({"triggers.review.event": ["id"], "outputs.corrections": "corrections.jsonl"})
    assert "reads `user` from the decisions" in gate.spawn("check", "pipeline.toml").finish(2).stderr


def test_a_chain_reads_both_links_at_the_trigger_s_time(gate):
    gate.configure(CHAIN)
    gate.append(
        "shops.jsonl", shop(1, "s", "ann"), shop(5, "s", "bob"), shop(5, "lone", None), shop(5, "odd", {})
    )
    gate.append("risks.jsonl", risk(1, 1), risk(1, 2, "bob"), risk(7, 3, "bob"))
    gate.append("orders.jsonl", *(order(f"at-{t}", t, "s") for t in (0, 2, 6, 8)))
    gate.append("orders.jsonl", order("lone", 8, "lone"), order("odd", 8, "odd"))
    assert {name: outcome(decision) for name, decision in replayed(gate).items()} == {
        "at-0": ("missing", "complete", None),
        "at-2": complete(1),
        "at-6": complete(2),
        "at-8": complete(3),
        "lone": ("missing", "complete", None),
        "odd": ("partial", "complete", None),
    }
    assert [reject["position"] for reject in gate.records("rejects")] == [6]


def test_a_chain_is_as_weak_and_as_doubtful_as_its_first_link(gate):
    gate.configure(CHAIN | {"triggers.review.timeout": "0s"})
    gate.append("shops.jsonl", shop(1, "s", "ann"))
    gate.append("risks.jsonl", risk(1, 1), watermark(100))
    gate.append("orders.jsonl", order("a", 10, "s"))
    gate.start()
    answer = gate.decision("a")["features"]["risk"]
    assert (answer["status"], answer["wait"], answer["values"]) == ("partial", "timeout", {"score": 1})
    assert answer["watermark"] == "1970-01-01T00:00:01Z"


def test_a_chain_goes_on_after_a_kill_and_is_corrected_after_another(gate):
    gate.configure(CHAIN | {"outputs.corrections": "corrections.jsonl"})
    gate.append("shops.jsonl", shop(1, "s", "ann"), watermark(100))
    gate.append("orders.jsonl", order("a", 10, "s"))
    node = Node(gate, "--state", "state")
    node.holds(1)
    node.until(lambda: node.json("/v1/why/a")["held"][0]["needs"][0]["key"] == "ann", "the second link")
    node.process.stop()
    second = gate.start(*KEEP, "--checkpoint-every", "1h")
    gate.append("risks.jsonl", risk(1, 1), watermark(100))
    assert outcome(gate.decision("a")) == complete(1)
    second.kill()
    gate.append("risks.jsonl", risk(2, 9))
    gate.start(*KEEP)
    (correction,) = gate.until(lambda: gate.records("corrections"), "the correction")
    assert (correction["need"], correction["now"]["values"]) == ("risk", {"score": 9})
    assert gate.decided() == ["a"]


def test_a_list_has_a_value_for_each_element(gate):
    gate.configure(LIST | {"triggers.review.derive.worst": "list_max($risk.score)"})
    gate.append("risks.jsonl", risk(1, 1), risk(2, 5, "bob"), risk(3, 7, 42))
    gate.append(
        "orders.jsonl", basket("some", "bob", "eve", None, "ann", "bob", 42.0), basket("unknown", "eve")
    )
    gate.append("orders.jsonl", basket("empty"), order("null", 10), basket("long", *["ann"] * 1001))
    decisions = replayed(gate)
    assert {name: outcome(decision) for name, decision in decisions.items()} == {
        "some": complete([5, None, None, 1, 5, 7]),
        "unknown": complete([None]),
        "empty": ("found", "none", {"score": []}),
        "null": ("missing", "none", None),
        "long": ("partial", "complete", {"score": [1] * 1000}),
    }
    assert decisions["some"]["derived"] == {"worst": 7}
    assert decisions["some"]["features"]["risk"]["as_of"] == "1970-01-01T00:00:03Z"
    assert "1001 elements" in gate.records("rejects")[0]["reason"]


def test_a_list_takes_its_worst_element_s_status(gate):
    gate.configure(LIST | {"triggers.review.needs.risk.max_age": "5s"})
    gate.append("risks.jsonl", risk(1, 1), risk(9, 5, "bob"))
    gate.append("orders.jsonl", basket("a", "bob", "ann", "eve"))
    assert outcome(replayed(gate)["a"]) == ("stale", "complete", {"score": [5, None, None]})


def test_a_chain_from_a_list_is_a_list(gate):
    gate.configure(CHAIN | {"triggers.review.needs.shop.key": "items[].by"})
    gate.append("shops.jsonl", shop(1, "s", "ann"), shop(1, "t", "bob"))
    gate.append("risks.jsonl", risk(1, 1), risk(1, 2, "bob"))
    gate.append("orders.jsonl", basket("a", "t", "x", "s"))
    decision = replayed(gate)["a"]
    assert outcome(decision, "shop")[2] == [shop(1, "t", "bob"), None, shop(1, "s", "ann")]
    assert outcome(decision) == complete([2, None, 1])


def test_why_shows_what_each_rule_read_while_held_and_once_decided(gate):
    with_rules(gate, CHAIN | {"triggers.review.event": []})
    gate.append("shops.jsonl")
    gate.append("risks.jsonl", risk(1, 60), watermark(100))
    gate.append("orders.jsonl", order("a", 10, "s") | {"amount": 5})
    node = Node(gate)
    node.holds(1)
    held = node.text("why a")
    assert "Need risk waits for its key, $shop.owner.name." in held
    assert "Rule high waits." in held
    assert "amount = 5" in held
    assert "$risk.score is not known yet" in held

    gate.append("shops.jsonl", shop(1, "s", "ann"), watermark(100))
    (decided,) = node.until(lambda: json.loads(node.ask("/v1/why/a").text).get("decided"), "the decision")
    assert decided["verdict"] == "decline"
    assert [(rule["rule"], rule["result"]) for rule in decided["rules"]] == [
        ("watched", True),
        ("high", True),
        ("blind", False),
    ]
    reads = {read["name"]: read["value"] for read in decided["rules"][1]["reads"]}
    assert reads == {"$double": 120, "amount": 5, "$half": 30, "$risk.score": 60}
    assert "Rule high is true, decline." in node.text("why a")
    assert [rule["fired"] for rule in node.json("/v1/status")["triggers"][0]["rules"]] == [1, 1, 0]
    assert node.metrics()['tidegate_rule_matches_total{trigger="review",rule="high"}'] == 1


def test_why_shows_the_rules_of_a_stopped_node(gate):
    with_rules(gate)
    gate.append("orders.jsonl", order("a", 10) | {"amount": 5})
    node = Node(gate, "--state", "state")
    node.holds(1)
    node.process.stop()
    shown = gate.spawn("console", "--state", "state", "-c", "why a").finish().stdout.decode()
    assert "Rule watched waits (shadow)." in shown
    assert "amount = 5" in shown
    assert "$half is not known yet" in shown


def test_explain_shows_what_reads_what(gate):
    with_rules(gate, CHAIN)
    steps = json.loads(gate.spawn("explain", "pipeline.toml", "--json").finish().stdout)["steps"]
    assert {node["id"]: node["inputs"] for node in steps[-1]["graph"]} == {
        "need:review.risk": ["need:review.shop", "feature:risk"],
        "need:review.shop": ["feature:shop"],
        "derived:review.double": ["derived:review.half"],
        "derived:review.half": ["need:review.risk"],
        "rule:review.watched": ["derived:review.double"],
        "rule:review.high": ["derived:review.double"],
        "rule:review.blind": [],
    }
    assert b"derived   half: $risk.score / 2" in gate.spawn("explain", "pipeline.toml").finish().stdout


def test_tune_measures_a_chain_from_its_start(gate):
    gate.configure(CHAIN | {f"sources.{name}.arrival": "seen" for name in ("orders", "risks", "shops")})
    gate.append("shops.jsonl", *(shop(t, "s", "ann") | {"seen": t + 3} for t in range(40)))
    gate.append("risks.jsonl", *(risk(t, 2) | {"seen": t} for t in range(40)))
    gate.append("orders.jsonl", *(order(f"o-{t}", t, "s") | {"seen": t} for t in range(30)))
    assert b"need risk: 30 triggers\n  wait: p50 4s" in gate.spawn("tune", "pipeline.toml").finish().stdout


def test_a_change_that_lacks_what_a_rule_reads_is_still_degraded_after_a_restart(gate):
    with_rules(gate, {"sources.orders.format": "debezium", "sources.orders.primary_key": "id"})
    after = order("a", 10) | {"amount": "__debezium_unavailable_value"}
    gate.append("orders.jsonl", {"op": "u", "before": None, "after": after, "source": {"ts_ms": 10_000}})
    node = Node(gate, "--state", "state")
    node.holds(1)
    node.process.stop()
    gate.append("risks.jsonl", risk(1, 1), watermark(100))
    gate.start(*KEEP)
    decision = gate.decision("a")
    assert (outcome(decision), decision["degraded"], decision["verdict"]) == (complete(1), True, "review")
