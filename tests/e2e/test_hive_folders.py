"""Folders such as `date=2026-01-01/` give fields to the records of any format."""

import json

import msgpack
import pytest
from driver import KEEP, complete, jsonl, order, outcome, parse, risk
from tables import by_duckdb, parquet, put


def csv(records):
    return "".join(
        ",".join(map(str, row)) + "\n" for row in (records[0], *map(dict.values, records))
    ).encode()


WRITERS = {
    "parquet": parquet,
    "jsonl": lambda records: jsonl(*records),
    "csv": csv,
    "msgpack": lambda records: b"".join(map(msgpack.packb, records)),
}


@pytest.mark.parametrize("extension", WRITERS)
def test_folders_give_fields(gate, extension):
    write = WRITERS[extension]
    gate.configure({f"sources.{source}.path": f"{source}/**/*.{extension}" for source in ("orders", "risks")})
    folders = (
        "date=2026-01-01/at=10%3A00%2F%/hour=7/code=007/live=true/none=__HIVE_DEFAULT_PARTITION__/id=outer"
    )
    put(gate.folder / f"orders/user=a%20b/{folders}/x=1.{extension}", write([{"id": "a", "t": 5}]))
    put(gate.folder / f"risks/user=a b/0.{extension}", write([{"t": 4, "score": 1}, {"t": 3, "score": 2}]))
    put(gate.folder / f"risks/user=bob/0.{extension}", write([{"t": 5, "score": 3}]))
    assert "no record so far" not in gate.replay("--out", "out", "--strict").stderr
    (decision,) = gate.records()
    given = {"date": "2026-01-01", "at": "10:00/%", "hour": 7, "code": "007", "live": True, "none": None}
    assert decision["event"] == order("a", 5, user="a b") | given
    assert outcome(decision) == complete(1)
    assert [late["event"] for late in gate.records("late")] == [risk(3, 2, user="a b")]


def test_a_table_that_duckdb_has_partitioned_gives_its_rows_back(gate):
    rows = [order("a", 1, user="x/y=z ž"), order("b", 2, user=None), order("c", 3)]
    (gate.folder / "rows.json").write_text(json.dumps(rows))
    by_duckdb(gate.folder / "orders", f"FROM '{gate.folder}/rows.json'", ', PARTITION_BY ("user")')
    gate.configure({"sources.orders.path": "orders"})
    assert sorted((d["event"] for d in parse(gate.replay().stdout)), key=lambda row: row["id"]) == rows


def test_files_with_the_same_bytes_in_two_folders_are_both_read(gate):
    gate.configure({"sources.orders.path": "orders", "triggers.review.id": "day"})
    data = parquet([{"t": 1, "user": None, "note": "n"}])
    put(gate.folder / "orders/day=mon/0.parquet", data)
    gate.start()
    gate.decision("mon")
    put(gate.folder / "orders/day=tue/0.parquet", data)
    gate.decision("tue")


@pytest.mark.parametrize("extension", ["parquet", "jsonl"])
def test_rolled_files_each_have_the_fields_of_their_own_folder(gate, extension):
    settings = {"sources.orders.path": f"orders/*/*.{extension}"}
    gate.configure(settings | {"sources.orders.rolled": True})
    for day in (1, 2, 3):
        put(gate.folder / f"orders/day={day}/0.{extension}", WRITERS[extension]([order(str(day), day)]))
        if day > 1:
            gate.replay(*KEEP)
    places = sorted((d["partition"], d["position"], d["event"]["day"]) for d in gate.records())
    assert places == [(0, 1, 1), (0, 2, 2), (0, 3, 3)]
    gate.configure(settings)
    assert "`rolled" in gate.replay(*KEEP, status=1).stderr


def test_a_retraction_finds_its_row_in_an_earlier_folder(gate):
    counted = {"features.risk.values": None, "features.risk.aggregates.n": "count()"}
    gate.configure(counted | {"sources.risks.path": "risks/*/*", "sources.risks.changelog": "retract"})
    put(
        gate.folder / "risks/day=1/0.parquet", parquet([risk(1, 1) | {"op": "+I"}, risk(1, 2) | {"op": "+I"}])
    )
    put(gate.folder / "risks/day=2/0.jsonl", jsonl(risk(2, 1) | {"op": "-D"}))
    gate.append("orders.jsonl", order("a", 5))
    assert outcome(parse(gate.replay().stdout)[0]) == ("found", "complete", {"n": 1})
