"""The binary writes what the model does, whatever its threads, actors and queues."""

from copy import deepcopy
from functools import cache
from itertools import product

import pytest

from .case import SMALLEST_QUEUES, Case, running, seeds
from .compare import assert_agrees
from .lookups import rests_on
from .random_jobs import random_job
from .random_pipelines import random_case

SEEDS = 75  # For each of four kinds: append-only or changelog, backfill or recorded.
JOB_SEEDS = 20  # Likewise.
SETUPS = {
    "1 thread": (("--threads", "1"), None),
    "4 threads": (("--threads", "4"), None),
    "key actors": (("--threads", "4", "--always-hold"), None),
    "smallest queues": (("--threads", "4", *SMALLEST_QUEUES), {"held_triggers": 1}),
    "on disk": (
        ("--threads", "2", "--chunk-bytes", "300", "--history-bytes", "1", "--held-bytes", "1"),
        None,
    ),
}

case_of = cache(random_case)
job_of = cache(random_job)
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


@in_every_setup
@on_both_clocks
@pytest.mark.parametrize("changelogs", [False, True], ids=["append", "changelog"])
def test_chains_lists_upto_and_derived_sources_agree_with_the_model(changelogs, recorded, setup):
    for seed in seeds(JOB_SEEDS):
        case = job_of(seed, changelogs, recorded)
        with running(case, f"TIDEGATE_SEED={seed}", *SETUPS[setup]) as run:
            assert_agrees(case, run)


def jobs(recorded):
    return [job_of(seed, changelogs, recorded) for changelogs in (False, True) for seed in range(JOB_SEEDS)]


@on_both_clocks
def test_the_seeds_reach_chains_lists_and_derived_sources_with_late_triggers_and_degraded_answers(recorded):
    reached = set()
    for case in jobs(recorded):
        sources, features, triggers = map(case.pipeline.get, ("sources", "features", "triggers"))
        late = {(each["source"], each["partition"], each["position"]) for each in case.expected["late"]}
        for decision in case.expected["decisions"]:
            trigger = triggers[decision["trigger"]]
            is_late = (trigger["source"], decision["partition"], decision["position"]) in late
            for name, need in trigger["needs"].items():
                kinds = {
                    "chain": rests_on(need),
                    "list": "[]" in str(need.get("key")),
                    "from": "from" in sources[features[need.get("feature", name)]["source"]],
                    "upto": need.get("upto", "instant") != "instant",
                }
                status = decision["features"][name]["status"]
                reached |= {(kind, status, is_late) for kind, is_one in kinds.items() if is_one}
    assert reached >= set(product(["chain", "list", "from", "upto"], ["found", "partial"], [False, True]))


@on_both_clocks
def test_in_many_seeds_upto_changes_an_answer(recorded):
    def without_upto(case):
        pipeline = deepcopy(case.pipeline)
        for trigger in pipeline["triggers"].values():
            for need in trigger["needs"].values():
                need.pop("upto", None)
        return Case(pipeline, case.files)

    cases = jobs(recorded)[:20]
    assert sum(without_upto(case).expected != case.expected for case in cases) >= 5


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
