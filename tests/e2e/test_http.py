"""What --listen serves to programs, and to whom."""

import base64
import contextlib
import http.client
import json
import math
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from driver import DEADLINE_SECONDS, ROOT, order, output_of, risk, watermark
from listening import AWKWARD, CHANGE, Node, has_control_characters

AT_105 = "at=1970-01-01T00:01:45Z"
BEARER = {"Authorization": "Bearer sesame"}


def promtool(*arguments, text=None):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tidegate"
    program = shutil.which("promtool", path=f"{cache}:{os.environ['PATH']}")
    if not program:
        pytest.skip("promtool is missing; see scripts/setup --dev")
    output_of(program, *arguments, input=text, cwd=ROOT)


def sockets_of(process):
    return [link for link in Path(f"/proc/{process.popen.pid}/fd").iterdir() if link.is_socket()]


def has_been_read(connection):
    """Whether the other end has taken all that was sent to it."""
    own, other = connection.getsockname()[1], connection.getpeername()[1]
    with_empty_queue = rf":{other:04X} \w+:{own:04X} \w+ \w+:0+ "
    return re.search(with_empty_queue, Path("/proc/net/tcp").read_text())


def test_nothing_listens_unless_asked(gate):
    process = gate.start()
    gate.settle()
    assert not sockets_of(process)
    process.stop()
    gate.path("decisions").unlink()
    assert sockets_of(Node(gate).process)


def test_a_taken_port_and_a_malformed_address_are_clear_errors(gate):
    address = Node(gate).address
    assert f"{address}: the address is already in use" in gate.start("--listen", address).finish(1).stderr
    for wrong in ("localhost", "127.0.0.1:65536", "::1:80"):
        assert "is not HOST:PORT" in gate.start("--listen", wrong).finish(2).stderr


def test_an_address_off_loopback_is_refused_without_a_token(gate):
    bare = {name: value for name, value in os.environ.items() if name != "TIDEGATE_TOKEN"}
    assert "needs a token" in gate.start("--listen", "0.0.0.0:0", env=bare).finish(2).stderr


@pytest.mark.parametrize("way", ["flag", "file", "environment"])
def test_a_token_guards_all_but_readiness(gate, way):
    (gate.folder / "token").write_text("sesame\n")
    flags = {"flag": ["--token", "sesame"], "file": ["--token-file", "token"], "environment": []}[way]
    environment = os.environ | {"TIDEGATE_TOKEN": "sesame" if way == "environment" else "other"}
    node = Node(gate, *flags, env=environment)
    basic = {"Authorization": "Basic " + base64.b64encode(b"anyone:sesame").decode()}
    for target in ("/", "/metrics", "/v1/status", "/v1/features/risk/ann"):
        offers = ({}, {"Authorization": "Bearer sesam"}, BEARER, basic)
        assert [node.ask(target, headers=offer).status for offer in offers] == [401, 401, 200, 200]
    assert node.ask("/v1/pause", "POST", CHANGE).status == 401
    assert "needs a token" in node.console("status", status=1).stderr
    waiting = gate.spawn("wait", "--connect", node.address, "--until", "2026-01-01")
    assert "another token" in waiting.finish(2).stderr
    node.console("status", flags=flags, env=environment)


def test_only_a_program_can_change_things(gate):
    node = Node(gate)

    def paused():
        return [row["source"] for row in node.json("/v1/status")["sources"] if row["paused"]]

    assert node.ask("/v1/pause/risks", "GET", CHANGE).status == 405
    for headers in ({}, CHANGE | {"Origin": f"http://{node.address}"}, CHANGE | {"Host": "shop.example"}):
        assert node.ask("/v1/pause/risks", "POST", headers).status == 403
        assert node.ask("/v1/erase", "POST", headers, '{"field":"user","value":"ann"}').status == 403
    assert node.ask("/v1/pause/risks", "OPTIONS").status == 405
    assert paused() == []
    assert node.ask("/v1/pause/risks", "POST", CHANGE).status == 200
    assert paused() == ["risks"]


def test_another_site_cannot_read_a_node_on_loopback(gate):
    node = Node(gate)
    for headers in (
        {"Host": "shop.example:80"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://shop.example"},
    ):
        assert node.ask("/v1/status", headers=headers).status == 403
    reply = node.ask("/", headers={"Host": "localhost:8000"})
    assert reply.status == 200
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_bad_requests_and_idle_connections_neither_stop_the_node_nor_keep_it(gate):
    node = Node(gate)
    assert node.ask("/v1/inquiry", "POST", CHANGE, b"x" * (1 << 20) + b"x").status == 413
    assert node.ask("/v1/inquiry", "POST", CHANGE, b"x").status == 400
    assert node.ask("/" + "x" * 9000).status == 414
    assert node.ask("/nothing").status == 404
    # One that ended only later would make room for the connection that is to be refused.
    node.until(lambda: len(sockets_of(node.process)) == 1, "the end of those connections")
    host, port = node.address.split(":")
    idle = [socket.create_connection((host, port)) for _ in range(128)]
    with socket.create_connection((host, port)) as extra:
        assert extra.recv(12) == b"HTTP/1.1 503"
    node.process.stop()
    for connection in idle:
        connection.close()


def test_a_node_is_not_ready_until_it_has_started(gate):
    # Opening its output blocks until the pipe has a reader.
    (gate.folder / "out").mkdir()
    os.mkfifo(gate.path("late"))
    node = Node(gate, ready=False)
    assert node.ask("/ready").status == 503
    assert node.metrics() == {"tidegate_ready": 0}
    with gate.path("late").open("rb"):
        node.until(lambda: node.ask("/ready").status == 200, "readiness")


def test_a_replay_listens_too(gate):
    gate.configure({"sources.risks.path": "-"})
    gate.append("orders.jsonl", order("o-1", 100))
    node = Node(gate, command="replay", ready=False, stdin=subprocess.PIPE)
    node.process.send(risk(90, 7))
    node.until(lambda: node.metrics().get('tidegate_records_total{source="risks"}') == 1, "a record")
    node.process.popen.stdin.close()
    node.process.finish()


def test_a_look_up_gives_the_answer_that_a_decision_has(gate):
    gate.append("risks.jsonl", risk(100, 7), risk(110, 9), watermark(120))
    gate.append("orders.jsonl", order("o-1", 105), order("o-2", 105, "bob"))
    node = Node(gate)
    for name, user in (("o-1", "ann"), ("o-2", "bob")):
        decided = node.decision(name)["features"]["risk"]
        assert node.json(f"/v1/features/risk/{user}?{AT_105}&wait=10s") == decided
    assert node.json("/v1/features/risk/ann?at=&wait=&max_age=")["values"] == {"score": 9}
    assert node.json("/v1/features/risk/ann?at=1970-01-01T01:01:45+01:00")["values"] == {"score": 7}
    assert node.json(f"/v1/features/risk/ann?{AT_105}&max_age=5s")["status"] == "found"
    assert node.json(f"/v1/features/risk/ann?{AT_105}&max_age=4s")["status"] == "stale"


@contextlib.contextmanager
def waiting_look_up(node):
    with contextlib.closing(http.client.HTTPConnection(node.address, timeout=DEADLINE_SECONDS)) as patient:
        patient.request("GET", f"/v1/features/risk/ann?{AT_105}&wait=5m")
        node.until(lambda: has_been_read(patient.sock), "the request to be read")
        yield patient


def test_a_look_up_waits_for_the_watermark_or_says_that_it_timed_out(gate):
    gate.append("risks.jsonl", risk(100, 7))
    node = Node(gate)
    with waiting_look_up(node) as patient:
        hasty = node.json(f"/v1/features/risk/ann?{AT_105}&wait=100ms")
        assert (hasty["wait"], hasty["watermark"]) == ("timeout", "1970-01-01T00:01:40Z")
        gate.append("risks.jsonl", risk(104, 8), watermark(106))
        answer = json.load(patient.getresponse())
    assert (answer["wait"], answer["values"]) == ("complete", {"score": 8})


def test_a_look_up_that_waits_does_not_keep_a_node_from_stopping(gate):
    node = Node(gate)
    with waiting_look_up(node) as patient:
        assert node.json(f"/v1/features/risk/ann?{AT_105}&wait=100ms")["wait"] == "timeout"
        node.process.stop()
        assert patient.getresponse().status == 503


def test_a_look_up_takes_slices_and_keys_of_several_fields(gate):
    gate.configure({"sources.risks.slice": "region", "features.risk.key": ["user", "card"]})
    rows = [("eu", AWKWARD, 1), ("us", AWKWARD, 2), ("eu", "a+b c", 3)]
    gate.append("risks.jsonl", *(risk(100, n, user) | {"region": r, "card": 42} for r, user, n in rows))
    node = Node(gate)
    for region, user, score in rows:
        key = quote(user, safe="+") + "/42"
        assert node.json(f"/v1/features/risk/{region}/{key}")["values"] == {"score": score}
        assert node.json(f"/v1/features/risk/{key}?slice={region}")["values"] == {"score": score}
    assert "region" in node.json("/v1/features/risk/ann", 400)["error"]


def test_a_wrong_look_up_says_what_is_wrong(gate):
    node = Node(gate)
    assert "rusk" in node.json("/v1/features/rusk/ann", 404)["error"]
    for target, hint in {
        "risk": "NAME/KEY",
        "risk/100%": "%25",
        "risk/ann?at=noon": "not a time",
        "risk/ann?wait=-1s": "not a duration",
        "risk/ann?wait=1h": "the longest",
        "risk/ann?maxage=1s": "did you mean `max_age`",
        "risk/ann?wait=1s&wait=2s": "twice",
    }.items():
        assert hint in node.json(f"/v1/features/{target}", 400)["error"]


def test_metrics_count_what_happened_and_pass_promtool(gate):
    gate.configure({"sources.risks.slice": "region", "triggers.review.needs.risk.max_lag": "1m"})
    here = {"region": "eu"}
    gate.append("risks.jsonl", risk(100, 7) | here, watermark(110) | here, risk(90, 1) | here, "garbage")
    gate.append("risks.jsonl", risk(100, 7) | {"region": AWKWARD})
    node = Node(gate, "--state", "state", "--checkpoint-every", "50ms")
    gate.append("orders.jsonl", *(order(f"o-{t}", t) | here for t in (105, 106, 120, 500)))
    node.until(lambda: node.metrics()['tidegate_decisions_total{trigger="review"}'] == 3, "three decisions")
    node.until(lambda: node.metrics()["tidegate_checkpoints_total"] > 0, "a checkpoint")

    found = node.metrics()
    need = 'trigger="review",need="risk"'
    expected = {
        "ready": 1,
        'late_records_total{source="risks"}': 1,
        'rejected_records_total{source="risks"}': 1,
        'held_triggers{trigger="review"}': 1,
        'degraded_decisions_total{trigger="review"}': 1,
        'backpressure{cause="held_triggers"}': 0,
        f'wait_outcomes_total{{{need},wait="complete"}}': 2,
        f'wait_outcomes_total{{{need},wait="lagging"}}': 1,
        f'answers_total{{{need},status="stale"}}': 1,
        f'wait_seconds_bucket{{{need},le="+Inf"}}': 3,
    }
    assert {name: found[f"tidegate_{name}"] for name in expected} == expected
    for name in ("state_bytes", "checkpoint_seconds_total", 'oldest_held_seconds{trigger="review"}'):
        assert found[f"tidegate_{name}"] > 0
    lags = {
        kind: found[f'tidegate_{kind}_lag_seconds{{feature="risk",slice="eu"}}']
        for kind in ("seen", "complete")
    }
    assert lags["seen"] - lags["complete"] == pytest.approx(10, abs=0.01)

    text = node.ask("/metrics").text
    promtool("check", "metrics", text=text)
    assert all(series.startswith("tidegate_") for series in found)
    assert not has_control_characters(text)
    labels = re.findall(r'tidegate_published_lag_seconds\{feature="risk",slice=(".*")\}', text)
    assert sorted(json.loads(label)[:12] for label in labels) == [AWKWARD[:12], "eu"]


def test_the_watermark_of_a_source_that_has_ended_has_no_lag(gate):
    gate.configure({"sources.risks.path": "-"})
    node = Node(gate, ready=False, stdin=subprocess.PIPE)

    def lag(kind):
        return node.metrics().get(f'tidegate_{kind}_lag_seconds{{feature="risk",slice=""}}')

    node.process.send(risk(100, 7))
    gate.append("orders.jsonl", order("before", 99), order("after", 101))
    node.decision("before")
    node.until(lambda: 0 < (lag("complete") or 0) < math.inf, "a lag")
    node.process.popen.stdin.close()
    node.decision("after")
    node.until(lambda: lag("complete") == 0, "no lag")
    assert 0 < lag("seen") < math.inf


def test_the_alert_rules_pass_their_unit_tests():
    promtool("check", "config", "examples/monitoring/prometheus.yml")
    promtool("test", "rules", "examples/monitoring/rules_test.yml")
