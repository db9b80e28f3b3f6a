"""Aggregates of one source and key keep their rows once, through an operator's ordinary week."""

import json
import shutil

from driver import KEEP, eventually, order, risk, watermark
from listening import Node

AGGREGATES = {"n": "count()", "sum": "sum(score)", "max": "max(score)", "kinds": "distinct(score)"}


def features(**windows):
    """Each is given as its window in seconds, and the names of its aggregates."""
    settings = {"triggers.review.expire_after": "1s"}
    for name, (seconds, *aggregates) in windows.items():
        own = {"source": "risks", "key": "user", "window": f"{seconds}s"}
        own |= {f"aggregates.{each}": AGGREGATES[each] for each in aggregates}
        settings |= {f"features.{name}.{setting}": value for setting, value in own.items()}
        settings[f"triggers.review.needs.{name}.until"] = "complete"
    return settings


def answers_at(gate, t):
    """Each second has a risk whose score is its time, up to `t`."""
    known = len((gate.folder / "risks.jsonl").read_text().split('"score"')) - 1
    gate.append(
        "risks.jsonl", *(risk(second, second) for second in range(known + 1, t + 1)), watermark(t + 1)
    )
    gate.append("orders.jsonl", order(f"o-{t}", t))
    found = eventually(lambda: [d["features"] for d in gate.records() if d["id"] == f"o-{t}"], "a decision")[
        0
    ]
    assert {answer["status"] for answer in found.values()} == {"found"}
    return {name: answer["values"] for name, answer in found.items() if name != "risk"}


def deploy(gate, settings, t, *flags):
    gate.configure(settings)
    process = gate.start(*KEEP, *flags)
    answers = answers_at(gate, t)
    process.stop()
    return answers


def total(first, last):
    return sum(range(first, last + 1))


def test_twenty_windows_take_hardly_more_state_than_the_longest(gate):
    def stored_bytes(settings):
        for folder in ("state", "out"):
            shutil.rmtree(gate.folder / folder, ignore_errors=True)
        (gate.folder / "orders.jsonl").write_text("")
        assert deploy(gate, settings, 5000)["w20"] == {"sum": total(1, 5000)}
        report = json.loads(gate.spawn("state", "inspect", "state", "--json").finish().stdout)
        return sum(each["bytes"] for each in report["features"] if each["name"] != "risk")

    alone = stored_bytes(features(w20=(6000, "sum")))
    together = stored_bytes(features(**{f"w{n}": (300 * n, "sum") for n in range(1, 21)}))
    assert 5000 < alone <= together * 1.01 < alone * 1.2


def test_each_of_them_can_be_added_changed_and_removed_alone(gate):
    week = features(short=(10, "sum"), long=(100, "n", "max"))
    assert deploy(gate, week, 200) == {"short": {"sum": total(191, 200)}, "long": {"n": 100, "max": 200}}
    # The new one needs rows that the others have dropped.
    week = features(short=(10, "sum"), long=(100, "n", "max"), longer=(250, "kinds"))
    assert deploy(gate, week, 300) == {
        "short": {"sum": total(291, 300)},
        "long": {"n": 100, "max": 300},
        "longer": {"kinds": 250},
    }
    gate.spawn("state", "backup", "state", "backup").finish()
    for changed in (features(short=(20, "n"), long=(100, "n", "max")), features(short=(20, "n"))):
        t = 310 if "features.long.key" in changed else 320
        answers = deploy(gate, changed, t, "--allow-state-loss")
        assert answers["short"] == {"n": 20}
        assert answers.get("long") == ({"n": 100, "max": 310} if t == 310 else None)
    assert deploy(gate, features(short=(20, "n"), long=(330, "sum")), 330)["long"] == {"sum": total(1, 330)}

    shutil.rmtree(gate.folder / "state")
    (gate.folder / "backup").rename(gate.folder / "state")
    assert deploy(gate, week, 340)["longer"] == {"kinds": 250}
    assert gate.decided() == [f"o-{t}" for t in (200, 300, 310, 320, 330, 340)]


def test_a_repair_mends_all_of_them_and_outlives_a_crash(gate):
    gate.configure(features(short=(2, "sum"), long=(100, "sum", "max")))
    node = Node(gate, "--state", "state")

    def repair(step, *words):
        gate.spawn("repair", step, "risks", *words, "--connect", node.address).finish()

    assert answers_at(gate, 5) == {"short": {"sum": 9}, "long": {"sum": 15, "max": 5}}
    gate.append("export.jsonl", *(risk(second, 10 * second) for second in range(1, 6)))
    repair("start", "--file", "export.jsonl")
    repair("swap")
    assert node.process.kill()
    node = Node(gate, "--state", "state")
    assert answers_at(gate, 6) == {"short": {"sum": 56}, "long": {"sum": 156, "max": 50}}
    repair("rollback")
    assert answers_at(gate, 7) == {"short": {"sum": 13}, "long": {"sum": 28, "max": 7}}
