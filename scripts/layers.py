#!/usr/bin/env python3
"""Checks the layout of the source: see docs/architecture.md. With --lines, prints each folder's size."""

import graphlib
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# Lowest first. A folder includes only those before it.
RANKS = (
    "base",
    "plan",
    "messages",
    "storage",
    "formats",
    "actors",
    "connectors",
    "config",
    "runtime",
    "admin",
    "cluster",
    "api",
    "scenarios",
    "cli",
)
NOT_SOURCE = ("tests", "bench", "examples", "build")
# The folders of tests/ that belong to no one folder of the source.
SHARED_TESTS = ("e2e", "fuzz", "model", "sanitizers", "support")
LARGEST_SHARE = 0.25
INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)

Sources = dict[Path, str]


def read_sources(root: Path) -> Sources:
    """The text of each C++ file of the product, by its path from the root."""
    folders = [
        path for path in root.iterdir() if path.is_dir() and not path.name.startswith((".", *NOT_SOURCE))
    ]
    files = sorted(file for folder in folders for file in folder.rglob("*.[ch]pp"))
    return {file.relative_to(root): file.read_text() for file in files}


def includes(sources: Sources) -> Iterator[tuple[Path, Path]]:
    for file, text in sources.items():
        for header in INCLUDE.findall(text):
            yield file, Path(header)


def check_ranks(sources: Sources) -> Iterator[str]:
    for folder in sorted({file.parts[0] for file in sources} - set(RANKS)):
        yield f"{folder}/ has no rank; give it one in scripts/layers.py"
    for file, header in includes(sources):
        own = file.parts[0]
        if own in RANKS and header.parts[0] in (*RANKS[RANKS.index(own) + 1 :], *NOT_SOURCE):
            yield f"{file} includes {header}, but {header.parts[0]}/ ranks above {own}/"


def check_cycles(sources: Sources) -> Iterator[str]:
    """Subfolders have no ranks, but they must not include each other either."""
    graph: dict[Path, dict[Path, str]] = defaultdict(dict)
    for file, header in includes(sources):
        if header.parent != file.parent and header.parts[0] == file.parts[0]:
            graph[file.parent].setdefault(header.parent, f"{file} includes {header}")
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        # graphlib lists each folder before the one that includes it.
        steps = itertools.pairwise(error.args[1][::-1])
        yield "folders include each other: " + "; ".join(
            graph[folder][included] for folder, included in steps
        )


def count_lines(sources: Sources) -> dict[str, int]:
    lines = dict.fromkeys(RANKS, 0)
    for file, text in sources.items():
        lines[file.parts[0]] = lines.get(file.parts[0], 0) + text.count("\n")
    return lines


def check_sizes(sources: Sources) -> Iterator[str]:
    lines = count_lines(sources)
    total = sum(lines.values())
    for folder, count in lines.items():
        if count > LARGEST_SHARE * total:
            yield f"{folder}/ holds {count / total:.0%} of the source, and the limit is {LARGEST_SHARE:.0%}"


def check_tests(root: Path) -> Iterator[str]:
    for folder in sorted({file.parent.relative_to(root / "tests") for file in root.glob("tests/*/**/*.cpp")}):
        if folder.parts[0] not in SHARED_TESTS and not (root / folder).is_dir():
            yield f"tests/{folder}/ mirrors no folder of the source"


def find_faults(root: Path) -> list[str]:
    sources = read_sources(root)
    return [*check_ranks(sources), *check_cycles(sources), *check_sizes(sources), *check_tests(root)]


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    if sys.argv[1:] == ["--lines"]:
        for folder, count in count_lines(read_sources(root)).items():
            print(f"{count:7} {folder}/")
        return 0
    faults = find_faults(root)
    for fault in faults:
        print("layers:", fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
