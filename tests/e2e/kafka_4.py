"""Kafka 4 brokers of a test's own, each of which is also a controller."""

import contextlib
import re
import shutil
import subprocess

import pytest
from broker import HOST
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from driver import ROOT, eventually, output_of, reserved_port
from guarded_brokers import CLUSTER_ID, JAVA, jars

JARS = jars("pom-4.xml")


class Kafka4:
    """`address` lets anyone in. `listeners` gives the protocols of further ones, by their names."""

    def __init__(self, folder, stack, count=1, listeners=None, settings=None, java_flags=()):
        if not JARS.is_dir():
            pytest.skip("Kafka 4 is not installed: run scripts/setup --dev")
        protocols = {"OPEN": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"} | (listeners or {})
        self.addresses = [
            {name: f"{HOST}:{stack.enter_context(reserved_port())}" for name in protocols}
            for _ in range(count)
        ]
        self.address = ",".join(own["OPEN"] for own in self.addresses)
        voters = (f"{number}@{own['CONTROLLER']}" for number, own in enumerate(self.addresses))
        common = {
            "controller.quorum.voters": ",".join(voters),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "inter.broker.listener.name": "OPEN",
        } | (settings or {})
        java = [*JAVA, *java_flags, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{JARS}/*"]
        self.processes = []
        for number, own in enumerate(self.addresses):
            home = folder / f"broker-{number}"
            home.mkdir()
            urls = ",".join(map("://".join, own.items()))
            lines = common | {"node.id": number, "log.dirs": home / "data"}
            lines |= {"listeners": urls, "advertised.listeners": urls}
            # Of two lines for one setting, the later counts.
            (home / "server.properties").write_text(
                (ROOT / "scripts/kafka/server.properties").read_text()
                + "".join(f"{name}={value}\n" for name, value in lines.items())
            )
            self._format(java, folder, number)
        for number in range(count):
            home = folder / f"broker-{number}"
            with (home / "log").open("w") as log:
                command = [*java, "kafka.Kafka", home / "server.properties"]
                self.processes.append(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)))
            stack.callback(self.processes[-1].kill)
        self.admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})

        def all_run():
            assert all(process.poll() is None for process in self.processes), f"see the logs in {folder}"
            with contextlib.suppress(KafkaException):
                return len(self.admin.list_topics(timeout=1).brokers) == count

        eventually(all_run, f"the brokers, whose logs are in {folder}")

    @staticmethod
    def _format(java, folder, number):
        """Kafka's tool turns on the version's own features. It is slow, so the first result is copied."""
        home = folder / f"broker-{number}"
        if number == 0:
            flags = ("--cluster-id", CLUSTER_ID, "--config", home / "server.properties")
            output_of(*java, "kafka.tools.StorageTool", "format", *flags)
            return
        shutil.copytree(folder / "broker-0/data", home / "data")
        meta = home / "data/meta.properties"
        text = meta.read_text().replace("node.id=0", f"node.id={number}")
        meta.write_text(re.sub(r"directory\.id=.*", "", text))
