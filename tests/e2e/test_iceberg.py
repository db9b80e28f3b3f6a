"""Finalizing Iceberg tables that PyIceberg writes, through a real REST catalog."""

import io
import json
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import fastavro
import pytest
from avro_files import container
from driver import eventually, parse, reserved_port
from lake import CATALOG, PREFIX, PROPERTY, S3, Proxy, Writer, watermark_of


def at(clock):
    return f"2026-01-01T{clock}:00Z"


@pytest.fixture
def proxy():
    with Proxy() as made:
        yield made


def start(gate, proxy, table, *flags, before="", env=None, **changes):
    settings = {
        "catalog": proxy.url,
        "table": table,
        "column": "created",
        "partition": "hourly",
        "commits": 2,
    }
    settings |= (
        {"poll": "20ms", "late": "late.jsonl"} | {f"s3.{name}": value for name, value in S3.items()} | changes
    )
    lines = [
        f"{name} = {json.dumps(value, ensure_ascii=False)}"
        for name, value in settings.items()
        if value is not None
    ]
    (gate.folder / "pipeline.toml").write_text("\n".join([before, "[finalize.orders]", *lines]))
    plain = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return gate.spawn("run", "pipeline.toml", *flags, env=plain | (env or {}))


def reaches(process, table, time):
    process.until(lambda: (watermark_of(table) or "") >= time, f"the watermark {time}", pause=0.02)
    assert watermark_of(table) == time


def late(gate):
    return parse((gate.folder / "late.jsonl").read_bytes())


def test_the_watermark_is_the_least_of_the_last_commits_less_the_margin(gate, writer, proxy):
    table = writer.new_table()
    process = start(gate, proxy, table, commits=3, margin="10m")
    writer.append(table, [at("10:40"), at("10:20")])
    writer.append(table, [at("11:30")])
    proxy.rounds(process)
    assert PROPERTY not in writer.properties(table)
    writer.append(table, [at("10:50"), at("12:00")])
    reaches(process, table, at("10:10"))
    for clock in ("11:45", "11:20", "11:50"):
        writer.append(table, [at(clock)])
    reaches(process, table, at("11:10"))
    assert writer.properties(table)[PROPERTY] == at("11:10")

    def wait(*flags):
        return gate.spawn("wait", *flags, "--timeout", "0s")

    direct = ("--catalog", CATALOG, "--prefix", PREFIX, "--table", table)
    assert wait(*direct, "--until", at("11:00")).finish().stdout.decode() == at("11:10") + "\n"
    assert at("11:10") in wait(*direct, "--until", at("12:00")).finish(1).stderr
    wait("pipeline.toml", "--until", at("11:10")).finish()
    assert late(gate) == []
    process.stop()


def test_a_late_commit_is_reported_once_and_a_compaction_is_not(gate, writer, proxy):
    table = writer.new_table()
    process = start(gate, proxy, table)
    for clock in ("10:10", "12:10", "12:20"):
        writer.append(table, [at(clock)])
    reaches(process, table, at("12:10"))
    assert writer.compact(table) == "replace"
    writer.append(table, [at("12:30")])
    reaches(process, table, at("12:20"))

    process.kill()
    snapshot = writer.append(table, [at("10:30"), at("10:45")])
    writer.append(table, [at("12:05")])
    for _ in range(2):
        process = start(gate, proxy, table)
        proxy.rounds(process)
        process.kill()
    assert late(gate) == [
        {
            "table": "orders",
            "commit": str(snapshot),
            "partition": "date=2026-01-01/hour=10",
            "slice": None,
            "rows": 2,
        }
        | {"min_time": at("10:30"), "max_time": at("10:45"), "watermark": at("12:20")}
    ]
    assert "late data" in gate.processes[-2].stderr
    assert watermark_of(table) == at("12:20")


def test_it_never_goes_back_under_concurrent_appends_kills_and_a_compaction(gate, writer, proxy):
    table = writer.new_table()
    appends = 12
    seen = [""]

    def append_all(engine, seed):
        rng = random.Random(seed)
        for step in range(appends):
            # The writers could otherwise be done before a slow finalizer has moved the watermark.
            if kinds := {4: 2, 10: 3}.get(step):
                eventually(lambda kinds=kinds: len(set(seen)) >= kinds, "the watermark to move")
            engine.append(table, [at(f"{step + 3 - rng.randrange(3):02}:{rng.randrange(60):02}")])
            if (seed, step) == (0, appends // 2):
                engine.compact(table)

    with Writer() as one, Writer() as other, ThreadPoolExecutor() as pool:
        jobs = [pool.submit(append_all, engine, seed) for seed, engine in enumerate((one, other))]
        while not all(job.done() for job in jobs):
            process = start(gate, proxy, table, commits=3)
            goal = len(proxy.requests) + 1 + len(gate.processes) % 6
            process.until(
                lambda goal=goal: seen.append(watermark_of(table) or "") or len(proxy.requests) >= goal,
                "work",
            )
            process.kill()
        for job in jobs:
            job.result()
    process = start(gate, proxy, table, commits=3)
    for _ in range(3):
        writer.append(table, [at("20:00")])
    reaches(process, table, at("20:00"))
    assert seen == sorted(seen)
    assert len(set(seen)) > 2
    assert writer.properties(table)[PROPERTY] == at("20:00")
    assert writer.count(table) == 2 * appends + 3


def test_a_conflict_is_tried_again_and_a_server_error_is_read_back(gate, writer, proxy):
    table = writer.new_table()
    writer.append(table, [at("10:00")])
    proxy.on_write = [lambda _: (409, b"{}"), lambda _: (503, b""), lambda send: send() and (500, b"")]
    process = start(gate, proxy, table, commits=1)
    reaches(process, table, at("10:00"))
    proxy.rounds(process)
    assert [method for method, _ in proxy.requests[:8]] == ["GET", "POST"] * 3 + ["GET"] * 2
    assert proxy.writes() == [at("10:00")] * 3


def test_a_commit_between_the_read_and_the_write_is_taken_into_account(gate, writer, proxy):
    table = writer.new_table()
    for clock in ("12:00", "12:10"):
        writer.append(table, [at(clock)])
    proxy.on_write = [lambda send: writer.append(table, [at("10:30")]) and send()]
    reaches(start(gate, proxy, table), table, at("10:30"))
    assert (proxy.writes(), late(gate)) == ([at("12:00"), at("10:30")], [])


def test_a_higher_property_is_respected_and_a_lowered_one_is_mended(gate, writer, proxy):
    table = writer.new_table(properties={PROPERTY: at("15:00")})
    writer.append(table, [at("10:00")])
    process = start(gate, proxy, table, commits=1)
    proxy.rounds(process)
    assert proxy.writes() == []
    writer.set_property(table, PROPERTY, at("09:00"))
    reaches(process, table, at("15:00"))


def test_an_idle_table_moves_only_on_a_heartbeat_and_a_stalled_slice_holds_it(gate, writer, proxy):
    table = writer.new_table(by_region=True)
    writer.append(table, [at("10:15")], region="europe-west-with-a-long-name")
    process = start(gate, proxy, table, commits=1, slice="region")
    reaches(process, table, at("10:15"))
    process.kill()
    writer.append(table, [at("13:00")], region="us")
    writer.append(table, [])
    writer.expire_all_but_last(table)
    writer.append(table, [at("13:00")], region="us")
    process = start(gate, proxy, table, commits=1, slice="region")
    proxy.rounds(process)
    assert watermark_of(table) == at("10:15")
    assert "expired before they were read" in process.stderr
    beat = {"tidegate.watermark": at("14:00")}
    writer.append(table, [], summary=beat | {"tidegate.slice": "europe-west-with-a-long-name"})
    reaches(process, table, at("13:00"))
    writer.append(table, [], summary=beat)
    reaches(process, table, at("14:00"))


def test_the_writers_watermark_is_taken_from_its_snapshots(gate, writer, proxy):
    table = writer.new_table()
    writer.append(table, [at("12:00")], summary={"flink.mark": "1767265200000"})
    writer.append(table, [at("13:00")])
    process = start(gate, proxy, table, strategy="watermark", watermark_key="flink.mark", commits=None)
    reaches(process, table, at("11:00"))


def test_a_rollback_leaves_the_watermark_and_starts_the_statistics_anew(gate, writer, proxy):
    table = writer.new_table()
    first, *_ = [writer.append(table, [at(clock)]) for clock in ("10:00", "11:00", "14:00")]
    process = start(gate, proxy, table)
    reaches(process, table, at("11:00"))
    writer.roll_back(table, first)
    writer.append(table, [at("13:00")])
    proxy.rounds(process)
    assert (watermark_of(table), "rolled back" in process.stderr) == (at("11:00"), True)
    writer.append(table, [at("13:30")])
    reaches(process, table, at("13:00"))


@pytest.mark.parametrize(
    ("made", "changes", "expected"),
    [
        ({"kind": "timestamp"}, {}, at("10:20")),
        ({"kind": "long"}, {}, at("10:20")),
        ({"kind": "date"}, {"partition": "daily"}, at("00:00")),
        ({"properties": {"format-version": "1"}}, {}, at("10:20")),
        (
            {
                "properties": {
                    "commit.manifest-merge.enabled": "true",
                    "commit.manifest.min-count-to-merge": "1",
                }
            },
            {},
            at("10:20"),
        ),
        ({"by_hour": True}, {"column": None, "partition": None}, at("10:20")),
        ({"by_hour": True, "properties": {"write.metadata.metrics.default": "none"}}, {}, at("10:00")),
    ],
)
def test_bounds_are_read_from_every_kind_of_table(gate, writer, proxy, made, changes, expected):
    table = writer.new_table(**made)
    writer.append(table, ["2025-06-01T00:00:00Z"])
    writer.append(table, [at("10:40"), at("10:20")])
    reaches(start(gate, proxy, table, commits=1, **changes), table, expected)


def test_manifests_are_read_from_this_machine_and_a_torn_one_is_not_believed(gate, writer, proxy):
    table = writer.new_table()
    snapshot = writer.append(table, [at("10:20")])
    answer = json.dumps(writer.copy_metadata(table, str(gate.folder)), indent=1).encode()
    proxy.on_load = lambda: (200, answer)
    path = gate.folder / f"{snapshot}.avro"
    whole = path.read_bytes()
    path.write_bytes(whole[:-30])
    process = start(gate, proxy, table, commits=1, **{"s3.secret_access_key": "unused"})
    process.until(lambda: f"{snapshot}.avro" in process.stderr, "a fault")
    assert proxy.writes() == []
    path.write_bytes(whole)
    reaches(process, table, at("10:20"))


@pytest.mark.parametrize("codec", ["deflate", "snappy", "zstandard"])
def test_manifests_are_read_with_each_of_icebergs_codecs(gate, writer, proxy, codec):
    table = writer.new_table()
    writer.append(table, [at("10:20")])
    answer = json.dumps(writer.copy_metadata(table, str(gate.folder))).encode()
    proxy.on_load = lambda: (200, answer)
    paths = list(gate.folder.glob("*.avro"))
    assert len(paths) == 2
    for path in paths:
        reader = fastavro.reader(io.BytesIO(path.read_bytes()))
        path.write_bytes(container(json.loads(reader.metadata["avro.schema"]), reader, codec))
    reaches(start(gate, proxy, table, commits=1, **{"s3.secret_access_key": "unused"}), table, at("10:20"))


def test_credentials_come_from_the_environment_and_are_never_shown(gate, writer, proxy):
    table = writer.new_table()
    writer.append(table, [at("10:20")])
    proxy.token = "right-token"
    unset = {f"s3.{name}": None for name in S3}
    env = {"AWS_ENDPOINT_URL": S3["endpoint"], "AWS_ACCESS_KEY_ID": S3["access_key_id"]}
    for token, secret, fault in (
        ("wrong-token", S3["secret_access_key"], "401"),
        (proxy.token, "wrong-key", "403"),
    ):
        process = start(
            gate, proxy, table, commits=1, token=token, env=env | {"AWS_SECRET_ACCESS_KEY": secret}, **unset
        )
        process.until(lambda process=process, fault=fault: f"HTTP {fault}" in process.stderr, "a refusal")
        assert token not in process.stop().stderr
        assert secret not in process.stderr
    env["AWS_SECRET_ACCESS_KEY"] = S3["secret_access_key"]
    reaches(start(gate, proxy, table, commits=1, token=proxy.token, env=env, **unset), table, at("10:20"))
    flags = ("--catalog", proxy.url, "--table", table, "--until", at("10:00"), "--timeout", "0s")
    assert "HTTP 401" in gate.spawn("wait", *flags).finish(1).stderr
    gate.spawn("wait", *flags, "--token", proxy.token).finish()


@pytest.mark.parametrize(
    ("column", "fault"), [("craeted", 'it has "created"'), ("region", "must be a timestamp")]
)
def test_a_column_that_does_not_fit_ends_the_run(gate, writer, proxy, column, fault):
    assert fault in start(gate, proxy, writer.new_table(), column=column).finish(1).stderr


def test_notifications_are_published_to_the_catalog_and_a_replay_spares_it(gate, writer, proxy):
    table = writer.new_table()
    source = '[sources.commits]\npath = "commits.jsonl"\ntime = "at"'
    settings = {f"s3.{name}": None for name in S3} | {"source": "commits", "column": None}
    gate.append(
        "commits.jsonl", *({"at": at("13:00"), "min_time": at(clock)} for clock in ("10:30", "11:30"))
    )
    process = start(gate, proxy, table, "--checkpoint-every", "20ms", before=source, **settings)
    reaches(process, table, at("10:30"))
    process.stop()
    gate.append("commits.jsonl", {"at": at("13:05"), "min_time": at("12:30")})
    assert "without --write-live" in gate.replay().stderr
    assert watermark_of(table) == at("10:30")
    gate.replay("--write-live")
    assert watermark_of(table) == at("11:30")


@pytest.mark.parametrize("metrics", ["truncate(16)", "counts"])
def test_slices_are_told_apart_where_a_manifest_cuts_their_names_short(gate, writer, proxy, metrics):
    table = writer.new_table(properties={"write.metadata.metrics.column.region": metrics})
    writer.append(table, [at("10:15")], region="asia-pacific-southeast")
    writer.append(table, [at("13:00")], region="asia-pacific-southwest")
    writer.append(table, [at("14:00")], region="eu")
    process = start(gate, proxy, table, commits=1, slice="region")
    proxy.rounds(process)
    assert watermark_of(table) == at("10:15")
    writer.append(table, [at("15:00")], region="asia-pacific-southeast")
    reaches(process, table, at("13:00"))


def test_a_slice_whose_snapshots_have_expired_still_holds_the_table(gate, writer, proxy):
    table = writer.new_table(by_region=True)
    writer.append(table, [at("10:15")], region="us")
    writer.append(table, [at("13:00")])
    writer.expire_all_but_last(table)
    process = start(gate, proxy, table, commits=1, slice="region")
    proxy.rounds(process)
    assert watermark_of(table) is None
    writer.append(table, [at("11:00")], region="us")
    reaches(process, table, at("11:00"))


def test_files_of_several_slices_hold_the_table_and_the_remedy_is_given(gate, writer, proxy):
    table = writer.new_table()
    writer.append(table, [at("10:15"), at("10:20")], region=["eu", "us"])
    writer.append(table, [at("13:00")])
    process = start(gate, proxy, table, commits=1, slice="region")
    proxy.rounds(process)
    assert watermark_of(table) is None
    assert re.search("hold several slices.*Partition the table by `region`.*`slices`", process.stop().stderr)
    writer.append(table, [at("12:00")], region="us")
    reaches(start(gate, proxy, table, commits=1, slice="region", slices=["eu", "us"]), table, at("12:00"))


def test_by_default_the_watermark_never_passes_the_time_of_its_commit(gate, writer, proxy):
    def from_now(**span):
        return f"{datetime.now(UTC) + timedelta(**span):%Y-%m-%dT%H:%M:%S}Z"

    table = writer.new_table()
    writer.append(table, [at("10:00")])
    ahead = from_now(hours=9)
    writer.append(table, [], summary={"tidegate.watermark": ahead})
    writer.append(table, [ahead])
    process = start(gate, proxy, table, commits=1, slice="region")
    proxy.rounds(process)
    assert watermark_of(table) == at("10:00")
    assert "is after its commit" in process.stderr
    assert "times in its own future" in process.stderr

    writer.append(table, [], summary={"tidegate.watermark": from_now(seconds=50)})
    moved = process.until(lambda: (time := watermark_of(table)) != at("10:00") and time, "a heartbeat")
    assert datetime.fromisoformat(moved) <= datetime.now(UTC)
    process.stop()
    writer.append(table, [], summary={"tidegate.watermark": ahead})
    reaches(start(gate, proxy, table, commits=1, slice="region", max_ahead="1d"), table, ahead)


def test_a_snapshot_that_is_dated_before_its_parent_is_no_rollback(gate, writer, proxy):
    table = writer.new_table(properties={"format-version": "1"})
    writer.append(table, [at("10:00")])
    first = writer.append(table, [at("11:00")])

    def skew(metadata):
        for snapshot in metadata["snapshots"]:
            snapshot["timestamp-ms"] -= 50_000 if snapshot.get("parent-snapshot-id") == first else 0

    proxy.edit = skew
    process = start(gate, proxy, table)
    reaches(process, table, at("10:00"))
    writer.append(table, [at("12:00")])
    proxy.rounds(process)
    assert (watermark_of(table), "rolled back" in process.stderr) == (at("11:00"), False)


@pytest.mark.parametrize("promoted", ["timestamp", "timestamp_ns"])
def test_the_bounds_of_a_date_keep_their_meaning_when_it_is_promoted(gate, writer, proxy, promoted):
    table = writer.new_table(kind="date")
    writer.append(table, [at("10:20")])

    def promote(metadata):
        """PyIceberg cannot, since it takes format version 3."""
        metadata["format-version"] = 3
        for schema in metadata["schemas"]:
            schema["fields"][0]["type"] = promoted

    proxy.edit = promote
    process = start(gate, proxy, table, commits=1, partition="daily")
    assert process.until(lambda: watermark_of(table), "a watermark", pause=0.02) == at("00:00")


def test_columns_and_slices_may_be_named_in_any_alphabet(gate, writer, proxy):
    # SeaweedFS takes only ASCII in the name of a partition's folder, so the files go in numbered ones.
    layout = {"write.object-storage.enabled": "true", "write.object-storage.partitioned-paths": "false"}
    table = writer.new_table(by_region=True, region="région_地域", properties=layout)
    writer.append(table, [at("10:20")], region="Zürich")
    process = start(gate, proxy, table, commits=1, slice="région_地域", slices=["Zürich"])
    proxy.rounds(process)
    assert watermark_of(table) == at("10:20"), process.stderr


def test_an_unknown_format_version_is_neither_read_nor_written(gate, writer, proxy):
    table = writer.new_table()
    writer.append(table, [at("10:20")])
    proxy.edit = lambda metadata: metadata.update({"format-version": 9})
    process = start(gate, proxy, table, commits=1)
    process.until(lambda: process.ended or proxy.writes(), "a refusal")
    assert proxy.writes() == []
    assert "format-version 9" in process.finish(1).stderr
    assert "format-version 9" in gate.spawn("wait", "pipeline.toml", "--until", at("10:00")).finish(1).stderr


@pytest.mark.parametrize("kind", ["defaults", "overrides"])
def test_the_catalogs_configuration_goes_around_the_pipelines(gate, writer, proxy, kind):
    table = writer.new_table()
    writer.append(table, [at("10:20")])
    right = {"s3." + name.replace("_", "-"): value for name, value in S3.items()}
    with reserved_port() as port, Proxy() as first:
        dead = f"http://127.0.0.1:{port}"
        if kind == "defaults":
            first.config["defaults"] = right | {"s3.endpoint": dead}
            own, used = {"s3.access_key_id": None, "s3.secret_access_key": None}, first
        else:
            proxy.token = "from-the-catalog"
            first.config["overrides"] |= right | {"uri": proxy.url, "token": proxy.token}
            own, used = {"s3.endpoint": dead, "s3.secret_access_key": "wrong", "token": "own"}, proxy
        process = start(gate, first, table, commits=1, **own)
        process.until(lambda: watermark_of(table) or "trying again" in process.stderr, "a write", pause=0.02)
        assert used.writes() == [at("10:20")], process.stderr


def test_metadata_that_has_not_changed_is_not_fetched_again(gate, writer, proxy):
    table = writer.new_table()
    writer.append(table, [at("10:20")])
    proxy.has_etags = True
    process = start(gate, proxy, table, commits=1)
    reaches(process, table, at("10:20"))
    proxy.rounds(process, 5)
    assert proxy.unmodified > 0
    writer.append(table, [at("11:20")])
    reaches(process, table, at("11:20"))
    assert "trying again" not in process.stderr
