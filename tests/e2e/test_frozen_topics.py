"""Every state that tests/frozen_topics keeps is carried on from, with nothing lost or repeated."""

import json
import shutil

import pytest
from driver import ROOT, complete, outcome
from frozen_topics import USERS, broker_of, second_half
from topic_copies import copy_topics, restore_topics


@pytest.mark.parametrize(
    "story", sorted((ROOT / "tests/frozen_topics").iterdir()), ids=lambda story: story.name
)
def test_a_frozen_state_on_kafka_carries_on(gate, story):
    topics = json.loads((story / "topics.json").read_text())
    shutil.copytree(story, gate.folder, dirs_exist_ok=True)
    with broker_of(story) as broker:
        restore_topics(broker, topics)
        assert copy_topics(broker) == topics
        decisions = second_half(gate, broker, story)

    expected = []
    for user in USERS:
        later = [100 + user] if user % 2 else [100 + user, 400 + user]
        for name, scores in (("decided", later[:1]), ("held", later), ("new", later)):
            expected.append((f"{name}-{user}", complete(scores[-1]), complete(sum(scores))))
    assert sorted((d["id"], outcome(d), outcome(d, "total")) for d in decisions) == sorted(expected)
