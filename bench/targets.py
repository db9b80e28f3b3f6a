"""The table of targets, and the commands that fill it when bench/run is given none."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from commands import Result

COMMANDS = (
    "asof",
    "asof --in-memory",
    "windows",
    "windows --in-memory",
    "handbook",
    "formats",
    "land",
    "one-file",
    "many-windows",
    "kafka",
    "kafka --format avro",
    "fraud",
    "waits",
    "latency",
    "kafka-delay",
    "window-cost",
    "stall",
    "hot-keys",
    "scale",
    "idle",
    "failover",
    "cluster",
    "cluster-cost",
    "cluster-slices",
)


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    cores = f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()})"
    return f"{cores}, {gibibytes:.0f} GiB, {system}"


def print_table(results: Sequence[Result]) -> None:
    verdicts = {True: "met", False: "missed", None: ""}
    print("\n| What | Target | Measured | |\n| --- | --- | --- | --- |")
    for result in results:
        print(f"| {result.what} | {result.target} | {result.measured} | {verdicts[result.met]} |")
    print(f"\nMeasured on {hardware()}.")
