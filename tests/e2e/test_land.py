"""`land`: every record of a source, once, in a folder of final partitions."""

import json
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from bucket import Folder
from driver import jsonl, watermark
from lake import require_catalog
from landed import LANDING, LIVE, at, await_final, final, ids, look, rows, sale, typed
from listening import ask

HOUR_10, HOUR_11 = "date=2026-01-01/hour=10", "date=2026-01-01/hour=11"
PARQUET = LANDING | typed() | {"finalize.orders.format": "parquet"}
LINES = LANDING | {"finalize.orders.format": "jsonl"}
both_formats = pytest.mark.parametrize("settings", [LINES, PARQUET], ids=["jsonl", "parquet"])


def change(op, millis, before=None, after=None):
    source = {"table": "orders", "ts_ms": 1767261600_000 + millis, "snapshot": str(op == "r").lower()}
    return {"op": op, "before": before, "after": after, "source": source}


@both_formats
def test_every_change_lands_with_what_it_did_and_where_it_came_from(gate, settings):
    debezium = {"sources.orders.format": "debezium", "sources.orders.primary_key": "id"}
    gate.configure(settings | debezium | typed(id="bigint", t=None) | {"sources.orders.time": None})
    one, two = {"id": 1, "amount": 5}, {"id": 2, "amount": 7}
    gate.append(
        "orders.jsonl",
        change("r", 0, after=one),
        change("c", 1, after=two),
        change("u", 3_600_000, one, one | {"amount": 6}),
        "not a record",
        change("d", 2, two),
    )
    assert "lands in" in gate.replay().stderr
    found = sorted(rows(gate.folder / "lake"), key=lambda row: row["_position"])
    assert [(r["_op"], r["id"], r["amount"], r["_partition"], r["_position"], r["in"]) for r in found] == [
        ("+I", 1, 5, 0, 1, HOUR_10),
        ("+I", 2, 7, 0, 2, HOUR_10),
        ("+U", 1, 6, 0, 3, HOUR_11),
        ("-D", 2, 7, 0, 5, HOUR_10),
    ]
    assert final(gate.folder / "lake") == [HOUR_10, HOUR_11]


@both_formats
def test_a_row_goes_by_its_column_or_else_by_its_own_time(gate, settings):
    gate.configure(settings | {"finalize.orders.column": "created", "finalize.orders.margin": "2h"})
    gate.append(
        "orders.jsonl", sale("a", 11, created=at(10, 5)), sale("b", 11), sale("c", 11, created="never")
    )
    gate.replay()
    assert {r["id"]: r["in"] for r in rows(gate.folder / "lake")} == {
        "a": HOUR_10,
        "b": HOUR_11,
        "c": HOUR_11,
    }


def test_a_new_field_becomes_a_column_and_a_value_that_fits_none_is_kept(gate):
    gate.configure(PARQUET)
    gate.append("orders.jsonl", sale("a", 10, amount=1, buyer={"name": "ann"}))
    assert 'amount = "bigint"' in gate.start(*LIVE).finish(2).stderr
    gate.configure(PARQUET | typed(amount="bigint", **{'"buyer.name"': "varchar"}))
    process = gate.start(*LIVE)
    process.until(lambda: ids(gate.folder / "lake"), "the first row")
    gate.append(
        "orders.jsonl", sale("b", 10, amount="many", buyer={"name": "bob", "age": 3}, tags=["x"], _op="mine")
    )
    gate.append("orders.jsonl", watermark(at(11)))
    await_final(gate, "lake", until=at(11))
    process.stop()
    (row,) = [row for row in rows(gate.folder / "lake") if row["id"] == "b"]
    assert (row["amount"], row["buyer"], row["tags"], row["_op"]) == (
        None,
        {"name": "bob", "age": 3},
        ["x"],
        "+I",
    )
    assert json.loads(row["_rescued"]) == {"amount": "many", "_op": "mine"}
    assert "_rescued" in process.stderr


def landed_fields(gate):
    [file] = (gate.folder / "lake").glob("date=*/**/part*")
    return pq.ParquetFile(file).read().drop_columns(["_op", "_time", "_partition", "_position"])


like_paths = pytest.mark.parametrize(
    "name", ["buyer.age", "id.old", "sizes[]", pytest.param("a." * 100_000 + "b", id="long")]
)


@like_paths
def test_a_files_column_whose_name_is_like_a_path_lands_as_it_is(gate, name):
    gate.configure(LANDING | {"finalize.orders.format": "parquet", "sources.orders.path": "orders.parquet"})
    table = pa.Table.from_pylist([sale("a", 10) | {name: 7, "items": [{name: 8}]}])
    pq.write_table(table, gate.folder / "orders.parquet")
    gate.replay()
    assert landed_fields(gate).to_pylist() == table.to_pylist()


@like_paths
def test_a_databases_column_whose_name_is_like_a_path_has_the_type_of_its_schema(gate, name):
    debezium = {"sources.orders.format": "debezium", "sources.orders.primary_key": "id"}
    gate.configure(LANDING | debezium | {"finalize.orders.format": "parquet", "sources.orders.time": None})
    columns = [{"type": "int32", "field": "id"}, {"type": "double", "field": name}]
    schema = {"type": "struct", "fields": [{"type": "struct", "field": "after", "fields": columns}]}
    gate.append("orders.jsonl", {"schema": schema, "payload": change("c", 0, after={"id": 1, name: 7})})
    gate.replay()
    assert landed_fields(gate).equals(pa.table({"id": [1], name: [7.0]}))


@both_formats
def test_kills_and_a_restored_backup_neither_lose_nor_repeat_a_row(gate, settings):
    gate.configure(
        settings
        | typed(id="bigint")
        | {"finalize.orders.partition": "15m", "finalize.orders.commit_every": "100ms"}
    )
    lake, rng, sent = gate.folder / "lake", random.Random(3), 0

    def send(count):
        nonlocal sent
        gate.append("orders.jsonl", *(sale(n, n // 600, n // 10 % 60) for n in range(sent, sent + count)))
        sent += count

    send(1)
    for life in range(10):
        process = gate.start(*LIVE)
        files = len(list(lake.rglob("part*")))

        def has_written(files=files):
            send(rng.randrange(5))
            return len(list(lake.rglob("part*"))) > files

        process.until(has_written, "a file", pause=0.02)
        send(200)
        assert process.kill()
        seen = ids(lake)
        assert len(seen) == len(set(seen))
        if life == 3:
            shutil.copytree(gate.folder / "state", gate.folder / "backup")
        if life == 7:
            shutil.rmtree(gate.folder / "state")
            shutil.move(gate.folder / "backup", gate.folder / "state")
    process = gate.start(*LIVE)
    gate.append("orders.jsonl", watermark(at(23)))
    assert await_final(gate, "lake", until=at(23))["changed"] == []
    process.stop()
    assert ids(lake) == list(range(sent))
    assert "date=2026-01-01/hour=00/minute=15" in final(lake)


@both_formats
def test_late_rows_and_a_backfill_are_listed_as_changes_of_a_final_partition(gate, settings):
    gate.configure(settings)
    lake = gate.folder / "lake"
    gate.append("orders.jsonl", sale("a", 10), sale("b", 11), sale("c", 12))
    process = gate.start(*LIVE)
    assert await_final(gate, "lake", until=at(12))["changed"] == []
    gate.append("orders.jsonl", sale("late", 10, 30))
    (late,) = process.until(lambda: look(gate, "lake", until=at(12))["changed"], "the report")
    assert (late["partition"], late["cause"]) == (HOUR_10, "late")
    process.stop()
    assert ids(lake) == ["a", "b", "c", "late"]

    assert "--overwrite" in gate.replay(status=1).stderr
    gate.replay("--from", at(11), "--to", at(12), "--overwrite")
    (again,) = look(gate, "lake", "--since", late["changed_at"], until=at(12))["changed"]
    assert (again["partition"], again["cause"]) == (HOUR_11, "backfill")
    process = gate.start(*LIVE)
    gate.append("orders.jsonl", sale("d", 13))
    await_final(gate, "lake", until=at(13))
    process.stop()
    assert ids(lake) == ["a", "b", "c", "d", "late"]


def test_a_local_day_has_the_hours_of_its_zone(gate):
    gate.configure(
        LINES | {"finalize.orders.partition": "daily", "finalize.orders.time_zone": "Europe/Berlin"}
    )
    times = ["2026-03-28T22:59:59Z", "2026-03-28T23:00:00Z", "2026-03-29T21:59:59Z", "2026-03-29T22:00:00Z"]
    gate.append("orders.jsonl", *({"id": n, "t": t} for n, t in enumerate(times)))
    gate.replay()
    assert [row["in"][-2:] for row in rows(gate.folder / "lake")] == ["28", "29", "29", "30"]
    assert look(gate, "lake", until="2026-03-30T22:00:00Z")["reached"]


def test_a_stray_slice_is_named_and_retired_and_a_stalled_one_is_forced(gate):
    alert = {"alerts.slow.finalize": "orders", "alerts.slow.max_lag": "1h", "outputs.alerts": "alerts.jsonl"}
    gate.configure(LINES | alert | {"sources.orders.slice": "region"})
    gate.append(
        "orders.jsonl", sale("a", 10, region="EU"), sale("b", 10, region="eu"), sale("c", 12, region="eu")
    )

    def start():
        process = gate.start(*LIVE, "--listen", "127.0.0.1:0")
        return process, ("--connect", process.address())

    def metrics():
        return ask(node[1], "/metrics").text

    process, node = start()
    process.until(
        lambda: 'slice="EU"' in metrics().partition("finalization_slowest_slice_seconds{")[2][:80],
        "the slice",
    )
    process.until(
        lambda: 'held back by the slice \\"EU\\"' in (gate.folder / "alerts.jsonl").read_text(), "the alert"
    )
    assert "EU" in gate.spawn("finalize", "retire", "orders", "--slice", "Eu", *node).finish(2).stderr
    gate.spawn("finalize", "retire", "orders", "--slice", "EU", *node).finish()
    assert not await_final(gate, "lake", until=at(12))["forced"]

    assert process.kill()
    process, node = start()
    gate.append("orders.jsonl", sale("d", 10, 5, region="EU"), sale("e", 13, region="eu"))
    await_final(gate, "lake", until=at(13))
    gate.spawn("finalize", "force", "orders", "--until", "2200-01-01", *node).finish(2)
    gate.spawn("finalize", "force", "orders", "--until", at(15), *node).finish()
    assert [look(gate, "lake", until=at(hour))["forced"] for hour in (13, 14, 15)] == [False, True, True]
    process.stop()
    assert ids(gate.folder / "lake") == list("abcde")


def test_a_table_in_s3_is_written_waited_for_and_read_back(gate):
    require_catalog()
    bucket = Folder(gate.folder)
    gate.configure(PARQUET | {"finalize.orders.path": bucket.url})
    gate.append("orders.jsonl", sale("a", 10), sale("b", 11))
    process = gate.start(*LIVE, env=bucket.env)
    await_final(gate, bucket.url, until=at(11), env=bucket.env)
    assert process.kill()
    gate.append("orders.jsonl", sale("c", 12))
    process = gate.start(*LIVE, env=bucket.env)
    await_final(gate, bucket.url, until=at(12), env=bucket.env)
    process.stop()

    gate.configure(LINES | {"sources.orders.path": f"{bucket.url}/date=*/hour=*/*.parquet"})
    gate.replay(env=bucket.env)
    assert ids(gate.folder / "lake") == ["a", "b", "c"]


def test_a_backfill_writes_one_file_for_each_partition(gate):
    gate.configure(PARQUET | typed(id=None))
    (gate.folder / "orders.jsonl").write_bytes(jsonl(*(sale(n, n // 20_000) for n in range(60_000))))
    gate.replay()
    assert [pq.read_metadata(file).num_rows for file in (gate.folder / "lake").rglob("part*")] == [20_000] * 3
    steps = json.loads(gate.spawn("explain", "pipeline.toml", "--json").finish().stdout)["steps"]
    assert [(step["kind"], step["bounded"]) for step in steps] == [("source", True), ("land", True)]
