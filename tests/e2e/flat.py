"""Reads flat outputs, and says what they should hold."""

import csv
import io
from datetime import datetime

import pyarrow.parquet as pq

# With these, the driver's pipeline can write a flat output live.
TYPES = {
    "sources.orders.types.id": "varchar",
    "sources.orders.types.t": "bigint",
    "sources.orders.types.user": "varchar",
    "sources.risks.types.score": "bigint",
}


def flattened(decision):
    """The row of a decision's line."""
    row = {
        name: decision[name] for name in ("trigger", "id", "degraded", "verdict", "rules") if name in decision
    }
    row["time"] = datetime.fromisoformat(decision["time"])
    row |= {f"event__{name}": value for name, value in decision["event"].items()}
    for need, answer in decision["features"].items():
        row[f"status__{need}"] = answer["status"]
        row |= {f"{need}__{name}": value for name, value in (answer["values"] or {}).items()}
    return row | {f"derived__{name}": value for name, value in decision.get("derived", {}).items()}


def without_nulls(rows):
    kept = ({name: value for name, value in row.items() if value is not None} for row in rows)
    return sorted(kept, key=lambda row: (row["trigger"], row["id"], row["time"]))


def read_rows(path):
    """Of a CSV file, only the whole lines. Each file in a folder must be a whole part."""
    if path.suffix == ".csv":
        text = path.read_text() if path.exists() else ""
        return list(csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1], newline="")))
    files = [path] if path.is_file() else sorted(path.glob("*"))
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def types_of(path):
    return {field.name: str(field.type).replace("element: ", "") for field in pq.read_table(path).schema}
