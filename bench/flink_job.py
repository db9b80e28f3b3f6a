"""Builds and runs the jobs of flink/, with the settings that suit them."""

import argparse
import dataclasses
import functools
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from commands import positive
from contest import CHECKPOINT_EVERY, Engine, add_peer_runs, cost_of
from measure import Command, Cost
from workloads import BENCH, cached

NAME = "Flink 2.2"
SETTINGS = {
    "state.backend.type": "hashmap",
    "pipeline.object-reuse": "true",
    "pipeline.generic-types": "false",
    "pipeline.auto-watermark-interval": "50ms",
    "restart-strategy.type": "none",
    "taskmanager.memory.network.min": "256m",
    "taskmanager.memory.network.max": "256m",
    "taskmanager.memory.segment-size": "128kb",
    "rest.bind-port": "0",
    "rest.bind-address": "127.0.0.1",
    "jobmanager.bind-host": "127.0.0.1",
    "jobmanager.rpc.address": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
    "taskmanager.host": "127.0.0.1",
}
JVM = [
    *("-Xms4g", "-Xmx4g", "-Xmn2g", "-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages"),
    *("-XX:+UseParallelGC", "-Djava.net.preferIPv4Stack=true"),
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]


def class_path() -> str:
    pom, sources = BENCH / "flink/pom.xml", sorted(BENCH.glob("flink/*.java"))
    maven = ["mvn", "--batch-mode", "--quiet", "--file", str(pom)]
    copy = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
    jars = cached(
        "flink",
        [pom],
        lambda to: subprocess.run([*maven, f"-DoutputDirectory={to}", copy], stdout=2, check=True),
    )
    javac = ["javac", "-Xlint:all", "-Werror", "-proc:none", "-cp", f"{jars}/*", *map(str, sources)]
    classes = cached("flink-jobs", [pom, *sources], lambda to: subprocess.run([*javac, "-d", to], check=True))
    return f"{classes}:{jars}/*"


def run_java(arguments: Command, out: Path) -> Cost:
    """Its times run from the first record to the job's end."""
    whole = cost_of(["java", *JVM, f"-Djava.io.tmpdir={out}", "-cp", class_path(), *arguments], out)
    [(wall, cpu)] = re.findall(r"^stopwatch (\S+) (\S+)$", (out / "log").read_text(), re.MULTILINE)
    return dataclasses.replace(whole, wall_seconds=float(wall), cpu_seconds=float(cpu))


def engines(
    given: argparse.Namespace,
    job: Callable[[Path], Command],
    checkpoints: bool = False,
    records: str = "json",
) -> list[Engine]:
    """One for each parallelism to try."""

    def run(parallelism: int, out: Path) -> Cost:
        settings = {**SETTINGS, "parallelism.default": str(parallelism)}
        if checkpoints:
            settings["execution.checkpointing.interval"] = CHECKPOINT_EVERY
            settings["execution.checkpointing.dir"] = (out / "state").as_uri()
        properties = [f"-Dflink.{name}={value}" for name, value in settings.items()]
        properties += [f"-Dflink.{setting}" for setting in given.flink_set or []]
        return run_java([*properties, f"-Dformat={records}", "Jobs", *job(out)], out)

    return [
        Engine(f"{NAME}, parallelism {parallelism}", given.flink_runs, functools.partial(run, parallelism))
        for parallelism in given.flink_parallelism
    ]


def add_options(command: argparse.ArgumentParser, parallelism: list[int]) -> None:
    add_peer_runs(command, "Flink", 1)
    command.add_argument(
        "--flink-parallelism",
        type=positive,
        nargs="+",
        default=parallelism,
        help="each is run; the best counts",
    )
    command.add_argument(
        "--flink-set", action="append", metavar="NAME=VALUE", help="any other setting of Flink"
    )
