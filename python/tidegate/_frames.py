"""Hands frames to the program, as files in Arrow's own format."""

import glob
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from tidegate._command import Command


class Frame(Protocol):
    """A table of pandas, Polars, DuckDB or pyarrow, or anything else with Arrow's C stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Sources = Mapping[str, Frame | str | os.PathLike[str]]

BATCH_BYTES = 8 << 20


def without_views(kind: pa.DataType) -> pa.DataType:
    """A slice of views keeps all of their buffers, so each batch would be written with the whole column."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_struct(kind):
        return pa.struct([member.with_type(without_views(member.type)) for member in kind])
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_views(kind.value_type), kind.ordered)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        element = without_views(kind.value_type)
        return kind if element == kind.value_type else pa.large_list(element)
    return kind


def table_of(name: str, frame: Frame) -> pa.Table:
    if not hasattr(frame, "__arrow_c_stream__"):
        raise TypeError(
            f"`{name}` is a {type(frame).__name__}, which has no __arrow_c_stream__; give a table of pandas, "
            "Polars, DuckDB or pyarrow, and collect a lazy one first"
        )
    table = pa.RecordBatchReader.from_stream(frame).read_all()
    # This is what pandas calls an index that has no name.
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    schema = pa.schema([column.with_type(without_views(column.type)) for column in table.schema])
    return table if schema == table.schema else table.cast(schema)


def write_table(table: pa.Table, path: Path) -> None:
    rows = max(1, BATCH_BYTES * table.num_rows // max(1, table.nbytes))
    with pa.ipc.new_file(str(path), table.schema) as file:
        for batch in table.unify_dictionaries().to_batches(rows):
            file.write_batch(batch)


class Inputs:
    """The program's arguments for `sources`."""

    def __init__(self, command: Command, sources: Sources | None) -> None:
        self._command = command
        self._frames: dict[str, tuple[pa.Table, Path]] = {}
        self.arguments: list[str] = []
        self.orders: dict[str, pa.Array] = {}
        """For a frame that has been sorted: where each of its rows stood before."""
        for number, (name, source) in enumerate((sources or {}).items()):
            if isinstance(source, str | os.PathLike):
                given = os.fspath(source)
                pattern = given if "://" in given else os.path.join(glob.escape(os.getcwd()), given)
            else:
                folder = command.stack.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-"))
                path = Path(folder, f"{number}.arrow").absolute()
                self._frames[name] = table_of(name, source), path
                write_table(*self._frames[name])
                command.names[str(path)] = f"the frame `{name}`"
                pattern = glob.escape(str(path))
            self.arguments.append(f"--source={name}={pattern}")

    def sort(self, pipeline: str) -> list[str]:
        """Sorts each frame by time, as the pipeline reads times, and returns their names."""
        for name, (table, path) in self._frames.items():
            data = self._command.output(
                ["frames", pipeline, *self.arguments, f"--times-of={name}"], warns=False
            )
            times = pa.Array.from_buffers(pa.int64(), len(data) // 8, [None, pa.py_buffer(data)])
            if len(times) > 1 and pc.any(pc.less(times[1:], times[:-1])).as_py():
                self.orders[name] = pc.sort_indices(times).cast(pa.int64())
                write_table(table.take(self.orders[name]), path)
        return list(self._frames)
