"""The same records in many partitions or files, beside few."""

import argparse
import subprocess
from contextlib import ExitStack
from pathlib import Path

from commands import Commands, Result, positive
from confluent_kafka import Producer
from contest import Engine, cost_of, take_turns, tidegate
from kafka import SERVERS, broker, topic
from measure import Cost
from workloads import generated, pipeline

SOURCES = ("payments", "cards")


def beside(what: str, pipelines: dict[str, str], runs: int, scratch: Path) -> list[Result]:
    def engine(name: str) -> Engine:
        def run(out: Path) -> Cost:
            (out / "pipeline.toml").write_text(pipelines[name])
            return cost_of(["prlimit", "--nofile=1024", *tidegate("replay", out / "pipeline.toml", out)], out)

        return Engine(name, runs, run)

    few, many = take_turns([engine(name) for name in pipelines], scratch).values()
    memory, cpu = many.peak_megabytes / few.peak_megabytes, many.cpu_seconds / few.cpu_seconds
    peaks = f"{memory:.2f} times: {many.peak_megabytes:.0f} MB against {few.peak_megabytes:.0f} MB"
    times = f"{cpu:.2f} times: {many.cpu_seconds:.1f} s against {few.cpu_seconds:.1f} s"
    return [
        Result(what, "at most 1.5 times the memory", peaks, memory <= 1.5),
        Result("", "and the CPU time", times, cpu <= 1.5),
    ]


def reading(inputs: dict[str, str]) -> str:
    text = pipeline("asof").read_text()
    for source, setting in inputs.items():
        text = text.replace(f'path = "{source}-*.jsonl"', setting)
    return text


def files(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs = generated("asof", 2 * given.events, 1_000_000)
    for source in SOURCES:
        split = ["split", "--number=l/2000", "--suffix-length=4", "--additional-suffix=.jsonl"]
        subprocess.run([*split, inputs / f"{source}-0.jsonl", scratch / f"{source}-"], check=True)
    pipelines = {
        "one file": reading({source: f'path = "{inputs}/{source}-0.jsonl"' for source in SOURCES}),
        "2,000 files": reading({source: f'path = "{scratch}/{source}-*.jsonl"' for source in SOURCES}),
    }
    return beside("2,000 files for each source, against one", pipelines, given.runs, scratch)


def fill(name: str, partitions: int, file: Path) -> None:
    producer = Producer({"bootstrap.servers": SERVERS, "enable.idempotence": True, "linger.ms": 100})
    with file.open("rb") as lines:
        for number, line in enumerate(lines):
            producer.produce(name, line[:-1], partition=number % partitions)
            if number % 50_000 == 0:
                producer.flush()
    producer.flush()


def partitions(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs = generated("asof", 2 * given.events, 10_000)
    pipelines = {}
    with broker(), ExitStack() as stack:
        for count in (4, 256):
            names = {source: stack.enter_context(topic(count)) for source in SOURCES}
            for source, name in names.items():
                fill(name, count, inputs / f"{source}-0.jsonl")
            text = reading({source: f'kafka = "{name}"' for source, name in names.items()})
            pipelines[f"{count} partitions"] = f'kafka."bootstrap.servers" = "{SERVERS}"\n{text}'
        return beside("256 partitions of each topic, against 4", pipelines, given.runs, scratch)


def register(commands: Commands) -> None:
    for name, run in (("many-files", files), ("many-partitions", partitions)):
        command = commands.add(name, f"the as-of join on {name.replace('-', ' ')}, beside few", run, runs=3)
        command.add_argument("--events", type=positive, default=5_000_000, help="records in all")
