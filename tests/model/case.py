"""A pipeline with its input, and the way to run the binary on it."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from . import gate

BINARY = Path(os.environ.get("TIDEGATE", Path(__file__).parents[2] / "build/tidegate")).resolve()
SMALLEST_QUEUES = ("--chunk-bytes", "1", "--chunks-in-flight", "1")
HUNG_AFTER_SECONDS = 600 if os.environ.get("TIDEGATE_SANITIZER") else 60


def seeds(count):
    if "TIDEGATE_SEED" in os.environ:
        return [int(os.environ["TIDEGATE_SEED"])]
    return range(max(1, round(count * float(os.environ.get("TIDEGATE_SEEDS", "1")))))


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml_value(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value)


def toml_table(name, settings):
    if name in ("sources", "features", "triggers") or name.endswith(".needs"):
        return "".join(toml_table(f"{name}.{inner}", table) for inner, table in settings.items())
    lines = [f"{key} = {toml_value(value)}\n" for key, value in settings.items() if key != "needs"]
    needs = toml_table(f"{name}.needs", settings["needs"]) if "needs" in settings else ""
    return f"[{name}]\n{''.join(lines)}\n{needs}"


@dataclass
class Case:
    pipeline: dict
    files: dict  # Each file's lines, by name.

    @cached_property
    def expected(self):
        return gate.replay(self.pipeline, self.files)

    def write(self, folder, limits):
        tables = self.pipeline | ({"limits": limits} if limits else {})
        (folder / "pipeline.toml").write_text("".join(toml_table(*table) for table in tables.items()))
        for name, lines in self.files.items():
            (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


@dataclass
class Run:
    out: Path
    stderr: str

    def lines(self, output):
        path = self.out / f"{output}.jsonl"
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    def records(self, output):
        return [json.loads(line) for line in self.lines(output)]


@contextmanager
def running(case, label, flags=(), limits=None, command="replay", status=0):
    """Gives the finished run. If the block fails, its folder is kept and the message says how to rerun."""
    assert BINARY.exists(), f"{BINARY} is missing: run scripts/build, or set TIDEGATE"
    folder = Path(tempfile.mkdtemp(prefix="tidegate-model-"))
    case.write(folder, limits)
    words = [str(BINARY), command, str(folder / "pipeline.toml"), "--out", str(folder / "out"), *flags]
    try:
        ended = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=HUNG_AFTER_SECONDS
        )
        assert ended.returncode == status, f"exit status {ended.returncode}, not {status}:\n{ended.stderr}"
        yield Run(folder / "out", ended.stderr)
    except (AssertionError, KeyError, ValueError, subprocess.TimeoutExpired) as error:
        fault = f"{type(error).__name__}: {error}"
    else:
        shutil.rmtree(folder)
        return
    for name, records in case.expected.items():
        (folder / f"expected-{name}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    message = f"{label}, kept in {folder}\n{' '.join(words)}\n{fault}"
    raise pytest.fail.Exception(message, pytrace=False) from None
