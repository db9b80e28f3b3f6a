"""`cluster apply`, and corrections in a cluster."""

import json
from collections import Counter

from nodes import START_MS

EDIT = {
    "features.card.window": "3s",
    "features.spree.source": "payments",
    "features.spree.key": "buyer",
    "features.spree.window": "2s",
    "features.spree.aggregates.payments": "count()",
    "triggers.score.needs.spree.until": "complete",
    "outputs.version": True,
}


def apply(cluster, *flags, status=0):
    address = next(iter(cluster.nodes.values())).address
    return cluster.gate.spawn("cluster", "apply", "pipeline.toml", "--connect", address, *flags).finish(
        status
    )


def test_a_change_under_load_skips_and_repeats_nothing(cluster):
    cluster.configure({"outputs.version": True})
    for name in "ab":
        cluster.start(name)
    cluster.await_shares()
    cluster.market.start()
    cluster.await_flow()

    cluster.configure(EDIT | {"features.stock.key": "listing", "features.volume.source": "nowhere"})
    assert "nowhere" in apply(cluster, status=2).stderr
    cluster.configure(EDIT | {"kafka.sasl.password": "written-out"})
    assert "${NAME}" in apply(cluster, status=2).stderr
    without_burst = {
        f"features.burst.{name}": None for name in ("source", "key", "window", "aggregates.largest")
    }
    without_burst |= {f"triggers.{trigger}.needs.burst.until": None for trigger in ("score", "hurry")}
    cluster.configure(EDIT | without_burst)
    assert "--allow-state-loss" in apply(cluster, status=1).stderr

    cluster.configure(EDIT)
    preview = json.loads(apply(cluster, "--dry-run", "--json").stdout)
    fates = {item["name"]: item["fate"] for item in preview["state"] if item["kind"] == "feature"}
    assert (preview["applied"], fates["card"], fates["spree"]) == (False, "kept", "rebuilt")
    assert json.loads(apply(cluster, "--json").stdout)["version"] == preview["version"]
    cluster.await_flow()
    # A node may come with the file that it was deployed with.
    cluster.configure({"outputs.version": True})
    cluster.start("c")
    cluster.await_shares()
    cluster.await_flow()
    cluster.market.end()

    backfills = {}
    for changes in ({"outputs.version": True}, EDIT):
        cluster.configure(changes)
        cluster.gate.replay("--out", "out")
        backfills |= {(d["version"], d["trigger"], d["id"]): d for d in cluster.gate.records()}
    triggers = Counter({name[1:] for name in backfills})
    cluster.until(lambda: len(cluster.decisions.records()) >= len(triggers), "every decision")
    released = cluster.decisions.records()
    assert Counter((d["trigger"], d["id"]) for d in released) == triggers
    assert {d["version"] for d in released} == {preview["earlier_version"], preview["version"]}
    for decision in released:
        if decision["trigger"] == "score":
            assert decision["features"] == backfills[decision["version"], "score", decision["id"]]["features"]


def test_once_a_topic_is_trimmed_an_edit_keeps_the_rows_or_is_refused(cluster):
    for name in "ab":
        cluster.start(name)
    cluster.await_shares()
    cluster.market.start()
    cluster.await_scores(40)
    cluster.broker.delete_before("payments", 1)
    cluster.configure({"features.card.where": "amount > 0"})
    assert "can no longer be read" in apply(cluster, status=1).stderr
    cluster.configure({"features.card.aggregates.buyers": "distinct(buyer)"})
    assert b"`partial` until the window has filled" in apply(cluster).stdout

    def edited():
        scores = (d for d in cluster.decisions.records() if d["trigger"] == "score")
        return {
            d["id"]: d["features"]["card"]
            for d in scores
            if "buyers" in (d["features"]["card"]["values"] or {})
        }

    cluster.until(
        lambda: sum(answer["status"] == "found" for answer in edited().values()) > 20, "a filled window"
    )
    cluster.market.end()
    cluster.await_scores(cluster.market.payments)
    cluster.configure(
        {"features.card.aggregates.buyers": "distinct(buyer)", "sources.payments.complete_from": "start"}
    )
    cluster.gate.replay("--out", "out")
    backfill = {d["id"]: d["features"]["card"] for d in cluster.gate.records() if d["trigger"] == "score"}
    assert {answer["status"] for answer in edited().values()} == {"partial", "found"}
    assert all(answer == backfill[name] for name, answer in edited().items() if answer["status"] == "found")


def test_a_late_record_corrects_the_decisions_of_every_task_across_a_kill(cluster):
    broker = cluster.broker
    broker.create("corrections")
    cluster.configure({"outputs.corrections.kafka": broker.name("corrections")})
    for name in "ab":
        cluster.start(name)
    users = [f"u-{number}" for number in range(8)]
    broker.send("users", *({"user": user, "risk": 1, "t": START_MS} for user in users))
    for number, user in enumerate(users):
        payment = {
            "id": number,
            "buyer": user,
            "seller": "nobody",
            "card": 1,
            "amount": 1,
            "t": START_MS + 500,
        }
        broker.send("payments", payment, partition=number % 4)
    cluster.market.promise(START_MS + 1000)
    cluster.await_scores(len(users))
    assert cluster.nodes.pop("a").process.kill()
    cluster.start("a")
    broker.send("users", *({"user": user, "risk": 2, "t": START_MS + 100} for user in users))
    corrections = broker.reader("corrections")
    cluster.until(lambda: len(corrections.records()) >= len(users), "the corrections")
    assert sorted(
        (c["id"], c["need"], c["was"]["values"], c["now"]["values"]) for c in corrections.records()
    ) == [(str(number), "buyer", {"risk": 1}, {"risk": 2}) for number in range(len(users))]
