"""Another engine: changes Iceberg tables with PyIceberg, by one JSON command on each line of its input."""

import functools
import json
import sys
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.fs
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import CommitFailedException, CommitStateUnknownException
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update.snapshot import _FastAppendFiles
from pyiceberg.transforms import HourTransform

TYPES = {
    "timestamptz": pa.timestamp("us", "UTC"),
    "timestamp": pa.timestamp("us"),
    "date": pa.date32(),
    "long": pa.int64(),
}
# A file then goes up in one request. SeaweedFS 4.18 can lose a multipart upload as it clears empty folders.
pyarrow.fs.S3FileSystem = functools.partial(pyarrow.fs.S3FileSystem, allow_delayed_open=True)
catalog = load_catalog("lake", **json.loads(sys.argv[1]))


def create(name, kind="timestamptz", by_hour=False, by_region=False, properties=None, region="region"):
    catalog.create_namespace_if_not_exists(name.rpartition(".")[0])
    schema = pa.schema([("created", TYPES[kind]), (region, pa.string())])
    # PyIceberg's own retry would put a stale Rewrite on top of a newer append, and so drop that.
    no_retries = {"commit.retry.num-retries": "0"}
    table = catalog.create_table(name, schema, properties=no_retries | (properties or {}))
    if by_hour or by_region:
        with table.update_spec() as spec:
            if by_hour:
                spec.add_field("created", HourTransform())
            if by_region:
                spec.add_identity(region)


def rows_of(table, times, region):
    schema = table.schema().as_arrow()
    moments = [datetime.fromisoformat(time).astimezone(UTC) for time in times]
    kind = schema.field("created").type
    if kind == pa.int64():
        moments = [int(moment.timestamp() * 1000) for moment in moments]
    if kind == pa.date32():
        moments = [moment.date() for moment in moments]
    return pa.table([moments, region if isinstance(region, list) else [region] * len(times)], schema=schema)


def append(name, times, region="eu", summary=None):
    while True:
        table = catalog.load_table(name)
        try:
            table.append(rows_of(table, times, region), snapshot_properties=summary or {})
            return table.current_snapshot().snapshot_id
        except CommitStateUnknownException:
            raise
        except CommitFailedException:
            continue


class Rewrite(_FastAppendFiles):
    """PyIceberg has no compaction. This commits as one does: a `replace` whose new file holds old rows."""

    def _existing_manifests(self):
        return []

    def _summary(self, snapshot_properties):
        summary = super()._summary(snapshot_properties)
        return type(summary)(Operation.REPLACE, **summary.additional_properties)


def compact(name):
    from pyiceberg.io.pyarrow import _dataframe_to_data_files

    while True:
        table = catalog.load_table(name)
        try:
            with table.transaction() as change, Rewrite(Operation.APPEND, change, table.io) as rewrite:
                for file in _dataframe_to_data_files(table.metadata, table.scan().to_arrow(), table.io):
                    rewrite.append_data_file(file)
            return table.current_snapshot().summary.operation.value
        except CommitFailedException:
            continue


def expire_all_but_last(name):
    table = catalog.load_table(name)
    old = [each.snapshot_id for each in table.snapshots() if each != table.current_snapshot()]
    table.maintenance.expire_snapshots().by_ids(old).commit()


def roll_back(name, snapshot):
    catalog.load_table(name).manage_snapshots().rollback_to_snapshot(snapshot).commit()


def set_property(name, key, value):
    catalog.load_table(name).transaction().set_properties({key: value}).commit_transaction()


def properties(name):
    return dict(catalog.load_table(name).properties)


def count(name):
    return catalog.load_table(name).scan().to_arrow().num_rows


def rows(name, where=None, snapshot=None):
    scan = catalog.load_table(name).scan(snapshot_id=snapshot, **({"row_filter": where} if where else {}))
    return json.loads(json.dumps(scan.to_arrow().to_pylist(), default=str))


def describe(name, where=None):
    """Its columns, its spec, its snapshots, and the files that a scan would open."""
    table = catalog.load_table(name)
    files = [task.file for task in table.scan(**({"row_filter": where} if where else {})).plan_files()]
    return {
        "columns": {field.name: str(field.field_type) for field in table.schema().fields},
        "spec": [str(field.transform) for field in table.spec().fields],
        "snapshots": [
            {"id": each.snapshot_id, "operation": each.summary.operation.value}
            | each.summary.additional_properties
            for each in table.snapshots()
        ],
        "files": [{"partition": list(file.partition._data), "rows": file.record_count} for file in files],
    }


def copy_metadata(name, folder):
    """Copies the manifests to this machine, and returns what a catalog would say of the copy."""
    from pyiceberg.manifest import write_manifest_list

    table = catalog.load_table(name)
    metadata = json.loads(table.metadata.model_dump_json())
    for snapshot, described in zip(table.snapshots(), metadata["snapshots"], strict=True):
        described["manifest-list"] = f"file://{folder}/{snapshot.snapshot_id}.avro"
        output = table.io.new_output(described["manifest-list"])
        parents = (snapshot.snapshot_id, snapshot.parent_snapshot_id, snapshot.sequence_number)
        with write_manifest_list(2, output, *parents, "null") as manifests:
            for manifest in snapshot.manifests(table.io):
                path = f"{folder}/{manifest.manifest_path.rpartition('/')[2]}"
                with table.io.new_input(manifest.manifest_path).open() as source, open(path, "wb") as copy:
                    copy.write(source.read())
                manifests.add_manifests([type(manifest)(path, *manifest._data[1:])])
    return {"metadata": metadata}


for line in sys.stdin:
    command, arguments, options = json.loads(line)
    print(json.dumps(globals()[command](*arguments, **options)), flush=True)
