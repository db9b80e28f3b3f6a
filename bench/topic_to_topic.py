"""The as-of join from topics to a topic, exactly once, beside Flink and Kafka Streams."""

import argparse
import binascii
import contextlib
import itertools
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import flink_job
from backfills import add_sizes
from commands import Commands, Result
from confluent_kafka import Producer
from contest import CHECKPOINT_EVERY, Engine, add_peer_runs, compare, cost_of
from kafka import SERVERS, broker, own_librdkafka, reader, topic
from measure import TIDEGATE, Cost
from workloads import generated, pipeline, tool

FIELDS = {
    "payments": {
        "payment_id": "string",
        "ts": "long",
        "card_id": "string",
        "amount": "double",
        "country": "string",
    },
    "cards": {
        "card_id": "string",
        "ts": "long",
        "risk": "double",
        "tier": "string",
        "model": "string",
        "region": "string",
    },
}
DECISION_BYTES = 385
STREAMS = "Kafka Streams 4.2"


def fill(name: str, files: list[Path], records: str) -> None:
    """The messages are keyed by their cards, which Kafka Streams needs."""
    producer = Producer({"bootstrap.servers": SERVERS, "enable.idempotence": True, "linger.ms": 100})
    with contextlib.ExitStack() as stack:
        opened = [stack.enter_context(path.open("rb")) for path in files]
        for number, line in enumerate(itertools.chain.from_iterable(zip(*opened, strict=True))):
            value = binascii.unhexlify(line[1:-2]) if records == "avro" else line[:-1]
            card = value.index(b"card-")
            producer.produce(name, value, value[card : card + len("card-0000000")])
            if number % 20_000 == 0:
                producer.flush()
    producer.flush()


def committed_lines(name: str, expected: int) -> Iterator[bytes]:
    seen = 0
    with reader(name) as consumer:
        while batch := consumer.consume(5000, 0.5 if seen + 5000 > expected else 30):
            if faults := [fault for message in batch if (fault := message.error())]:
                sys.exit(f"bench: {faults[0]}")
            seen += len(batch)
            yield b"\n".join([message.value() or b"" for message in batch]) + b"\n"


def write_pipeline(path: Path, sources: dict[str, str], decisions: str, records: str) -> None:
    def settings(found: re.Match[str]) -> str:
        fields = [{"name": name, "type": kind} for name, kind in FIELDS[found[1]].items()]
        schema = path.with_name(f"{found[1]}.avsc")
        schema.write_text(json.dumps({"type": "record", "name": "row", "fields": fields}))
        return f'kafka = "{sources[found[1]]}"' + (
            f'\nformat = "avro"\nschema = "{schema}"' if records == "avro" else ""
        )

    text = re.sub(r'path = "(\w+)-.*', settings, pipeline("asof").read_text())
    path.write_text(
        f'{text}\n[kafka]\nbootstrap.servers = "{SERVERS}"\ntransactional.id = "{decisions}"\n'
        f'\n[outputs]\ndecisions = {{ kafka = "{decisions}" }}\n'
    )


def measure(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs = generated("asof-messages" if given.format == "avro" else "asof", given.events, given.keys)
    with broker(), topic(2) as payments, topic(2) as cards, contextlib.ExitStack() as last_output:
        sources = {"payments": payments, "cards": cards}
        for source, name in sources.items():
            fill(name, sorted(inputs.glob(f"{source}-*.jsonl")), given.format)
        outputs: list[str] = []

        def new_output() -> str:
            last_output.close()
            outputs.append(last_output.enter_context(topic()))
            return outputs[-1]

        def tidegate(out: Path) -> Cost:
            write_pipeline(out / "pipeline.toml", sources, new_output(), given.format)
            state = ["--state", str(out / "state"), "--checkpoint-every", CHECKPOINT_EVERY]
            return cost_of(
                [TIDEGATE, "replay", out / "pipeline.toml", "--write-live", "--threads", "2", *state], out
            )

        # The interval is how long readers wait for a decision, so it has to be the same for both.
        flink = flink_job.engines(
            given,
            lambda _: ["kafka", SERVERS, payments, cards, new_output()],
            checkpoints=True,
            records=given.format,
        )

        def streams(out: Path) -> Cost:
            job = ["StreamsJoin", SERVERS, payments, cards, new_output()]
            return flink_job.run_java([f"-Dformat={given.format}", *job], out)

        def floor(out: Path) -> Cost:
            sizes = str(given.events), str(DECISION_BYTES)
            return cost_of(
                [tool("relay"), SERVERS, *sizes, new_output(), payments, cards], out, own_librdkafka()
            )

        engines = [
            Engine("tidegate", given.runs, tidegate),
            Engine("floor", given.runs, floor, decides=False),
            *flink,
            Engine(STREAMS, given.streams_runs, streams),
        ]
        triggers = given.events // 2
        costs = compare(engines, triggers, scratch, lambda _: committed_lines(outputs[-1], triggers))

    micros = {name: 1e6 * cost.cpu_seconds / given.events for name, cost in costs.items()}
    ours = micros["tidegate"]
    own = f"{ours:.2f} µs; the floor is {micros['floor']:.2f} µs"
    results = [
        Result(f"Kafka to Kafka, exactly once, {given.format}: CPU time for each event", "", own, None)
    ]
    if theirs := min((cost for name, cost in micros.items() if name.startswith(flink_job.NAME)), default=0):
        measured = f"1/{theirs / ours:.1f}: against {theirs:.2f} µs"
        results.append(Result("", f"an eighth of {flink_job.NAME}'s", measured, 8 * ours <= theirs))
    if theirs := micros.get(STREAMS, 0):
        results.append(
            Result("", f"beside {STREAMS}", f"1/{theirs / ours:.1f}: against {theirs:.2f} µs", None)
        )
    return results


def register(commands: Commands) -> None:
    command = commands.add(
        "kafka", "topics to a topic, exactly once: beside Flink and Kafka Streams", measure, runs=3
    )
    add_sizes(command, 10_000_000, 100_000)
    command.add_argument("--format", choices=("json", "avro"), default="json", help="of the input")
    flink_job.add_options(command, parallelism=[1])
    add_peer_runs(command, "Streams", 1)
