"""With the smallest queues, triggers that can be released only by reading on are still released."""

import pytest

from .case import SMALLEST_QUEUES, Case, running
from .compare import assert_agrees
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
