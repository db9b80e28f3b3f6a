"""The binary writes the corrections that the model finds, and they change no other output."""

from collections import defaultdict
from functools import cache

import pytest

from .case import SMALLEST_QUEUES, Case, running, seeds
from .compare import assert_agrees, difference
from .corrections import stories
from .random_pipelines import random_case
from .spelling import compact

SEEDS = 25
SETUPS = {
    "whole files": (("--threads", "1"), None),
    "smallest queues": (("--threads", "4", *SMALLEST_QUEUES), {"held_triggers": 1}),
}
in_every_kind = pytest.mark.parametrize(
    ("changelogs", "recorded"),
    [(False, False), (False, True), (True, False), (True, True)],
    ids=["append-backfill", "append-recorded", "changelog-backfill", "changelog-recorded"],
)


@cache
def case_of(seed, changelogs, recorded):
    plain = random_case(seed, changelogs, recorded)
    outputs = plain.pipeline["outputs"] | {"corrections": "corrections.jsonl"}
    case = Case(plain.pipeline | {"outputs": outputs}, plain.files)
    return case, stories(case.pipeline, case.files)


def assert_tells(want, run):
    got = defaultdict(list)
    for line in run.records("corrections"):
        got[line["trigger"], line["partition"], line["position"], line["need"]].append(line)
    assert set(got) <= set(want)
    for place, story in want.items():
        told, was = story.answers[:1], story.answers[0]
        for line in got[place]:
            assert not difference(was, line["was"]) and difference(line["was"], line["now"]), compact(line)
            # A change in an average's last digit is more than the model can foretell.
            if len(told) > len(story.answers) or difference(story.answers[len(told) - 1], line["now"]):
                told.append(line["now"])
            was = line["now"]
        fault = story.is_certain and difference(story.answers, told)
        assert not fault, f"{place} {fault}\n  model: {compact(story.answers)}\n binary: {compact(told)}"


@pytest.mark.parametrize("setup", SETUPS)
@in_every_kind
def test_corrections_agree_with_the_model(changelogs, recorded, setup):
    for seed in seeds(SEEDS):
        case, want = case_of(seed, changelogs, recorded)
        with running(case, f"TIDEGATE_SEED={seed}", *SETUPS[setup]) as run:
            assert_agrees(case, run)
            assert_tells(want, run)


@in_every_kind
def test_the_seeds_correct_some_answers_several_times(changelogs, recorded):
    every = [story for seed in range(SEEDS) for story in case_of(seed, changelogs, recorded)[1].values()]
    repeated = {story.answers[0]["wait"] for story in every if story.is_certain and len(story.answers) > 2}
    assert repeated >= ({"complete", "none", "timeout"} if recorded else {"complete"})
