"""The as-of join from topics to a topic, exactly once, beside Flink."""

import argparse
import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import flink_job
from backfills import add_sizes
from commands import Commands, Result
from confluent_kafka import Producer
from contest import CHECKPOINT_EVERY, Engine, compare, cost_of
from kafka import SERVERS, broker, reader, topic
from measure import TIDEGATE, Cost
from workloads import generated, pipeline


def fill(name: str, files: list[Path]) -> None:
    """A file for each partition. The partitions advance together, as they would have live."""
    producer = Producer({"bootstrap.servers": SERVERS, "enable.idempotence": True, "linger.ms": 100})
    with contextlib.ExitStack() as stack:
        opened = [stack.enter_context(path.open("rb")) for path in files]
        while any(blocks := [file.readlines(1 << 19) for file in opened]):
            for partition, lines in enumerate(blocks):
                for line in lines:
                    producer.produce(name, line[:-1], partition=partition)
            producer.flush()


def committed_lines(name: str, expected: int) -> Iterator[bytes]:
    seen = 0
    with reader(name) as consumer:
        while batch := consumer.consume(5000, 0.5 if seen + 5000 > expected else 30):
            if faults := [fault for message in batch if (fault := message.error())]:
                sys.exit(f"bench: {faults[0]}")
            seen += len(batch)
            yield b"\n".join([message.value() or b"" for message in batch]) + b"\n"


def write_pipeline(path: Path, sources: dict[str, str], decisions: str) -> None:
    text = re.sub(
        r'path = "(\w+)-.*', lambda found: f'kafka = "{sources[found[1]]}"', pipeline("asof").read_text()
    )
    path.write_text(
        f'{text}\n[kafka]\nbootstrap.servers = "{SERVERS}"\ntransactional.id = "{decisions}"\n'
        f'\n[outputs]\ndecisions = {{ kafka = "{decisions}" }}\n'
    )


def measure(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs = generated("asof", given.events, given.keys)
    with broker(), topic(2) as payments, topic(2) as cards, contextlib.ExitStack() as last_output:
        sources = {"payments": payments, "cards": cards}
        for source, name in sources.items():
            fill(name, sorted(inputs.glob(f"{source}-*.jsonl")))
        outputs: list[str] = []

        def new_output() -> str:
            last_output.close()
            outputs.append(last_output.enter_context(topic()))
            return outputs[-1]

        def tidegate(out: Path) -> Cost:
            write_pipeline(out / "pipeline.toml", sources, new_output())
            state = ["--state", str(out / "state"), "--checkpoint-every", CHECKPOINT_EVERY]
            return cost_of(
                [TIDEGATE, "replay", out / "pipeline.toml", "--write-live", "--threads", "2", *state], out
            )

        # The interval is how long readers wait for a decision, so it has to be the same for both.
        flink = flink_job.engines(
            given, lambda _: ["kafka", SERVERS, payments, cards, new_output()], checkpoints=True
        )
        engines = [Engine("tidegate", given.runs, tidegate), *flink]
        triggers = given.events // 2
        costs = compare(engines, triggers, scratch, lambda _: committed_lines(outputs[-1], triggers))

    what, target = "Kafka to Kafka, exactly once", f"a fifth of {flink_job.NAME}'s CPU time per event"
    ours, *theirs = (1e6 * cost.cpu_seconds / given.events for cost in costs.values())
    if not theirs:
        return [Result(what, target, f"{ours:.2f} µs; the peer was not run", None)]
    measured = f"1/{min(theirs) / ours:.1f}: {ours:.2f} µs against {min(theirs):.2f} µs"
    return [Result(what, target, measured, 5 * ours <= min(theirs))]


def register(commands: Commands) -> None:
    command = commands.add(
        "kafka", "topics to a topic, exactly once: CPU time beside Flink's", measure, runs=3
    )
    add_sizes(command, 10_000_000, 100_000)
    flink_job.add_options(command, parallelism=[1])
