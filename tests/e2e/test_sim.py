"""`tidegate sim` as its users meet it. The shipped scenarios run from scripts/test."""

import html
import json
import shlex
import statistics
from collections import Counter
from datetime import datetime
from xml.etree import ElementTree

import pytest
from driver import ROOT, parse

START = datetime.fromisoformat("2026-01-01T00:00:00+00:00")
BUSY = ROOT / "scenarios/busy-streams.scenario"
STORY = """\
at 1s send risks user=ann score=10
at 2s send orders id=a user=ann
at 2.5s send orders id=b user=bob
at 3s watermark risks
"""


def sim(gate, script, *flags, status=0):
    """The script starts on line 2."""
    (gate.folder / "my.scenario").write_text("pipeline pipeline.toml\n" + script)
    return gate.spawn("sim", "my.scenario", *flags).finish(status)


def made(gate, source, partition=0):
    return parse(gate.path(f"input-{source}-{partition}").read_bytes())


def seconds(text):
    return (datetime.fromisoformat(text) - START).total_seconds()


@pytest.mark.parametrize(
    ("holds", "fails", "actual"),
    [
        (
            "decision a has risk.values.score=10",
            "decision a has risk.values.score=11",
            "risk.values.score=10",
        ),
        ("decision a has written=@3s", "decision a has id=a written<@3s", "written=@3s"),
        ("decision b has risk.values=null", "decision c has degraded=false", "no such decision"),
        ("count decisions where waited_ms>=500 = 2", "count decisions where waited_ms>500 = 2", "1"),
        (
            "all decisions have risk.wait=complete",
            "all decisions have risk.status=found",
            '1 of 2 do not; the first: "b", with risk.status="missing"',
        ),
        ("count late = 0", "all late have source=risks", "no such lines"),
        ("share decisions have id=a = 50%", "share decisions have id!=a < 50%", "50% (1 of 2)"),
        ("wait p50 = 500ms", "wait p51 < 1s", "1s"),
        (
            "count decisions where event.user=eve = 0",
            "count decisions where event.usr=eve = 0",
            "no line has the field `event.usr`",
        ),
        ("held = 0", "failures > 0", "0"),
    ],
)
def test_a_failed_expectation_shows_its_line_and_what_was_found(gate, holds, fails, actual):
    text = sim(gate, f"{STORY}expect {holds}\nexpect {fails}\n", status=1).stdout.decode()
    assert f"my.scenario:7\n    expected: {fails}\n    actual:   {actual}\n" in text
    assert "my.scenario:6" not in text


def test_an_expectation_with_a_time_sees_that_instant(gate):
    script = STORY + (
        "at 0s expect watermark risks = none\nat 2.999s expect held = 2\nat 3s expect held = 0\n"
        "at 2s expect watermark risks[0] = @2s\nat 4s crash\nat 5s expect held = 0\nat 6s start\n"
    )
    report = json.loads(sim(gate, script, "--json", status=1).stdout)
    found = {one["line"]: one["actual"] for one in report["scenarios"][0]["expectations"]}
    assert found == {6: None, 7: None, 8: None, 9: "@1s", 11: "tidegate is not running"}


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("at 1s sned orders", "2:7: unknown word `sned`; did you mean `send`?"),
        ("at 1s send order id=a", "2:12: unknown source `order`; did you mean `orders`?"),
        ("at soon crash", "2:4: `soon` is not a duration"),
        ("at 1s send orders[1] id=a", "2:19: `orders` has no partition 1; put `partitions orders 2` above"),
        ("at 1s send orders id = a", "2:19: `id` is not a field; write NAME=VALUE"),
        ('at 1s send orders id="a', '2:22: this `"` is not closed'),
        ("at 1s send orders id={a}", "2:22: this is not valid JSON"),
        ("from 2s to 1s stall risks", "2:12: the period must end after it starts"),
        ("from 1s to 2s stall risks slice eu", "2:27: `risks` has no slices"),
        ("from 0s to 7d traffic orders 1000/s", "2:30: this makes 604800000 records"),
        (
            "from 0s to 1s traffic orders 1/s\n  with id=serail(o)",
            "3:11: unknown generator `serail`; did you",
        ),
        ("at 1s crash", "2:7: tidegate is never started again"),
        ("at 1s crash\nat 2s stop", "3:7: tidegate is not running, after line 2"),
        ("at 1s redeploy absent.toml", "2:16: there is no file absent.toml"),
        ("expect count decisions where degradd=true = 0", "2:30: unknown field `degradd`; did you"),
        (
            "expect all decisions have risk.wait=timout",
            "2:37: unknown wait `timout`; did you mean `timeout`?",
        ),
        ("expect held = 0\n  expect held = 1", "3:3: unexpected `expect`; an indented line goes on"),
        ("expect held", "2:12: expected a comparison"),
    ],
)
def test_a_mistake_in_a_script_is_named_by_line_and_column(gate, script, message):
    assert sim(gate, script, status=2).stderr.startswith("my.scenario:" + message)


@pytest.mark.parametrize("flags", [("--seeds", "0"), ("--seed", "-1"), ("--seeds", "many"), ("absent",)])
def test_wrong_flags_are_refused(gate, flags):
    assert flags[0] in sim(gate, STORY, *flags, status=2).stderr


@pytest.mark.parametrize("search", [(), ("--seeds", "1")])
def test_one_seed_gives_the_same_bytes_and_another_does_not(gate, search):
    def run(seed, folder):
        flags = (
            "--seed",
            seed,
            "--out",
            folder,
            "--report",
            f"{folder}/page.html",
            "--junit",
            f"{folder}/j.xml",
        )
        printed = gate.spawn("sim", BUSY, *flags, *search).finish().stdout
        return printed, {file.name: file.read_bytes() for file in (gate.folder / folder).iterdir()}

    first = run(7, "first")
    assert first == run(7, "again")
    assert first[1]["decisions.jsonl"] != run(8, "other")[1]["decisions.jsonl"]


@pytest.mark.parametrize(
    ("setup", "length", "seeds"),
    [("", 20, 5), ("nodes 3 session-timeout 1s\npartitions orders 3\npartitions risks 2\n", 5, 3)],
    ids=["one process", "a cluster"],
)
def test_complete_answers_under_random_faults_are_those_of_a_real_replay(gate, setup, length, seeds):
    gate.configure({f"sources.{name}.path": f"out/input-{name}-*.jsonl" for name in ("orders", "risks")})
    script = setup + (
        f"from 0s to {length}s traffic orders 10/s with id=serial(o) user=key(u, 6)\n"
        f"from 0s to {length}s traffic risks 10/s delay exponential(200ms)\n"
        "  with user=key(u, 6) score=int(0, 99)\n"
    )
    sim(gate, script, "--seeds", seeds, "--out", "out")
    simulated, replayed = gate.records(), parse(gate.replay().stdout)
    assert len(simulated) == 10 * length
    assert {d["id"]: d["features"] for d in simulated} == {d["id"]: d["features"] for d in replayed}


def test_an_alert_that_cannot_be_written_ends_the_process_at_once(gate):
    gate.configure({"alerts.risk.max_lag": "5s", "outputs.alerts": "alerts.jsonl"})
    script = (
        "checkpoint every 1h\n"
        "at 1s watermark risks\n"
        "from 2s to 20s disk fails writes\n"
        "at 30s watermark risks @2s\n"
        "at 10s expect failures = 1\n"
        "expect count alerts where state=open = 1\n"
    )
    sim(gate, script)


def test_traffic_has_the_rate_keys_and_skew_that_were_asked_for(gate):
    script = (
        "partitions risks 2\n"
        "from 0s to 100s traffic orders 50/s with id=serial(o) user=key(u, 3, 1)\n"
        "  n=int(-1, 1) tag=pick(a, null, 7)\n"
        "from 0s to 50s echo orders into risks share 50% with user=copy(user) of=copy(id)\n"
    )
    sim(gate, script, "--out", "out")
    orders = made(gate, "orders")
    assert [(o["id"], seconds(o["t"])) for o in orders] == [(f"o-{n + 1}", n / 50) for n in range(5000)]
    users = Counter(order["user"] for order in orders)
    assert [users[f"u-{n}"] / 5000 for n in (1, 2, 3)] == pytest.approx([6 / 11, 3 / 11, 2 / 11], abs=0.03)
    assert {order["n"] for order in orders} == {-1, 0, 1}
    assert {order["tag"] for order in orders} == {"a", None, 7}
    echoes = [made(gate, "risks", partition) for partition in (0, 1)]
    assert [len(partition) for partition in echoes] == pytest.approx([625, 625], rel=0.15)
    by_id = {order["id"]: (order["t"], order["user"]) for order in orders}
    assert all(by_id[echo["of"]] == (echo["t"], echo["user"]) for echo in echoes[0] + echoes[1])


@pytest.mark.parametrize(
    ("delay", "median", "p99"),
    [
        ("300ms", 300, 300),
        ("uniform(1s, 2s)", 1500, 1990),
        ("exponential(1s)", 693, 4605),
        ("lognormal(100ms, 1s)", 100, 1000),
    ],
)
def test_delays_follow_their_distribution(gate, delay, median, p99):
    # Each order is released by its echo, so its wait is the echo's delay.
    gate.configure({"triggers.review.needs.risk.until": "ingested"})
    script = (
        "from 0s to 100s traffic orders 100/s with id=serial(o) user=serial(u)\n"
        f"from 0s to 100s echo orders into risks delay {delay} with user=copy(user)\n"
    )
    sim(gate, script, "--out", "out")
    cuts = statistics.quantiles([d["waited_ms"] for d in parse(gate.path("decisions").read_bytes())], n=100)
    assert (cuts[49], cuts[98]) == pytest.approx((median, p99), rel=0.12)


def test_duplicates_and_reordering_touch_only_their_period(gate):
    script = (
        "from 0s to 30s traffic risks 10/s with n=serial(r)\n"
        "from 0s to 10s duplicate risks 100%\nfrom 20s to 30s reorder risks by 2s\n"
    )
    sim(gate, script, "--out", "out")
    numbers = [int(row["n"][2:]) for row in made(gate, "risks")]
    assert numbers[:300] == sorted([*range(1, 101), *range(1, 201)])
    assert numbers[300:] != sorted(numbers[300:]) == list(range(201, 301))


def test_a_refused_redeployment_fails_the_scenario_unless_the_loss_is_allowed(gate):
    pipeline = (gate.folder / "pipeline.toml").read_text()
    (gate.folder / "next.toml").write_text(pipeline.replace("triggers.review", "triggers.renamed"))
    script = "at 1s send orders id=a user=ann\nat 2s redeploy next.toml"
    text = sim(gate, script, status=1).stdout.decode()
    assert "it failed at 2s" in text
    assert "1 held trigger would get no decision" in text
    sim(gate, script + " allow-state-loss\nexpect count decisions = 0")


def test_a_failed_search_prints_a_command_that_fails_the_same_way(gate):
    # Random stalls pile up more triggers than this limit allows, though only with some seeds.
    gate.configure({"limits.held_triggers": 30, "limits.held_triggers_hard": 30})
    script = (
        "from 0s to 20s traffic orders 10/s with id=serial(o) user=ann\n"
        "from 0s to 20s heartbeat risks every 100ms\n"
    )
    sim(gate, script)
    first = json.loads(sim(gate, script, "--seeds", "500", "--json", status=1).stdout)["scenarios"][0]
    again = gate.spawn(*shlex.split(first["command"])[1:], "--json").finish(1)
    second = json.loads(again.stdout)["scenarios"][0]
    assert (second["seed"], second["seeds"]) == (first["seeds"], 1)
    assert second["expectations"][0]["actual"].startswith("it failed at")
    assert second["expectations"] == first["expectations"]


def test_junit_and_the_page_keep_a_script_s_text_as_text(gate):
    script = STORY + 'expect count decisions = 2\nexpect decision a has event.user="<b>&\\u0001"\n'
    sim(gate, script, "--junit", "reports/sim.xml", "--report", "reports/sim.html", status=1)
    suite = ElementTree.parse(gate.folder / "reports/sim.xml").find("testsuite")
    assert suite.attrib == {"name": "my.scenario", "tests": "2", "failures": "1"}
    passed, failed = suite
    assert (passed.get("name"), len(passed)) == ("line 6: count decisions = 2", 0)
    assert '"<b>&' in failed.get("name")
    assert failed.find("failure").get("message") == 'event.user="ann"'
    page = (gate.folder / "reports/sim.html").read_text()
    assert "<b>&" in html.unescape(page)
    assert "<b>&" not in page


def test_a_simulation_touches_none_of_the_pipeline_s_files_and_leaves_no_state(gate, monkeypatch):
    gate.configure(
        {
            "outputs.decisions": "real.jsonl",
            "sources.orders.path": "absent-*.csv",
            "sources.orders.time_format": "%d.%m.%Y",
        }
    )
    (gate.folder / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(gate.folder / "scratch"))
    sim(gate, STORY + "expect count decisions = 2")
    assert not (gate.folder / "real.jsonl").exists()
    assert list((gate.folder / "scratch").iterdir()) == []


def test_debezium_messages_are_sent_whole_and_survive_a_restart(gate):
    gate.configure(
        {
            "sources.risks.format": "debezium",
            "sources.risks.primary_key": "user",
            "sources.risks.time": None,
            "sources.risks.time_unit": None,
        }
    )

    def change(second, score):
        source = {"table": "risks", "ts_ms": int(START.timestamp() + second) * 1000}
        message = {"op": "u", "after": {"user": "ann", "score": score}, "source": source}
        return f"at {second}s send risks raw {json.dumps(message)}\n"

    script = change(1, 10) + "at 2s crash\nat 3s start\n" + change(4, 20) + change(6, 30)
    sim(
        gate,
        script + "at 5s send orders id=a user=ann\nexpect decision a has risk.values.score=20 written=@6s",
    )
