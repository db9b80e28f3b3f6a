"""With the smallest queues, triggers that can be released only by reading on are still released."""

import pytest

from .case import SMALLEST_QUEUES, Case, running, seeds
from .compare import assert_agrees
from .random_jobs import random_job, wait_for_watermark
from .random_logs import START
from .spelling import compact

RECORDS = 150
COUNT = {"key": "k", "window": "10s", "aggregates": {"rows": "count()", "total": "sum(v)"}}

in_every_mode = pytest.mark.parametrize("mode", ["backfill", "recorded", "run"])
on_any_threads = pytest.mark.parametrize("threads", ["1", "4"])
with_any_actors = pytest.mark.parametrize("actors", [(), ("--always-hold",)], ids=["batches", "key actors"])


def source(name, mode, **settings):
    clock = {"backfill": {}, "recorded": {"arrival": "seen"}, "run": {"follow": False}}[mode]
    return {"path": f"{name}.jsonl", "time": "t", "time_unit": "ms"} | clock | settings


def trigger(name, **needs):
    return {"source": name, "key": "k", "timeout": "never", "needs": needs}


def log(region=lambda n: "eu"):
    return [
        compact({"t": START + n * 1000, "seen": START + n * 1000, "k": n % 5, "v": n, "region": region(n)})
        for n in range(RECORDS)
    ]


def own_stream(mode, **settings):
    pipeline = {
        "sources": {"a": source("a", mode, **settings)},
        "features": {"recent": COUNT | {"source": "a"}},
        "triggers": {"score": trigger("a", card_history={"feature": "recent", "shift": "5s"})},
    }
    return Case(pipeline, {"a.jsonl": log()})


def command_of(mode):
    return "run" if mode == "run" else "replay"


def assert_finishes(case, mode, threads, actors):
    flags = ("--threads", threads, *SMALLEST_QUEUES, *actors)
    with running(case, mode, flags, {"held_triggers": 1}, command_of(mode)) as run:
        assert len(run.lines("decisions")) == RECORDS * len(case.pipeline["triggers"])
        assert_agrees(case, run, wall_clock=mode == "run")


@in_every_mode
@on_any_threads
@with_any_actors
def test_a_feature_computed_from_the_triggers_own_stream_does_not_deadlock(mode, threads, actors):
    assert_finishes(own_stream(mode, out_of_order="20s"), mode, threads, actors)


@in_every_mode
@on_any_threads
@with_any_actors
def test_two_sources_that_need_each_other_do_not_deadlock(mode, threads, actors):
    pipeline = {
        "sources": {"a": source("a", mode, out_of_order="3s"), "b": source("b", mode, out_of_order="20s")},
        "features": {"of_a": COUNT | {"source": "a"}, "of_b": {"source": "b", "key": "k", "values": ["v"]}},
        "triggers": {"on_a": trigger("a", of_b={"shift": "5s"}), "on_b": trigger("b", of_a={"shift": "9s"})},
    }
    assert_finishes(Case(pipeline, {"a.jsonl": log(), "b.jsonl": log()}), mode, threads, actors)


@in_every_mode
@on_any_threads
@with_any_actors
def test_a_stalled_slice_with_no_timeout_does_not_deadlock(mode, threads, actors):
    pipeline = {
        "sources": {"a": source("a", mode), "b": source("b", mode, out_of_order="0s", slice="region")},
        "features": {"recent": COUNT | {"source": "b"}},
        "triggers": {"score": trigger("a", recent={})},
    }
    files = {
        "a.jsonl": log(lambda n: "us" if n % 2 else "eu"),
        "b.jsonl": log(lambda n: "us" if n < 5 else "eu"),
    }
    assert_finishes(Case(pipeline, files), mode, threads, actors)


def log_with_late_records():
    """Pairs of records share a time, and every seventh is late. Each names other keys."""

    def record(n):
        time = START + n // 2 * 2000 - (9000 if n % 7 == 6 else 0)
        others = {"next": (n * n) % 6, "peers": [n % 3, n % 7, None][: n % 4]}
        return compact({"t": time, "seen": START + n * 1000, "k": n % 5, "v": n} | others)

    return list(map(record, range(RECORDS)))


@in_every_mode
@on_any_threads
@with_any_actors
def test_chains_and_lists_through_each_others_streams_do_not_deadlock(mode, threads, actors):
    def needs(own, other):
        return {
            "first": {"feature": f"link_{other}", "shift": "5s"},
            "second": {"feature": f"link_{own}", "key": "$first.next", "upto": "previous"},
            "third": {"feature": f"count_{other}", "key": "$second.next", "shift": "9s"},
            "peers": {"feature": f"count_{own}", "key": "peers[]", "upto": "self"},
        }

    pipeline = {
        "sources": {"a": source("a", mode, out_of_order="3s"), "b": source("b", mode, out_of_order="20s")},
        "features": {f"link_{name}": {"source": name, "key": "k", "values": ["next"]} for name in "ab"}
        | {f"count_{name}": COUNT | {"source": name} for name in "ab"},
        "triggers": {"on_a": trigger("a", **needs("a", "b")), "on_b": trigger("b", **needs("b", "a"))},
    }
    files = {name: log_with_late_records() for name in ("a.jsonl", "b.jsonl")}
    assert_finishes(Case(pipeline, files), mode, threads, actors)


@in_every_mode
@on_any_threads
@with_any_actors
def test_sources_made_from_held_triggers_do_not_deadlock(mode, threads, actors):
    """Each stage waits for the one before it, and the first for its own stream's future."""

    def stage(**needs):
        return trigger("a", **needs) | {"derive": {"weight": f"${next(iter(needs))}.total + 1"}}

    weights = COUNT | {"aggregates": {"total": "sum(weight)"}}
    pipeline = {
        "sources": {
            "a": source("a", mode, out_of_order="3s"),
            "once": {"from": "one"},
            "twice": {"from": "two"},
        },
        "features": {"raw": COUNT | {"source": "a"}}
        | {f"of_{name}": weights | {"source": name} for name in ("once", "twice")},
        "triggers": {
            "one": stage(raw={"shift": "5s"}),
            "two": stage(of_once={"upto": "self"}, ahead={"feature": "of_once", "shift": "9s"}),
            "three": stage(of_twice={"upto": "previous"}, of_once={}),
        },
    }
    assert_finishes(Case(pipeline, {"a.jsonl": log_with_late_records()}), mode, threads, actors)


@on_any_threads
@pytest.mark.parametrize("changelogs", [False, True], ids=["append", "changelog"])
def test_random_jobs_with_no_timeout_finish_live_as_a_backfill_does(changelogs, threads):
    for seed in seeds(10):
        case = random_job(seed, changelogs, recorded=False)
        for settings in case.pipeline["sources"].values():
            settings |= {} if "from" in settings else {"follow": False}
        for settings in case.pipeline["triggers"].values():
            settings["timeout"] = "never"
            for need in settings["needs"].values():
                wait_for_watermark(need)
                need.pop("max_lag", None)
        flags = ("--threads", threads, *SMALLEST_QUEUES)
        with running(case, f"TIDEGATE_SEED={seed}", flags, {"held_triggers": 1}, "run") as run:
            assert_agrees(case, run, wall_clock=True)


@in_every_mode
@on_any_threads
def test_passing_the_hard_limit_fails_and_names_the_need(mode, threads):
    # Without `out_of_order` the watermark stands still until the end, so every trigger has to be held.
    flags = ("--threads", threads, *SMALLEST_QUEUES)
    limits = {"held_triggers": 1, "held_triggers_hard": 10}
    with running(own_stream(mode), mode, flags, limits, command_of(mode), status=1) as run:
        # A warning about the watermark may name the need as well.
        failure = run.stderr[max(0, run.stderr.rfind("\n", 0, run.stderr.find("held_triggers_hard"))) :]
        assert "held_triggers_hard" in failure and "card_history" in failure, run.stderr
