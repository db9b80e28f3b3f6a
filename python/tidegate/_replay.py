import contextlib
import datetime
import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from tidegate._command import Command
from tidegate._frames import Inputs, Sources
from tidegate._pipeline import Pipeline, pass_pipeline, root_source, settings_of, time_text
from tidegate._progress import Progress, ProgressLine

PLACE = ["$partition", "$position"]


@dataclass
class Replay:
    pipeline: Pipeline
    sources: Sources | None = None
    start: datetime.date | str | None = None
    end: datetime.date | str | None = None
    sort: bool = True
    strict: bool = False
    rejects: str | os.PathLike[str] | None = None
    threads: int | None = None
    progress: Progress = True
    memory: int | str | None = None
    folder: Path | None = None
    """Where the paths in a dict start, if not here."""

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        """The first has no rows. All have the columns of PLACE, which count rows as the caller gave them."""
        with contextlib.ExitStack() as stack:
            command = Command(stack, self.folder)
            if callable(self.progress):
                command.on_progress = self.progress
            elif self.progress:
                command.on_progress = stack.enter_context(contextlib.closing(ProgressLine()))
            pipeline = pass_pipeline(command, self.pipeline)
            inputs = Inputs(command, self.sources)
            flags = [f"--sorted={name}" for name in inputs.sort(pipeline)] if self.sort else []
            stream = command.stream(
                ["frames", pipeline, *inputs.arguments, *flags, *self._flags()], read_stream
            )
            settings = settings_of(self.pipeline) if inputs.orders else {}
            for batch in stack.enter_context(contextlib.closing(stream)):
                for name, trigger in settings.get("triggers", {}).items():
                    if (order := inputs.orders.get(root_source(settings, name))) is not None:
                        batch = unsort(batch, name, order, has_id="id" in trigger)
                yield batch

    def table(self) -> pa.Table:
        with contextlib.closing(self.batches()) as batches:
            table = pa.Table.from_batches(list(batches))
        return table.sort_by([(name, "ascending") for name in ("trigger", *PLACE)])

    def _flags(self) -> list[str]:
        values = {
            "from": self.start and time_text(self.start),
            "to": self.end and time_text(self.end),
            "rejects": self.rejects and os.path.abspath(self.rejects),
            "threads": self.threads,
            "memory": self.memory,
        }
        return [f"--{name}={value}" for name, value in values.items() if value] + ["--strict"] * self.strict


def read_stream(output: IO[bytes]) -> Iterator[pa.RecordBatch]:
    reader = pa.ipc.open_stream(output)
    yield pa.RecordBatch.from_pylist([], reader.schema)
    yield from reader


def unsort(batch: pa.RecordBatch, trigger: str, order: pa.Array, has_id: bool) -> pa.RecordBatch:
    """Gives one trigger's decisions the positions that their rows had before they were sorted."""
    is_own = pc.equal(batch["trigger"], trigger)
    before = pc.add(order.take(pc.if_else(is_own, pc.subtract(batch["$position"], 1), None)), 1)
    columns = {"$position": before}
    if not has_id:
        columns["id"] = pc.binary_join_element_wise("0", before.cast(pa.string()), ":")
    for name, values in columns.items():
        batch = batch.set_column(batch.schema.get_field_index(name), name, pc.coalesce(values, batch[name]))
    return batch


def replay(
    pipeline: Pipeline,
    sources: Sources | None = None,
    *,
    start: datetime.date | str | None = None,
    end: datetime.date | str | None = None,
    sort: bool = True,
    strict: bool = False,
    rejects: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = True,
) -> pa.Table:
    """Backfills a pipeline, and returns a row for each decision, in the order of the triggers' records.

    The columns are `trigger`, `id`, `time`, `degraded`, `event__FIELD`, `NEED__VALUE`, `status__NEED`,
    `derived__NAME`, `verdict` and `rules`. Nothing is written to the pipeline's own outputs, and diverted
    decisions are in the table too.

    Args:
        pipeline: The path of a pipeline file, or its settings as a dict.
        sources: By name, what to read in place of a source's input: a frame, or a path.
        start: Decide only triggers at or after this time. Earlier records still count in features.
        end: Decide only triggers before this time.
        sort: Sort frames by time first, so that no row is late. Without it a frame is a log, and its rows
            are as late as they would have been in that order.
        strict: Fail at the first rejected record, or value of the wrong type. Otherwise those are warnings.
        rejects: A file for all of those, as JSON lines.
        threads: By default, one for each core.
        memory: The most that the replay takes beside the frames and the result, as in "2GB". The rest goes to
            disk. By default, half of the machine's.
        progress: Whether long work shows on standard error, or a function that takes each line of it.

    Raises:
        PipelineError: The pipeline is invalid.
        Error: The replay failed.
    """
    job = Replay(pipeline, sources, start, end, sort, strict, rejects, threads, progress, memory)
    return job.table().drop_columns(PLACE)


def replay_batches(
    pipeline: Pipeline,
    sources: Sources | None = None,
    *,
    start: datetime.date | str | None = None,
    end: datetime.date | str | None = None,
    sort: bool = True,
    strict: bool = False,
    rejects: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = True,
) -> Generator[pa.RecordBatch, None, None]:
    """Like `replay`, for results larger than memory: it yields batches of rows, in no set order.

    The replay waits while the caller does, and ends when the generator is closed. A failure is raised
    after the batches that came before it.
    """
    job = Replay(pipeline, sources, start, end, sort, strict, rejects, threads, progress, memory)
    with contextlib.closing(job.batches()) as batches:
        for batch in batches:
            if batch.num_rows:
                yield batch.drop_columns(PLACE)
