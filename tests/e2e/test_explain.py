"""`tidegate explain`, and the example that it measures."""

import json
import os
import subprocess
import sys

import pytest
from driver import ROOT, order, parse, risk

UPSERT = {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "id"}
RETRACT = {"sources.risks.changelog": "retract"}
SUM = {"features.risk.values": None, "features.risk.aggregates.total": "sum(score)"}
EXPIRES = {"triggers.review.expire_after": "1h"}


def explain(gate, *flags, status=0, **options):
    return gate.spawn("explain", "pipeline.toml", *flags, **options).finish(status)


def steps(gate, *flags, **options):
    return {
        step["id"]: step for step in json.loads(explain(gate, "--json", *flags, **options).stdout)["steps"]
    }


def test_each_step_has_its_inputs_and_modes(gate):
    publish = {"features.risk.publish.path": "risk.jsonl", "features.risk.publish.changelog": "retract"}
    gate.configure(UPSERT | publish | {"triggers.review.dedup": "1m"})
    assert {name: (s["inputs"], s["takes"], s["gives"]) for name, s in steps(gate).items()} == {
        "source:orders": ([], "append", "append"),
        "source:risks": ([], "upsert", "upsert"),
        "table:risk": (["source:risks"], "upsert", "upsert"),
        "feature:risk": (["table:risk"], "upsert", "upsert"),
        "publisher:risk": (["feature:risk"], "upsert", "retract"),
        "dedup:review": (["source:orders"], "append", "append"),
        "trigger:review": (["dedup:review", "feature:risk"], "append", "append"),
    }


def test_the_cheaper_way_removes_the_table_step(gate):
    gate.configure(UPSERT)
    assert "add it to `primary_key`" in steps(gate)["table:risk"]["cheaper"]
    gate.configure(UPSERT | {"sources.risks.primary_key": ["id", "user"]})
    assert "table:risk" not in steps(gate)


@pytest.mark.parametrize(
    ("settings", "bounded", "named"),
    [
        (EXPIRES, False, "grows with the keys"),
        (EXPIRES | {"features.risk.ttl": "7d"}, True, "`ttl` (7d)"),
        (EXPIRES | SUM | {"features.risk.window": "5m"}, True, "`window` (5m)"),
        (EXPIRES | SUM | RETRACT | {"features.risk.ttl": "7d"}, False, "even past a `ttl`"),
        ({"features.risk.ttl": "7d"}, False, "trigger `review` never expires"),
    ],
)
def test_a_bound_names_its_setting(gate, settings, bounded, named):
    gate.configure(settings)
    step = steps(gate)["feature:risk"]
    assert step["bounded"] is bounded
    assert named in step["bound"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (RETRACT, ["source `risks`", "feature `risk`", "give the source a `primary_key`"]),
        (RETRACT | SUM | {"features.risk.tumble": "1m"}, ["source `risks`", "feature `risk`", "no window"]),
        (
            {"features.risk.publish.path": "-", "features.risk.publish.changelog": "append"},
            ["feature `risk`", "published as `append`", "publish it as `upsert`"],
        ),
    ],
)
def test_an_impossible_combination_names_both_steps_and_the_fix(gate, settings, words):
    gate.configure(settings)
    message = explain(gate, status=2).stderr
    assert [word for word in words if word not in message] == []


def test_names_stay_text_in_every_report(gate):
    field = 'a"];\\N&lt;\x1b\n'
    gate.configure({"features.risk.key": field})
    assert field in steps(gate)["feature:risk"]["state"]
    assert b'`a\\"];\\\\N&amp;lt;\\\\u001b\\\\u000a`' in explain(gate, "--dot").stdout
    assert b'`a"];\\N&lt;\\u001b\\u000a`' in explain(gate).stdout
    explain(gate, "--dot", "--json", status=2)


def test_measuring_counts_records_and_leaves_nothing_behind(gate, tmp_path_factory):
    outputs = {"features.risk.publish.path": "risk.jsonl", "outputs.rejects": "rejects.jsonl"}
    gate.configure(outputs | {"triggers.review.dedup": "1m", "features.risk.where.user": "ann"})
    gate.append("risks.jsonl", risk(1, 1), risk(2, 1), risk(3, 2), risk(4, 2, "bob"), "broken")
    gate.append("orders.jsonl", order("a", 5), order("a", 6), order("b", 7))
    scratch = tmp_path_factory.mktemp("scratch")
    measured = steps(gate, "--measure", env=os.environ | {"TMPDIR": str(scratch)})
    assert {name: (s["rows_in"], s["records_out"]) for name, s in measured.items()} == {
        "source:orders": (3, 3),
        "source:risks": (5, 4),
        "feature:risk": (3, 4),
        "publisher:risk": (2, 2),
        "dedup:review": (3, 2),
        "trigger:review": (2, 2),
    }
    assert measured["feature:risk"]["state_bytes"] > 0
    assert sorted(path.name for path in gate.folder.glob("*.jsonl")) == ["orders.jsonl", "risks.jsonl"]
    assert list(scratch.iterdir()) == []


def test_measured_state_leaves_out_versions_that_nothing_can_read(gate):
    gate.configure({"triggers.review.expire_after": "0s", "sources.orders.out_of_order": "0s"})
    gate.append("orders.jsonl", order("a", 1000))
    gate.append("risks.jsonl", risk(99, 1))
    one_version = steps(gate, "--measure")["feature:risk"]["state_bytes"]
    gate.append("risks.jsonl", *(risk(t, 1) for t in range(100, 120)))
    assert steps(gate, "--measure")["feature:risk"]["state_bytes"] == one_version


def test_the_example_gives_the_same_totals_in_every_mode(gate):
    generate = [sys.executable, ROOT / "examples/cdc/generate.py", gate.folder, "--changes", "3000"]
    subprocess.run(generate, check=True)
    orders = {}
    for record in parse((gate.folder / "upsert.jsonl").read_bytes()):
        orders[record["id"]] = None if record["op"] == "-D" else record
    expected = {}
    for record in filter(None, orders.values()):
        totals = expected.setdefault(str(record["customer"]), {"orders": 0, "cents": 0})
        totals["orders"] += 1
        totals["cents"] += record["cents"]

    gate.replay("--out", "out")
    measured = steps(gate, "--measure")
    for name in ("upsert", "pinned", "retract", "debezium"):
        records = gate.records(f"feature-{name}")
        table = {r["key"]: r["values"] if r["op"][0] == "+" else None for r in records}
        assert {key: values for key, values in table.items() if values} == expected
        assert measured[f"publisher:{name}"]["records_out"] == len(records)
    assert measured["table:debezium"]["state_bytes"] > measured["table:upsert"]["state_bytes"] > 0
