import sys
import time
from collections.abc import Callable

Progress = bool | Callable[[str], None]


class ProgressLine:
    """Shows long work on standard error: in one line of a terminal or a notebook, or else now and then."""

    def __init__(self) -> None:
        self._redraws = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
        self._due = time.monotonic() + (0.5 if self._redraws else 2)
        self._width = 0

    def __call__(self, text: str) -> None:
        if time.monotonic() < self._due:
            return
        if self._redraws:
            print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
            self._width = max(self._width, len(text))
        else:
            print(f"tidegate: {text}", file=sys.stderr, flush=True)
            self._due = time.monotonic() + 10

    def close(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
