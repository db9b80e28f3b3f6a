"""The binary writes what the model does, whatever its threads, actors and queues."""

from functools import cache
from itertools import product

import pytest

from .case import SMALLEST_QUEUES, running, seeds
from .compare import assert_agrees
from .random_pipelines import random_case

SEEDS = 75  # For each of four kinds: append-only or changelog, backfill or recorded.
SETUPS = {
    "1 thread": (("--threads", "1"), None),
    "4 threads": (("--threads", "4"), None),
    "key actors": (("--threads", "4", "--always-hold"), None),
    "smallest queues": (("--threads", "4", *SMALLEST_QUEUES), {"held_triggers": 1}),
}

case_of = cache(random_case)
on_both_clocks = pytest.mark.parametrize("recorded", [False, True], ids=["backfill", "recorded"])
in_every_setup = pytest.mark.parametrize("setup", SETUPS)


def compare_seeds(changelogs, recorded, setup):
    for seed in seeds(SEEDS):
        case = case_of(seed, changelogs, recorded)
        with running(case, f"TIDEGATE_SEED={seed}", *SETUPS[setup]) as run:
            assert_agrees(case, run)


@in_every_setup
@on_both_clocks
def test_append_only_pipelines_agree_with_the_model(recorded, setup):
    compare_seeds(False, recorded, setup)


@in_every_setup
@on_both_clocks
def test_changelogs_and_tumbling_windows_agree_with_the_model(recorded, setup):
    compare_seeds(True, recorded, setup)


def outcomes(changelogs, recorded):
    return {
        (answer["status"], answer["wait"])
        for seed in range(SEEDS)
        for output in ("decisions", "diverted")
        for decision in case_of(seed, changelogs, recorded).expected[output]
        for answer in decision["features"].values()
    }


@on_both_clocks
def test_the_seeds_reach_every_status_with_every_wait_that_can_have_it(recorded):
    waits = ["complete", "ingested", "caught_up", "idle", "timeout", "none"] if recorded else ["complete"]
    possible = {(status, wait) for status in ("found", "missing", "stale", "partial") for wait in waits}
    possible |= {("expired", "none"), ("missing", "none")} | ({("stale", "lagging")} if recorded else set())
    of_appends, of_changelogs = outcomes(False, recorded), outcomes(True, recorded)
    assert of_appends | of_changelogs == possible
    for reached in (of_appends, of_changelogs):
        assert {status for status, _ in reached} == {status for status, _ in possible}
        assert {wait for _, wait in reached} == {wait for _, wait in possible}


@pytest.mark.parametrize("output", ["decisions", "diverted", "late", "rejects"])
def test_the_seeds_often_write_to_every_output(output):
    for changelogs, recorded in product([False, True], repeat=2):
        cases = (case_of(seed, changelogs, recorded) for seed in range(SEEDS))
        assert sum(bool(case.expected[output]) for case in cases) >= SEEDS // 10


def test_the_seeds_read_every_kind_of_feature_from_every_kind_of_changelog():
    reached = set()
    for seed, recorded in product(range(SEEDS), [False, True]):
        pipeline = case_of(seed, True, recorded).pipeline
        for feature in pipeline["features"].values():
            source = pipeline["sources"][feature["source"]]
            keyed = source["primary_key"] == feature["key"] if "primary_key" in source else None
            shape = next((name for name in ("tumble", "window", "aggregates") if name in feature), "values")
            reached.add((source.get("changelog", "append"), keyed, shape))
    tables = [("append", None), *((mode, keyed) for mode in ("upsert", "retract") for keyed in (False, True))]
    possible = {(*table, shape) for table in tables for shape in ("tumble", "window", "aggregates", "values")}
    assert reached == possible | {("retract", None, "aggregates")}
