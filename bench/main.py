"""Benchmarks of build/tidegate, or of the binary that $TIDEGATE names. Figures are medians."""

import argparse
import tempfile
from pathlib import Path

import asof
import kafka
import state
from measure import CACHE, ROOT


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, summary: str, runs: int) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=argparse.ArgumentDefaultsHelpFormatter
        )
        command.add_argument("--runs", type=positive, default=runs, help="how often to measure")
        return command

    command = add("asof", "a backfill, with and without --state, beside DuckDB's ASOF join", runs=3)
    command.add_argument("--events", type=positive, default=10_000_000, help="payments and card updates")
    command.add_argument("--keys", type=positive, default=1_000_000, help="cards")
    command.add_argument(
        "--make-workload",
        type=Path,
        default=ROOT.parent / "shared/bench/make-workload",
        metavar="PATH",
        help="the generator, called as PATH DIR EVENTS KEYS",
    )
    command = add("checkpoint", "the cost of a checkpoint of 1,000 changed keys, by keys stored", runs=9)
    command.add_argument("--keys", type=positive, nargs="+", default=[10_000, 10_000_000], help="keys stored")
    command = add("restart", "the time from a process's start to its first decision", runs=5)
    command.add_argument("--keys", type=positive, default=1_000_000, help="keys stored")
    command = add("kafka", "topic to topic: throughput, and the delay from notification to decision", runs=3)
    command.add_argument("--events", type=positive, default=2_000_000, help="payments and card updates")
    command.add_argument("--seconds", type=positive, default=10, help="of notifications, for each mode")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    # Not /tmp, which may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="bench-") as name:
        scratch = Path(name)
        if arguments.command == "asof":
            workload = asof.workload(arguments.make_workload, arguments.events, arguments.keys)
            asof.compare(workload, scratch, arguments.runs)
        elif arguments.command == "kafka":
            kafka.measure(arguments.events, arguments.seconds, scratch, arguments.runs)
        elif arguments.command == "checkpoint":
            state.checkpoint(arguments.keys, scratch, arguments.runs)
        else:
            state.restart(arguments.keys, scratch, arguments.runs)


if __name__ == "__main__":
    main()
