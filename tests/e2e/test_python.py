"""The Python package, from the checkout, with the program under test."""

import os
import random
import signal
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tidegate
from driver import BINARY, ROOT, eventually, order, reserved_port, risk, watermark
from listening import Node
from pages import blocks

pytestmark = pytest.mark.filterwarnings("error::tidegate.InputWarning")
START = datetime(2026, 3, 29, tzinfo=UTC)
BERLIN = ZoneInfo("Europe/Berlin")
SPENDING = {
    "sources": {"payments": {"time": "at", "out_of_order": "0s"}},
    "features": {
        "card": {
            "source": "payments",
            "key": "card",
            "window": timedelta(hours=2),
            "aggregates": {"n": "count()", "most": "max(amount)"},
        }
    },
    "triggers": {"score": {"source": "payments", "needs": {"card": {}}}},
}


@pytest.fixture(autouse=True)
def program(monkeypatch, tmp_path):
    """No call may leave a file or a process behind."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TIDEGATE_PROGRAM", str(BINARY))
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(tmp_path)
    yield
    assert list(scratch.iterdir()) == []


def replays_of(pid):
    """The processes of the program that this process has started."""
    children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [child for child in children if Path(f"/proc/{child}/comm").read_text() == "tidegate\n"]


def payments(count, cards=1000):
    numbers = pl.int_range(count, eager=True)
    return pl.DataFrame({"at": numbers + 1_767_225_600, "card": numbers % cards, "amount": numbers % 97})


RICH = pa.table(
    {
        "at": pa.array(
            [START + timedelta(hours=h) for h in (3, 0, 2, 1)], pa.timestamp("us", "Europe/Berlin")
        ),
        "card": pa.array(["a", "a", None, "a"]).dictionary_encode(),
        "amount": pa.array([Decimal("0.10"), None, Decimal("7.00"), Decimal("19.99")], pa.decimal128(9, 2)),
        "ship": [
            {"city": "Łódź, a name of more than twelve bytes", "floor": 2},
            None,
            {"city": None, "floor": 0},
            {"city": "", "floor": None},
        ],
        "items": [[{"sku": "x"}, {"sku": None}], [], None, [{"sku": "y"}]],
        "vip": [True, None, False, True],
    }
)
LIBRARIES = {
    "pyarrow": (lambda table: table, lambda table: table.to_pylist()),
    "polars": (pl.from_arrow, lambda table: pl.from_arrow(table).to_dicts()),
    "duckdb": (duckdb.from_arrow, lambda table: duckdb.from_arrow(table).to_arrow_table().to_pylist()),
    "pandas": (
        lambda table: table.to_pandas(integer_object_nulls=True).set_axis([7, 5, 3, 2]),
        lambda table: pa.Table.from_pandas(table.to_pandas(integer_object_nulls=True)).to_pylist(),
    ),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_library_feeds_a_replay_and_reads_its_result(library):
    feed, read = LIBRARIES[library]
    table = tidegate.replay(SPENDING, sources={"payments": feed(RICH)})
    rows = read(table)
    assert [{name: row[f"event__{name}"] for name in RICH.column_names} for row in rows] == RICH.to_pylist()
    assert [(row["id"], row["card__n"], row["card__most"], row["status__card"]) for row in rows] == [
        ("0:1", 1, Decimal("0.10"), "found"),
        ("0:2", 1, None, "found"),
        ("0:3", None, None, "missing"),
        ("0:4", 2, Decimal("19.99"), "found"),
    ]
    assert [row["time"] for row in rows] == RICH["at"].to_pylist()
    assert not any("index" in name for name in table.column_names)


@pytest.mark.parametrize(
    "read",
    [
        lambda path: pq.read_table(path),
        lambda path: pa.table(pl.read_parquet(path)),
        lambda path: pa.table(duckdb.read_parquet(str(path))),
        lambda path: pa.Table.from_pandas(pd.read_parquet(path, dtype_backend="pyarrow")),
    ],
)
@pytest.mark.parametrize("state", [(), ("--state", "state")])
def test_each_library_reads_a_parquet_output(gate, read, state):
    pq.write_table(RICH.sort_by("at"), gate.folder / "rich.parquet")
    (gate.folder / "pipeline.toml").write_text('sources.p.time = "at"\ntriggers.t.source = "p"\n')
    gate.replay("--source", "p=rich.parquet", "--out", "out", "--format", "parquet", *state)
    rows = sorted(read(gate.folder / "out/decisions.parquet").to_pylist(), key=lambda row: row["time"])
    assert [{name: row[f"event__{name}"] for name in RICH.column_names} for row in rows] == RICH.sort_by(
        "at"
    ).to_pylist()


def test_a_shuffled_frame_gives_what_the_sorted_file_does_whatever_its_times_look_like(gate):
    gate.configure(
        {f"sources.{name}.time_unit": None for name in ("orders", "risks")}
        | {f"sources.{name}.time_format": "%d/%m/%Y %H:%M" for name in ("orders", "risks")}
        | {"sources.orders.out_of_order": "0s"}
    )
    dice = random.Random(1)
    times = [f"{START + timedelta(hours=n):%d/%m/%Y %H:%M}" for n in range(3000)]
    logs = {
        "orders": [order(f"o-{n}", at, f"u-{dice.randrange(9)}") for n, at in enumerate(times)],
        "risks": [risk(at, n, f"u-{dice.randrange(9)}") for n, at in enumerate(times)],
    }
    for name, records in logs.items():
        gate.append(f"{name}.jsonl", *records)
        dice.shuffle(records)
    gate.replay("--out", "out", "--format", "parquet")
    frames = {name: pd.DataFrame(records) for name, records in logs.items()}
    table = tidegate.replay("pipeline.toml", sources=frames)
    assert table["id"].to_pylist() == list(frames["orders"]["id"])
    assert table.sort_by("id").equals(pq.read_table("out/decisions.parquet").sort_by("id"))
    assert tidegate.replay(gate.folder / "pipeline.toml").equals(table.sort_by("time"))
    with pytest.raises(tidegate.Error, match="were late"):
        tidegate.replay("pipeline.toml", sources=frames, sort=False)


def test_a_replay_takes_a_range_and_paths_and_leaves_the_pipelines_outputs_alone(gate):
    gate.configure({"outputs.decisions": "live.jsonl", "features.risk.publish.path": "published.jsonl"})
    gate.append("other.jsonl", *(order(f"o-{t}", t) for t in (10, 20, 30)))
    start, end = (datetime.fromtimestamp(t, BERLIN) for t in (20, 30))
    table = tidegate.replay("pipeline.toml", {"orders": Path("other.jsonl")}, start=start, end=end, threads=1)
    assert table["id"].to_pylist() == ["o-20"]
    assert not list(gate.folder.glob("live*")) and not list(gate.folder.glob("published*"))


def test_an_empty_frame_gives_an_empty_table_with_its_columns():
    table = tidegate.replay(SPENDING, {"payments": RICH.slice(0, 0)})
    assert table.schema == tidegate.replay(SPENDING, {"payments": RICH}).schema and table.num_rows == 0


def test_errors_and_warnings_are_the_commands_own(gate):
    gate.configure({"features.risk.windw": "1h"})
    with pytest.raises(tidegate.PipelineError) as invalid:
        tidegate.replay("pipeline.toml")
    assert str(invalid.value) == gate.replay(status=2).stderr.strip()
    with pytest.raises(tidegate.PipelineError, match=r"^<pipeline>:\d+:\d+: .*nope"):
        tidegate.check(SPENDING | {"nope": 1}, {"payments": RICH})
    gate.configure({"sources.risks.path": "absent.jsonl"})
    with pytest.raises(tidegate.Error) as failed:
        tidegate.replay("pipeline.toml")
    assert f"error: {failed.value}" == gate.replay(status=1).stderr.splitlines()[-1]
    with pytest.raises(TypeError, match="__arrow_c_stream__"):
        tidegate.replay(SPENDING, {"payments": [1]})

    frame = pl.DataFrame({"at": [START, None], "card": [1, 2], "amount": [1, 2]})
    with pytest.warns(tidegate.InputWarning, match="`at`"):
        assert tidegate.replay(SPENDING, {"payments": frame}, rejects="bad.jsonl")["id"].to_pylist() == [
            "0:1"
        ]
    assert Path("bad.jsonl").read_text().count("\n") == 1
    with pytest.raises(tidegate.Error, match="--strict"):
        tidegate.replay(SPENDING, {"payments": frame}, strict=True)


def test_batches_come_one_by_one_and_closing_them_ends_the_replay():
    frame = payments(600_000)
    batches = tidegate.replay_batches(SPENDING, {"payments": frame})
    first = next(batches)
    assert first.num_rows < 100_000 and len(replays_of(os.getpid())) == 1
    batches.close()
    assert replays_of(os.getpid()) == []
    lines = []
    every = tidegate.replay_batches(SPENDING, {"payments": frame}, progress=lines.append)
    assert sum(batch.num_rows for batch in every) == len(frame) and lines


def test_other_threads_run_meanwhile_and_ctrl_c_stops_a_replay(gate):
    """The replay waits for a pipe that stays open, so it ends only by the interrupt."""
    gate.configure(
        {"sources.orders.path": "pipe", "triggers.review.event": [], "sources.risks.types.score": "bigint"}
    )
    os.mkfifo("pipe")
    script = """if True:
        import threading, tidegate
        def feed():
            global pipe
            pipe = open("pipe", "w")
            print("fed", flush=True)
        threading.Timer(0, feed).start()
        tidegate.replay("pipeline.toml")
    """
    with Path("said").open("w") as said:
        python = subprocess.Popen(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONPATH": ROOT / "python"},
            stdout=said,
            stderr=said,
        )
    try:
        eventually(
            lambda: {"fed", "tidegate:"} <= set(Path("said").read_text().split()), "the thread, and progress"
        )
        (child,) = replays_of(python.pid)
        python.send_signal(signal.SIGINT)
        assert python.wait(60) == -signal.SIGINT
    finally:
        python.kill()
    assert "KeyboardInterrupt" in Path("said").read_text() and not Path(f"/proc/{child}").exists()


def test_a_training_set_is_an_as_of_join_in_the_order_of_its_entities():
    dice = random.Random(2)
    events = pa.Table.from_pylist(
        [
            {"at": START + timedelta(minutes=dice.randrange(600)), "card": dice.randrange(5), "amount": n}
            for n in range(300)
        ]
    )
    entities = pa.Table.from_pylist(
        [
            {
                "card": dice.randrange(6),
                "event_timestamp": START + timedelta(minutes=dice.randrange(700)),
                "label": n,
            }
            for n in range(200)
        ]
        * 2
    )
    found = tidegate.training_set(SPENDING, entities, sources={"payments": events})
    assert found.column_names == [*entities.column_names, "card__n", "card__most", "status__card"]
    assert found.select(entities.column_names).equals(entities)
    expected = duckdb.sql("""
        select label, count(amount), max(amount) from (select distinct * from entities) e left join events p
        on e.card = p.card and p.at <= event_timestamp and p.at > event_timestamp - interval 2 hours
        group by label order by label""").fetchall()
    assert [(row["label"], row["card__n"], row["card__most"]) for row in found.to_pylist()] == expected * 2


def test_a_training_set_takes_a_file_with_derived_sources_and_settings_for_each_feature(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fraud")
    subprocess.run([sys.executable, ROOT / "examples/fraud/make_data.py", folder], check=True)
    pipeline = folder / "pipeline.toml"
    asked = pd.DataFrame({"who": ["card-0", "card-0"], "when": pd.to_datetime(["2026-03-12", "2026-03-03"])})
    features = {"card": {"key": "who"}, "truck": {"key": "$card.truck"}, "last_stop": {"key": "who"}}
    found = tidegate.training_set(pipeline, asked, features, time="when")
    assert found["truck__tank_litres"].to_pylist() == [900, 400]
    assert found["status__last_stop"].to_pylist() == ["found"] * 2
    with pytest.raises(tidegate.PipelineError, match="no column `card`"):
        tidegate.training_set(pipeline, asked, ["card"], time="when")
    with pytest.raises(tidegate.PipelineError, match="`features` is empty"):
        tidegate.training_set(pipeline, asked, [], time="when")
    asked.loc[1, "when"] = None
    with pytest.raises(tidegate.Error, match="the first in row 1"), pytest.warns(tidegate.InputWarning):
        tidegate.training_set(pipeline, asked, features, time="when")


def test_check_and_diff_take_dicts_and_frames(gate):
    gate.configure({"sources.risks.path": "absent.jsonl"})
    assert any("absent.jsonl" in warning for warning in tidegate.check("pipeline.toml"))
    shorter = SPENDING | {"features": {"card": SPENDING["features"]["card"] | {"window": "30m"}}}
    assert tidegate.diff(SPENDING, SPENDING, {"payments": RICH})["same"]
    report = tidegate.diff(SPENDING, shorter, {"payments": RICH})
    assert not report["same"] and "card.n" in str(report)
    with pytest.raises(tidegate.PipelineError, match="absent"):
        tidegate.diff("pipeline.toml", "absent.toml")


def test_the_client_looks_keys_up(gate):
    odd = "a/b ?#%é"
    gate.append("risks.jsonl", risk(5, 7, odd), watermark(100))
    node = Node(gate, "--token", "0123456789abcdef", headers={"Authorization": "Bearer 0123456789abcdef"})
    client = tidegate.Client(node.address, token="0123456789abcdef")
    at = datetime.fromtimestamp(50, BERLIN)
    assert client.lookup("risk", odd, at=at, wait=timedelta(minutes=1)) == tidegate.Answer(
        "found", "complete", datetime.fromtimestamp(5, UTC), {"score": 7}
    )
    assert (client.lookup("risk", 42).status, client.lookup("risk", odd, max_age="1s").status) == (
        "missing",
        "stale",
    )
    assert client.lookup("risk", odd, max_age=timedelta(0)).status == "stale"
    event = {"id": "a", "t": at, "user": odd}
    assert client.decide("review", event, wait=timedelta(0))["features"]["risk"]["values"] == {"score": 7}
    with pytest.raises(tidegate.Error, match="risk"):
        client.lookup("rsk", odd)
    with pytest.raises(tidegate.Error, match="token"):
        tidegate.Client(node.address, token="").lookup("risk", odd)
    with reserved_port() as port, pytest.raises(tidegate.Error, match="cannot reach"):
        tidegate.Client(f"127.0.0.1:{port}").lookup("risk", odd)


def test_the_manuals_examples_run(gate, capsys):
    rows = [{"at": "2026-03-02T09:30:00Z", "card": "a"}, {"at": "2026-03-02T09:00:01Z", "card": "a"}]
    gate.append("payments.jsonl", *reversed(rows), watermark("2026-03-03T00:00:00Z"))
    (gate.folder / "pipeline.toml").write_text("""
        sources.payments = { path = "payments.jsonl", time = "at" }
        features.card = { source = "payments", key = "card", window = "1h", aggregates.n = "count()" }
        triggers.score = { source = "payments", needs.card = { upto = "previous" } }
    """)
    names = {"frame": pd.DataFrame(rows)}
    examples = [block for block in blocks("docs/python.md", "python") if "airflow" not in block]
    exec("".join(examples).replace("127.0.0.1:9464", Node(gate).address), names)
    assert (list(names["training"]["card__n"]), names["table"]["card__n"].to_pylist()) == ([1, 0], [2, 0])
    assert capsys.readouterr().out == "2\nTrue\nfound complete {'n': 2}\n"
