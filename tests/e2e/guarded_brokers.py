"""Two brokers of a test's own, with access control, which the shared broker lacks."""

import contextlib
import hashlib
import os
import subprocess
from pathlib import Path

import pytest
from broker import HOST
from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)
from driver import ROOT, eventually, reserved_port

CLUSTER_ID = "dGlkZWdhdGUtZ3VhcmRlZA"
JAVA = ("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true")
LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_tidegate="test";'


def jars(pom="pom.xml"):
    """Where scripts/setup puts them."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tidegate"
    return cache / f"kafka-{hashlib.sha256((ROOT / 'scripts/kafka' / pom).read_bytes()).hexdigest()[:12]}"


class GuardedBrokers:
    """The user `tidegate` has only the rights that it is granted. Whoever uses `open_address` has all."""

    def __init__(self, folder, stack):
        if not jars().is_dir():
            pytest.skip("Kafka is not installed: run scripts/services start")
        controller, *ports = (f"{HOST}:{stack.enter_context(reserved_port())}" for _ in range(5))
        self.open_address = ports[0]
        self.settings = {
            "kafka.bootstrap.servers": ports[2],
            "kafka.security.protocol": "sasl_plaintext",
            "kafka.sasl.mechanism": "PLAIN",
            "kafka.sasl.username": "tidegate",
            "kafka.sasl.password": "test",
        }
        for number in (0, 1):
            listeners = f"OPEN://{ports[number]},GUARDED://{ports[number + 2]}"
            own = {
                "node.id": number,
                "process.roles": "broker" if number else "broker,controller",
                "controller.quorum.voters": f"0@{controller}",
                "listeners": listeners if number else f"{listeners},CONTROLLER://{controller}",
                "advertised.listeners": listeners,
            }
            self._launch(folder / f"broker-{number}", own, stack)
        self.admin = AdminClient({"bootstrap.servers": self.open_address, "log_level": 0})

        def both_run():
            with contextlib.suppress(KafkaException):
                return len(self.admin.list_topics(timeout=1).brokers) == 2

        eventually(both_run, f"the brokers, whose logs are in {folder}")

    @staticmethod
    def _launch(home, own, stack):
        settings = own | {
            "log.dirs": home / "data",
            "listener.security.protocol.map": "OPEN:PLAINTEXT,CONTROLLER:PLAINTEXT,GUARDED:SASL_PLAINTEXT",
            "inter.broker.listener.name": "OPEN",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.guarded.plain.sasl.jaas.config": LOGIN,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
        (home / "data").mkdir(parents=True)
        (home / "data/meta.properties").write_text(
            f"version=1\ncluster.id={CLUSTER_ID}\nnode.id={own['node.id']}\n"
        )
        # Of two lines for one setting, the later counts.
        lines = "".join(f"{name}={value}\n" for name, value in settings.items())
        (home / "server.properties").write_text(
            (ROOT / "scripts/kafka/server.properties").read_text() + lines
        )
        with (home / "log").open("w") as log:
            command = [*JAVA, "-cp", f"{jars()}/*", "kafka.Kafka", home / "server.properties"]
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(process.kill)

    def create(self, *topics, **options):
        for made in self.admin.create_topics([NewTopic(topic, 1, **options) for topic in topics]).values():
            made.result()

    def replicas(self, topic):
        return [len(one.replicas) for one in self.admin.list_topics(topic).topics[topic].partitions.values()]

    @staticmethod
    def _right(make, kind, prefix, operation):
        who = ("User:tidegate", "*", AclOperation[operation], AclPermissionType.ALLOW)
        return make(ResourceType[kind], prefix, ResourcePatternType.PREFIXED, *who)

    def grant(self, kind, prefix, *operations):
        rights = [self._right(AclBinding, kind, prefix, operation) for operation in operations]
        for granted in self.admin.create_acls(rights).values():
            granted.result()

    def revoke(self, kind, prefix, operation):
        [revoked] = self.admin.delete_acls([self._right(AclBindingFilter, kind, prefix, operation)]).values()
        assert revoked.result()
