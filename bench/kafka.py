"""From topic to topic, through the broker of scripts/services."""

import argparse
import contextlib
import json
import re
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

from commands import Commands, Result, positive
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from measure import ROOT, TIDEGATE, TIME_LIMIT_SECONDS, Command, Process

HOST, PORT = "127.0.0.1", 19092
SERVERS = f"{HOST}:{PORT}"
PARTITIONS = 4
START_MS = 1_700_000_000_000
NOTIFICATIONS_PER_SECOND = 200
WARM_UP_SECONDS = 3
PIPELINE = """\
[kafka]
bootstrap.servers = "{servers}"
transactional.id = "{decisions}"
delivery = "{delivery}"

[sources.payments]
kafka = "{payments}"
time = "ts"
out_of_order = "1s"

[sources.cards]
kafka = "{cards}"
time = "ts"
out_of_order = "1s"

[features.card]
source = "cards"
key = "card_id"
values = ["risk"]

[triggers.score]
source = "payments"
id = "payment_id"
key = "card_id"
timeout = "1m"
needs.card = {{ until = "{until}" }}

[outputs]
decisions = {{ kafka = "{decisions}" }}
"""


@contextlib.contextmanager
def broker() -> Iterator[None]:
    """Leaves a broker that was already running as it is."""
    with socket.socket() as probe:
        was_running = probe.connect_ex((HOST, PORT)) == 0
    subprocess.run([ROOT / "scripts/services", "start", "kafka"], check=True)
    try:
        yield
    finally:
        if not was_running:
            subprocess.run([ROOT / "scripts/services", "stop", "kafka"], check=True)


@contextlib.contextmanager
def topic(partitions: int = PARTITIONS) -> Iterator[str]:
    name = f"bench-{uuid.uuid4().hex[:12]}"
    admin = AdminClient({"bootstrap.servers": SERVERS})
    admin.create_topics([NewTopic(name, partitions)])[name].result()
    try:
        yield name
    finally:
        made = [other for other in admin.list_topics().topics if other.startswith(name)]
        for deletion in admin.delete_topics(made).values():
            deletion.result()


@contextlib.contextmanager
def reader(name: str) -> Iterator[Consumer]:
    consumer = Consumer(
        {
            "bootstrap.servers": SERVERS,
            "group.id": name,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 8192,
        }
    )
    consumer.assign([TopicPartition(name, number, 0) for number in range(PARTITIONS)])
    try:
        yield consumer
    finally:
        consumer.close()


def own_librdkafka() -> dict[str, str]:
    """Makes a tool use the library that tidegate does."""
    linked = subprocess.check_output(["ldd", TIDEGATE], text=True)
    return {"LD_PRELOAD": re.findall(r"librdkafka\S* => (\S+)", linked)[0]}


def command(scratch: Path, verb: str, decisions: str, **settings: str) -> Command:
    pipeline = scratch / f"{decisions}.toml"
    pipeline.write_text(PIPELINE.format(servers=SERVERS, decisions=decisions, **settings))
    return [TIDEGATE, verb, pipeline, "--threads", "2", "--state", scratch / decisions]


def payment(number: int, card: int) -> str:
    return f'{{"payment_id":"p-{number}","ts":{START_MS + number},"card_id":"card-{card}","amount":12.5}}'


def update(number: int, card: int) -> str:
    return f'{{"ts":{START_MS + number},"card_id":"card-{card}","risk":0.{number % 100:02},"tier":"basic"}}'


def delays(payments: str, cards: str, decisions: str, seconds: int) -> list[float]:
    """Milliseconds from sending each notification to reading its decision. Its trigger goes 100 ms ahead."""
    producer = Producer({"bootstrap.servers": SERVERS, "linger.ms": 0, "socket.nagle.disable": True})
    lead = NOTIFICATIONS_PER_SECOND // 10
    total = (WARM_UP_SECONDS + seconds) * NOTIFICATIONS_PER_SECOND
    sent: list[float] = []
    took: dict[int, float] = {}
    with reader(decisions) as consumer:
        start, tick = time.perf_counter(), 0
        while len(took) < total:
            now = time.perf_counter()
            if now > start + TIME_LIMIT_SECONDS:
                sys.exit(f"bench: only {len(took)} of {total} decisions came")
            if tick < total + lead and now >= start + tick / NOTIFICATIONS_PER_SECOND:
                if tick >= lead:
                    sent.append(now)
                    producer.produce(cards, update(tick - lead, tick - lead), partition=tick % PARTITIONS)
                if tick < total:
                    producer.produce(payments, payment(tick, tick), partition=tick % PARTITIONS)
                tick += 1
            if (message := consumer.poll(0.001)) is None:
                continue
            now = time.perf_counter()
            decision = json.loads(message.value() or b"")
            if decision["features"]["card"]["wait"] != "ingested":
                sys.exit(f"bench: a wrong answer: {decision}")
            number = int(decision["id"].removeprefix("p-"))
            took[number] = 1000 * (now - sent[number])
    producer.flush()
    return [took[number] for number in range(WARM_UP_SECONDS * NOTIFICATIONS_PER_SECOND, total)]


def measure(given: argparse.Namespace, scratch: Path) -> list[Result]:
    runs = []
    with broker():
        for _ in range(given.runs):
            with topic() as payments, topic() as cards, topic() as decisions:
                run = command(
                    scratch,
                    "run",
                    decisions,
                    payments=payments,
                    cards=cards,
                    delivery=given.delivery,
                    until="ingested",
                )
                with Process(run, scratch / "log") as process:
                    runs.append(quantiles(delays(payments, cards, decisions, given.seconds), n=100))
                    process.stop()
    p50, p99 = (median(cuts[cut] for cuts in runs) for cut in (49, 98))
    what = f"Through Kafka with `{given.delivery}`, at {NOTIFICATIONS_PER_SECOND} notifications a second"
    return [Result(what, "p50 under 50 ms", f"{p50:.0f} ms, and p99 {p99:.0f} ms", p50 < 50)]


def register(commands: Commands) -> None:
    command = commands.add("kafka-delay", "from notification to decision, through topics", measure, runs=1)
    command.add_argument("--seconds", type=positive, default=10, help="of notifications")
    command.add_argument("--delivery", choices=("exactly_once", "at_least_once"), default="exactly_once")
