#!/usr/bin/env python3
"""Fails, and names a cycle, unless the folders include only downwards. Each subfolder counts as a folder."""

import graphlib
import itertools
import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIBRARIES = ("messages", "storage", "actors", "runtime", "api", "scenarios", "cli")
INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


def folder_graph() -> dict[Path, dict[Path, str]]:
    """For each folder, the others that it includes, with one example each."""
    graph: dict[Path, dict[Path, str]] = defaultdict(dict)
    for library in LIBRARIES:
        for path in sorted((ROOT / library).rglob("*.[ch]pp")):
            file = path.relative_to(ROOT)
            for header in map(Path, INCLUDE.findall(path.read_text())):
                if header.parent != file.parent:
                    graph[file.parent].setdefault(header.parent, f"{file} includes {header}")
    return graph


def main() -> int:
    graph = folder_graph()
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        # graphlib lists each folder before the one that includes it.
        cycle = error.args[1][::-1]
        print("layers: folders include each other:", " -> ".join(map(str, cycle)), file=sys.stderr)
        for folder, included in itertools.pairwise(cycle):
            print(f"  {graph[folder][included]}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
