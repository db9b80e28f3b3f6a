"""Stores behind TLS and ACLs, behind Sentinels, and in a Redis Cluster."""

import contextlib
import json
import os
import re
import signal
import struct

import pytest
from certificates import Authority
from driver import eventually, order, outcome, risk, watermark
from hosted_redis import HOST, PASSWORD, RIGHTS, Hosting, RedisCluster, await_replication
from test_stores import AMPLE_FOR_A_READ, notice

WATCHER = {"sentinel.master": "risks", "sentinel.user": "watcher", "sentinel.password": f"{PASSWORD}-too"}
ENDING = {"sources.orders.follow": False, "sources.risks.follow": False}
USERS = [f"u{number}" for number in range(30)]


@pytest.fixture
def plain(gate):
    with contextlib.ExitStack() as stack:
        yield Hosting(gate.folder, stack, tls=False)


@pytest.fixture
def secure(gate):
    with contextlib.ExitStack() as stack:
        yield Hosting(gate.folder, stack, tls=True)


def under(prefix, settings):
    return {f"{prefix}.{name}": value for name, value in settings.items()}


def reading(store):
    until = {"triggers.review.needs.risk.until": "ingested"}
    return under("features.risk.store", {"key": "risk:{user}", "time": "at"} | store) | until


def round_trip(store, **writing):
    """The feature `risk` is published to the store, and the trigger reads it from there."""
    store = {"key": "risk:{user}"} | store
    return (
        under("features.risk.publish.store", store | writing)
        | under("features.stored", {"source": "risks", "key": "user"} | under("store", store))
        | {"triggers.review.needs.risk.feature": "stored"}
    )


def notified(gate, t):
    return [note for note in gate.records("feature-risk") if note.get("values") == {"score": t}]


def publish_and_read(gate, t, users=USERS):
    """Every user gets the score `t` at that time, and a decision that has it from the store."""
    gate.append("risks.jsonl", *(risk(t, t, user) for user in users), watermark(t + 1))
    gate.append("orders.jsonl", *(order(f"{user}@{t}", t, user) for user in users))
    for user in users:
        assert outcome(gate.decision(f"{user}@{t}")) == ("found", "complete", {"score": t})
    gate.until(lambda: len(notified(gate, t)) == len(users), "the notifications")


def publish_anew(gate, user):
    """At a time after all earlier ones."""
    publish_and_read(gate, 1000 + 2 * len(gate.records()), [user])


def refusal(gate, store):
    gate.configure(round_trip(store) | ENDING)
    gate.append("risks.jsonl", risk(100, 1))
    log = gate.start().finish(1).stderr
    assert PASSWORD not in log
    return log


@pytest.mark.parametrize("version", ["TLSv1.2", "TLSv1.3"])
def test_a_feature_goes_to_and_comes_from_a_store_with_tls_and_an_acl_user(gate, secure, version):
    server = secure.server(f"tls-protocols {version}")
    gate.configure(round_trip(secure.login | {"redis": server.url}))
    process = gate.start()
    publish_and_read(gate, 100)
    assert server("CLIENT", "KILL", "USER", "gate") == "2"
    gate.append("risks.jsonl", risk(150, "x" * 300_000, "large"))
    publish_and_read(gate, 200)
    gate.append("orders.jsonl", order("large", 200, "large"))
    assert outcome(gate.decision("large"))[2] == {"score": "x" * 300_000}
    assert not re.search("unavailable|waits to be published", process.stop().stderr)


@pytest.mark.parametrize("version", ["TLSv1.2", "TLSv1.3"])
def test_what_a_tls_server_or_its_client_refuses_stops_the_start(gate, secure, version):
    server = secure.server(f"tls-protocols {version}")
    Authority(gate.folder, "other").issue("stranger")
    for changes, words in (
        ({"ca": None}, "its certificate is not accepted"),
        ({"ca": "other.pem"}, "signed by the store's `ca`"),
        ({"redis": server.url.replace(HOST, "localhost")}, "hostname mismatch"),
        ({"server_name": "127.0.0.2"}, "IP address mismatch"),
        ({"client_cert": None, "client_key": None}, "Check the store's `client_cert`"),
        ({"client_cert": "stranger.pem", "client_key": "stranger.key"}, "Check the store's `client_cert`"),
        ({"password": f"{PASSWORD}-old"}, "WRONGPASS"),
    ):
        assert words in refusal(gate, secure.login | {"redis": server.url} | changes)
    assert server("DBSIZE") == "0"
    assert "+@scripting" in refusal(gate, secure.login | {"redis": server.url, "key": "other:{user}"})


def test_a_certificate_for_a_name_is_accepted_only_under_that_name(gate, secure):
    server = secure.server("tls-auth-clients no", hosts="DNS:localhost,DNS:*.cache.test")
    store = secure.login | {"redis": server.url, "client_cert": None, "client_key": None}
    assert "`server_name`" in refusal(gate, store)
    for changes, environment in (
        ({"redis": server.url.replace(HOST, "localhost")}, {}),
        ({"server_name": "risks.cache.test"}, {}),
        ({"server_name": "localhost", "ca": None}, {"SSL_CERT_FILE": str(secure.authority.pem)}),
    ):
        server("FLUSHALL")
        gate.configure(round_trip(store | changes))
        gate.replay("--write-live", env=os.environ | environment)
        assert server("HGET", "risk:ann", "score") == "1"


def test_renewed_certificates_are_used_for_the_next_connection(gate, secure):
    server = secure.server()
    gate.configure(round_trip(secure.login | {"redis": server.url}))
    process = gate.start()
    publish_and_read(gate, 100)
    (gate.folder / "client.key").write_text("half written")
    server("CLIENT", "KILL", "USER", "gate")
    publish_and_read(gate, 200)
    assert "The earlier certificates stay in use" in process.stderr

    renewed = Authority(gate.folder)
    renewed.issue("client")
    pem, key = renewed.issue("renewed")
    assert server("CONFIG", "SET", "tls-cert-file", pem, "tls-key-file", key) == "OK"
    server("CLIENT", "KILL", "USER", "gate")
    publish_and_read(gate, 300)


def test_the_wrong_scheme_is_named(gate, secure):
    server = secure.server()
    for url, words in (
        (f"redis://{HOST}:{server.public_port}", "write rediss://"),
        (f"rediss://{HOST}:{server.port}", "if this port has no TLS"),
    ):
        gate.configure(reading({"redis": url}))
        process = gate.start()
        process.until(lambda process=process, words=words: words in process.stderr, "the advice")
        process.popen.kill()
        process.popen.wait()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"ca": "absent.pem"}, "absent.pem, cannot be used: No such file"),
        ({"ca": "client.key"}, "must be a PEM file of certificates"),
        ({"client_key": "ca.key"}, "must be the key of `client_cert`"),
        ({"client_key": None}, "has no `client_key`"),
        ({"redis": f"redis://{HOST}"}, "`ca` is only for TLS"),
        ({"redis": []}, "`redis` is empty"),
        (
            {"redis": [f"rediss://{HOST}:1", f"rediss://{HOST}:2"]},
            "only for Sentinels or for a Redis Cluster",
        ),
        ({"redis": [f"rediss://{HOST}:1", f"redis://{HOST}:2"], "cluster": True}, "differs from the first"),
        ({"redis": f"rediss://:{PASSWORD}@{HOST}:1,{HOST}:2"}, "not the address"),
        ({"redis": f"rediss://{HOST}:1/2", "cluster": True}, "only database 0"),
        ({"cluster": True} | WATCHER, "has no Sentinels"),
        ({"sentinel.password": PASSWORD}, "has no `master`"),
        ({"replicas": 1}, "unknown setting `replicas`"),
    ],
)
def test_check_refuses_what_a_start_would(gate, secure, changes, words):
    gate.configure(reading(secure.login | {"redis": secure.dead_url()} | changes))
    for process in (gate.spawn("check", "pipeline.toml"), gate.start()):
        log = process.finish(2).stderr
        assert words in log and PASSWORD not in log


def test_reads_and_writes_follow_a_sentinels_failover_from_a_killed_master(gate, secure):
    master = secure.server()
    replica = secure.replica(master)
    sentinel = secure.sentinel(master)
    store = secure.login | WATCHER | {"redis": [secure.dead_url(), sentinel.url]}
    gate.configure(round_trip(store))
    process = gate.start("--out", "out", "--state", "state")
    publish_and_read(gate, 100)
    await_replication(master, replica)
    master.kill()
    gate.append("risks.jsonl", risk(150, 150))
    gate.until(lambda: "waits to be published" in process.stderr, "the outage")
    assert notified(gate, 150) == []
    sentinel("SENTINEL", "SET", "risks", "down-after-milliseconds", 1000)
    publish_and_read(gate, 200)
    assert (replica("HGET", "risk:ann", "score"), len(notified(gate, 150))) == ("150", 1)
    assert f"is now at {HOST}:{replica.public_port}" in process.stderr

    sentinel.kill()
    replica("CLIENT", "KILL", "USER", "gate")
    gate.until(lambda: publish_anew(gate, "ann") or "no Sentinel names" in process.stderr, "the warning")
    assert PASSWORD not in process.stop().stderr
    state = b"".join(file.read_bytes() for file in gate.folder.glob("state/**/*") if file.is_file())
    assert state and PASSWORD.encode() not in state


def test_a_master_that_was_replaced_alive_is_left_and_with_replicas_no_notified_write_is_lost(gate, plain):
    rights = f"{RIGHTS} +wait"
    old = plain.server(rights=rights)
    new = plain.replica(old, rights=rights)
    sentinel = plain.sentinel(old)
    gate.configure(round_trip(plain.login | WATCHER | {"redis": sentinel.url}, replicas=1))
    process = gate.start()
    publish_and_read(gate, 100)

    # The old master goes on as if nothing had happened, as it does when it is cut off from the others.
    new("REPLICAOF", "NO", "ONE")
    sentinel("SENTINEL", "REMOVE", "risks")
    gate.append("risks.jsonl", risk(150, 150))
    gate.until(lambda: "`replicas` is 1, but WAIT gave 0" in process.stderr, "the lack of replicas")
    assert (old("HGET", "risk:ann", "score"), notified(gate, 150)) == ("150", [])
    plain.replica(new)
    sentinel("SENTINEL", "MONITOR", "risks", HOST, new.port, 1)
    publish_and_read(gate, 200)
    assert (new("HGET", "risk:ann", "score"), len(notified(gate, 150))) == ("150", 1)
    assert old.info("role") == "master"


def test_a_replica_that_a_sentinel_still_names_is_not_read(gate, plain):
    demoted = plain.server()
    sentinel = plain.sentinel(demoted)
    demoted("HSET", "risk:ann", "at", 100, "score", 1)
    demoted("REPLICAOF", HOST, plain.port())
    timeout = {"triggers.review.timeout": "300ms"}
    gate.configure(reading(plain.login | WATCHER | {"redis": sentinel.url}) | timeout)
    gate.append("risks.jsonl", notice(100))
    gate.append("orders.jsonl", order("a", 100))
    process = gate.start()
    assert outcome(gate.decision("a"))[0] == "unavailable"
    assert "is not the master" in process.stderr


def test_what_a_sentinel_refuses_stops_the_start(gate, plain):
    master = plain.server()
    sentinel = plain.sentinel(master)
    store = plain.login | WATCHER | {"redis": [sentinel.url, plain.dead_url()]}
    assert "knows no master `rsks`" in refusal(gate, store | {"sentinel.master": "rsks"})
    assert "in the store's `sentinel`" in refusal(gate, store | {"sentinel.password": PASSWORD})
    mistaken = {"redis": master.url, "sentinel.user": None, "sentinel.password": None}
    assert "lists the Sentinels, not the master" in refusal(gate, store | mistaken)


def test_each_key_goes_to_its_slots_master_also_after_a_failover(gate, secure):
    cluster = RedisCluster(secure)
    doomed = cluster.masters[0]
    replica = cluster.add_replica(doomed)
    gate.configure(round_trip(secure.login | {"redis": [secure.dead_url(), doomed.url], "cluster": True}))
    process = gate.start()
    odd = ["{tag}a", "b{tag}", "{}{empty}", "{{twice}}", "}{open", "é\r\n"]
    publish_and_read(gate, 100, USERS + odd)
    assert all(master("DBSIZE") != "0" for master in cluster.masters)
    assert [node.errors("MOVED") for node in cluster.nodes] == [0] * 4

    await_replication(doomed, replica)
    doomed.kill()
    gate.append("risks.jsonl", *(risk(150, 150, user) for user in USERS))
    gate.until(lambda: f"cannot reach Redis at {HOST}:{doomed.public_port}" in process.stderr, "the outage")
    for node in cluster.nodes[1:]:
        node("CONFIG", "SET", "cluster-node-timeout", 1500)
    publish_and_read(gate, 200, USERS + odd)
    assert len(notified(gate, 150)) == len(USERS)
    assert PASSWORD not in process.stop().stderr


@pytest.mark.parametrize("layout", ["hash", "json"])
def test_a_slot_is_read_and_written_while_it_migrates_to_a_new_node(gate, plain, layout):
    cluster = RedisCluster(plain)
    stays, moves, new = (f"{{one-slot}}{name}" for name in ("stays", "moves", "new"))
    source, slot = cluster.first_master_of(stays), cluster.slot(stays)
    target = cluster.add_node()
    store = plain.login | {"redis": source.url, "cluster": True, "format": layout}
    gate.configure(round_trip(store))
    process = gate.start()
    publish_and_read(gate, 100, [stays, moves])

    def migrate(user):
        assert source("MIGRATE", HOST, target.port, f"risk:{user}", 0, 60_000) == "OK"

    assert target("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id) == "OK"
    assert source("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id) == "OK"
    migrate(moves)
    publish_and_read(gate, 200, [stays, moves, new])
    assert (source("DBSIZE"), target("DBSIZE"), target.errors("MOVED")) == ("1", "2", 0)
    assert source.errors("ASK") > 0

    migrate(stays)
    for node in (target, *cluster.masters):
        assert node("CLUSTER", "SETSLOT", slot, "NODE", target.id) == "OK"
    publish_and_read(gate, 300, [stays, moves, new])
    assert source.errors("MOVED") > 0

    def goes_straight_there():
        before = source.errors("MOVED")
        publish_anew(gate, stays)
        return source.errors("MOVED") == before

    eventually(goes_straight_there, "the new slots")
    assert not re.search("unavailable|waits to be published", process.stop().stderr)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_only_the_keys_of_a_master_that_is_down_are_unavailable(gate, plain, how):
    cluster = RedisCluster(plain)
    for user in USERS:
        cluster("HSET", f"risk:{user}", "at", 100, "score", 1)
    down = cluster.masters[0]
    lost = {user for user in USERS if cluster.first_master_of(f"risk:{user}") is down}
    timeout = {"triggers.review.timeout": AMPLE_FOR_A_READ}
    gate.configure(reading(plain.login | {"redis": down.url, "cluster": True}) | timeout)
    gate.append("risks.jsonl", *(notice(100, user) for user in USERS))
    process = gate.start()
    gate.settle()
    down.process.send_signal(how)
    gate.append("orders.jsonl", *(order(user, 100, user) for user in USERS))
    statuses = {user: outcome(gate.decision(user))[0] for user in USERS}
    assert lost and statuses == {user: "unavailable" if user in lost else "found" for user in USERS}
    assert f"cannot reach Redis at {HOST}:{down.port}" in process.stop().stderr


def test_a_cluster_needs_its_setting_and_its_rights_and_every_master_is_looked_at(gate, plain):
    cluster = RedisCluster(plain, rights=f"{RIGHTS} ~* +info")
    holder = cluster.first_master_of("risk:ann")
    store = plain.login | {"redis": next(node for node in cluster.masters if node is not holder).url}
    assert "Give the store `cluster = true`" in refusal(gate, store)
    store["cluster"] = True
    assert "Add `+cluster|slots +asking`" in refusal(gate, store)
    for node in cluster.nodes:
        node("ACL", "SETUSER", "gate", "+cluster|slots")
    lone = plain.server(rights="+@all")
    assert "remove the store's `cluster`" in refusal(gate, store | {"redis": lone.url})

    cluster.masters[-1]("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", "100mb")
    gate.configure(round_trip(store))
    assert "`noeviction`" in gate.replay("--write-live").stderr
    assert holder("HGET", "risk:ann", "score") == "1"

    # This is Feast's key for an entity of the project `shop`, and only a scan of the last master finds it.
    keys = (struct.pack("<3I4s2I", 1, 2, 4, b"user", 2, len(u)) + u.encode() + b"shop" for u in USERS)
    for key in keys:
        quoted = '"' + "".join(f"\\x{byte:02x}" for byte in key) + '"'
        cluster.masters[-1]("--quoted-input", "HSET", quoted, "_ts:risks", "0")
    feast = {"format": "feast", "project": "shpo", "view": "risks", "entities.user": "string"}
    gate.configure(reading(store | feast | {"key": None, "time": None}) | ENDING)
    gate.append("orders.jsonl", order("a", 10, "bob"))
    assert "`project`" in gate.start("--out", "feast").finish().stderr
    assert outcome(json.loads((gate.folder / "feast/decisions.jsonl").read_text()))[0] == "unavailable"
