"""Logging in to a Kafka 4 broker in each way, and outliving one broker of three."""

import contextlib
import json
import os
import signal
import time
from collections import Counter
from types import SimpleNamespace

import pytest
from broker import Broker
from certificates import Authority
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from driver import DEADLINE_SECONDS, complete, order, outcome, parse, risk, watermark
from joserfc import jwk, jwt
from kafka_4 import Kafka4
from token_endpoint import CLIENT_ID, TokenEndpoint

SECRET = "hunter2"
KEPT = ("--state", "state", "--checkpoint-every", "50ms")
SECURITY = "org.apache.kafka.common.security"
SCRAM_MECHANISMS = {
    "SCRAM-SHA-256": ScramMechanism.SCRAM_SHA_256,
    "SCRAM-SHA-512": ScramMechanism.SCRAM_SHA_512,
}


def broker_security(folder, authority, signing_key):
    pem, key = authority.issue("broker")
    (folder / "keystore.pem").write_text(key.read_text() + pem.read_text())
    (folder / "jwks.json").write_text(json.dumps({"keys": [signing_key.as_dict(private=False)]}))
    validator = f"{SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler"
    oauth = "listener.name.sasl.oauthbearer"
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.pem,
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join([*SCRAM_MECHANISMS, "OAUTHBEARER"]),
        f"{oauth}.sasl.jaas.config": f"{SECURITY}.oauthbearer.OAuthBearerLoginModule required;",
        f"{oauth}.sasl.server.callback.handler.class": validator,
        # The broker then ends each session when its token expires.
        f"{oauth}.connections.max.reauth.ms": 3_600_000,
        "sasl.oauthbearer.jwks.endpoint.url": f"file:{folder}/jwks.json",
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.expected.issuer": "tests",
        "sasl.oauthbearer.clock.skew.seconds": 0,
    } | {
        f"listener.name.sasl.{name.lower()}.sasl.jaas.config": f"{SECURITY}.scram.ScramLoginModule required;"
        for name in SCRAM_MECHANISMS
    }


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """One broker with a listener for each way in, and the settings for those ways."""
    folder = tmp_path_factory.mktemp("kafka-4")
    authority = Authority(folder)
    signing_key = jwk.RSAKey.generate_key(2048, {"kid": "tests"})

    def make_token(expiry):
        claims = {
            "sub": CLIENT_ID,
            "aud": "kafka",
            "iss": "tests",
            "iat": int(time.time()),
            "exp": int(expiry),
        }
        return jwt.encode({"alg": "RS256", "kid": "tests"}, claims, signing_key)

    with contextlib.ExitStack() as stack:
        kafka = Kafka4(
            folder,
            stack,
            listeners={"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"},
            settings=broker_security(folder, authority, signing_key),
            java_flags=[f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=file:{folder}/jwks.json"],
        )
        for mechanism in SCRAM_MECHANISMS.values():
            user = UserScramCredentialUpsertion("ann", ScramCredentialInfo(mechanism, 4096), SECRET.encode())
            kafka.admin.alter_user_scram_credentials([user])["ann"].result()
        endpoint = stack.enter_context(TokenEndpoint(SECRET, make_token, authority.issue("endpoint")))
        client = map(str, authority.issue("client"))

        def way(listener, protocol):
            address = kafka.addresses[0][listener]
            return {
                "bootstrap.servers": address,
                "security.protocol": protocol,
                "ssl.ca.location": str(authority.pem),
            }

        ways = {
            "tls": way("TLS", "ssl"),
            "certificate": way("MUTUAL", "ssl")
            | dict(zip(("ssl.certificate.location", "ssl.key.location"), client, strict=True)),
            "oidc": way("SASL", "sasl_ssl")
            | {
                "sasl.mechanism": "OAUTHBEARER",
                "sasl.oauthbearer.method": "oidc",
                "sasl.oauthbearer.client.id": CLIENT_ID,
                "sasl.oauthbearer.client.secret": SECRET,
                "sasl.oauthbearer.token.endpoint.url": endpoint.url,
                "https.ca.location": str(authority.pem),
            },
        }
        for name in SCRAM_MECHANISMS:
            login = {"sasl.mechanism": name, "sasl.username": "ann", "sasl.password": SECRET}
            ways[name] = way("SASL", "sasl_ssl") | login
        yield SimpleNamespace(address=kafka.address, ways=ways, endpoint=endpoint, ca=authority.pem)


@pytest.fixture
def topics(secured):
    with contextlib.ExitStack() as stack:
        yield Broker(stack, address=secured.address)


def configure(gate, topics, settings):
    """Returns a reader of the decisions. Until time 1000, ann's risk is complete."""
    for topic in ("orders", "risks", "decisions"):
        topics.create(topic)
    topics.send("risks", risk(1, 7), watermark(1000))
    gate.configure(topics.settings() | {f"kafka.{name}": value for name, value in settings.items()})
    return topics.reader("decisions")


def decide(gate, topics, decisions, name):
    topics.send("orders", order(name, 10))
    gate.until(lambda: name in decisions.ids(), name)


@pytest.mark.parametrize("way", ["tls", "certificate", *SCRAM_MECHANISMS, "oidc"])
def test_topics_are_read_and_written_in_transactions(gate, secured, topics, way):
    decisions = configure(gate, topics, secured.ways[way])
    asked = len(secured.endpoint.forms)
    gate.spawn("check", "pipeline.toml").finish()
    assert len(secured.endpoint.forms) == asked
    process = gate.start(*KEPT)
    decide(gate, topics, decisions, "a")
    assert SECRET not in process.stop().stderr
    assert [outcome(decision) for decision in decisions.all()] == [complete(7)]


def test_a_cluster_logs_in_by_scram(gate, secured, topics):
    decisions = configure(gate, topics, secured.ways["SCRAM-SHA-512"])
    process = gate.start("--cluster", topics.name("cluster"), "--tasks", 1, *KEPT)
    decide(gate, topics, decisions, "a")
    process.stop()
    assert [outcome(decision) for decision in decisions.all()] == [complete(7)]


def test_the_systems_authorities_are_the_default_and_the_environment_can_name_others(gate, secured, topics):
    unset = {"ssl.ca.location": None, "https.ca.location": None}
    decisions = configure(gate, topics, secured.ways["oidc"] | unset)
    process = gate.start(*KEPT, env=os.environ | {"SSL_CERT_FILE": str(secured.ca)})
    decide(gate, topics, decisions, "a")
    process.stop()

    changes = {f"kafka.{name}": value for name, value in (secured.ways["tls"] | unset).items()}
    gate.configure(topics.settings() | changes | {"kafka.debug": "security"})
    process = gate.start(env={name: value for name, value in os.environ.items() if "SSL_CERT" not in name})
    process.until(lambda: "certificate verify failed" in process.stderr, "the refusal")
    assert 'to "/etc/ssl/certs/ca-certificates.crt"' in process.stderr


def test_tokens_are_renewed_as_they_expire(gate, secured, topics, monkeypatch):
    endpoint = secured.endpoint
    monkeypatch.setattr(endpoint, "lifetime", 6)
    monkeypatch.setattr(endpoint, "expiries", {})
    decisions = configure(gate, topics, secured.ways["oidc"])
    process = gate.start(*KEPT)
    decide(gate, topics, decisions, "a")
    first_tokens = list(endpoint.expiries)
    endpoint.lifetime = 3600
    process.until(lambda: not any(map(endpoint.accepts, first_tokens)), "the end of the first tokens")
    decide(gate, topics, decisions, "b")
    log = process.stop().stderr
    assert sorted(decision["id"] for decision in decisions.all()) == ["a", "b"]
    assert not any(token in log for token in list(endpoint.expiries))


@pytest.mark.parametrize(
    ("way", "changes", "words"),
    [
        ("tls", {"bootstrap.servers": "localhost"}, "certificate verify failed"),
        ("certificate", {"ssl.certificate.location": None, "ssl.key.location": None}, "alert"),
        ("SCRAM-SHA-512", {"sasl.password": f"{SECRET}-old"}, "invalid credentials"),
        ("oidc", {"sasl.oauthbearer.client.secret": f"{SECRET}-old"}, "invalid_client"),
    ],
    ids=["host name", "no certificate", "password", "client secret"],
)
def test_a_refused_login_ends_the_start_with_its_cause(gate, secured, topics, way, changes, words):
    settings = secured.ways[way] | changes | {"socket.timeout.ms": 3000}
    if "bootstrap.servers" in changes:
        settings["bootstrap.servers"] += ":" + secured.ways[way]["bootstrap.servers"].split(":")[1]
    gate.configure(topics.settings() | {f"kafka.{name}": value for name, value in settings.items()})
    log = gate.start(*KEPT).finish(1).stderr
    assert words in log.splitlines()[-1] and SECRET not in log


def test_each_decision_comes_once_though_one_of_three_brokers_is_killed(gate, traffic):
    replicated = ("default.replication.factor", "offsets.topic.replication.factor")
    settings = dict.fromkeys((*replicated, "transaction.state.log.replication.factor"), 3)
    settings |= {
        "min.insync.replicas": 2,
        "transaction.state.log.min.isr": 2,
        "broker.session.timeout.ms": 4000,
    }
    with contextlib.ExitStack() as stack:
        kafka = Kafka4(gate.folder, stack, count=3, settings=settings)
        broker = Broker(stack, address=kafka.address)
        for topic, partitions in (("orders", 2), ("risks", 2), ("decisions", 6)):
            broker.create(topic, partitions)
        gate.configure(traffic.settings("live") | broker.settings() | {"kafka.transactional.id": "review"})
        decisions = broker.reader("decisions")

        def feed(step, steps=4):
            for name, data in traffic.files.items():
                topic, partition = name.removesuffix(".jsonl").split("-")
                lines = data.splitlines()
                part = lines[len(lines) * step // steps : len(lines) * (step + 1) // steps]
                broker.send(topic, *part, partition=int(partition))

        def await_share(share):
            gate.until(lambda: len(decisions.records()) > share * traffic.ORDERS, "more decisions")

        process = gate.start("--state", "state", "--checkpoint-every", "10ms")
        feed(0)
        await_share(0.1)
        found = kafka.admin.list_topics(timeout=DEADLINE_SECONDS).topics
        assert len(found["review-checkpoints"].partitions[0].replicas) == 3
        coordinator = found["__transaction_state"].partitions[0].leader
        assert coordinator in {one.leader for one in found[broker.name("decisions")].partitions.values()}

        # The node finds a backlog as it wakes, so the kill comes while it is writing transactions.
        process.popen.send_signal(signal.SIGSTOP)
        feed(1)
        process.popen.send_signal(signal.SIGCONT)
        await_share(0.25)
        kafka.processes[coordinator].kill()
        feed(2)
        await_share(0.6)
        assert process.kill()
        process = gate.start(*KEPT)
        feed(3)

        gate.replay("--out", "backfill")
        expected = parse((gate.folder / "backfill/decisions.jsonl").read_bytes())
        assert len(expected) > 0.9 * traffic.ORDERS
        process.until(lambda: len(decisions.records()) >= len(expected), "the last decision")
        process.stop()
        got, wanted = (
            Counter(json.dumps(decision | {"waited_ms": 0}) for decision in records)
            for records in (decisions.all(), expected)
        )
        assert (list(wanted - got)[:2], list(got - wanted)[:2]) == ([], [])
