import contextlib
import datetime
import json
from collections.abc import Mapping
from typing import Any

from tidegate._command import Command
from tidegate._frames import Inputs, Sources
from tidegate._pipeline import Pipeline, pass_pipeline, time_text


def check(pipeline: Pipeline, sources: Sources | None = None) -> list[str]:
    """Validates a pipeline as `tidegate check` does, and returns its warnings.

    Raises:
        PipelineError: It is invalid.
    """
    with contextlib.ExitStack() as stack:
        command = Command(stack)
        arguments = [pass_pipeline(command, pipeline), *Inputs(command, sources).arguments]
        report = json.loads(command.output(["check", "--json", *arguments], warns=False))
        return [command.with_names(warning) for warning in report["warnings"]]


def diff(
    old: Pipeline,
    new: Pipeline,
    sources: Sources | None = None,
    *,
    trigger: str | None = None,
    start: datetime.date | str | None = None,
    end: datetime.date | str | None = None,
    tolerance: float | str | None = None,
    examples: int | None = None,
    id: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Says which verdicts and values differ, in the report of `tidegate diff --json`.

    Args:
        old: A pipeline, as a dict or a `.toml` file; a file of its decisions; or another engine's output.
        new: Likewise.
        sources: As for `replay`, for both pipelines.
        trigger: Compare only this trigger's decisions.
        start: Compare only triggers at or after this time.
        end: Compare only triggers before this time.
        tolerance: How far numbers may differ, such as `0.005` or `"0.1%"`.
        examples: How many to give of each difference.
        id: The column with another engine's ids.
        columns: For each of its columns, the value of ours to compare it with.

    Raises:
        PipelineError: They could not be compared.
    """
    with contextlib.ExitStack() as stack:
        command = Command(stack)
        sides = [pass_pipeline(command, side) for side in (old, new)]
        dicts = [name for name, side in zip(sides, (old, new), strict=True) if isinstance(side, Mapping)]
        inputs = Inputs(command, sources)
        pipelines = [name for name in sides if name in dicts or name.lower().endswith(".toml")]
        # The new one is likelier to have every source.
        if pipelines:
            inputs.sort(pipelines[-1])
        values = {
            "trigger": trigger,
            "from": start and time_text(start),
            "to": end and time_text(end),
            "tolerance": tolerance,
            "examples": examples,
            "id": id,
        }
        flags = [
            *(f"--{name}={value}" for name, value in values.items() if value is not None),
            *(f"--column={theirs}={ours}" for theirs, ours in (columns or {}).items()),
            *(f"--pipeline={name}" for name in dicts),
        ]
        report = command.output(["diff", "--json", *sides, *inputs.arguments, *flags], statuses=(0, 1))
        return dict(json.loads(command.with_names(report.decode())))
