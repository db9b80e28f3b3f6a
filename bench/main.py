"""Benchmarks of build/tidegate, or of the binary that $TIDEGATE names. Figures are medians.

With no COMMAND it runs those in targets.py and prints their table. `+` joins commands into one table:

  bench/run asof --events 1000000 --flink-runs 0 + latency --runs 1
"""

import argparse
import importlib
import itertools
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

import targets
from commands import Commands, Result
from measure import CACHE


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = Commands(parser)
    for file in sorted(Path(__file__).parent.glob("*.py")):
        # Importing the rest too would swell this process, whose peak memory counts towards its children's.
        if file.stem != "commands" and "\ndef register(" in file.read_text():
            importlib.import_module(file.stem).register(commands)
    return parser


def measure(arguments: argparse.Namespace) -> list[Result] | None:
    """None if it fails. It runs in its own process, so that its memory does not count towards the next."""
    forking = multiprocessing.get_context("fork")
    results = forking.SimpleQueue()

    def run() -> None:
        # Not /tmp, which may be memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=CACHE, prefix="bench-") as scratch:
            results.put(list(arguments.run(arguments, Path(scratch)) or []))

    print(f"== {arguments.command} (load average {os.getloadavg()[0]:.1f})", flush=True)
    began = time.monotonic()
    process = forking.Process(target=run)
    process.start()
    process.join()
    print(f"({time.monotonic() - began:.0f} s)\n", flush=True)
    return list(results.get()) if process.exitcode == 0 else None


def main() -> None:
    parser = make_parser()
    given = [list(words) for plus, words in itertools.groupby(sys.argv[1:], "+".__eq__) if not plus]
    series = [parser.parse_args(words) for words in given or [name.split() for name in targets.COMMANDS]]
    outcomes = [(arguments.command, measure(arguments)) for arguments in series]
    if results := [result for _, outcome in outcomes for result in outcome or []]:
        targets.print_table(results)
    if failed := [command for command, outcome in outcomes if outcome is None]:
        sys.exit(f"bench: failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
