"""A source's `history` and a trigger's `start`, added to random backfills."""

import random
from copy import deepcopy

import pytest

from .case import SMALLEST_QUEUES, Case, running, seeds
from .compare import assert_agrees
from .logs import read_sources
from .random_jobs import random_job
from .random_pipelines import random_case
from .spelling import time_text


def with_history_and_start(case, seed):
    """The export lacks a few of the sound records, so that it differs from the log."""
    rng, pipeline, files = random.Random(seed), deepcopy(case.pipeline), dict(case.files)
    flawed = {(each["source"], each["partition"], each["position"]) for each in case.expected["rejects"]}
    sources = read_sources(pipeline, files)
    for name, source in sources.items():
        rows = [line for line in source.records if (name, *line.place) not in flawed]
        if source.triggers or "dedup" in source.settings or not rows:
            continue
        files[f"{name}-export.jsonl"] = [line.raw for line in rng.sample(rows, len(rows) * 9 // 10)]
        until = time_text(rng.choice(rows).time)
        pipeline["sources"][name]["history"] = {"path": f"{name}-export.jsonl", "until": until}
    times = [line.time for source in sources.values() for line in source.records]
    for trigger in pipeline["triggers"].values():
        if times and rng.random() < 0.5:
            trigger["start"] = time_text(rng.choice(times))
    return Case(pipeline, files)


@pytest.mark.parametrize("changelogs", [False, True], ids=["append", "changelog"])
@pytest.mark.parametrize("make", [random_case, random_job], ids=["pipelines", "jobs"])
def test_history_and_start_agree_with_the_model(make, changelogs):
    cases = {seed: with_history_and_start(make(seed, changelogs, False), seed) for seed in seeds(60)}
    with_history = [seed for seed, case in cases.items() if any("export" in name for name in case.files)]
    assert len(with_history) >= len(cases) // 20
    for seed in sorted({*with_history[:12], *list(cases)[:6]}):
        case = cases[seed]
        with running(case, f"TIDEGATE_SEED={seed}", SMALLEST_QUEUES if seed % 2 else ()) as run:
            assert_agrees(case, run)
