"""What a real Redis does with permissions, memory, failovers, idle clients and locales."""

import json
import socket
import subprocess

import pytest
from driver import eventually, order, outcome, reserved_port, risk
from test_stores import notice, notifications, publishing, reading

LAYOUTS = pytest.mark.parametrize("layout", ["hash", "json"])


def row(t, score, user="ann", rev=1):
    return risk(t, score, user) | {"rev": rev}


def score(redis, layout="hash", user="ann"):
    if layout == "hash":
        return json.loads(redis("HGET", f"risk:{user}", "score") or "null")
    return json.loads(redis("GET", f"risk:{user}") or "{}").get("score")


def in_layout(redis, layout):
    return publishing(redis, {"features.risk.publish.store.format": layout})


def publish(gate, *rows, flags=(), status=0):
    """A replay with no state, so that only the guard in Redis knows what came before."""
    (gate.folder / "risks.jsonl").unlink()
    gate.append("risks.jsonl", *rows)
    return gate.replay("--write-live", *flags, status=status)


@pytest.mark.parametrize("use", ["store", "publish.store"])
def test_a_refused_select_stops_the_start_and_database_0_is_left_alone(gate, redis, use):
    redis("ACL", "SETUSER", "gate", "on", ">pw", "~*", "+@read", "+@write", "+@scripting")
    redis("HSET", "risk:ann", "at", 100, "score", -1)
    redis("-n", 3, "HSET", "risk:ann", "at", 100, "score", 3)
    address = {f"features.risk.{use}.redis": f"redis://gate:pw@127.0.0.1:{redis.port}/3"}
    ending = {"sources.orders.follow": False, "sources.risks.follow": False}
    gate.configure((reading if use == "store" else publishing)(redis, address | ending))
    gate.append("risks.jsonl", row(100, 3))
    gate.append("orders.jsonl", order("a", 100))
    assert "Add `+select`" in gate.start().finish(1).stderr
    assert (gate.records(), score(redis)) == ([], -1)

    redis("ACL", "SETUSER", "gate", "+select")
    gate.start().finish()
    assert (outcome(gate.decision("a"))[2], score(redis)) == ({"score": 3}, -1)


def test_a_select_that_is_refused_after_a_reconnection_reads_nothing_else(gate, redis):
    redis("HSET", "risk:ann", "at", 100, "score", -1)
    changes = {"features.risk.store.redis": f"{redis.url}/3", "triggers.review.timeout": "300ms"}
    gate.configure(reading(redis, changes))
    gate.append("risks.jsonl", notice(100))
    process = gate.start()
    gate.settle()
    redis("ACL", "SETUSER", "default", "-select")
    redis("CLIENT", "KILL", "TYPE", "normal")
    gate.append("orders.jsonl", order("a", 100))
    assert outcome(gate.decision("a"))[0] == "unavailable"
    assert "refused to SELECT database 3" in process.stderr


@LAYOUTS
def test_writes_wait_at_maxmemory_and_go_on_when_there_is_room(gate, redis, layout):
    limit = int(redis.info("used_memory")) + 1_000_000
    redis("CONFIG", "SET", "maxmemory", limit)
    gate.configure(in_layout(redis, layout))
    gate.append("risks.jsonl", *(row(100, "x" * 10_000, f"u{n}") for n in range(500)))
    process = gate.start("--threads", "2")
    gate.until(lambda: "OOM" in process.stderr or redis("DBSIZE") == "500", "the limit")
    assert int(redis("DBSIZE")) < 200
    assert len(notifications(gate)) <= int(redis("DBSIZE"))
    redis("CONFIG", "SET", "maxmemory", 0)
    gate.until(lambda: len(notifications(gate)) == 500, "the notifications")
    assert redis("DBSIZE") == "500"


def evict_everything(redis):
    redis("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 1)
    eventually(lambda: redis("DBSIZE") == "0", "the eviction")
    redis("CONFIG", "SET", "maxmemory", "100mb")


@LAYOUTS
@pytest.mark.parametrize("newest", [{}, {"op": "-D"}], ids=["value", "delete"])
def test_an_older_event_does_not_take_the_place_of_an_evicted_one(gate, redis, layout, newest):
    gate.configure(in_layout(redis, layout))
    gate.append("risks.jsonl", row(200, 2) | newest)
    gate.start("--threads", "2")
    gate.until(lambda: notifications(gate), "the first write")
    evict_everything(redis)
    gate.append("risks.jsonl", row(100, 1))
    gate.until(lambda: len(notifications(gate)) > 1, "the older event")
    assert score(redis, layout) == (None if newest else 2)


def test_a_backfill_into_a_redis_that_has_evicted_keys_is_refused(gate, redis):
    gate.configure(publishing(redis))
    publish(gate, row(200, 2))
    evict_everything(redis)
    assert "--overwrite" in publish(gate, row(100, 1), status=1).stderr
    assert (redis("DBSIZE"), len(notifications(gate))) == ("0", 1)
    assert "`noeviction`" in publish(gate, row(300, 3), flags=["--overwrite"]).stderr
    assert score(redis) == 3


class Trouble:
    """Puts a server into a state in which it answers with this error, and out of it again."""

    def __init__(self, redis, error, absent_port):
        self.redis, self.error, self.absent_port = redis, error, absent_port

    def begin(self):
        redis = self.redis
        if self.error in ("READONLY", "MASTERDOWN"):
            redis("CONFIG", "SET", "replica-serve-stale-data", "yes" if self.error == "READONLY" else "no")
            redis("REPLICAOF", "127.0.0.1", self.absent_port)
        elif self.error == "OOM":
            redis("CONFIG", "SET", "maxmemory", 1)
        elif self.error == "NOREPLICAS":
            redis("CONFIG", "SET", "min-replicas-to-write", 1)
        elif self.error == "MISCONF":
            (redis.folder / "dump.rdb").mkdir()
            redis("CONFIG", "SET", "save", "3600 1")
            redis("BGSAVE")
        elif self.error == "BUSY":
            redis("CONFIG", "SET", "busy-reply-threshold", 1)
            self.client = socket.create_connection(("127.0.0.1", redis.port))
            self.client.sendall(b'EVAL "while true do end" 0\r\n')
        elif self.error == "LOADING":
            redis("EVAL", "for n = 1, 2000 do redis.call('SET', n, redis.sha1hex(n)) end", 0)
            redis("SAVE")
            redis.kill()
            slowly = ("--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024")
            redis.start(*slowly)
        eventually(lambda: self.error in redis("SET", "probe", 1) + redis("GET", "probe"), self.error)

    def end(self):
        if self.error == "BUSY":
            self.redis("SCRIPT", "KILL")
            self.client.close()
        elif self.error == "LOADING":
            self.redis("CONFIG", "SET", "key-load-delay", 0)
        else:
            self.redis("REPLICAOF", "NO", "ONE")
            self.redis("CONFIG", "SET", "maxmemory", 0, "min-replicas-to-write", 0, "save", "")


@pytest.fixture(params=["READONLY", "OOM", "MASTERDOWN", "MISCONF", "NOREPLICAS", "BUSY", "LOADING"])
def trouble(request, redis):
    with reserved_port() as absent_port:
        yield Trouble(redis, request.param, absent_port)


def test_a_writer_and_a_reader_start_in_a_passing_state_and_outlast_it(gate, redis, trouble):
    reader = {"source": "risks", "key": "user", "store.redis": redis.url, "store.key": "risk:{user}"}
    settings = {f"features.stored.{name}": value for name, value in reader.items()}
    gate.configure(publishing(redis, settings | {"triggers.review.needs.risk.feature": "stored"}))
    gate.append("risks.jsonl", row(100, 1), {"$watermark": 101})
    gate.append("orders.jsonl", order("a", 100))
    trouble.begin()
    process = gate.start()
    waits = f"waits to be published: Redis at 127.0.0.1:{redis.port}"
    gate.until(
        lambda: any(waits in line and trouble.error in line for line in process.stderr.split("\n")), "a log"
    )
    assert gate.records("feature-risk") == []
    trouble.end()
    assert outcome(gate.decision("a")) == ("found", "complete", {"score": 1})
    gate.until(lambda: gate.records("feature-risk"), "the notification")
    assert "password" not in process.stop().stderr


def test_a_connection_that_redis_closed_while_idle_costs_no_answer(gate, redis):
    gate.configure(reading(redis, {"triggers.review.timeout": "10ms"}))
    redis("HSET", "risk:ann", "at", 90, "score", 1)
    process = gate.start()
    gate.settle()
    redis("CONFIG", "SET", "timeout", 1)
    gate.until(lambda: redis.info("connected_clients") == "1", "the idle connection's end")
    # A need that has timed out gets only one read.
    gate.append("orders.jsonl", order("a", 100))
    assert outcome(gate.decision("a")) == ("found", "timeout", {"score": 1})
    assert "unavailable" not in process.stderr


def backwards_locale(folder):
    """The environment for a locale that sorts ASCII backwards. Danish, for one, puts `aa` last."""
    names = [f"<U{code:04X}>" for code in range(128)]
    characters = "".join(f"{name} \\x{code:02x}\n" for code, name in enumerate(names))
    (folder / "charmap").write_text(f"<code_set_name> ASCII\nCHARMAP\n{characters}END CHARMAP\n")
    order = "\n".join(reversed(names))
    (folder / "source").write_text(f"LC_COLLATE\norder_start forward\n{order}\norder_end\nEND LC_COLLATE\n")
    # It complains of the categories that are left out.
    subprocess.run(
        ["localedef", "-c", "-f", "./charmap", "-i", "./source", "./back"], cwd=folder, capture_output=True
    )
    return {"LOCPATH": str(folder), "LC_ALL": "", "LC_COLLATE": "back"}


@LAYOUTS
def test_the_guard_does_not_depend_on_the_servers_locale(gate, redis, layout):
    redis.kill()
    redis.start(environment=backwards_locale(gate.folder))
    assert redis("EVAL", "return '1' > '2'", 0) == "1"
    gate.configure(in_layout(redis, layout))
    for t, stored in ((200, 200), (100, 200), (300, 300)):
        publish(gate, row(t, t))
        assert score(redis, layout) == stored


@LAYOUTS
def test_what_the_first_release_stored_is_read_and_guarded(gate, redis, layout):
    version, time = "8000002e90edd000bff00000000000008000", "1970-01-01T00:03:20Z"
    if layout == "hash":
        written = ("HSET", "risk:ann", "$version", version, "$time", time, "score", 2)
    else:
        written = ("SET", "risk:ann", f'{{"$version":"{version}","$time":"{time}","score":2}}')
    read = ("HGETALL" if layout == "hash" else "GET", "risk:ann")
    redis(*written)
    before = redis(*read)
    gate.configure(in_layout(redis, layout))
    publish(gate, row(199, 1, rev=9))
    publish(gate, row(200, 1, rev=0))
    assert redis(*read) == before
    redis("FLUSHALL")
    publish(gate, row(200, 2))
    assert redis(*read) == before

    gate.configure(reading(redis, {"features.risk.store.format": layout, "features.risk.store.time": None}))
    gate.append("orders.jsonl", order("a", 200))
    gate.start()
    assert outcome(gate.decision("a")) == ("found", "ingested", {"score": 2})
