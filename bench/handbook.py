"""The features of the Fraud Detection Handbook, from Parquet to Parquet, beside Polars and DuckDB."""

import argparse
import dataclasses
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from commands import Commands, Result, positive
from contest import Engine, cost_of, take_turns
from measure import TIDEGATE, Cost
from workloads import BENCH, cached, pipeline

JOBS = BENCH / "handbook_jobs.py"


def generated(payments: int) -> Path:
    def make(folder: Path) -> None:
        subprocess.run([sys.executable, JOBS, "generate", folder, str(payments)], check=True, stdout=2)
        shutil.copy(pipeline("handbook"), folder / "pipeline.toml")

    return cached(f"handbook-{payments}", [JOBS, pipeline("handbook")], make)


def job(name: str, inputs: Path, file: Path, out: Path) -> Cost:
    """Its CPU time leaves out the start of Python, and the imports."""
    whole = cost_of([sys.executable, JOBS, name, inputs, file], out)
    seconds = re.findall(r"^cpu (\S+)$", (out / "log").read_text(), re.MULTILINE)[0]
    return dataclasses.replace(whole, cpu_seconds=float(seconds))


def measure(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs, first = given.data or generated(given.payments), scratch / "first.parquet"
    replay = [TIDEGATE, "replay", inputs / "pipeline.toml", "--threads", "2", "--format", "parquet", "--out"]
    polars, duckdb = f"Polars {version('polars')}", f"DuckDB {version('duckdb')}"

    def check(engine: Engine, out: Path) -> None:
        if engine.name == "tidegate":
            (out / "decisions.parquet").rename(first)
        elif engine.decides:
            job("check", first, out / "decisions.parquet", out)

    engines = [
        Engine("tidegate", given.runs, lambda out: cost_of([*replay, out], out)),
        Engine(polars, given.runs, lambda out: job("polars", inputs, out / "decisions.parquet", out)),
        Engine(duckdb, given.runs, lambda out: job("duckdb", inputs, out / "decisions.parquet", out)),
        Engine("floor", given.runs, lambda out: job("floor", inputs, first, out), decides=False),
    ]
    ours, quick, slow, floor = (cost.cpu_seconds for cost in take_turns(engines, scratch, check).values())
    return [
        Result(
            "The Handbook's job, Parquet to Parquet",
            f"less CPU time than {polars}",
            f"{ours:.2f} s against {quick:.2f} s; the floor is {floor:.2f} s",
            ours < quick,
        ),
        Result("", f"a third of {duckdb}'s", f"1/{slow / ours:.1f}: against {slow:.1f} s", 3 * ours <= slow),
    ]


def register(commands: Commands) -> None:
    command = commands.add("handbook", "windows from Parquet, beside Polars and DuckDB", measure, runs=3)
    command.add_argument("--payments", type=positive, default=1_750_000, help="to generate")
    command.add_argument("--data", type=Path, help="a folder with other transactions and their pipeline.toml")
