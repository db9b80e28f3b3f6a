"""Every state that tests/frozen_topics keeps is carried on from, with nothing lost or repeated."""

import json
import shutil

import pytest
from driver import ROOT, complete, outcome
from frozen_topics import LOSSES, USERS, broker_of, kind_of, second_half
from topic_copies import copy_topics, restore_topics

STORIES = sorted((ROOT / "tests/frozen_topics").iterdir())
VERDICTS = {"node-committed": "had been committed", "node-aborted": "was not committed"}


@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.name)
def test_a_frozen_state_on_kafka_carries_on(gate, story):
    topics = json.loads((story / "topics.json").read_text())
    shutil.copytree(story, gate.folder, dirs_exist_ok=True)
    with broker_of(story) as broker:
        restore_topics(broker, topics)
        assert copy_topics(broker) == topics
        said, decisions = second_half(gate, broker, story)

    expected = []
    for user in USERS:
        later = [100 + user] if user % 2 else [100 + user, 400 + user]
        rounds = {"decided": later[:1], "held": later, "new": later}
        if kind_of(story) in LOSSES:
            rounds["doubted"] = later[:1]
        for name, scores in rounds.items():
            expected.append((f"{name}-{user}", complete(scores[-1]), complete(sum(scores))))
    assert sorted((d["id"], outcome(d), outcome(d, "total")) for d in decisions) == sorted(expected)
    if verdict := VERDICTS.get(kind_of(story)):
        assert f"transaction 2 {verdict}" in said
