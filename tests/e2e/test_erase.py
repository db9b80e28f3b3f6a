"""`tidegate erase`."""

import json

import pytest
from driver import KEEP, complete, order, outcome, risk, watermark
from listening import Node

GONE = "person-to-forget"
# Every way in which the state holds a user: as a key, in a window, in folded totals, and in others' rows.
WIDE = {
    "sources.orders.out_of_order": "0s",
    "triggers.review.dedup": "1h",
    "features.recent.source": "orders",
    "features.recent.key": "user",
    "features.recent.window": "1h",
    "features.recent.aggregates.orders": "count()",
    "features.ever.source": "orders",
    "features.ever.key": "shop",
    "features.ever.aggregates.users": "distinct(user)",
    "features.ever.aggregates.latest": "last(user)",
    "features.ever.aggregates.orders": "count()",
    "features.visitor.source": "orders",
    "features.visitor.key": "shop",
    "triggers.review.needs.recent.upto": "previous",
    "triggers.review.needs.ever.upto": "previous",
    "triggers.review.needs.visitor.upto": "previous",
}


def bought(name, t, user):
    return order(name, t, user) | {"shop": "corner"}


def holders(folder):
    """The files below it that have the value in their bytes."""
    return [path.name for path in folder.rglob("*") if path.is_file() and GONE.encode() in path.read_bytes()]


def erase(gate, *place, status=0, what=f"user={GONE}"):
    return gate.spawn("erase", what, *place, "--json").finish(status)


def live(gate, changes=None):
    gate.configure(WIDE | (changes or {}))
    gate.append("risks.jsonl", risk(10, 7), risk(11, 9, GONE), watermark(1000))
    users = ["ann", GONE] * 40
    gate.append(
        "orders.jsonl", *(bought(f"o-{n}", 20 + n, user) for n, user in enumerate(users)), watermark(100)
    )
    node = Node(gate, "--state", "state", "--checkpoint-every", "10ms")
    node.until(lambda: len(gate.records()) == len(users) and holders(gate.folder / "state"), "a checkpoint")
    return node


def assert_forgotten(node, name, t):
    gate = node.gate
    gate.append("orders.jsonl", bought(name, t, "ann"), watermark(t + 1))
    decision = node.decision(name)
    assert outcome(decision) == complete(7)
    assert decision["features"]["ever"]["values"]["users"] == 1
    assert GONE not in json.dumps(decision)


@pytest.mark.parametrize("how", ["running", "stopped"])
def test_the_value_is_in_no_byte_of_the_state_and_no_rebuild_brings_it_back(gate, how):
    node = live(gate)
    if how == "stopped":
        node.process.stop()
    place = ("--connect", node.address) if how == "running" else ("--state", "state")
    report = json.loads(erase(gate, *place).stdout)
    assert report["rows"] > 0 and report["values"] > 0 and "backups" in report["out_of_reach"][0]
    assert holders(gate.folder / "state") == []
    assert GONE not in node.process.stderr
    node.process.kill()

    node = Node(gate, "--state", "state")
    assert_forgotten(node, "after", 110)
    assert node.json(f"/v1/features/risk/{GONE}")["status"] == "missing"
    node.process.stop()

    gate.configure(WIDE | {"features.ever.where": "t > 0", "features.risk.where": "t > 0"})
    node = Node(gate, "--state", "state")
    assert_forgotten(node, "rebuilt", 120)
    assert "rebuilt" in node.process.stderr
    node.process.stop()
    assert holders(gate.folder / "state") == []
    gate.spawn("state", "verify", "state").finish()


def test_a_running_node_answers_without_the_value_at_once(gate):
    node = live(gate)
    erase(gate, "--connect", node.address)
    tried = node.decide(bought("x", 100, GONE))
    assert (outcome(tried)[0], tried["features"]["recent"]["values"]) == ("missing", {"orders": 0})
    assert_forgotten(node, "after", 110)
    assert GONE not in node.text("tap decisions")


def test_a_held_trigger_is_decided_before_its_value_goes(gate):
    node = live(gate)
    gate.append("orders.jsonl", bought("held", 2000, GONE))
    node.holds(1)
    node.process.stop()
    assert "1 held trigger" in erase(gate, "--state", "state", status=1).stderr
    node = Node(gate, "--state", "state")
    erasing = gate.spawn("erase", f"user={GONE}", "--connect", node.address)
    gate.append("risks.jsonl", watermark(3000))
    gate.append("orders.jsonl", watermark(3000))
    assert erasing.finish().stdout.startswith(b"erased ")
    assert node.decision("held") and holders(gate.folder / "state") == []


def test_the_key_of_a_table_goes_under_the_name_that_a_need_gives_it(gate):
    gate.configure(
        {
            "sources.risks.changelog": "upsert",
            "sources.risks.primary_key": "account",
            "features.risk.key": "account",
            "triggers.review.needs.risk.key": "user",
        }
    )
    gate.append("risks.jsonl", {"t": 1, "account": GONE, "score": 9}, {"t": 2, "account": "ann", "score": 7})
    gate.replay(*KEEP)
    assert holders(gate.folder / "state")
    erase(gate, "--state", "state")
    assert holders(gate.folder / "state") == []
    gate.append("orders.jsonl", order("a", 10))
    gate.replay(*KEEP)
    assert outcome(gate.records()[0]) == complete(7)


def test_a_row_that_had_moved_to_the_erased_key_does_not_return_to_its_earlier_one(gate):
    table = {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "account"}
    total = {"features.risk.values": None, "features.risk.aggregates.total": "sum(score)"}
    gate.configure(table | total)
    gate.append("risks.jsonl", *(risk(t, 5, user) | {"account": 1} for t, user in ((1, "ann"), (2, GONE))))
    gate.replay(*KEEP)
    erase(gate, "--state", "state")
    gate.configure(table | total | {"features.risk.where": "score > 0"})
    gate.append("orders.jsonl", order("a", 10))
    assert "rebuilt" in gate.replay(*KEEP).stderr
    assert (outcome(gate.records()[0])[2], holders(gate.folder / "state")) == ({"total": 0}, [])


def test_kept_answers_for_corrections_lose_it_too(gate):
    node = live(gate, {"outputs.corrections": "corrections.jsonl", "triggers.review.expire_after": "1d"})
    erase(gate, "--connect", node.address)
    assert holders(gate.folder / "state") == []
    gate.append("risks.jsonl", risk(12, 8))
    node.until(lambda: len(gate.records("corrections")) == 40, "the corrections of the other user")


def test_a_store_loses_the_key_and_a_topic_gets_a_tombstone(gate, broker, redis):
    for topic in ("orders", "risks", "decisions", "published"):
        broker.create(topic)
    publish = {
        "features.risk.publish.kafka": broker.name("published"),
        "features.risk.publish.store.redis": redis.url,
    }
    gate.configure(broker.settings() | publish)
    broker.send("risks", risk(10, 7), risk(11, 9, GONE), watermark(1000))
    published = broker.reader("published", decode=lambda value: value)
    node = Node(gate, "--state", "state", out=None)
    node.until(lambda: any(GONE.encode() in value for value in published.records()), "the notification")
    assert GONE in redis("KEYS", "*")
    report = json.loads(erase(gate, "--connect", node.address).stdout)
    assert (report["stored_keys"], report["tombstones"]) == (1, 1)
    assert GONE not in redis("KEYS", "*") and "ann" in redis("KEYS", "*")
    node.until(lambda: None in published.records(), "the tombstone")
    keys = [message.key() for message, value in published.messages if value is None or GONE.encode() in value]
    assert len(keys) == 2 and keys[0] == keys[1]

    assert node.process.kill()
    node = Node(gate, "--state", "state", out=None)
    broker.send("risks", risk(1001, 8), watermark(2000))
    node.until(
        lambda: any(b"1001" in (v or b"") or b"16:41" in (v or b"") for v in published.records()), "more"
    )
    assert sum(GONE.encode() in (value or b"") for value in published.records()) == 1


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("user", "--state", "state"), 2, "FIELD=VALUE"),
        (("user=ann",), 2, "--connect"),
        (("user=ann", "--state", "nowhere"), 1, "holds no tidegate state"),
    ],
)
def test_a_wrong_command_is_told_why(gate, arguments, status, message):
    assert message in gate.spawn("erase", *arguments).finish(status).stderr


def test_a_state_that_a_node_has_open_is_refused(gate):
    live(gate)
    assert "in use" in erase(gate, "--state", "state", status=1).stderr
