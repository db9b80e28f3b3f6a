"""Features whose values live in a real Redis: reading them, and publishing to them."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from driver import BINARY, DEADLINE_SECONDS, KEEP, ROOT, Gate, order, outcome, parse, risk, watermark

# Redis has until the trigger's deadline to answer a read, and never longer than this.
AMPLE_FOR_A_READ = "2s"


def reading(redis, changes=None):
    return {
        "features.risk.store.redis": redis.url,
        "features.risk.store.key": "risk:{user}",
        "features.risk.store.time": "at",
        "triggers.review.needs.risk.until": "ingested",
    } | (changes or {})


def notice(t, user="ann"):
    return {"t": t, "user": user}


@pytest.mark.parametrize("flags", [(), ("--always-hold",)], ids=["usual", "always-hold"])
def test_the_store_is_read_only_after_the_notification(gate, redis, flags):
    gate.configure(reading(redis))
    redis("HSET", "risk:ann", "at", 90, "score", 1)
    gate.start("--out", "out", *flags)
    gate.append("orders.jsonl", order("a", 100))
    gate.settle()
    assert (gate.decided(), redis.calls("hgetall")) == ([], 0)
    redis("HSET", "risk:ann", "at", 100, "score", 2.5)
    gate.append("risks.jsonl", notice(100))
    assert outcome(gate.decision("a")) == ("found", "ingested", {"score": 2.5})


def test_a_value_older_than_its_notification_is_read_again_until_it_is_there(gate, redis):
    gate.configure(reading(redis))
    redis("HSET", "risk:ann", "at", 90, "score", 1)
    gate.append("risks.jsonl", notice(100))
    gate.append("orders.jsonl", order("a", 100))
    gate.start()
    gate.until(lambda: redis.calls("hgetall") >= 3, "retries")
    assert gate.decided() == []
    redis("HSET", "risk:ann", "at", 105, "score", 3)
    decision = gate.decision("a")
    assert outcome(decision) == ("found", "ingested", {"score": 3})
    assert decision["features"]["risk"]["as_of"] == "1970-01-01T00:01:45Z"


@pytest.mark.parametrize(
    ("precision", "expected"),
    [(None, ("unavailable", "ingested", None)), ("1s", ("found", "ingested", {"score": 1}))],
)
def test_times_compare_at_the_stores_precision(gate, redis, precision, expected):
    timeout = "never" if precision else AMPLE_FOR_A_READ
    changes = {"features.risk.store.precision": precision, "triggers.review.timeout": timeout}
    gate.configure(reading(redis, changes))
    redis("HSET", "risk:ann", "at", 100, "score", 1)
    gate.append("risks.jsonl", notice(100.5))
    gate.append("orders.jsonl", order("a", 100.5))
    process = gate.start()
    assert outcome(gate.decision("a")) == expected
    assert gate.decision("a")["degraded"] == (precision is None)
    assert ("`precision`" in process.stderr) == (precision is None)


def test_json_values_missing_keys_old_values_and_damaged_ones(gate, redis):
    changes = {
        "features.risk.store.format": "json",
        "features.risk.values": ["score", "about.tier"],
        "triggers.review.needs.risk.until": "complete",
        "triggers.review.needs.risk.max_age": "20s",
        "triggers.review.timeout": AMPLE_FOR_A_READ,
        "sources.orders.follow": False,
        "sources.risks.follow": False,
    }
    gate.configure(reading(redis, changes))
    odd = 'a b"\r\nFLUSHALL'
    redis("SET", f"risk:{odd}", json.dumps({"at": 90, "score": 1, "about": {"tier": ["x"]}}, indent=2))
    redis("SET", "risk:old", json.dumps({"at": 79, "score": 2}))
    redis("SET", "risk:cut", '{"at": 90, "sco')
    redis("HSET", "risk:hash", "at", 90)
    users = {"odd": odd, "old": "old", "cut": "cut", "hash": "hash", "none": "none"}
    gate.append("orders.jsonl", *(order(name, 100, user) for name, user in users.items()))
    gate.start().finish()
    assert {d["id"]: outcome(d) for d in gate.records()} == {
        "odd": ("found", "complete", {"score": 1, "about.tier": ["x"]}),
        "old": ("stale", "complete", None),
        "cut": ("unavailable", "complete", None),
        "hash": ("unavailable", "complete", None),
        "none": ("missing", "complete", None),
    }


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, "found"),
        ({"triggers.review.needs.risk.max_age": "1h"}, "stale"),
        ({"features.risk.values": ["scroe"]}, "unavailable"),
    ],
    ids=["plain", "max_age", "misspelt"],
)
def test_a_value_is_found_only_if_it_is_what_was_asked_for(gate, redis, changes, status):
    timeless = {"features.risk.store.time": None, "triggers.review.needs.risk.until": "none"}
    gate.configure(reading(redis, timeless | changes))
    redis("HSET", "risk:ann", "score", 1)
    gate.append("orders.jsonl", order("a", 100))
    process = gate.start()
    assert outcome(gate.decision("a"))[0] == status
    assert ("none of the fields that `values` lists" in process.stderr) == (status == "unavailable")


def test_a_need_that_times_out_still_reads_what_is_there(gate, redis):
    gate.configure(reading(redis, {"triggers.review.timeout": "50ms"}))
    redis("HSET", "risk:ann", "at", 90, "score", 1)
    gate.append("orders.jsonl", order("a", 100))
    gate.start()
    assert outcome(gate.decision("a")) == ("found", "timeout", {"score": 1})


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_a_store_that_is_down_gives_unavailable_and_is_used_again_when_it_is_back(gate, redis, how):
    changes = {"triggers.review.timeout": AMPLE_FOR_A_READ, "triggers.review.needs.risk.default.score": -1}
    gate.configure(reading(redis, changes))
    gate.append("risks.jsonl", notice(100))
    gate.start()
    gate.settle()
    redis.process.send_signal(how)
    gate.append("orders.jsonl", order("a", 100))
    assert outcome(gate.decision("a")) == ("unavailable", "ingested", {"score": -1})
    redis.kill()
    redis.start()
    redis("HSET", "risk:ann", "at", 100, "score", 4)
    gate.append("orders.jsonl", order("b", 100))
    assert outcome(gate.decision("b")) == ("found", "ingested", {"score": 4})


def test_a_trigger_that_waits_for_the_store_survives_a_restart(gate, redis):
    gate.configure(reading(redis))
    gate.append("risks.jsonl", notice(100))
    gate.append("orders.jsonl", order("a", 100))
    process = gate.start(*KEEP)
    gate.until(lambda: redis.calls("hgetall"), "a read")
    process.stop()
    redis("HSET", "risk:ann", "at", 100, "score", 5)
    gate.start(*KEEP)
    assert outcome(gate.decision("a")) == ("found", "ingested", {"score": 5})


def test_credentials_are_used_and_never_shown(gate, redis):
    redis("-n", 3, "HSET", "risk:ann", "at", 100, "score", 6)
    redis("ACL", "SETUSER", "gate", "on", ">s3cr@t", "~*", "+@all")
    gate.append("risks.jsonl", notice(100))
    gate.append("orders.jsonl", order("a", 100))
    address = f"127.0.0.1:{redis.port}/3"
    gate.configure(reading(redis, {"features.risk.store.redis": f"redis://gate:wr0ng@{address}"}))
    refused = gate.start().finish(1).stderr
    assert "password" in refused and "wr0ng" not in refused
    gate.configure(reading(redis, {"features.risk.store.redis": f"redis://gate:s3cr%40t@{address}"}))
    gate.start()
    assert outcome(gate.decision("a")) == ("found", "ingested", {"score": 6})


def test_a_pure_gate_and_a_replay_read_nothing(gate, redis):
    gate.append(
        "risks.jsonl", notice(100), risk(100, 7, "bob"), {**notice(100, "cy"), "values": {"score": 8}}
    )
    gate.append("orders.jsonl", order("a", 100), order("b", 100, "bob"), order("c", 100, "cy"))
    gate.configure(reading(redis))
    summary = gate.replay("--out", "out").stderr
    assert {d["id"]: outcome(d)[2] for d in gate.records()} == {"a": {}, "b": {"score": 7}, "c": {"score": 8}}
    assert {d["id"]: outcome(d)[0] for d in gate.records()} == {"a": "partial", "b": "found", "c": "found"}
    assert "2 took values from notifications, 1 only gated" in summary
    gate.configure(reading(redis, {"features.risk.values": []}))
    gate.path("decisions").unlink()
    gate.start()
    assert outcome(gate.decision("b")) == ("found", "ingested", {})
    assert redis.calls("hgetall") == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"features.risk.store.key": "risk:{usr}"}, "did you mean `user`"),
        ({"features.risk.store.key": "risk"}, "leaves out `user`"),
        ({"features.risk.store.redis": "redis://:hunter2@127.0.0.1:port"}, "not the address"),
        ({"features.risk.values": None, "features.risk.aggregates.n": "count()"}, "`aggregates`"),
    ],
)
def test_a_wrong_store_is_refused_with_its_place(gate, redis, changes, words):
    gate.configure(reading(redis, changes))
    message = gate.spawn("check", "pipeline.toml").finish(2).stderr
    assert re.search(r"pipeline.toml:\d+:\d+", message) and words in message and "hunter2" not in message


def publishing(redis, changes=None):
    return {
        "features.risk.publish.store.redis": redis.url,
        "features.risk.publish.path": "notes.jsonl",
        "sources.risks.revision": "rev",
        "sources.risks.changelog": "upsert",
        "sources.risks.primary_key": "user",
    } | (changes or {})


def notifications(gate):
    path = gate.folder / "notes.jsonl"
    return [note for note in parse(path.read_bytes() if path.exists() else b"") if "key" in note]


@pytest.mark.parametrize("layout", ["hash", "json"])
def test_an_old_event_never_overwrites_a_newer_value_and_a_correction_does(gate, redis, layout):
    def stored():
        if layout == "hash":
            return redis("HGET", "risk:ann", "score")
        return str(json.loads(redis("GET", "risk:ann")).get("score", ""))

    def publish(*records):
        """Each run starts with no state, so only the guard in Redis knows what came before."""
        (gate.folder / "risks.jsonl").unlink()
        gate.append("risks.jsonl", *records)
        gate.replay("--write-live")
        return stored()

    gate.configure(publishing(redis, {"features.risk.publish.store.format": layout}))
    big = 2**60
    assert publish(risk(100, 1) | {"rev": big}) == "1"
    assert publish(risk(90, 2) | {"rev": big + 9}) == "1"
    assert publish(risk(100, 3) | {"rev": big + 1}) == "3"
    assert publish(risk(100, 4) | {"rev": big}) == "3"
    assert publish(risk(110, 0) | {"rev": 1, "op": "-D"}) == ""
    assert publish(risk(105, 5) | {"rev": 1}) == ""
    assert publish(risk(120, 6) | {"rev": 1}) == "6"


def test_two_features_cannot_be_published_under_the_same_keys(gate, redis):
    other = {"source": "risks", "key": "user", "publish.store.redis": redis.url}
    other["publish.store.key"] = "risk:{user}"
    gate.configure(publishing(redis, {f"features.other.{name}": value for name, value in other.items()}))
    assert "published under the same Redis keys" in gate.spawn("check", "pipeline.toml").finish(2).stderr


@pytest.mark.parametrize("layout", ["hash", "json"])
def test_entities_whose_redis_keys_coincide_do_not_get_each_others_value(gate, redis, layout):
    store = {"redis": redis.url, "format": layout}
    key = {"features.risk.key": ["user", "card"]}
    gate.configure(key | {f"features.risk.publish.store.{name}": value for name, value in store.items()})
    gate.append("risks.jsonl", risk(90, 1, "a:b") | {"card": "c"})
    gate.replay("--write-live")
    assert redis("KEYS", "*") == "risk:a:b:c"

    store = {f"features.risk.store.{name}": value for name, value in store.items()}
    gate.configure(key | store | {"features.risk.values": None, "triggers.review.needs.risk.until": "none"})
    gate.append(
        "orders.jsonl", order("own", 100, "a:b") | {"card": "c"}, order("other", 100, "a") | {"card": "b:c"}
    )
    process = gate.start()
    assert outcome(gate.decision("own")) == ("found", "none", {"score": 1})
    assert outcome(gate.decision("other")) == ("unavailable", "none", None)
    assert 'its value is that of ["a:b","c"]' in process.stderr


def test_a_replay_writes_to_no_store_unless_told_to(gate, redis):
    gate.configure(publishing(redis))
    gate.append("risks.jsonl", risk(100, 1) | {"rev": 1})
    assert "--write-live" in gate.replay().stderr
    gate.replay("--out", "out")
    assert [record["values"] for record in gate.records("feature-risk")] == [{"score": 1}]
    assert (redis("DBSIZE"), notifications(gate)) == ("0", [])


def test_a_notification_follows_the_acknowledged_write(gate, redis):
    gate.configure(publishing(redis))
    process = gate.start("--threads", "2")
    gate.until(lambda: (gate.folder / "notes.jsonl").exists(), "the start")
    redis.kill()
    gate.append("risks.jsonl", risk(100, "42") | {"rev": 1}, watermark(101))
    gate.until(lambda: "waits to be published" in process.stderr, "a failed write")
    assert (gate.folder / "notes.jsonl").read_bytes() == b""
    redis.start()
    (note,) = gate.until(lambda: notifications(gate), "the notification")
    assert (note["user"], note["time"], note["values"]) == ("ann", "1970-01-01T00:01:40Z", {"score": "42"})
    assert redis("HGET", "risk:ann", "score") == '"42"'
    gate.until(
        lambda: b'{"$watermark":"1970-01-01T00:01:41Z"}' in (gate.folder / "notes.jsonl").read_bytes(), "W"
    )


def test_a_late_row_changes_a_published_aggregate_without_moving_its_time(gate, redis):
    counting = {"features.risk.values": None, "features.risk.aggregates.total": "sum(score)"}
    gate.configure(publishing(redis, counting | {"sources.risks.primary_key": "n"}))
    gate.start("--threads", "2")
    for n, (t, total) in enumerate([(100, "1"), (200, "2"), (50, "3")]):
        gate.append("risks.jsonl", risk(t, 1) | {"rev": 1, "n": n})
        gate.until(lambda total=total: redis("HGET", "risk:ann", "total") == total, f"a total of {total}")
    assert redis("HGET", "risk:ann", "$time") == "1970-01-01T00:03:20Z"


def test_two_jobs_meet_at_the_shared_redis_with_notifications_in_a_topic(gate, broker):
    store = {"redis": "redis://127.0.0.1:16379", "key": broker.name("risk") + ":{user}"}
    brokers = {"kafka.bootstrap.servers": broker.settings()["kafka.bootstrap.servers"]}
    broker.create("notes", 2)
    with Gate(gate.folder / "writer") as writer:
        settings = {f"features.risk.publish.store.{name}": value for name, value in store.items()}
        writer.configure(brokers | settings | {"features.risk.publish.kafka": broker.name("notes")})
        writer.start("--checkpoint-every", "50ms")

        settings = {f"features.risk.store.{name}": value for name, value in store.items()}
        notes = {"path": None, "kafka": broker.name("notes"), "time": "time", "out_of_order": None}
        gate.configure(brokers | settings | {f"sources.risks.{name}": value for name, value in notes.items()})
        gate.start()
        gate.append("orders.jsonl", order("a", 100))
        gate.settle()
        writer.append("risks.jsonl", risk(90, 1), risk(95, 2), watermark(101))
        assert outcome(gate.decision("a")) == ("found", "complete", {"score": 2})


def test_the_example_shows_stale_look_ups_and_no_stale_gated_read(redis):
    command = [sys.executable, ROOT / "examples/two-jobs/race.py", "--redis", redis.url, "--listings", "500"]
    environment = os.environ | {"TIDEGATE": str(BINARY)}
    printed = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=2 * DEADLINE_SECONDS
    )
    stale = {name: (int(a), int(b)) for name, a, b in re.findall(r"(\w+): (\d+) of (\d+)", printed.stdout)}
    assert stale["plain_look_up"][0] > 0, printed.stderr
    assert stale["gate"][0] == 0 and stale["gate"][1] > 0
