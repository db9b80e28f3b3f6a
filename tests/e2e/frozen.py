#!/usr/bin/env python3
"""The story of a frozen state, whose first half an earlier version ran and whose second half today's runs.

In a folder of tests/frozen, `before` and `after` are the inputs of the two halves, `saved` is what the first
left behind, and `expected` has the outputs of both. For a new format, copy the last folder less its `saved`,
add what is new, and run: tests/e2e/frozen.py tests/frozen/format-N
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from driver import Gate, parse, reserved_port
from listening import Node

# A file is known by its first and last 4 KiB, so the records between two of these can be wiped unnoticed.
MARGIN = b" " * 4096 + b"\n"
ON_DISK = ("--history-bytes", "1", "--held-bytes", "1")


def write_input(gate, path, wiped=False):
    data = path.read_bytes()
    header = data.index(b"\n") + 1 if path.suffix == ".csv" else 0
    records = b"?" * (len(data) - header) if wiped else data[header:]
    gate.append_bytes(path.name, data[:header] + MARGIN + records + MARGIN)


@contextlib.contextmanager
def started(gate, story, *flags):
    """The store's feature only gates, so its Redis can be a port on which nothing listens."""
    shutil.copy(story / "pipeline.toml", gate.folder)
    for path in (story / "before").iterdir():
        gate.append(path.name)
    with reserved_port() as port:
        environment = os.environ | {"REDIS": f"redis://127.0.0.1:{port}"}
        node = Node(gate, "--state", "state", *flags, env=environment)
        yield node
        node.process.stop()


def repair(node, step, *words):
    flags = ("--slice", "eu", "--connect", node.address, "--json")
    return json.loads(node.gate.spawn("repair", step, "prices", *words, *flags).finish().stdout)


def first_half(node, story):
    """Orders come after the repair, to see it, and before the payments, so that old ones are folded."""
    gate = node.gate
    orders, payments = story / "before/orders.jsonl", story / "before/payments.jsonl"
    for path in set((story / "before").iterdir()) - {orders, payments}:
        write_input(gate, path)
        node.has_read(path.stem, len(path.read_bytes().splitlines()) - (path.suffix == ".csv"))
    shutil.copy(story / "export.jsonl", gate.folder)
    repair(node, "start", "--file", "export.jsonl")
    repair(node, "swap")
    write_input(gate, orders)
    node.holds(4)
    write_input(gate, payments)
    node.decision("released")
    node.holds(3)
    node.until(lambda: gate.size("corrections") and gate.size("alerts"), "a correction and an alert")
    node.until(lambda: any((gate.folder / "out/feature-hour").rglob("part-0.jsonl")), "a window")


def second_half(node, story):
    """The rollback needs the view that the swap put aside. Answers given before it stay as they are."""
    node.holds(3)
    repair(node, "rollback")
    for path in (story / "after").iterdir():
        node.gate.append_bytes(path.name, path.read_bytes())


def outputs(folder):
    """Each output's lines, less what depends on the clock or on the order of threads."""
    found = {}
    for path in sorted(folder.rglob("*.jsonl")):
        lines = [line for line in parse(path.read_bytes()) if "$watermark" not in line]
        if path.stem == "alerts":
            lines = [{"alert": line["alert"]} for line in lines if line["state"] == "open"]
        if path.stem in ("corrections", "decisions", "late"):
            lines.sort(key=lambda line: (line.get("source"), line["position"], line.get("need")))
        for line in lines:
            line.pop("waited_ms", None)
            found.setdefault(Path(path.relative_to(folder).parts[0]).stem, []).append(line)
    return found


class PlacelessGate(Gate):
    """A state keeps absolute paths. Through /proc/self/cwd, they say nothing of where it was made."""

    def __init__(self, folder):
        super().__init__(folder)
        (folder / "saved").symlink_to(".")

    def spawn(self, *arguments, **options):
        files = ("pipeline.toml", "out", "export.jsonl")
        named = (f"/proc/self/cwd/saved/{word}" if word in files else word for word in arguments)
        return super().spawn(*named, **options)


def freeze(story):
    with tempfile.TemporaryDirectory(prefix="frozen-") as folder, PlacelessGate(Path(folder)) as gate:
        # The number of shards follows the threads, and would otherwise depend on the machine.
        with started(gate, story, "--threads", "8", *ON_DISK) as node:
            first_half(node, story)
        shutil.copytree(gate.folder / "out", story / "saved/out")
        gate.spawn("state", "backup", "state", story / "saved/state").finish()
    for lock in story.glob("saved/state/*lock*"):
        lock.unlink()


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).resolve())
