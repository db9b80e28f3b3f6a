"""Training sets with the same answers as a live tidegate node gives.

    table = tidegate.replay("pipeline.toml", sources={"payments": frame})

Each function runs the `tidegate` program that comes with the package, so none holds the GIL while it works,
and Ctrl-C ends that work.
"""

from tidegate._client import Answer, Client
from tidegate._errors import Error, InputWarning, PipelineError
from tidegate._replay import replay, replay_batches
from tidegate._reports import check, diff
from tidegate._training import training_set

__all__ = [
    "Answer",
    "Client",
    "Error",
    "InputWarning",
    "PipelineError",
    "check",
    "diff",
    "replay",
    "replay_batches",
    "training_set",
]
