"""The pages and statistics of Parquet outputs, as Arrow and DuckDB read them."""

import random
from datetime import date, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from driver import Gate

ROWS = 30_000
"""That is several pages."""


def make_columns(rng):
    def column(kind, make, nulls=0.1):
        return pa.array([None if rng.random() < nulls else make(row) for row in range(ROWS)], kind)

    def some(make):
        return None if rng.random() < 0.1 else [make() for _ in range(rng.randrange(4))]

    def item():
        return rng.choice(
            [None, {"n": rng.choice([None, 1, -2]), "tags": some(lambda: rng.choice(["é", "", None]))}]
        )

    return {
        "few": column(pa.int64(), lambda _: rng.randrange(-300, 300)),
        "many": column(pa.int64(), lambda _: rng.randrange(-(2**63), 2**63), nulls=0),
        "few_then_many": column(pa.string(), lambda row: f"text-{row if row > 9000 else row % 7:030}"),
        "late": column(pa.string(), lambda row: rng.choice(["z", "é", "a"]) if row > 20_000 else None),
        "never": column(pa.int64(), None, nulls=1),
        "hash": column(pa.uint64(), lambda _: rng.choice([0, 5, 2**63, 2**64 - 1])),
        "rate": column(pa.float64(), lambda _: rng.uniform(-1, 1)),
        "flag": column(pa.bool_(), lambda _: rng.random() < 0.5),
        "fee": column(pa.decimal128(4, 2), lambda _: Decimal(rng.randrange(-9999, 9999)) / 100),
        "price": column(pa.decimal128(38, 0), lambda _: Decimal(rng.randrange(-(10**37), 10**37))),
        "day": column(pa.date32(), lambda _: date(1969, 1, 1) + timedelta(rng.randrange(900))),
        "items": column(
            pa.list_(pa.struct({"n": pa.int64(), "tags": pa.list_(pa.string())})), lambda _: some(item)
        ),
    }


COLUMNS = make_columns(random.Random(3))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    with Gate(tmp_path_factory.mktemp("pages")) as gate:
        keys = {"id": [f"{row:05}" for row in range(ROWS)], "t": range(ROWS), "user": ["ann"] * ROWS}
        pq.write_table(pa.table(keys | COLUMNS), gate.folder / "orders.parquet")
        gate.configure({"sources.orders.path": "orders.parquet", "sources.risks.types.score": "bigint"})
        gate.replay("--out", "out", "--format", "parquet")
        return gate.folder / "out/decisions.parquet"


def chunk_of(path, name):
    group = pq.read_metadata(path).row_group(0)
    chunks = map(group.column, range(group.num_columns))
    return next(chunk for chunk in chunks if chunk.path_in_schema == f"event__{name}")


def test_both_readers_find_every_value(written):
    for table in (pq.read_table(written), duckdb.sql(f"from '{written}'").to_arrow_table()):
        in_order = table.sort_by("id")
        for name, given in COLUMNS.items():
            assert in_order[f"event__{name}"].to_pylist() == given.to_pylist(), name


def test_statistics_are_exact(written):
    for name, given in COLUMNS.items():
        if name != "items":
            found = chunk_of(written, name).statistics
            assert {"min": found.min, "max": found.max} == pc.min_max(given).as_py(), name
            assert found.null_count == given.null_count, name


def test_a_dictionary_is_kept_while_it_pays(written):
    assert [chunk_of(written, name).has_dictionary_page for name in ("few", "many")] == [True, False]
    assert chunk_of(written, "few").total_uncompressed_size < 2 * ROWS
