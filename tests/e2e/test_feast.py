"""Features that Feast's own SDK has written to a real Redis."""

import subprocess
from pathlib import Path

import pytest
from driver import ROOT, order, outcome, reserved_port
from redis_server import Redis
from test_stores import AMPLE_FOR_A_READ, notice


@pytest.fixture(scope="module")
def feast(tmp_path_factory):
    """The SDK is slow to start, so the tests share what it wrote, and only read."""
    folder = tmp_path_factory.mktemp("feast")
    with reserved_port() as port:
        redis = Redis(folder, port)
        try:
            writer = Path(__file__).with_name("write_with_feast.py")
            subprocess.run([ROOT / "scripts/feast-python", writer, str(port)], cwd=folder, check=True)
            yield redis
        finally:
            redis.kill()


def visits(feast, store=None, changes=None):
    store = {
        "redis": feast.url,
        "format": "feast",
        "project": "shop",
        "view": "visits",
        "entities.user": "string",
        "entities.shop_id": "int64",
    } | (store or {})
    settings = {"features.risk.key": ["user", "shop_id"], "features.risk.values": ["visits"]}
    settings |= {f"features.risk.store.{name}": value for name, value in store.items()}
    return settings | {"triggers.review.timeout": AMPLE_FOR_A_READ} | (changes or {})


def in_shop(record):
    return record | {"shop_id": 42}


def test_values_written_by_feast_are_read_back(gate, feast):
    profile = {
        "score": 0.125,
        "ratio": 0.1,
        "orders": -(2**53) - 1,
        "age": -7,
        "tier": 'gold "é"',
        "token": "AP8=",
        "trusted": False,
        "joined": "2020-01-02T00:00:00Z",
        "tags": ["a", "b"],
        "amounts": [1.5, -2],
        "counts": [1, 300],
        "note": None,
    }
    settings = {
        "sources.orders.follow": False,
        "sources.risks.follow": False,
        "triggers.review.timeout": AMPLE_FOR_A_READ,
    }
    for name, view, key, values in (
        ("risk", "profile", {"user": "string"}, list(profile)),
        ("visits", "visits", {"user": "string", "shop_id": "int64"}, ["visits"]),
    ):
        store = {"redis": feast.url, "format": "feast", "project": "shop", "view": view}
        store |= {f"entities.{field}": kind for field, kind in key.items()}
        feature = {"source": "risks", "key": list(key), "values": values}
        feature |= {f"store.{setting}": value for setting, value in store.items()}
        settings |= {f"features.{name}.{setting}": value for setting, value in feature.items()}
        settings[f"triggers.review.needs.{name}.until"] = "complete"
    gate.configure(settings)
    gate.append("risks.jsonl", {"t": "90.250000999", "user": "ann", "shop_id": 42})
    gate.append("orders.jsonl", order("a", 100) | {"shop_id": 42}, order("b", 100, "bob") | {"shop_id": "x"})
    gate.start().finish()
    assert outcome(gate.decision("a")) == ("found", "complete", profile)
    assert outcome(gate.decision("a"), "visits") == ("found", "complete", {"visits": 3})
    assert gate.decision("a")["features"]["risk"]["as_of"] == "1970-01-01T00:01:30.250Z"
    assert outcome(gate.decision("b"))[0] == outcome(gate.decision("b"), "visits")[0] == "missing"


def test_an_entity_that_feast_does_not_have_is_missing_even_at_the_first_read(gate, feast):
    gate.configure(visits(feast, changes={"triggers.review.needs.risk.until": "none"}))
    gate.append("orders.jsonl", in_shop(order("a", 100, "nobody")))
    gate.start()
    assert outcome(gate.decision("a")) == ("missing", "none", None)


def test_a_wrong_setting_gives_no_clean_answer(gate, feast):
    cases = {
        "feature": ({}, {"features.risk.values": ["visits", "vistis"]}, "has no feature `vistis`"),
        "int32": ({"entities.shop_id": "int32"}, {}, "`shop_id` of type int64, but `entities` says int32"),
        "text": ({"entities.shop_id": "string"}, {}, "`shop_id` of type int64, but `entities` says string"),
        "number": ({"entities.user": "int64"}, {}, "`user` of type string, but `entities` says int64"),
        "name": ({"entities.shop_id": None, "entities.shop": "int64"}, {}, "other join keys than `entities`"),
        "project": ({"project": "shops"}, {}, 'the project "shop", but `project` says `shops`'),
        "view": ({"view": "visit"}, {}, 'the view "visits", but `view` says `visit`'),
    }
    gate.append("orders.jsonl", in_shop(order("a", 100)))
    got = {}
    for name, (store, changes, words) in cases.items():
        ending = {"sources.orders.follow": False, "sources.risks.follow": False}
        gate.configure(visits(feast, store, changes | ending))
        gate.path("decisions").unlink(missing_ok=True)
        told = gate.start().finish().stderr
        got[name] = (outcome(gate.decision("a"))[0], words in told)
    assert got == dict.fromkeys(cases, ("unavailable", True))


@pytest.mark.parametrize("pruned", [False, True], ids=["fresh", "pruned"])
def test_a_write_that_feast_skipped_does_not_pass_as_fresh(gate, feast, pruned):
    gate.configure(visits(feast, {"precision": "1s"}, {"triggers.review.expire_after": "1s"}))
    notices = [notice(100.25, "once"), notice(100.25, "twice"), notice(100.75, "twice")]
    gate.append("risks.jsonl", *map(in_shop, notices))
    process = gate.start()
    if pruned:
        gate.settle(1000)
        # A key's old versions go when it needs room for new ones, which no trigger here can see yet.
        gate.append("risks.jsonl", *(in_shop(notice(2000 + n, "twice")) for n in range(200)))
    gate.append("risks.jsonl", {"$watermark": 1001})
    gate.append("orders.jsonl", *(in_shop(order(user, 1000, user)) for user in ("once", "twice")))
    assert outcome(gate.decision("once")) == ("found", "complete", {"visits": 1})
    assert outcome(gate.decision("twice")) == ("unavailable", "complete", None)
    assert "skips a second write within one second" in process.stderr
