"""Sources that are made `from` a trigger."""

import json
import os
import random
import re

import pytest
from driver import KEEP, Gate, order, outcome, parse, risk, watermark
from listening import Node

# Each order is priced by its user's risk, and reviewed against the sum of those prices.
PRICED = {
    "sources.orders.out_of_order": "0s",
    "sources.priced.from": "price",
    "triggers.price.source": "orders",
    "triggers.price.output": False,
    "triggers.price.timeout": "never",
    "triggers.price.needs.risk.until": "complete",
    "triggers.price.derive.cost": "amount * $risk.score",
    "features.spend.source": "priced",
    "features.spend.key": "user",
    "features.spend.window": "1m",
    "features.spend.aggregates.cost": "sum(cost)",
    "triggers.review.needs.risk.until": None,
    "triggers.review.needs.spend.until": "complete",
}
# A trigger on the derived source reads its own log, and feeds a second one.
CHAINED = PRICED | {
    "sources.weighed.from": "weigh",
    "triggers.weigh.source": "priced",
    "triggers.weigh.id": "id",
    "triggers.weigh.timeout": "never",
    "triggers.weigh.needs.spend.until": "complete",
    "triggers.weigh.derive.others": "$spend.cost - cost",
    "features.peak.source": "weighed",
    "features.peak.key": "user",
    "features.peak.window": "1m",
    "features.peak.aggregates.most": "max(others)",
    "triggers.review.needs.peak.until": "complete",
}
BUSY = CHAINED | {
    "sources.orders.path": ["orders-0.jsonl", "orders-1.jsonl"],
    "sources.orders.out_of_order": "3s",
    "sources.risks.out_of_order": "3s",
    "triggers.price.expire_after": "1m",
    "triggers.weigh.expire_after": "1m",
    "triggers.review.expire_after": "1m",
}
SMALL_CHUNKS = ("--chunk-bytes", 2000)


def buy(name, t, amount, user="ann", **more):
    return order(name, t, user) | {"amount": amount} | more


def spent(cost, status="found", wait="complete"):
    return status, wait, {"cost": cost}


def reviews(gate, *flags):
    lines = parse(gate.replay(*flags).stdout)
    return {d["id"]: outcome(d, "spend") for d in lines if d["trigger"] == "review"}


def comparable(decisions):
    return sorted((d["trigger"], d["id"], json.dumps(d["features"]), d["degraded"]) for d in decisions)


def busy_inputs(count=1500):
    """Disordered orders in two partitions, a tenth of them late, and risks."""
    rng = random.Random(7)
    files = {"orders-0.jsonl": [], "orders-1.jsonl": [], "risks.jsonl": []}
    for i in range(count):
        t = 1000 + i - rng.randrange(30 if rng.random() < 0.1 else 3)
        files[f"orders-{i % 2}.jsonl"].append(buy(f"o-{i}", t, rng.randrange(1, 99), f"u-{rng.randrange(6)}"))
        files["risks.jsonl"].append(
            risk(1000 + i - rng.randrange(5), rng.randrange(9), f"u-{rng.randrange(6)}")
        )
    return {name: [*records, watermark(100_000)] for name, records in files.items()}


def install(gate, files, start=0.0, end=1.0):
    for name, records in files.items():
        gate.append(name, *records[int(len(records) * start) : int(len(records) * end)])


def backfill(folder, settings, files):
    with Gate(folder) as gate:
        gate.configure(settings)
        install(gate, files)
        return parse(gate.replay().stdout)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return comparable(backfill(tmp_path_factory.mktemp("unbroken"), BUSY, busy_inputs()))


def test_a_derived_value_is_aggregated(gate):
    gate.configure(PRICED)
    gate.append("risks.jsonl", risk(0, 2), risk(15, 10))
    gate.append("orders.jsonl", buy("a", 10, 1), buy("b", 20, 3), buy("c", 20, 5, "bob"), buy("d", 75, 4))
    assert reviews(gate) == {"a": spent(2), "b": spent(32), "c": spent(0), "d": spent(70)}


@pytest.mark.parametrize(
    "flags", [("--threads", 1), ("--threads", 3, *SMALL_CHUNKS), ("--always-hold", *SMALL_CHUNKS)]
)
def test_it_gives_what_a_second_job_would_on_the_enriched_log(gate, tmp_path, flags):
    files = busy_inputs()
    gate.configure(BUSY)
    install(gate, files)
    decided = parse(gate.replay(*flags).stdout)

    def without(prefixes, changes):
        return {name: value for name, value in BUSY.items() if not name.startswith(prefixes)} | changes

    def enriched(decisions, trigger):
        more = {d["id"]: d["derived"] for d in decisions if d["trigger"] == trigger}
        return {name: [r | more.get(r.get("id"), {}) for r in records] for name, records in files.items()}

    shown = {"triggers.price.output": None, "triggers.price.id": "id"}
    second = ("sources.weighed", "features.peak", "triggers.review.needs.peak")
    plain = {"features.spend.source": "orders", "triggers.weigh.source": "orders"}
    files = enriched(backfill(tmp_path / "1", BUSY | shown, files), "price")
    first = ("sources.priced", "triggers.price")
    files = enriched(backfill(tmp_path / "2", without(first + second, plain), files), "weigh")
    last = without((*first, "sources.weighed"), plain | {"features.peak.source": "orders"})
    assert comparable(decided) == comparable(backfill(tmp_path / "3", last, files))
    assert len(decided) == 3000 and not any(d["degraded"] for d in decided)


def test_a_record_is_the_whole_event_with_derived_and_computed_fields(gate):
    gate.configure(
        PRICED
        | {
            "sources.orders.fields.shout": "upper(user)",
            "sources.priced.fields.twice": "2 * cost",
            "triggers.price.event": ["id"],
            "triggers.price.derive.amount": "amount + 100",
            "triggers.audit.source": "priced",
            "triggers.audit.derive.seen": "shout || ' ' || twice",
        }
    )
    gate.append("risks.jsonl", risk(0, 2))
    gate.append("orders.jsonl", buy("a", 10, 3))
    (line,) = (line for line in gate.replay().stdout.splitlines() if b'"audit"' in line)
    audit = json.loads(line)
    assert (audit["event"], audit["derived"]) == (buy("a", 10, 103, cost=6), {"seen": "ANN 12"})
    assert (audit["position"], line.count(b'"amount"')) == (1, 1)


def test_what_the_trigger_drops_and_what_was_resent_are_no_rows(gate):
    gate.append("risks.jsonl", risk(0, 1))
    gate.append("orders.jsonl", buy("a", 10, 1), buy("a", 10, 1), buy("b", 11, 10), buy("c", 12, 100))
    gate.configure(PRICED | {"triggers.price.where.amount": [1, 100], "triggers.review.dedup": "1m"})
    assert reviews(gate)["c"] == spent(101)
    gate.configure(PRICED | {"triggers.price.id": "user", "triggers.price.dedup": "1m"})
    assert reviews(gate)["c"] == spent(1)


def test_triggers_before_a_range_still_give_their_rows(gate):
    gate.configure(PRICED | {"triggers.price.output": None, "triggers.price.id": "id"})
    gate.append("risks.jsonl", risk(0, 2))
    gate.append("orders.jsonl", buy("a", 10, 1), buy("b", 20, 3), buy("c", 30, 5))
    decisions = parse(gate.replay("--from", 15, "--to", 25).stdout)
    assert sorted((d["trigger"], d["id"]) for d in decisions) == [("price", "b"), ("review", "b")]
    assert reviews(gate, "--from", 15, "--to", 25) == {"b": spent(8)}


def test_a_row_of_a_degraded_decision_makes_only_its_own_answers_partial(gate):
    gate.configure(PRICED | {"triggers.price.needs.risk.max_age": "5s", "triggers.audit.source": "priced"})
    gate.append("risks.jsonl", risk(0, 2), risk(19, 3), risk(19, 3, "bob"), risk(99, 4))
    gate.append("orders.jsonl", buy("a", 10, 1), buy("b", 20, 1), buy("c", 20, 1, "bob"), buy("d", 100, 1))
    assert reviews(gate) == {
        "a": spent(0, "partial"),
        "b": spent(3, "partial"),
        "c": spent(3),
        "d": spent(4),
    }
    audits = [d for d in parse(gate.replay().stdout) if d["trigger"] == "audit"]
    assert [d["event"]["id"] for d in audits if d["degraded"]] == ["a"]


@pytest.mark.parametrize(
    ("upto", "costs"), [("instant", [111, 111, 111]), ("self", [1, 11, 111]), ("previous", [0, 1, 11])]
)
def test_upto_counts_it_as_the_triggers_own_source(gate, upto, costs):
    gate.configure(PRICED | {"triggers.review.needs.spend.upto": upto})
    gate.append("risks.jsonl", risk(0, 1))
    gate.append("orders.jsonl", buy("a", 10, 1), buy("b", 10, 10), buy("c", 10, 100))
    assert reviews(gate) == dict(zip("abc", map(spent, costs), strict=True))


def test_a_value_that_is_no_number_is_reported_under_its_name(gate):
    gate.configure(PRICED | {"triggers.price.derive.cost": "user"})
    gate.append("orders.jsonl", buy("a", 10, 1))
    gate.replay("--out", "out")
    assert [(r["source"], r["position"], r["used"]) for r in gate.records("rejects")] == [("priced", 1, True)]
    assert outcome(gate.records()[0], "spend") == spent(0, "partial")


def test_a_backfill_holds_few_triggers(gate):
    gate.configure(BUSY | {"limits.held_triggers": 100, "limits.held_triggers_hard": 1500})
    install(gate, busy_inputs(3000))
    assert len(parse(gate.replay("--threads", 2, "--chunk-bytes", 1000).stdout)) == 6000


def test_its_watermark_does_not_pass_a_held_trigger(gate):
    gate.configure(PRICED | {"sources.orders.out_of_order": "1m"})
    gate.append("risks.jsonl", risk(0, 2), watermark(15))
    gate.append("orders.jsonl", buy("b", 20, 3), buy("a", 10, 1), watermark(100))
    node = Node(gate)
    assert outcome(gate.decision("a"), "spend") == spent(2)
    node.holds(2)
    assert "`priced` is made from `price`, whose triggers are not decided yet" in node.text("why b")
    assert "has no reader; name `orders`" in node.console("pause priced", status=2).stderr
    gate.append("risks.jsonl", risk(18, 10), watermark(30))
    assert outcome(node.decision("b"), "spend") == spent(32)


def test_a_late_trigger_waits_for_its_own_row(gate):
    gate.configure(PRICED)
    gate.append("risks.jsonl", risk(0, 2), watermark(5))
    gate.append("orders.jsonl", watermark(100), buy("late", 10, 3))
    Node(gate).holds(2)
    gate.append("risks.jsonl", watermark(11))
    assert outcome(gate.decision("late"), "spend") == spent(6)


def test_a_need_that_does_not_wait_still_counts_its_own_row(gate):
    gate.configure(PRICED | {"triggers.review.needs.spend.until": "none"})
    gate.append("risks.jsonl", risk(0, 2), watermark(5))
    gate.append("orders.jsonl", buy("a", 10, 3))
    Node(gate).holds(2)
    gate.append("risks.jsonl", watermark(11))
    assert outcome(gate.decision("a"), "spend") == spent(6, wait="none")


def test_a_timeout_runs_while_the_trigger_upstream_waits_for_a_stalled_feed(gate):
    gate.configure(PRICED | {"triggers.review.timeout": "20ms"})
    gate.append("orders.jsonl", buy("a", 10, 3), watermark(100))
    gate.start()
    assert outcome(gate.decision("a"), "spend") == spent(0, wait="timeout")


def test_a_timeout_does_not_run_while_the_trigger_upstream_waits_out_a_backlog(gate):
    gate.configure(PRICED | {"triggers.review.timeout": "1ms"})
    gate.append("risks.jsonl", *(risk(1, 2, f"u-{i}") for i in range(20_000)), risk(1, 2), watermark(100))
    gate.append("orders.jsonl", buy("a", 10, 3), watermark(100))
    gate.start("--out", "out", *SMALL_CHUNKS)
    assert outcome(gate.decision("a"), "spend") == spent(6)


def test_an_answer_takes_the_weaker_wait_of_the_decisions_in_its_window(gate):
    gate.configure(PRICED | {"sources.risks.idle_after": "20ms"})
    gate.append("risks.jsonl", risk(0, 2))
    gate.append("orders.jsonl", buy("a", 10, 3), watermark(11))
    gate.start()
    assert outcome(gate.decision("a"), "spend") == spent(6, wait="idle")
    gate.append("risks.jsonl", watermark(1000))
    gate.append("orders.jsonl", buy("b", 100, 1), watermark(101))
    assert outcome(gate.decision("b"), "spend") == spent(2)


def test_a_timeout_upstream_reaches_the_answers_that_count_its_row_or_may_lack_it(gate):
    banded = {
        "features.band.source": "priced",
        "features.band.key": "cost",
        "features.band.window": "1m",
        "features.band.aggregates.n": "count()",
        "triggers.review.needs.band.key": "amount",
    }
    gate.configure(
        PRICED
        | banded
        | {f"sources.{name}.arrival": "seen" for name in ("orders", "risks")}
        | {"triggers.price.timeout": "1s"}
    )
    # The risk comes too late for the first order, whose cost is then null and not 1.
    heartbeats = (watermark(t) | {"seen": t} for t in (15, 21, 101))
    gate.append("risks.jsonl", risk(5, 1) | {"seen": 15}, *heartbeats)
    orders = (buy("a", 10, 1), buy("b", 20, 1, "bob"), buy("c", 100, 1))
    gate.append(
        "orders.jsonl", *(order | {"seen": order["t"]} for order in orders), watermark(101) | {"seen": 101}
    )
    gate.replay("--out", "out")
    answers = {d["id"]: (outcome(d, "spend"), outcome(d, "band")) for d in gate.records()}
    assert answers == {
        "a": (spent(0, "partial", "timeout"), ("partial", "timeout", {"n": 0})),
        "b": (spent(0), ("partial", "timeout", {"n": 0})),
        "c": (spent(1), ("found", "complete", {"n": 1})),
    }


def test_a_held_trigger_holds_back_only_its_own_slice(gate):
    gate.configure(PRICED | {"sources.orders.slice": "region", "sources.risks.slice": "region"})
    gate.append("risks.jsonl", risk(0, 2) | {"region": "us"}, watermark(100) | {"region": "us"})
    gate.append("orders.jsonl", buy("eu", 10, 1, region="eu"), buy("us", 20, 3, region="us"), watermark(100))
    gate.start()
    assert outcome(gate.decision("us"), "spend") == spent(6)
    assert gate.decided() == ["us"]


def test_a_new_partition_has_its_records_too(gate):
    gate.configure(PRICED | {"sources.orders.path": "orders*.jsonl"})
    gate.append("risks.jsonl", risk(0, 2), watermark(100))
    gate.append("orders.jsonl", buy("a", 10, 1), watermark(15))
    gate.start()
    gate.decision("a")
    gate.append("orders2.jsonl", buy("b", 20, 3), watermark(30))
    gate.until(lambda: "new partition" in gate.processes[-1].stderr, "the partition")
    gate.append("orders.jsonl", watermark(30))
    assert outcome(gate.decision("b"), "spend") == spent(8)


def run_with_kills(gate, files, start, end, steps, checkpoints=("10ms", "1h", "30ms")):
    """Gives the inputs from one share to another in steps, and kills the node in each."""
    for step in range(steps):
        install(gate, files, *(start + (end - start) * at / steps for at in (step, step + 1)))
        before = gate.size()
        process = gate.start(*KEEP, *SMALL_CHUNKS, "--checkpoint-every", checkpoints[step % len(checkpoints)])
        process.until(lambda before=before: gate.size() > before, "more decisions")
        process.kill()


def finish(gate, count=3000):
    process = gate.start(*KEEP)
    process.until(lambda: gate.written().count(b"\n") >= count, "all decisions")
    process.stop()
    return comparable(gate.records())


def test_kills_change_nothing(gate, unbroken):
    gate.configure(BUSY)
    run_with_kills(gate, busy_inputs(), 0, 1, 8)
    assert finish(gate) == unbroken


@pytest.mark.parametrize(
    "before",
    [{"triggers.price.derive.cost": "amount"}, {"features.peak.window": "5s"}, {"features.risk.ttl": "1s"}],
    ids=["a derived value", "a feature downstream", "a feature upstream"],
)
def test_an_edit_decides_the_old_triggers_again_silently_even_if_it_is_killed(gate, unbroken, before):
    files = busy_inputs()
    gate.configure(BUSY | before)
    # Risks trail the orders, so that triggers are held at the edit.
    gate.append("risks.jsonl", *files["risks.jsonl"][:700])
    orders = {name: records for name, records in files.items() if name != "risks.jsonl"}
    install(gate, orders, 0, 0.5)
    node = Node(gate, "--state", "state")
    node.has_read("orders", 750)
    node.until(lambda: gate.written().count(b"\n") > 1300, "most decisions")
    node.process.stop()
    old = comparable(gate.records())

    gate.configure(BUSY)
    preview = gate.spawn("check", "pipeline.toml", "--state", "state", "--out", "out").finish()
    assert set(re.findall(r"rebuilt feature `(\w+)`", preview.stdout.decode())) == {"risk", "spend", "peak"}
    debug = os.environ | {"SPDLOG_LEVEL": "debug"}
    first = gate.start(*KEEP, "--chunk-bytes", 200, "--checkpoint-every", "1ms", env=debug)
    first.until(lambda: first.stderr.count("debug: checkpoint") > 4, "checkpoints")
    first.kill()
    gate.append("risks.jsonl", *files["risks.jsonl"][700:])
    run_with_kills(gate, orders, 0.5, 1, 2)
    decisions = finish(gate)
    assert [d[:2] for d in decisions] == [d[:2] for d in unbroken]
    assert set(decisions) - set(old) <= set(unbroken) and not set(old) <= set(unbroken)


def test_a_source_can_be_added_to_a_trigger_that_is_held(gate):
    gate.configure({k: v for k, v in PRICED.items() if not re.search("priced|spend", k)})
    gate.append("risks.jsonl", risk(0, 2), watermark(15))
    gate.append("orders.jsonl", buy("a", 10, 1), buy("b", 20, 3))
    process = gate.start(*KEEP)
    gate.decision("b")
    process.stop()
    gate.configure(PRICED)
    gate.append("risks.jsonl", watermark(100))
    gate.append("orders.jsonl", buy("c", 30, 5), watermark(100))
    gate.start(*KEEP)
    assert outcome(gate.decision("c"), "spend") == spent(18)
    assert gate.decided() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("edit", "rebuilt"),
    [
        ({"triggers.price.otherwise": "fine", "triggers.review.where.user": "ann"}, set()),
        ({"features.all.source": "orders", "features.all.key": "user"}, {"all"}),
        ({"triggers.price.where.user": "ann"}, {"risk", "spend"}),
    ],
)
def test_only_what_bears_on_its_records_rebuilds_it(gate, edit, rebuilt):
    gate.configure(PRICED)
    gate.append("risks.jsonl", risk(0, 2), watermark(15))
    gate.append("orders.jsonl", buy("a", 10, 1), buy("b", 20, 3))
    node = Node(gate, "--state", "state")
    gate.decision("a")
    node.process.stop()
    assert b"decided from orders" in gate.spawn("state", "inspect", "state").finish().stdout
    assert b"spend" in gate.spawn("console", "--state", "state", "-c", "why b").finish().stdout
    gate.configure(PRICED | edit)
    gate.append("risks.jsonl", watermark(100))
    gate.append("orders.jsonl", watermark(100))
    process = gate.start(*KEEP)
    assert outcome(gate.decision("b"), "spend") == spent(8)
    assert set(re.findall(r"rebuilt feature `(\w+)`", process.stderr)) == rebuilt


def test_a_state_refuses_it_under_another_root(gate):
    gate.configure(PRICED)
    gate.replay(*KEEP)
    gate.configure(PRICED | {"sources.priced.from": "other", "triggers.other.source": "risks"})
    assert "its records came from another log" in gate.replay(*KEEP, status=1).stderr


def test_its_features_are_published_and_corrected(gate):
    gate.configure(
        PRICED | {"features.spend.publish.path": "spend.jsonl", "outputs.corrections": "fixed.jsonl"}
    )
    gate.append("risks.jsonl", risk(0, 2))
    gate.append("orders.jsonl", buy("a", 10, 1), buy("b", 20, 3), buy("late", 15, 5), watermark(25))
    gate.append("orders.jsonl", buy("later", 18, 7))
    gate.replay("--out", "out")
    assert [change["values"] for change in gate.records("feature-spend")][:3] == [
        {"cost": c} for c in (2, 18, 32)
    ]
    assert [(c["id"], c["now"]["values"]) for c in gate.records("corrections")] == [("b", {"cost": 32})]


def test_a_csv_key_stays_as_it_was_written(gate):
    gate.configure(
        PRICED
        | {"sources.orders.path": "orders.csv", "features.spend.key": "shop"}
        | {"triggers.review.needs.spend.until": None, "triggers.review.source": "priced"}
        | {"triggers.review.needs.spend.key": "shop"}
    )
    gate.append("risks.jsonl", risk(0, 1))
    gate.append(
        "orders.csv", "id,t,user,shop,amount", "a,10,ann,4.10,1", "b,11,ann,4.1,10", "c,12,ann,4.10,100"
    )
    assert reviews(gate) == {"a": spent(1), "b": spent(10), "c": spent(101)}


def test_a_repair_says_that_its_rows_stay(gate):
    gate.configure(PRICED)
    gate.append("risks.jsonl", risk(0, 2), watermark(15))
    node = Node(gate)
    node.has_read("risks", 2)
    refused = gate.spawn("repair", "start", "priced", "--connect", node.address).finish(2)
    assert "`priced` is made from a trigger, so it has no log to repair from" in refused.stderr
    started = gate.spawn("repair", "start", "risks", "--connect", node.address, "--no-wait")
    started.popen.wait()
    assert b"the rows of `priced` stay as they were decided" in started.stdout


def test_a_held_trigger_on_a_degraded_record_stays_degraded_over_a_restart(gate):
    audit = {"triggers.audit.source": "priced", "triggers.audit.timeout": "never"}
    gate.configure(
        PRICED | audit | {"triggers.audit.needs.risk.shift": "1m", "triggers.price.timeout": "1ms"}
    )
    gate.append("orders.jsonl", buy("a", 10, 1), watermark(100))
    node = Node(gate, "--state", "state")
    assert outcome(node.decision("a"), "spend") == spent(0, "partial", "timeout")
    node.process.stop()
    gate.append("risks.jsonl", watermark(100))
    gate.start(*KEEP)
    assert (outcome(gate.decision("0:1")), gate.decision("0:1")["degraded"]) == (
        ("missing", "complete", None),
        True,
    )


def test_explain_shows_where_it_comes_from(gate):
    gate.configure(PRICED)
    steps = json.loads(gate.spawn("explain", "pipeline.toml", "--json").finish().stdout)["steps"]
    ids = {step["name"]: step["id"] for step in steps}
    assert [step["inputs"] for step in steps if step["name"] == "priced"] == [[ids["price"]]]


def test_tune_measures_a_wait_through_it_and_advises_no_setting_for_it(gate):
    gate.configure(PRICED | {"sources.orders.arrival": "seen", "sources.risks.arrival": "seen"})
    gate.append("risks.jsonl", *(risk(t, 2) | {"seen": t + 3} for t in range(40)))
    gate.append(
        "orders.jsonl", *(buy(f"o-{t}", t, 1, seen=t) for t in range(30)), watermark(30) | {"seen": 30}
    )
    advice = gate.spawn("tune", "pipeline.toml").finish().stdout.decode()
    assert "[sources.priced]" not in advice
    assert re.search(r"need spend: 30 triggers\n  wait: p50 4s", advice), advice


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sources.priced.from": "prize"}, "unknown trigger `prize`; did you mean `price`?"),
        ({"sources.priced.time": "t"}, "`time` is not for a source that is made `from` a trigger"),
        ({"triggers.price.source": "priced"}, "cycle: `priced` is made from `price`, which reads `priced`"),
        (
            {"triggers.price.needs.peak.until": "complete"},
            "`price`, which needs `peak` of `weighed`, and `weighed` is made from `weigh`",
        ),
        ({"triggers.weigh.dedup": "1m"}, "set it on `price`"),
        ({"sources.orders.slice": "cost"}, "`priced` would replace `cost`, which is the slice"),
        (
            {
                "finalize.hours.output": "decisions",
                "finalize.hours.partition": "hourly",
                "finalize.hours.path": "h",
            },
            "cannot be finalized",
        ),
    ],
)
def test_what_cannot_work_is_refused(gate, changes, message):
    gate.configure(CHAINED | changes)
    assert message in gate.spawn("check", "pipeline.toml").finish(2).stderr


def test_a_cluster_gives_the_same_when_a_node_with_no_state_takes_over(gate, broker, unbroken):
    for topic, partitions in (("orders", 2), ("risks", 1), ("decisions", 1)):
        broker.create(topic, partitions)
    gate.configure(BUSY | broker.settings())
    decisions = broker.reader("decisions")

    def send(start, end):
        for name, records in busy_inputs().items():
            share = records[int(len(records) * start) : int(len(records) * end)]
            broker.send(name.split("-")[0].removesuffix(".jsonl"), *share, partition=int("-1" in name))

    def join(name):
        flags = ("--cluster", broker.name("cluster"), "--tasks", 3, "--checkpoint-every", "50ms")
        return gate.start(*flags, "--state", name)

    try:
        send(0, 0.5)
        first = join("first")
        first.until(lambda: len(decisions.records()) > 1000, "decisions")
        first.stop()
        send(0.5, 1)
        join("second").until(lambda: len(decisions.records()) >= 3000, "all decisions")
        assert comparable(decisions.records()) == unbroken
    finally:
        gate.__exit__()
        broker.delete_topics()
