"""With `rolled = true`, the matches of a glob are one log."""

import gzip
import shutil
import tomllib

import pytest
from driver import KEEP, Gate, complete, jsonl, order, outcome, risk, watermark

RISKS = {"sources.risks.path": "risks-*", "sources.risks.rolled": True}
ORDERS = {"sources.orders.path": "orders-*", "sources.orders.rolled": True}


def hour(stem, number, extension="jsonl"):
    return f"{stem}-2026-03-02-{number:02}.{extension}"


def places(gate):
    return sorted((d["partition"], d["position"], d["id"]) for d in gate.records())


def in_one_partition(names):
    return [(0, position, name) for position, name in enumerate(names, 1)]


def test_files_of_any_form_are_read_in_order_with_positions_that_count_on(gate):
    gate.configure(ORDERS)
    gate.append_bytes(hour("orders", 8), jsonl(order("a", 1)).strip())
    gate.append(hour("orders", 9))
    gate.append_bytes(hour("orders", 10, "jsonl.gz"), gzip.compress(jsonl(order("b", 2))))
    gate.append(hour("orders", 11, "csv"), "t,id,user", "3,c,ann")
    gate.append(hour("orders", 12, "csv"), "id,user,t", "d,ann,4")
    for flags in ((), ("--chunk-bytes", 3)):
        gate.replay("--out", "out", "--strict", *flags)
        assert places(gate) == [(0, 1, "a"), (0, 2, "b"), (0, 4, "c"), (0, 6, "d")]


def test_each_glob_is_a_partition(gate):
    gate.configure(ORDERS | {"sources.orders.path": ["west-*", "east-*"]})
    for name, stem, number in (("a", "west", 1), ("b", "west", 2), ("c", "east", 1)):
        gate.append(hour(stem, number), order(name, 1))
    gate.replay("--out", "out")
    assert places(gate) == [(0, 1, "a"), (0, 2, "b"), (1, 1, "c")]


def test_each_file_has_the_fields_of_its_own_hive_folders(gate):
    gate.configure(ORDERS | {"sources.orders.path": "orders/date=*/part.jsonl"})
    for name, date in (("a", "2026-03-01"), ("b", "2026-03-02")):
        (gate.folder / f"orders/date={date}").mkdir(parents=True)
        gate.append(f"orders/date={date}/part.jsonl", order(name, 1))
    gate.replay("--out", "out")
    assert places(gate) == in_one_partition("ab")
    assert {d["id"]: d["event"]["date"] for d in gate.records()} == {"a": "2026-03-01", "b": "2026-03-02"}


def test_a_finished_file_does_not_hold_the_watermark(gate):
    gate.configure(RISKS)
    gate.append(hour("risks", 9), risk(1, 1))
    gate.append("orders.jsonl", order("a", 5), order("b", 15))
    gate.start()
    gate.settle()
    gate.append_bytes(hour("risks", 9), jsonl(risk(4, 2)).strip())
    gate.append(hour("risks", 10))
    gate.settle()
    gate.append_bytes(hour("risks", 10), jsonl(risk(10, 3)).decode().encode("utf-16"))
    assert outcome(gate.decision("a")) == complete(2)
    gate.append(hour("risks", 11), watermark(20))
    assert outcome(gate.decision("b")) == complete(3)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_goes_on_in_the_right_file(gate, end):
    gate.configure(ORDERS)
    gate.append("risks.jsonl", watermark(9))
    for turn in ([(1, "a"), (2, "b")], [(2, "c"), (3, "d"), (4, "e")], [(4, "f")]):
        for number, name in turn:
            gate.append(hour("orders", number), order(name, 1))
        run = gate.start(*KEEP)
        gate.decision(name)
        getattr(run, end)()
    assert places(gate) == in_one_partition("abcdef")


def test_files_that_were_read_may_be_deleted_or_compressed_and_the_folder_moved(gate):
    gate.configure(ORDERS)
    gate.append(hour("orders", 1), order("a", 1))
    gate.append(hour("orders", 2), order("b", 1))
    gate.replay(*KEEP)
    (gate.folder / hour("orders", 1)).unlink()
    last = gate.folder / hour("orders", 2)
    gate.append_bytes(last.name + ".gz", gzip.compress(last.read_bytes()))
    last.unlink()
    with Gate(shutil.copytree(gate.folder, gate.folder.with_name(gate.folder.name + "-moved"))) as moved:
        moved.configure(ORDERS)
        moved.append(hour("orders", 3), order("c", 1))
        moved.replay(*KEEP)
        assert places(moved) == in_one_partition("abc")


def test_a_rewritten_file_stops_a_restart(gate):
    gate.configure(ORDERS)
    gate.append(hour("orders", 1), order("a", 1))
    gate.replay(*KEEP)
    (gate.folder / hour("orders", 1)).write_bytes(jsonl(order("b", 1)))
    assert "was truncated or replaced" in gate.replay(*KEEP, status=1).stderr


def test_what_comes_to_an_earlier_file_is_reported(gate):
    gate.configure(ORDERS)
    gate.append("risks.jsonl", watermark(9))
    gate.append(hour("orders", 2), order("a", 1))
    gate.append(hour("orders", 3), order("b", 1))
    run = gate.start(*KEEP)
    gate.decision("b")
    gate.append(hour("orders", 2), order("lost", 1))
    gate.append(hour("orders", 1), order("old", 1))
    run.until(lambda: "has grown after" in run.stderr and "has appeared after" in run.stderr, "its warnings")
    run.stop()
    assert "have more than was read" in gate.replay(*KEEP).stderr
    assert gate.decided() == ["a", "b"]


def test_a_new_feature_is_built_from_all_the_files_while_they_are_there(gate):
    def with_sum(name):
        feature = {"source": "risks", "key": "user", "aggregates.total": "sum(score)"}
        settings = {f"features.{name}.{setting}": value for setting, value in feature.items()}
        gate.configure(RISKS | settings | {f"triggers.review.needs.{name}.until": "complete"})

    gate.configure(RISKS)
    for number in (1, 2, 3):
        gate.append(hour("risks", number), risk(number, 10**number))
    gate.replay(*KEEP)
    with_sum("first")
    gate.append("orders.jsonl", order("a", 5))
    gate.replay(*KEEP)
    assert outcome(gate.decision("a"), "first") == ("found", "complete", {"total": 1110})
    (gate.folder / hour("risks", 2)).unlink()
    with_sum("second")
    assert "--allow-state-loss" in gate.replay(*KEEP, status=1).stderr


def test_it_can_be_set_on_a_state_but_not_taken_back(gate):
    unrolled = {"sources.orders.path": "orders-*"}
    gate.configure(unrolled)
    gate.append(hour("orders", 1), order("a", 1))
    gate.append(hour("orders", 2), order("b", 1))
    gate.replay(*KEEP)
    gate.configure(ORDERS)
    for number, name in ((3, "c"), (4, "d")):
        gate.append(hour("orders", number), order(name, 1))
        gate.replay(*KEEP)
    assert places(gate) == [(0, 1, "a"), (1, 1, "b"), (1, 2, "c"), (1, 3, "d")]
    gate.configure(unrolled)
    assert "rolled = true" in gate.replay(*KEEP, status=1).stderr


@pytest.mark.parametrize(
    ("names", "glob", "is_asked"),
    [
        ([hour("risks", 9), hour("risks", 10)], "risks-*", True),
        (["r.20261231.log", "r.20270101.log"], "r.*", True),
        (["r/date=2026-03-02/hour=09/a.jsonl", "r/date=2026-03-02/hour=10/a.jsonl"], "r/*/*/*", True),
        (["r-0001.jsonl", "r-0002.jsonl"], "r-*", False),
        (["r-eu-2026-03-02.jsonl", "r-us-2026-03-03.jsonl"], "r-*", False),
    ],
)
def test_check_and_run_ask_for_it_where_names_differ_only_in_a_date(gate, names, glob, is_asked):
    for name in names:
        (gate.folder / name).parent.mkdir(parents=True, exist_ok=True)
        gate.append(name, watermark(9))
    gate.append("orders.jsonl", order("a", 1))
    gate.configure({"sources.risks.path": glob})
    run = gate.start()
    gate.decision("a")
    checked = gate.spawn("check", "pipeline.toml").finish()
    assert ["`rolled = true`" in process.stderr for process in (run, checked)] == [is_asked] * 2
    gate.configure(RISKS | {"sources.risks.path": glob})
    assert "`rolled" not in gate.spawn("check", "pipeline.toml").finish().stderr


@pytest.mark.parametrize("files", [["risks-*"], [hour("risks", 9), hour("risks", 10)]])
def test_init_writes_it(gate, files):
    gate.append(hour("risks", 9), risk("2026-03-02T09:00:00Z", 1))
    gate.append(hour("risks", 10), risk("2026-03-02T10:00:00Z", 2))
    gate.append("orders.jsonl", order("a", "2026-03-02T11:00:00Z"))
    gate.spawn("init", "orders.jsonl", *files, "-o", "first.toml").finish()
    source = tomllib.loads((gate.folder / "first.toml").read_text())["sources"]["risks"]
    assert (source["path"], source["rolled"]) == ("risks-????-??-??-??.jsonl", True)
    gate.spawn("replay", "first.toml", "--out", "out").finish()
    assert outcome(gate.decision("a"), "risks") == complete(2)
