"""Runs the program, and turns what it says into progress, warnings and errors."""

import contextlib
import logging
import os
import queue
import subprocess
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TypeVar

from tidegate._errors import Error, InputWarning, PipelineError

Item = TypeVar("Item")
log = logging.getLogger("tidegate")


def program() -> str:
    """`TIDEGATE_PROGRAM` names another build, for work on the package in a checkout."""
    return os.environ.get("TIDEGATE_PROGRAM") or str(Path(__file__).with_name("bin") / "tidegate")


@dataclass
class Command:
    """What the runs of the program for one call have in common. Its files last as long as `stack`."""

    stack: contextlib.ExitStack
    folder: Path | None = None
    descriptors: list[int] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    """What a message calls each temporary file."""
    on_progress: Callable[[str], None] = lambda text: None

    def stream(
        self,
        arguments: Sequence[str],
        read: Callable[[IO[bytes]], Iterator[Item]],
        *,
        statuses: Sequence[int] = (0,),
        warns: bool = True,
    ) -> Generator[Item, None, None]:
        """Yields what `read` makes of the output. The program waits while the caller does."""
        lines: list[str] = []
        items: queue.Queue[Item] = queue.Queue(maxsize=2)
        faults: list[Exception] = []
        process = subprocess.Popen(
            [program(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.folder,
            pass_fds=self.descriptors,
        )
        output, errors = process.stdout, process.stderr
        assert output is not None and errors is not None

        def read_output() -> None:
            try:
                for item in read(output):
                    items.put(item)
            except Exception as fault:
                faults.append(fault)
            finally:
                output.close()

        def read_errors() -> None:
            for line in errors:
                lines.append(line.decode(errors="replace").rstrip("\n"))

        # The caller's thread only polls, so that it hears of an interrupt wherever that is delivered.
        readers = [threading.Thread(target=work, daemon=True) for work in (read_output, read_errors)]
        for reader in readers:
            reader.start()
        try:
            yield from self._poll(readers, items, lines)
            status = process.wait()
        finally:
            process.kill()
            process.wait()
            while readers[0].is_alive():
                with contextlib.suppress(queue.Empty):
                    items.get(timeout=0.01)
            readers[1].join()
            errors.close()
        self._report(lines, None if status in statuses else status, warns)
        if faults:
            raise faults[0]

    def output(
        self, arguments: Sequence[str], *, statuses: Sequence[int] = (0,), warns: bool = True
    ) -> bytes:
        return b"".join(
            self.stream(arguments, lambda out: iter([out.read()]), statuses=statuses, warns=warns)
        )

    def with_names(self, text: str) -> str:
        # One descriptor's name may begin with another's.
        for path in sorted(self.names, key=len, reverse=True):
            text = text.replace(path, self.names[path])
        return text

    def _poll(
        self, readers: list[threading.Thread], items: queue.Queue[Item], lines: list[str]
    ) -> Iterator[Item]:
        seen = 0
        while any(reader.is_alive() for reader in readers) or not items.empty():
            try:
                item = items.get(timeout=0.02)
            except queue.Empty:
                pass
            else:
                yield item
            for line in lines[seen:]:
                seen += 1
                if line.startswith("progress: "):
                    self.on_progress(line.removeprefix("progress: "))

    def _report(self, lines: list[str], failed_status: int | None, warns: bool) -> None:
        said: list[str] = []
        for line in map(self.with_names, lines):
            if line.startswith("warning: "):
                if warns:
                    warnings.warn(line.removeprefix("warning: "), InputWarning, stacklevel=5)
            elif line.startswith(("info: ", "debug: ")):
                log.info("%s", line.partition(": ")[2])
            elif not line.startswith("progress: "):
                said.append(line)
        text = "\n".join(said)
        if failed_status is None:
            log.info("%s", text)
            return
        if failed_status < 0:
            raise Error(f"tidegate was ended by signal {-failed_status}. {text}".strip())
        # A summary may come before the error.
        message = f"\n{text}".rpartition("\nerror: ")[2].strip()
        raise PipelineError(message) if failed_status == 2 else Error(message)
