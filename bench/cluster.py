"""A cluster on this machine: how soon it replaces a node, and each node's share of the work."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

from commands import Commands, Result, positive
from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions
from kafka import SERVERS, START_MS, broker, reader, topic
from measure import TIDEGATE, TIME_LIMIT_SECONDS, cpu_seconds_of

TASKS = 12
SESSION_SECONDS = 10
PIPELINE = """\
kafka."bootstrap.servers" = "{servers}"
kafka."transactional.id" = "{decisions}"
sources.payments = {{ kafka = "{payments}", time = "ts", out_of_order = "0s"{slice} }}
sources.users = {{ kafka = "{users}", time = "ts", out_of_order = "0s"{slice} }}
features.user = {{ source = "users", key = "user_id", values = ["risk"] }}
outputs.decisions = {{ kafka = "{decisions}" }}

[triggers.score]
source = "payments"
id = "payment_id"
timeout = "never"
needs.buyer = {{ feature = "user", key = "buyer_id" }}
needs.seller = {{ feature = "user", key = "seller_id" }}
"""


class Cluster:
    """Event time counts one for each user or payment that is sent."""

    def __init__(
        self, folder: Path, users: str, payments: str, decisions: Consumer, keys: int, slices: int
    ) -> None:
        self.folder, self.keys, self.slices = folder, keys, slices
        self.pipeline = folder.with_suffix(".toml")
        self.users, self.payments, self.decisions = users, payments, decisions
        self.sent = self.decided = self._users_sent = 0
        self._now = START_MS
        self.checks_answers = True
        self._producer = Producer({"bootstrap.servers": SERVERS, "enable.idempotence": True})

    def command(self, *arguments: str | Path) -> str:
        command = [TIDEGATE, "cluster", *arguments, "--dir", self.folder]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def nodes(self) -> list[dict[str, Any]]:
        return [node for node in json.loads(self.command("status", "--json"))["nodes"] if node["alive"]]

    def _send(self, name: str, fields: str) -> None:
        self._now += 1
        self._producer.produce(name, f'{{"ts":{self._now},{fields}}}', partition=self._now % TASKS)
        if self._now % 50_000 == 0:
            self._producer.flush()

    def _region(self, key: int) -> str:
        return f',"region":"region-{key % self.slices}"' if self.slices else ""

    def add_users(self, count: int) -> None:
        for number in range(self._users_sent, self._users_sent + count):
            key = number % self.keys
            self._send(
                self.users,
                f'"user_id":"user-{key}","risk":0.{key % 100:02},"tier":"basic"{self._region(key)}',
            )
        self._users_sent += count

    def pay(self, count: int) -> None:
        for number in range(self.sent, self.sent + count):
            buyer = number * 7919 % self.keys
            seller = buyer if self.slices else number * 104_729 % self.keys
            fields = f'"payment_id":{number},"buyer_id":"user-{buyer}","seller_id":"user-{seller}"'
            self._send(self.payments, f'{fields},"amount":12.5{self._region(buyer)}')
        self.sent += count
        for partition in range(TASKS):
            self._producer.produce(self.users, f'{{"$watermark":{self._now + 1}}}', partition=partition)
        self._producer.flush()

    def await_decisions(self) -> None:
        deadline = time.monotonic() + TIME_LIMIT_SECONDS
        while self.decided < self.sent:
            if time.monotonic() > deadline:
                sys.exit(f"bench: only {self.decided:,} of {self.sent:,} decisions came")
            for message in self.decisions.consume(10_000, 0.02):
                found = (message.value() or b"").count(b'"status":"found","wait":"complete"')
                if self.checks_answers and found != 2:
                    sys.exit(f"bench: a wrong answer: {message.value()!r}")
                self.decided += 1


@contextlib.contextmanager
def prepare(scratch: Path, keys: int, slices: int = 0) -> Iterator[Cluster]:
    """Its topics and its pipeline, but no node."""
    with topic() as users, topic() as payments, topic() as decisions, reader(decisions) as consumer:
        admin = AdminClient({"bootstrap.servers": SERVERS})
        for growth in admin.create_partitions([NewPartitions(n, TASKS) for n in (users, payments)]).values():
            growth.result()
        cluster = Cluster(scratch / decisions, users, payments, consumer, keys, slices)
        names = {"users": users, "payments": payments, "decisions": decisions}
        cluster.pipeline.write_text(
            PIPELINE.format(servers=SERVERS, slice=', slice = "region"' if slices else "", **names)
        )
        yield cluster


@contextlib.contextmanager
def launch(scratch: Path, nodes: int, keys: int, tasks: int = TASKS, slices: int = 0) -> Iterator[Cluster]:
    with prepare(scratch, keys, slices) as cluster:
        sizes = ("--nodes", str(nodes), "--tasks", str(tasks))
        cluster.command("up", cluster.pipeline, *sizes, "--cluster", cluster.folder.name)
        try:
            yield cluster
        finally:
            cluster.command("down")


def time_failover(scratch: Path, keys: int) -> float:
    """Until payments sent right after the kill, to every partition and for every shard, are all decided."""
    with launch(scratch, 3, keys) as cluster:
        cluster.add_users(keys)
        cluster.pay(1000)
        cluster.await_decisions()
        # The first node, since then tasks also move between the others.
        os.kill(cluster.nodes()[0]["pid"], signal.SIGKILL)
        killed = time.perf_counter()
        cluster.pay(1000)
        cluster.await_decisions()
        return time.perf_counter() - killed


def failover(arguments: argparse.Namespace, scratch: Path) -> list[Result]:
    with broker():
        times = [time_failover(scratch, arguments.keys) for _ in range(arguments.runs)]
    took, limit = median(times), SESSION_SECONDS + 5
    what = f"from a kill to decisions, {arguments.keys:,} keys on 3 nodes"
    print(f"{what}: {took:.1f} s ({min(times):.1f}-{max(times):.1f}), with a {SESSION_SECONDS} s session")
    return [Result(what, f"<= {limit} s", f"{took:.1f} s", took <= limit)]


def usage(node: dict[str, Any]) -> dict[str, float]:
    memory = int(Path(f"/proc/{node['pid']}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return node | {"cpu": cpu_seconds_of(node["pid"]), "memory": memory}


def measure_share(scratch: Path, nodes: int, keys: int) -> list[float]:
    """The mean node's, for each event that the whole cluster takes."""
    with launch(scratch, nodes, keys) as cluster:
        before = [usage(node) for node in cluster.nodes()]
        cluster.add_users(keys)
        cluster.pay(keys // 2)
        cluster.await_decisions()
        after = [usage(node) for node in cluster.nodes()]

    def for_each_event(name: str) -> float:
        return (mean(node[name] for node in after) - mean(node[name] for node in before)) / (
            keys + cluster.sent
        )

    sizes = [mean(node[name] for node in after) / 1e6 for name in ("state_bytes", "memory")]
    return [
        *sizes,
        for_each_event("cpu") * 1e6,
        *map(for_each_event, ("inbox_bytes", "change_bytes", "link_bytes")),
    ]


def shares(arguments: argparse.Namespace, scratch: Path) -> list[Result]:
    print(
        f"{arguments.keys:,} users and {arguments.keys // 2:,} payments that need two each, in {TASKS} tasks."
    )
    print("Each node's share; CPU and bytes are for each event that the whole cluster takes.")
    print(
        "".join(
            f"{name:>11}"
            for name in ("nodes", "state MB", "memory MB", "CPU us", "inbox B", "changes B", "links B")
        )
    )
    rows = []
    with broker():
        for nodes in (1, 2, 4):
            runs = [measure_share(scratch, nodes, arguments.keys) for _ in range(arguments.runs)]
            rows.append([median(column) for column in zip(*runs, strict=True)])
            print(f"{nodes:11}" + "".join(f"{figure:11.2f}" for figure in rows[-1]), flush=True)
    columns = {
        "state MB": [r[0] for r in rows],
        "CPU us/event": [r[2] for r in rows],
        "bytes/event": [sum(r[3:]) for r in rows],
    }
    return [
        Result(
            f"a node's {name} at 1, 2 and 4 nodes",
            "falls",
            f"{one:.1f}, {two:.1f}, {four:.1f}",
            one > two > four,
        )
        for name, (one, two, four) in columns.items()
    ]


def register(commands: Commands) -> None:
    for name, summary, run in (
        ("failover", "the time from the kill of a cluster's node to decisions", failover),
        ("cluster", "each node's state, CPU and bytes for each event, at 1, 2 and 4 nodes", shares),
    ):
        command = commands.add(name, summary, run, runs=1)
        command.add_argument("--keys", type=positive, default=1_000_000, help="users stored")
