"""`tidegate tune` against real replays of the same traffic."""

import json
import os
import random
import tomllib

import pytest
from driver import order, parse, risk, watermark

SETTINGS = {
    "sources.risks.slice": "region",
    "sources.risks.out_of_order": "100ms",
    "features.recent.source": "orders",
    "features.recent.key": "user",
    "features.recent.window": "5s",
    "features.recent.aggregates.orders": "count()",
    "triggers.review.needs.recent.until": "complete",
    "triggers.review.timeout": "1s",
    "sources.orders.out_of_order": "50ms",
}
RECORDED = {
    f"sources.{source}.{name}": value
    for source in ("orders", "risks")
    for name, value in (("arrival", "seen"), ("time_unit", "ms"))
}
NO_WAITING = {f"triggers.review.needs.{need}.until": "none" for need in ("risk", "recent")}
EFFECTS = ("timed_out", "differ", "degraded")


def record_traffic(gate, seed, changes=None):
    """Risks from `us` take up to two seconds longer than those from `eu`. Returns the pipeline's settings."""
    rng = random.Random(seed)
    orders, risks = [], []
    for i in range(1500):
        now, region = 100_000 + 20 * i, rng.choice(["eu", "us"])
        delay = rng.randrange(40) + (rng.randrange(1500, 2000) if region == "us" else 0)
        user = f"u-{rng.randrange(12)}"
        risks.append(risk(now, i, user) | {"region": region, "seen": now + delay})
        if i < 1200:
            placed = order(f"o-{i}", now - rng.randrange(120), user if i % 50 else None)
            orders.append(placed | {"region": rng.choice(["eu", "us"]), "seen": now})
    gate.append("orders.jsonl", *orders, watermark(124_000) | {"seen": 124_100})
    gate.append("risks.jsonl", *sorted(risks, key=lambda record: record["seen"]))
    settings = SETTINGS | RECORDED | (changes or {})
    gate.configure(settings)
    return settings


def tune(gate, *flags, status=0):
    return gate.spawn("tune", "pipeline.toml", *flags).finish(status)


def tuning(gate, *flags):
    return json.loads(tune(gate, "--json", *flags).stdout)


def replayed(gate, settings):
    gate.configure(settings)
    gate.replay("--out", "out")
    return {d["id"]: d for d in gate.records() + gate.records("diverted")}


def backfilled(gate, settings):
    return replayed(gate, settings | {"sources.orders.arrival": None, "sources.risks.arrival": None})


def effects(decisions, complete, needs, region=None):
    chosen = [d for d in decisions.values() if region in (None, d["event"].get("region"))]
    tests = {
        "timed_out": lambda got, _: got["wait"] == "timeout",
        "differ": lambda got, want: got["values"] != want["values"],
        "degraded": lambda got, _: got["wait"] == "timeout" or got["status"] not in ("found", "missing"),
    }
    return {
        name: sum(
            any(test(d["features"][n], complete[d["id"]]["features"][n]) for n in needs) for d in chosen
        )
        for name, test in tests.items()
    }


def only_effects(figures):
    return {name: figures[name] for name in EFFECTS}


def pasted(text):
    """The recommended lines, by their dotted names."""
    advice = tomllib.loads(text[text.index("# Recommended") :])
    return {
        f"{kind}.{name}.{setting}": value
        for kind, tables in advice.items()
        for name, table in tables.items()
        for setting, value in table.items()
    }


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"triggers.review.needs.risk.on_timeout": "default", "triggers.review.needs.risk.default.score": 7},
        {"triggers.review.needs.risk.until": "either", "triggers.review.needs.risk.shift": "200ms"},
        {"triggers.review.needs.risk.max_lag": "1900ms", "triggers.review.on_degraded": "divert"},
        {"sources.risks.idle_after": "30ms"},
    ],
)
def test_every_row_is_what_a_replay_with_that_timeout_gives(gate, changes):
    settings = record_traffic(gate, 1, changes)
    needs = tuning(gate, "--timeouts", "1900ms,0s,200ms,never")["triggers"][0]["needs"]
    assert [(need["name"], [s["slice"] for s in need["slices"]]) for need in needs] == [
        ("risk", ["eu", "us"]),
        ("recent", [None]),
    ]
    complete = backfilled(gate, settings)
    for row, timeout in enumerate([None, "0s", "200ms", "1s900ms", "never"]):
        decisions = replayed(
            gate, settings | ({"triggers.review.timeout": timeout} if timeout else NO_WAITING)
        )
        for need in needs:
            for figures in need["slices"]:
                want = effects(decisions, complete, [need["name"]], figures["slice"])
                assert figures["candidates"][row] == {"timeout": timeout} | want
    assert needs[0]["slices"][1]["candidates"][0]["differ"] > 100


def test_each_need_and_slice_has_its_own_waits(gate):
    settings = record_traffic(gate, 2)
    needs = tuning(gate)["triggers"][0]["needs"]
    for need, other in zip(needs, ("recent", "risk"), strict=True):
        alone = {"triggers.review.timeout": "1h", f"triggers.review.needs.{other}.until": "none"}
        decisions = replayed(gate, settings | alone).values()
        for figures in need["slices"]:
            waits = sorted(
                d["waited_ms"] for d in decisions if figures["slice"] in (None, d["event"]["region"])
            )
            ranks = {"p50": 500, "p90": 900, "p99": 990, "p99.9": 999, "max": 1000}
            assert figures["triggers"] == len(waits)
            assert figures["wait_ms"] == {p: waits[-(-len(waits) * r // 1000) - 1] for p, r in ranks.items()}
    eu, us = needs[0]["slices"]
    assert eu["wait_ms"]["max"] < 1000 < us["wait_ms"]["p50"]
    assert us["candidates"][1]["timed_out"] > us["candidates"][-1]["timed_out"] == 0


@pytest.mark.parametrize(("target", "per_mille"), [("99%", 10), ("0.1", 100), ("1", 0)])
def test_the_pasted_recommendation_meets_the_target_with_little_to_spare(gate, target, per_mille):
    settings = record_traffic(gate, 3)
    report = tuning(gate, "--target", target)
    settings |= pasted(tune(gate, "--target", target).stdout.decode())
    advice = report["triggers"][0]["recommended"]
    assert settings["triggers.review.timeout"] == advice["timeout"]

    complete = backfilled(gate, settings)
    decisions = replayed(gate, settings)
    assert only_effects(advice) == effects(decisions, complete, ["risk", "recent"])
    assert advice["meets_target"]
    assert advice["timed_out"] <= 1200 * per_mille // 1000
    for source in report["sources"]:
        late = [r for r in gate.records("late") if r["source"] == source["name"]]
        assert source["recommended"]["late"] == len(late) <= source["records"] * per_mille // 1000

    tighter = int(max(d["waited_ms"] for d in decisions.values()) * 0.9) - 1
    decisions = replayed(gate, settings | {"triggers.review.timeout": f"{tighter}ms"})
    assert effects(decisions, complete, ["risk", "recent"])["timed_out"] > 1200 * per_mille // 1000
    tighter = int(report["sources"][1]["disorder_ms"][{10: "p99", 100: "p90", 0: "max"}[per_mille]]) - 1
    replayed(gate, settings | {"sources.risks.out_of_order": f"{tighter}ms"})
    assert sum(r["source"] == "risks" for r in gate.records("late")) > 1500 * per_mille // 1000


def test_a_slice_that_misses_the_target_on_its_own_is_named(gate):
    record_traffic(gate, 4)
    text = tune(gate, "--target", "60%").stdout.decode()
    assert 'On its own, need risk, slice "us" misses the target' in text
    assert 'On its own, need risk, slice "eu"' not in text
    assert text.index("no waiting at all") < text.index("1s (now)")


def test_a_wait_just_past_a_round_timeout_gets_the_next_one(gate):
    gate.configure(RECORDED)
    gate.append("orders.jsonl", order("a", 1000) | {"seen": 1000})
    gate.append("risks.jsonl", risk(1001, 1) | {"seen": 1200.5})
    advice = tuning(gate)["triggers"][0]["recommended"]
    assert (advice["timeout"], advice["timed_out"]) == ("210ms", 0)


def test_needs_that_the_recording_never_meets_are_not_passed_off_as_met(gate):
    gate.configure(RECORDED)
    gate.append("orders.jsonl", order("a", 1000) | {"seen": 1000}, order("b", 2000) | {"seen": 2000})
    gate.append("risks.jsonl", risk(1100, 1) | {"seen": 1300})
    trigger = tuning(gate)["triggers"][0]
    advice = trigger["recommended"]
    assert (advice["timeout"], advice["never_met"], advice["meets_target"]) == ("300ms", 1, False)
    assert trigger["needs"][0]["slices"][0]["wait_ms"]["max"] is None
    assert "No timeout meets the target" in tune(gate).stdout.decode()


def test_a_source_that_goes_by_watermark_records_keeps_doing_so(gate):
    gate.configure(RECORDED | {"sources.risks.out_of_order": None})
    gate.append("orders.jsonl", order("a", 1000) | {"seen": 1000})
    gate.append("risks.jsonl", risk(900, 1) | {"seen": 1100}, watermark(1001) | {"seen": 1400})
    assert pasted(tune(gate).stdout.decode()) == {
        "sources.orders.out_of_order": "0s",
        "triggers.review.timeout": "400ms",
    }


def test_rejected_records_move_nothing_and_are_reported_once(gate):
    gate.configure(RECORDED)
    gate.append("orders.jsonl", order(None, 9000) | {"seen": 1000}, order("a", 1000) | {"seen": 1000})
    rows = [risk(900_000, 1), risk(950, 2), risk(920, 3), risk(2000, 4)]
    gate.append("risks.jsonl", *(row | {"seen": 1100} for row in rows))
    process = tune(gate, "--json")
    sources = json.loads(process.stdout)["sources"]
    assert [(s["records"], s["recommended"]["out_of_order"]) for s in sources] == [(1, "0s"), (3, "30ms")]
    assert process.stderr.count("max_ahead") == 1


def test_the_expiry_that_follows_from_a_new_delay_is_part_of_the_prediction(gate):
    settings = RECORDED | {"sources.orders.out_of_order": "3h"}
    gate.configure(settings)
    times = [10_000_000, 10_000_001, 10_000_002, 2_000_000]
    gate.append("orders.jsonl", *(order(f"o-{t}", t) | {"seen": 10_000_000} for t in times))
    gate.append("risks.jsonl", risk(10_000_100, 1) | {"seen": 10_000_100})
    assert tuning(gate, "--target", "75%")["triggers"][0]["recommended"]["degraded"] == 1
    decisions = replayed(gate, settings | pasted(tune(gate, "--target", "75%").stdout.decode()))
    assert decisions["o-2000000"]["features"]["risk"]["status"] == "expired"


def test_it_writes_none_of_the_pipelines_outputs(gate):
    outputs = {
        "outputs.decisions": "d.jsonl",
        "outputs.late": "l.jsonl",
        "features.risk.publish.path": "p.jsonl",
    }
    record_traffic(gate, 5, outputs)
    assert len(parse(tune(gate, "--json").stdout)) == 1
    assert sorted(path.name for path in gate.folder.glob("*.jsonl")) == ["orders.jsonl", "risks.jsonl"]


def test_odd_names_and_an_empty_recording_still_give_lines_to_paste(gate):
    gate.configure(RECORDED)
    assert pasted(tune(gate).stdout.decode()) == {}
    pipeline = gate.folder / "pipeline.toml"
    pipeline.write_text(
        pipeline.read_text()
        .replace(".review.", r'."a.\"b\"".')
        .replace("needs.risk.until", 'needs."x.y".feature')
        .replace('"complete"', '"risk"')
    )
    gate.append("orders.jsonl", ' {"id": "a", "t": 1000, "user": "}\\"", "seen": 1000} ')
    gate.append("risks.jsonl", risk(1001, 1) | {"seen": 1200})
    assert pasted(tune(gate).stdout.decode())['triggers.a."b".timeout'] == "200ms"
    assert tuning(gate)["triggers"][0]["needs"][0]["name"] == "x.y"


@pytest.mark.parametrize(
    ("settings", "flags", "cause"),
    [
        ({}, (), "set `arrival` on every source"),
        (RECORDED | {"sources.orders.path": "-"}, (), "`orders` is a pipe"),
        (RECORDED | {"sources.risks.path": "pipe"}, (), "`risks` is a pipe"),
        (RECORDED, ("--target", "99"), "`99` is not a share"),
        (RECORDED, ("--target", "nan"), "`nan` is not a share"),
        (RECORDED, ("--timeouts", "1s,soon"), "`soon` is not a timeout"),
        (RECORDED, ("--timeouts=-1s",), "`-1s` is not a timeout"),
    ],
)
def test_wrong_usage_names_its_cause(gate, settings, flags, cause):
    os.mkfifo(gate.folder / "pipe")
    gate.configure(settings)
    process = tune(gate, *flags, status=2)
    assert cause in process.stderr
    assert process.stdout == b""


def test_a_source_without_a_usable_record_is_a_failure(gate):
    gate.configure(RECORDED)
    gate.append("risks.jsonl", "not json")
    assert "every record of the source `risks` was rejected" in tune(gate, status=1).stderr


@pytest.mark.parametrize("watched", ["risk", "risks"])
def test_alerts_change_nothing(gate, watched):
    gate.append("orders.jsonl", order("a", 1000) | {"seen": 1000})
    gate.append("risks.jsonl", risk(900, 1) | {"seen": 1100}, risk(1100, 2) | {"seen": 1300})
    gate.configure(RECORDED)
    without = tuning(gate, "--timeouts", "1s")
    gate.configure(RECORDED | {f"alerts.{watched}.max_lag": "10ms"})
    assert tuning(gate, "--timeouts", "1s") == without


def test_a_topic_is_tuned_as_a_file_is(gate, broker):
    risks = [risk(900, 1) | {"seen": 1100}, risk(800, 3) | {"seen": 1200}, risk(1200, 2) | {"seen": 1300}]
    gate.append("orders.jsonl", order("a", 1000) | {"seen": 1000})
    gate.append("risks.jsonl", *risks)
    gate.configure(RECORDED)
    of_file = tuning(gate, "--timeouts", "1s")
    broker.create("risks")
    broker.send("risks", *risks)
    brokers = {name: value for name, value in broker.settings().items() if name.startswith("kafka.")}
    gate.configure(
        RECORDED | brokers | {"sources.risks.path": None, "sources.risks.kafka": broker.name("risks")}
    )
    assert tuning(gate, "--timeouts", "1s") == of_file
