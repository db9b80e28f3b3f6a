"""Runs a process and accounts for what it used."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Self

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ["TIDEGATE_CACHE"])
TIDEGATE = Path(os.environ.get("TIDEGATE") or ROOT / "build/tidegate").resolve()
TIME_LIMIT_SECONDS = 600

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def cpu_seconds_of(pid: int) -> float:
    """So far, to the clock tick."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Process:
    """A child that prints to `log`. Leaving the `with` block kills it if it still runs.

    Linux counts a parent's peak memory towards its child's, so the caller must stay small.
    """

    def __init__(self, command: Command, log: Path, env: dict[str, str] | None = None) -> None:
        self.log = log
        self.started = time.perf_counter()
        with log.open("wb") as file:
            self._child = subprocess.Popen(
                command, stdout=file, stderr=file, env={**os.environ, **(env or {})}
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()

    def until(self, condition: Callable[[], bool], pause: float = 0.001) -> None:
        deadline = time.monotonic() + TIME_LIMIT_SECONDS
        while not condition():
            if self._child.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"bench: the process ended or hung:\n{self.log.read_text()}")
            time.sleep(pause)

    def cpu_seconds(self) -> float:
        return cpu_seconds_of(self._child.pid)

    def wait(self) -> Cost:
        _, status, usage = os.wait4(self._child.pid, 0)
        wall = time.perf_counter() - self.started
        self._child.returncode = os.waitstatus_to_exitcode(status)
        if self._child.returncode != 0:
            sys.exit(f"bench: exit status {self._child.returncode}:\n{self.log.read_text()}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)

    def stop(self) -> Cost:
        os.kill(self._child.pid, signal.SIGTERM)
        return self.wait()


def print_costs(costs: dict[str, list[Cost]]) -> None:
    print(f"{'':26}{'wall s':>8}{'(range)':>16}{'CPU s':>8}{'peak MB':>9}")
    for name, runs in costs.items():
        walls = [run.wall_seconds for run in runs]
        spread = f"({min(walls):.2f}-{max(walls):.2f})"
        cpu = median(run.cpu_seconds for run in runs)
        peak = median(run.peak_megabytes for run in runs)
        print(f"{name:26}{median(walls):8.2f}{spread:>16}{cpu:8.2f}{peak:9.0f}")
