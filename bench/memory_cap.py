"""A limit on a child's memory that the kernel enforces. It counts the pages of the child's files too."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import Command


def own_group() -> tuple[Path, str]:
    """This process's control group, and the name of its limit."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "memory" in groups:
        return Path("/sys/fs/cgroup/memory" + groups["memory"]), "memory.limit_in_bytes"
    return Path("/sys/fs/cgroup" + groups[""]), "memory.max"


@contextlib.contextmanager
def capped(megabytes: int | None) -> Iterator[Command]:
    """Yields the words to put before a command. It runs in a new group within this process's own."""
    if megabytes is None:
        yield []
        return
    parent, limit = own_group()
    group = parent / f"tidegate-bench-{os.getpid()}"
    try:
        group.mkdir()
        (group / limit).write_text(str(megabytes * 10**6))
    except OSError as error:
        with contextlib.suppress(OSError):
            group.rmdir()
        sys.exit(f"bench: cannot limit memory in {parent}: {error.strerror}; pass --no-cap")
    try:
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
    finally:
        group.rmdir()
