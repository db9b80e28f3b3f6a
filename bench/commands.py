"""How a module of this folder becomes a command of bench/run. main.py calls each module's `register`:

def register(commands: Commands) -> None:
    command = commands.add("NAME", "what it measures", run, runs=3)
    command.add_argument("--keys", type=positive, default=1000, help="keys stored")

`run(arguments, scratch)` prints its figures, and may return results.
`scratch` is an empty folder on a real disk.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    """A row of the table of targets."""

    what: str
    target: str
    measured: str
    met: bool | None


Run = Callable[[argparse.Namespace, Path], Sequence[Result] | None]


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


class Commands:
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def add(self, name: str, summary: str, run: Run, runs: int) -> argparse.ArgumentParser:
        command = self._commands.add_parser(
            name, help=summary, description=summary, formatter_class=argparse.ArgumentDefaultsHelpFormatter
        )
        command.add_argument("--runs", type=positive, default=runs, help="how often to measure")
        command.set_defaults(run=run)
        return command
