"""`tune` chooses `commits` and `margin` from a table's past commits."""

import json
import random
import tomllib
from datetime import timedelta

from lake import Proxy, Writer, require_catalog
from landed import NO_TRIGGERS, at, in_catalog, moment


def minute(count):
    return (moment(at(0)) + timedelta(minutes=count)).isoformat()


def tuned(gate, *flags):
    (table,) = json.loads(gate.spawn("tune", "pipeline.toml", "--json", *flags).finish().stdout)["tables"]
    return table


def test_the_advice_for_notifications_leaves_no_commit_late(gate):
    rng = random.Random(5)
    commits = [
        {"t": minute(n), "min_time": minute(n - (40 if rng.random() < 0.1 else 6))}
        for n in range(60, 1500, 5)
    ]
    gate.append("commits.jsonl", *commits)
    settings = {"sources.commits.path": "commits.jsonl", "sources.commits.time": "t"}
    settings |= {
        "finalize.orders.source": "commits",
        "finalize.orders.path": "lake",
        "finalize.orders.partition": "hourly",
    }
    gate.configure(NO_TRIGGERS | settings | {"finalize.orders.commits": 1})
    table = tuned(gate, "--target", "100%")
    assert (table["past_commits"], table["recommended"]["late"]) == (len(commits), 0)
    assert table["now"]["late"] > 5
    # A straggler reaches 40 minutes back, where the commit 5 minutes before it reached 6.
    assert {"commits": 1, "margin": "29m"}.items() <= table["recommended"].items()
    assert tuned(gate, "--target", "80%")["recommended"]["margin"] == "0s"

    text = gate.spawn("tune", "pipeline.toml", "--target", "100%").finish().stdout.decode()
    advice = tomllib.loads(text[text.index("[finalize") :])["finalize"]["orders"]
    gate.configure(
        NO_TRIGGERS | settings | {f"finalize.orders.{name}": value for name, value in advice.items()}
    )
    assert tuned(gate)["now"]["late"] == 0
    assert not (gate.folder / "lake").exists()


def test_an_iceberg_tables_snapshots_are_read_and_left_alone(gate):
    require_catalog()
    with Proxy() as proxy, Writer() as engine:
        name, settings = in_catalog(proxy, engine.new_table(by_hour=True))
        gate.configure(NO_TRIGGERS | settings | {"finalize.orders.commits": 1})
        assert tuned(gate)["recommended"] is None
        for least in (50, 70, 45, 80):
            engine.append(name, [minute(least)])
        engine.compact(name)
        table = tuned(gate)
        assert (table["past_commits"], table["now"]["late"]) == (4, 1)
        assert {trial["commits"]: trial["margin"] for trial in table["candidates"]} == {1: "25m", 2: "5m"}
        assert proxy.writes() == []
