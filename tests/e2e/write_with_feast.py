"""Writes two feature views to the Redis on the given port, through Feast's own SDK."""

import sys
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.types import Array, Bool, Bytes, Float32, Float64, Int32, Int64, String, UnixTimestamp

store = FeatureStore(
    config=RepoConfig(
        project="shop",
        provider="local",
        registry=str(Path("registry.db").resolve()),
        online_store={"type": "redis", "connection_string": f"127.0.0.1:{sys.argv[1]}"},
        entity_key_serialization_version=3,
    )
)
user = Entity(name="user", join_keys=["user"], value_type=ValueType.STRING)
shop = Entity(name="shop", join_keys=["shop_id"], value_type=ValueType.INT64)
at = datetime.fromtimestamp(90.25, UTC)
profile = {
    "score": (Float64, 0.125),
    "ratio": (Float32, 0.1),
    "orders": (Int64, -(2**53) - 1),
    "age": (Int32, -7),
    "tier": (String, 'gold "é"'),
    "token": (Bytes, b"\x00\xff"),
    "trusted": (Bool, False),
    "joined": (UnixTimestamp, datetime(2020, 1, 2, tzinfo=UTC)),
    "tags": (Array(String), ["a", "b"]),
    "amounts": (Array(Float64), [1.5, -2.0]),
    "counts": (Array(Int64), [1, 300]),
    "note": (String, None),
}
views = {
    "profile": ([user], {"user": "ann"}, profile),
    "visits": ([user, shop], {"user": "ann", "shop_id": 42}, {"visits": (Int64, 3)}),
}
for name, (entities, key, features) in views.items():
    row = pd.DataFrame([key | {"at": at} | {field: value for field, (_, value) in features.items()}])
    row.to_parquet(f"{name}.parquet")
    view = FeatureView(
        name=name,
        entities=entities,
        schema=[Field(name=field, dtype=kind) for field, (kind, _) in features.items()],
        source=FileSource(name=name, path=str(Path(f"{name}.parquet").resolve()), timestamp_field="at"),
    )
    store.apply([*entities, view])
    store.write_to_online_store(name, row)

# Feast skips a write that is no newer than the stored one. Up to 0.58 it cut times to whole seconds first,
# which is done here by hand.
for key, seconds, visits in (("once", 100.25, 1), ("twice", 100.25, 1), ("twice", 100.75, 2)):
    at = datetime.fromtimestamp(int(seconds), UTC)
    store.write_to_online_store(
        "visits", pd.DataFrame([{"user": key, "shop_id": 42, "at": at, "visits": visits}])
    )
