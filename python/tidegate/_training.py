import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from tidegate._command import Command
from tidegate._errors import Error, PipelineError
from tidegate._frames import Frame, Sources, table_of
from tidegate._pipeline import Pipeline, pass_pipeline, settings_of
from tidegate._progress import Progress
from tidegate._replay import Replay

ENTITIES = "tidegate_entities"


def needs_of(features: Sequence[str] | Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    if isinstance(features, Mapping):
        return dict(features)
    return {name: {} for name in ([features] if isinstance(features, str) else features)}


def key_fields(settings: Mapping[str, Any], feature: Mapping[str, Any]) -> list[str]:
    key = feature["key"]
    slice_field = settings["sources"][feature["source"]].get("slice")
    return ([key] if isinstance(key, str) else list(key)) + ([slice_field] if slice_field else [])


def with_entities(settings: dict[str, Any], time: str, needs: Mapping[str, Any]) -> dict[str, Any]:
    """Only the entities are decided, and those triggers that sources are made from."""
    feeding = {source.get("from") for source in settings["sources"].values()}
    triggers = {
        name: trigger | {"output": False}
        for name, trigger in settings.get("triggers", {}).items()
        if name in feeding
    }
    # With `arrival` it would be recorded traffic, in which a look-up can time out.
    sources = {name: source | {"arrival": None} for name, source in settings["sources"].items()}
    return settings | {
        "sources": sources | {ENTITIES: {"time": time, "max_ahead": "never"}},
        "triggers": triggers | {ENTITIES: {"source": ENTITIES, "event": [], "needs": needs}},
        **dict.fromkeys(("outputs", "finalize", "alerts")),
    }


def training_set(
    pipeline: Pipeline,
    entities: Frame,
    features: Sequence[str] | Mapping[str, Mapping[str, Any]] | None = None,
    *,
    time: str = "event_timestamp",
    sources: Sources | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = True,
) -> pa.Table:
    """Adds to each row of `entities` the features of its keys as they stood at its time.

    The result has the same rows in the same order, and after their own columns `FEATURE__VALUE` and
    `status__FEATURE`. A feature counts the records up to and including that time.

    Args:
        pipeline: The path of a pipeline file, or its settings as a dict. Its own triggers give no rows.
        entities: A frame with a time, the key fields of the features, and any other columns, such as labels.
        features: Their names; or a need's settings for each, as in `{"card": {"key": "card_id", "shift":
            "-1d"}}`. By default, all whose key fields are columns of `entities`.
        time: The column with the times. A time with no zone is in UTC.
        sources: As for `replay`, as are `threads`, `memory` and `progress`.

    Raises:
        PipelineError: The pipeline is invalid, or `entities` lacks a column.
        Error: The replay failed, or a row has no usable time.
    """
    table = table_of("entities", entities)
    with contextlib.ExitStack() as stack:
        # An error is best told of the pipeline as its author wrote it.
        command = Command(stack)
        replaced = [f"--source={name}=/dev/null" for name in sources or ()]
        command.output(["frames", pass_pipeline(command, pipeline), *replaced, "--only-load"])
    settings = settings_of(pipeline)
    known = settings.get("features", {})

    def lacking(fields: Sequence[str]) -> list[str]:
        return [name for name in fields if {name, name.split(".")[0]}.isdisjoint(table.column_names)]

    if features is None:
        features = [name for name, feature in known.items() if not lacking(key_fields(settings, feature))]
        if not features:
            columns = ", ".join(table.column_names)
            raise PipelineError(f"no feature is keyed by the entities' columns, {columns}")
    needs = needs_of(features)
    if not needs:
        raise PipelineError("`features` is empty; name some, or leave it out for all that fit")
    wanted = [time]
    for name, need in needs.items():
        key = need.get("key")
        if key is not None:
            parts = [key] if isinstance(key, str) else key
            wanted += [part.split("[]")[0] for part in parts if not part.startswith("$")]
        elif (feature := known.get(need.get("feature", name))) is not None:
            wanted += key_fields(settings, feature)
    if absent := lacking(wanted):
        raise PipelineError(
            f"the entities have no column `{absent[0]}`, only {', '.join(table.column_names)}"
        )

    answers = Replay(
        with_entities(settings, time, needs),
        {**(sources or {}), ENTITIES: table},
        threads=threads,
        memory=memory,
        progress=progress,
        folder=None if isinstance(pipeline, Mapping) else Path(pipeline).parent,
    ).table()
    if answers.num_rows != table.num_rows:
        row = min(
            set(range(table.num_rows)) - {position - 1 for position in answers["$position"].to_pylist()}
        )
        raise Error(
            f"{table.num_rows - answers.num_rows:,} of the entities were rejected, the first in row {row}"
        )
    for name in answers.column_names:
        if "__" not in name:
            continue
        if name in table.column_names:
            raise PipelineError(f"the entities already have a column `{name}`")
        table = table.append_column(name, answers[name])
    return table
