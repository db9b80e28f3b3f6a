"""Iceberg tables that tidegate writes, as PyIceberg reads them."""

import json

import pytest
from driver import order, risk, watermark
from lake import PROPERTY, Proxy, Writer, require_catalog, watermark_of
from landed import LANDING, LIVE, at, await_final, in_catalog, sale, typed


@pytest.fixture
def proxy():
    require_catalog()
    with Proxy() as made:
        yield made


@pytest.fixture
def engine():
    with Writer() as made:
        yield made


def test_a_missing_table_is_made_and_its_files_have_ids_bounds_and_partitions(gate, proxy, engine):
    table, settings = in_catalog(proxy)
    gate.configure(LANDING | settings | {"sources.orders.types.price": "decimal(10, 2)"})
    gate.append(
        "orders.jsonl",
        sale("a", 10, price=1.25, n=1, buyer={"name": "Zoë"}, tags=["x", None]),
        sale("b", 11, price=-300, n=2, ok=True),
        sale("z" * 40, 12, n=None),
    )
    gate.replay()
    assert proxy.writes() == []
    gate.replay("--write-live")

    found = engine.describe(table)
    assert found["spec"] == ["hour"]
    assert [found["columns"][name] for name in ("price", "n", "_time")] == [
        "decimal(10, 2)",
        "long",
        "timestamptz",
    ]
    assert sorted(file["partition"][0] % 24 for file in found["files"]) == [10, 11, 12]
    assert [each["tidegate.watermark"] for each in found["snapshots"]] == [at(13)] == [watermark_of(table)]
    (row,) = engine.rows(table, "price > 1.00")
    assert (row["id"], row["price"], row["buyer"], row["tags"]) == ("a", "1.25", {"name": "Zoë"}, ["x", None])
    for where in (
        "price < 0.00",
        "n == 1",
        "n is null",
        f"id == '{'z' * 40}'",
        "_time < '2026-01-01T10:30:00+00:00'",
    ):
        assert (len(engine.describe(table, where)["files"]), len(engine.rows(table, where))) == (1, 1), where

    assert "--overwrite" in gate.replay("--write-live", status=1).stderr
    gate.replay("--write-live", "--overwrite", "--from", at(11), "--to", at(12))
    assert sorted(row["_position"] for row in engine.rows(table)) == [1, 2, 3]


def test_another_writers_table_keeps_its_spec_and_its_rows_and_gains_columns(gate, proxy, engine):
    table, settings = in_catalog(proxy, engine.new_table(by_hour=True, by_region=True))
    engine.append(table, [at(9)])
    gate.configure(LANDING | settings | {"sources.orders.time": "created"})
    gate.append("orders.jsonl", {"created": at(10), "region": "us", "id": "a"}, watermark(at(11)))

    def after_another_writer(send):
        engine.append(table, [at(9, 30)])
        return send()

    def without_an_answer(send):
        send()
        return 504, b""

    proxy.on_write = [after_another_writer]
    process = gate.start(*LIVE)
    await_final(gate, "pipeline.toml", until=at(11))
    engine.compact(table)
    proxy.on_write = [without_an_answer, lambda send: (503, b"")]
    for hour, name in ((11, "b"), (12, "c")):
        gate.append("orders.jsonl", {"created": at(hour), "id": name, "note": name}, watermark(at(hour + 1)))
        await_final(gate, "pipeline.toml", until=at(hour + 1))
    process.stop()
    assert proxy.on_write == []
    found = sorted(
        (row["created"][11:16], row["region"], row["id"], row["note"]) for row in engine.rows(table)
    )
    assert found == [
        ("09:00", "eu", None, None),
        ("09:30", "eu", None, None),
        ("10:00", "us", "a", None),
        ("11:00", None, "b", "b"),
        ("12:00", None, "c", "c"),
    ]
    assert [row["id"] for row in engine.rows(table, "region == 'us'")] == ["a"]


def test_a_kill_around_a_commit_and_an_outage_leave_each_row_once(gate, proxy, engine):
    table, settings = in_catalog(proxy)
    gate.configure(LANDING | settings | typed(id="bigint"))
    gate.append("orders.jsonl", sale(0, 0))
    gate.start(*LIVE).until(lambda: at(0) in proxy.writes(), "the table")
    gate.processes[0].stop()
    for hour, is_committed in ((1, True), (2, False)):
        gate.append("orders.jsonl", sale(hour, hour))

        def kill(send, is_committed=is_committed):
            answer = send() if is_committed else (503, b"")
            gate.processes[-1].kill()
            return answer

        proxy.on_write = [kill]
        process = gate.start(*LIVE)
        process.until(lambda: process.ended, "the kill")  # noqa: B023
    engine.expire_all_but_last(table)
    proxy.on_load = lambda: (503, b"")
    process = gate.start(*LIVE)
    gate.append("orders.jsonl", sale(3, 3), watermark(at(4)))
    process.until(lambda: "503" in process.stderr, "a warning")
    proxy.on_load = None
    await_final(gate, "pipeline.toml", until=at(4))
    process.stop()
    assert sorted(row["id"] for row in engine.rows(table)) == [0, 1, 2, 3]
    assert json.loads(engine.properties(table).get(f"{PROPERTY}.changes", "{}")) == {}


def test_decisions_go_to_a_table_and_a_held_trigger_holds_its_hour(gate, proxy, engine):
    table, settings = in_catalog(proxy, name="decided")
    own = {"finalize.decided.output": "decisions", "finalize.decided.partition": "hourly"}
    gate.configure(
        settings
        | own
        | typed(t="bigint", user="varchar")
        | typed("risks", id=None, t=None, score="bigint")
        | {"sources.orders.out_of_order": "0s"}
    )
    gate.append("orders.jsonl", order("a", 100), order("b", 4000), order("c", 9000, user=None))
    gate.append("risks.jsonl", risk(50, 7), watermark(3700))
    process = gate.start(*LIVE)
    assert (
        await_final(gate, "pipeline.toml", until="1970-01-01T01:00:00Z")["watermark"]
        <= "1970-01-01T01:06:40Z"
    )
    assert process.kill()
    gate.append("risks.jsonl", watermark(9999))
    process = gate.start(*LIVE)
    await_final(gate, "pipeline.toml", until="1970-01-01T02:00:00Z")
    process.stop()
    assert sorted((row["id"], row["risk__score"]) for row in engine.rows(table)) == [
        ("a", 7),
        ("b", 7),
        ("c", None),
    ]
