"""A pipeline, as a path or as a dict."""

import datetime
import os
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from tidegate._command import Command
from tidegate._errors import PipelineError

Pipeline = str | os.PathLike[str] | Mapping[str, Any]


def duration_text(span: datetime.timedelta | str) -> str:
    return span if isinstance(span, str) else f"{span // datetime.timedelta(microseconds=1)}us"


def time_text(time: datetime.date | str) -> str:
    return time if isinstance(time, str) else time.isoformat()


def plain(value: Any) -> Any:
    """A copy with only TOML's types. A setting that is None is left out."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, datetime.timedelta):
        return duration_text(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def pass_pipeline(command: Command, pipeline: Pipeline) -> str:
    """The argument that names it. A dict goes through a descriptor, so its paths start from the folder."""
    if not isinstance(pipeline, Mapping):
        path = os.fspath(pipeline)
        return f"./{path}" if path.startswith("-") else path
    try:
        text = tomli_w.dumps(plain(pipeline))
    except TypeError as error:
        raise PipelineError(f"<pipeline>: {error}") from None
    file = command.stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(text.encode())
    file.flush()
    command.descriptors.append(file.fileno())
    command.names[argument := f"/dev/fd/{file.fileno()}"] = "<pipeline>"
    return argument


def settings_of(pipeline: Pipeline) -> dict[str, Any]:
    """A copy of the settings of a pipeline that the program has taken."""
    if isinstance(pipeline, Mapping):
        return dict(plain(pipeline))
    data = Path(pipeline).read_bytes()
    return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))


def root_source(settings: Mapping[str, Any], trigger: str) -> str:
    """The source with a reader whose records the trigger decides."""
    source: str = settings["triggers"][trigger]["source"]
    parent = settings["sources"].get(source, {}).get("from")
    return source if parent is None else root_source(settings, parent)
