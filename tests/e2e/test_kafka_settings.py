"""What a pipeline may say about Kafka. No broker is needed."""

import os
import re

import pytest
from driver import reserved_port

BROKERS = {"kafka.bootstrap.servers": "127.0.0.1:19092"}
TOPIC = BROKERS | {"sources.orders.path": None, "sources.orders.kafka": "orders"}
WRITER = TOPIC | {"outputs.decisions.kafka": "decisions"}
SASL = TOPIC | {"kafka.security.protocol": "sasl_plaintext"}
OAUTH = SASL | {"kafka.sasl.mechanism": "OAUTHBEARER", "kafka.sasl.oauthbearer.client.id": "ann"}
ENDPOINT = {"kafka.sasl.oauthbearer.token.endpoint.url": "http://127.0.0.1:1/token"}
OIDC = OAUTH | {"kafka.sasl.oauthbearer.method": "oidc", "kafka.sasl.oauthbearer.client.secret": "hunter2"}


def check(gate, changes, status):
    gate.configure(changes)
    return gate.spawn("check", "pipeline.toml").finish(status).stderr


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (TOPIC | {"kafka.bootstrap.servers": None}, "names a topic, but no brokers"),
        ({"outputs.late.kafka": "late"}, "names a topic, but no brokers"),
        (TOPIC | {"kafka.sasl.pasword": "x"}, "did you mean `sasl.password`?"),
        (TOPIC | {"kafka.linger.ms": "soon"}, "`linger.ms` cannot be used"),
        (TOPIC | {"kafka.isolation.level": "read_uncommitted"}, "can only be `read_committed`"),
        (TOPIC | {"kafka.auto.offset.reset": "latest"}, "can only be `earliest`"),
        (TOPIC | {"kafka.delivery": "at_least_one"}, "did you mean `at_least_once`?"),
        (TOPIC | {"sources.orders.path": "orders.jsonl"}, "has both `path` and `kafka`"),
        (TOPIC | {"sources.orders.kafka": "my orders"}, "cannot be the name of a topic"),
        (TOPIC | {"sources.orders.format": "csv"}, "cannot be `csv`"),
        (TOPIC | {"outputs.decisions.kafka": "orders"}, "the topic that source `orders` reads"),
        (TOPIC | {"features.risk.publish.kafka": "orders"}, "the topic that source `orders` reads"),
        ({"sources.orders.arrival": "$kafka_timestamp"}, "only a source with `kafka`"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_cause(gate, changes, words):
    assert words in check(gate, changes, 2)


@pytest.mark.parametrize(
    ("others", "name", "value", "cause"),
    [
        (WRITER, "acks", 1, "must be set to `all`"),
        (WRITER | {"kafka.delivery": "at_least_once"}, "request.required.acks", 0, "must be set to `all`"),
        (WRITER | {"kafka.client.id": "ours"}, "retries", 0, "must be set >= 1"),
        (WRITER, "linger.ms", 100_000, "must be greater than `linger.ms`"),
        (TOPIC, "fetch.max.bytes", 2000, "must be >= `message.max.bytes`"),
        (SASL, "sasl.mechanism", "PLAIN", "sasl.username and sasl.password must be set"),
        (SASL, "sasl.mechanism", "OAUTHBEARER", "has no way to get a token"),
        (OAUTH, "sasl.oauthbearer.method", "oidc", "token.endpoint.url` is mandatory"),
        (OAUTH | ENDPOINT, "sasl.oauthbearer.method", "oidc", "client.secret` is mandatory"),
        (OIDC, "sasl.oauthbearer.token.endpoint.url", "127.0.0.1:1/token", "no web address"),
        (OIDC | ENDPOINT, "enable.sasl.oauthbearer.unsecure.jwt", True, "gets real tokens"),
        (SASL, "sasl.mechanism", "SCRAM-SHA-512", "sasl.username and sasl.password must be set"),
        (SASL, "sasl.mechanism", "SCRAM-SHA512", "Unsupported"),
        (SASL, "sasl.mechanism", "GSSAPI", "has no Kerberos"),
        (TOPIC, "security.protocol", "sasl_ssl", "has no Kerberos"),
        (TOPIC, "group.protocol", "consumer", "can only be `classic`"),
    ],
)
def test_a_conflict_is_refused_at_its_place_by_check_as_by_run(gate, others, name, value, cause):
    log = check(gate, others | {f"kafka.{name}": value}, 2)
    last_line = len((gate.folder / "pipeline.toml").read_text().splitlines())
    assert re.search(rf"pipeline.toml:{last_line}:\d+: `{name}` cannot be used: .*{cause}", log), log
    assert cause in gate.start("--state", "state").finish(2).stderr


def test_a_setting_for_producers_does_not_concern_a_pipeline_that_only_reads(gate):
    assert "acks" not in check(gate, TOPIC | {"kafka.acks": 1}, 0)


def test_check_loads_the_certificates(gate):
    changes = {"kafka.security.protocol": "ssl", "kafka.ssl.ca.location": "absent.pem"}
    assert "ssl.ca.location failed" in check(gate, TOPIC | changes, 2)


def test_check_looks_for_the_files_of_oidc(gate):
    assert "`https.ca.location` must be" in check(
        gate, OIDC | ENDPOINT | {"kafka.https.ca.location": "absent"}, 2
    )
    signed = {
        "kafka.sasl.oauthbearer.client.secret": None,
        "kafka.sasl.oauthbearer.grant.type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
        "kafka.sasl.oauthbearer.assertion.private.key.file": "client.key",
    }
    assert "cannot be read: client.key" in check(gate, OIDC | ENDPOINT | signed, 2)
    (gate.folder / "client.key").touch()
    check(gate, OIDC | ENDPOINT | signed, 0)


def test_settings_may_be_lists_numbers_flags_and_quoted_names(gate):
    changes = {
        "kafka.bootstrap.servers": ["127.0.0.1:19092", "localhost:19092"],
        'kafka."linger.ms"': 5,
        "kafka.check.crcs": False,
        "kafka.isolation.level": "read_committed",
        "sources.orders.time": None,
    }
    assert "[kafka]" not in check(gate, TOPIC | changes, 0)


def test_a_secret_is_not_shown_when_its_setting_is_refused(gate):
    assert "hunter2" not in check(gate, TOPIC | {"kafka.sasl.jaas.config": 'x password="hunter2";'}, 2)


def test_brokers_that_cannot_be_reached_end_the_start_and_no_log_has_the_password(gate):
    with reserved_port() as port:
        address = f"127.0.0.1:{port}"
        changes = {
            "kafka.bootstrap.servers": address,
            "kafka.socket.timeout.ms": 500,
            "kafka.security.protocol": "sasl_ssl",
            "kafka.sasl.mechanism": "PLAIN",
            "kafka.sasl.username": "ann",
            "kafka.sasl.password": "${PASSWORD}",
            "kafka.client.id": "named-${PASSWORD}",
            "kafka.debug": "all",
        }
        gate.configure(TOPIC | changes)
        log = gate.start(env=os.environ | {"PASSWORD": "hunter2", "SPDLOG_LEVEL": "debug"}).finish(1).stderr
    assert "cannot reach the brokers of the topic `orders`" in log
    assert f"sasl_ssl://{address}" in log
    assert "named-[hidden]" in log
    assert "hunter2" not in log
