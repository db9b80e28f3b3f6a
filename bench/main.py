"""Benchmarks of build/tidegate, or of the binary that $TIDEGATE names. Figures are medians."""

import argparse
import importlib
import tempfile
from pathlib import Path

from commands import Commands
from measure import CACHE


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    commands = Commands(parser)
    for file in sorted(Path(__file__).parent.glob("*.py")):
        # Importing the rest too would swell this process, whose peak memory counts towards its children's.
        if file.stem != "commands" and "\ndef register(" in file.read_text():
            importlib.import_module(file.stem).register(commands)
    return parser


def main() -> None:
    parser = make_parser()
    arguments = parser.parse_args()
    if arguments.command is None:
        parser.error("name a benchmark")
    # Not /tmp, which may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="bench-") as scratch:
        arguments.run(arguments, Path(scratch))


if __name__ == "__main__":
    main()
