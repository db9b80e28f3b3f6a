"""Look-ups and alerts for features that live in a real Redis."""

import time

from driver import risk
from listening import Node
from test_stores import notice, reading


def test_a_look_up_reads_the_store(gate, redis):
    gate.configure(reading(redis))
    redis("HSET", "risk:ann", "at", 100, "score", 7)
    gate.append("risks.jsonl", notice(100))
    node = Node(gate)
    target = "/v1/features/risk/ann?at=1970-01-01T00:02:00Z&wait=300ms"
    assert node.json(target)["values"] == {"score": 7}
    assert node.json(target + "&max_age=10s")["status"] == "stale"
    redis.kill()
    assert node.json(target)["status"] == "unavailable"


def test_a_store_that_takes_no_writes_is_the_publishers_alert(gate, redis):
    publish = {"features.risk.publish.store.redis": redis.url, "features.risk.publish.store.key": "r:{user}"}
    gate.configure(publish | {"alerts.risk.max_lag": "1s", "sources.risks.max_ahead": "2h"})
    # Ahead of the clock, so that the source is never at fault.
    ahead = int(time.time()) + 3600
    gate.append("risks.jsonl", risk(ahead, 1))
    node = Node(gate, "--state", "state", "--checkpoint-every", "3s")

    def progress():
        return node.json("/v1/status")["slices"][0]

    node.until(lambda: progress()["published"] is not None, "the first write")
    first = progress()["published"]
    redis.kill()
    gate.append("risks.jsonl", risk(ahead + 1, 2))
    node.until(lambda: progress()["alert_owner"] == "publisher", "the alert")
    assert progress()["seen"] > progress()["published"] == first
    redis.start()
    node.until(lambda: len(gate.records("alerts")) == 2, "its closing")
    assert progress()["seen"] == progress()["published"]
