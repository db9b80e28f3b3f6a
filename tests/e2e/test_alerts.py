"""Freshness alerts: live, on recorded traffic, and in scenarios."""

import json
import time

import pytest
from driver import KEEP, ROOT, order, risk, watermark

T = 1_767_225_600
SLICED = {"sources.risks.slice": "region", "sources.risks.out_of_order": None, "alerts.risk.max_lag": "1m"}
RECORDED = {"sources.risks.arrival": "at", "sources.orders.arrival": "at", "triggers.review.timeout": "1s"}


def changes(gate, *fields):
    return [tuple(alert[field] for field in fields) for alert in gate.records("alerts")]


def minutes(gate, name, make, seconds=range(0, 300, 10)):
    """Appends what `make` gives for each of these seconds of a recording."""
    gate.append(name, *(record | {"at": T + s} for s in seconds for record in make(s)))


def row(s, region):
    return risk(T + s, 1) | {"region": region}


def beat(s, region):
    return watermark(T + s) | {"region": region}


def test_each_slice_is_judged_by_itself_and_names_its_owner(gate):
    slices = {f"alerts.risk.slices.{name}.max_lag": "1m" for name in ("fine", "absent")}
    patient = {"alerts.risk.slices.patient.max_lag": "10m", "alerts.risk.page.source": "ingest"}
    gate.configure(SLICED | RECORDED | slices | patient)

    def traffic(s):
        yield from (row(s, "fine"), beat(s, "fine"), row(s, "unpublished"), beat(s, "hollow"))
        if s == 0:
            yield from (beat(s, "unpublished"), row(s, "patient"), beat(s, "patient"))
        if not 20 < s < 200:
            yield from (row(s, "dry"), beat(s, "dry"))

    minutes(gate, "risks.jsonl", traffic)
    log = gate.replay("--out", "out").stderr
    assert changes(gate, "slice", "state", "owner", "page", "time")[:5] == [
        ("absent", "open", "source", "ingest", "2026-01-01T00:01:01Z"),
        ("hollow", "open", "source", "ingest", "2026-01-01T00:01:01Z"),
        ("unpublished", "open", "publisher", None, "2026-01-01T00:01:01Z"),
        ("dry", "open", "source", "ingest", "2026-01-01T00:01:21Z"),
        ("dry", "closed", "source", "ingest", "2026-01-01T00:03:20Z"),
    ]
    assert changes(gate, "slice", "reason")[5:] == [("unpublished", "the source has ended")]
    progress = changes(gate, "seen", "complete", "published")[2]
    assert progress == ("2026-01-01T00:01:00Z", "2026-01-01T00:00:00Z", "2026-01-01T00:00:00Z")
    assert 'alert `risk` for slice "dry" is open, owner source (ingest)' in log


def test_an_upstream_source_tells_a_stopped_publisher_from_one_with_nothing_to_do(gate):
    gate.configure(RECORDED | {"alerts.risk.max_lag": "1m", "alerts.risk.upstream": "orders"})
    minutes(gate, "risks.jsonl", lambda s: [risk(T + s, 1)], [0, 400])
    minutes(gate, "orders.jsonl", lambda s: [order(f"o-{s}", T + s)], range(0, 100, 10))
    gate.replay("--out", "out")
    assert changes(gate, "state", "owner") == [
        ("open", "publisher"),
        ("reassigned", "source"),
        ("closed", "source"),
    ]


def test_a_backfill_that_reads_nothing_says_so_and_old_data_is_no_alert(gate):
    gate.configure({"alerts.risk.max_lag": "1s", "alerts.orders.max_silence": "1s"})
    gate.append("orders.jsonl", order("a", 100))
    gate.replay("--out", "out")
    assert changes(gate, "alert", "owner", "reason") == [
        ("risk", "source", "the source has ended without a record")
    ]


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_an_open_alert_outlives_a_restart_and_closes_once(gate, how):
    gate.configure({"alerts.risk.max_lag": "1h", "alerts.orders.max_silence": "300ms"})
    gate.append("risks.jsonl", risk(100, 1))
    flags = (*KEEP, "--checkpoint-every", "1h")
    process = gate.start(*flags)
    gate.until(lambda: len(gate.records("alerts")) == 2, "both alerts")
    getattr(process, how)()
    gate.start(*flags)
    gate.append("risks.jsonl", risk(int(time.time()), 2))
    gate.until(lambda: len(gate.records("alerts")) >= 3, "the closing")
    gate.processes[-1].stop()
    assert sorted(changes(gate, "alert", "state")) == [
        ("orders", "open"),
        ("risk", "closed"),
        ("risk", "open"),
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"alerts.riks.max_lag": "1m"}, "no feature or source is called `riks`"),
        ({"alerts.risk.page": "me"}, "max_lag"),
        ({"alerts.risk.max_lagg": "1m"}, "max_lagg"),
        ({"alerts.risk.max_lag": "0s"}, "nothing is ever this fresh"),
        ({"alerts.risk.max_lag": "1m", "alerts.risk.slices": ["eu"]}, "has no slices"),
        ({"alerts.risk.max_lag": "1m", "alerts.risk.upstream": "risks"}, "the source that the alert watches"),
        ({"alerts.a.max_lag": "1m", "alerts.a.feature": "risk", "alerts.a.source": "risks"}, "not both"),
    ],
)
def test_check_refuses_a_wrong_alert(gate, settings, words):
    gate.configure(settings)
    assert words in gate.spawn("check", "pipeline.toml").finish(2).stderr


@pytest.mark.parametrize(("only", "owner"), [("", "source"), ("only watermarks", "publisher")])
def test_a_scenario_reports_time_to_detect_and_to_safe_scoring(gate, only, owner):
    (gate.folder / "day.scenario").write_text(
        f"""pipeline {ROOT}/scenarios/pipelines/regions.toml
from 0s to 4m traffic orders 1/s with order=serial(o) region=eu user=ann
from 0s to 4m traffic risks slice eu 1/s with user=ann score=1
from 0s to 4m heartbeat risks slice eu every 1s
from 1m to 3m stall risks slice eu {only}
"""
    )
    report = json.loads(gate.spawn("sim", "day.scenario", "--json").finish().stdout)
    (incident,) = report["scenarios"][0]["incidents"]
    # The last watermark is of 59s. The alert allows 30s, and the need 1m and then a timeout of 3s.
    assert (incident["owner"], incident["time_to_detect_ms"]) == (owner, 29_500)
    assert incident["time_to_safe_scoring_ms"] == 62_000
