"""Every block of the manual's pages on running tidegate does what its page says.

A test names sections with `@runs`, and gets their blocks in order. It unpacks them, so a block that is added
to such a section fails that test, and one that is added elsewhere fails the last test of this file.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
import uuid
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from broker import CLIENT
from driver import BINARY, DEADLINE_SECONDS, ROOT, Process, eventually, parse, reserved_port, watermark
from lake import S3, Proxy, require_catalog, watermark_of
from listening import Node, ask
from token_endpoint import TokenEndpoint

PAGES = ("going-live", "operations", "monitoring", "rehearsing", "cluster", "landing", "repair")
BROKERS = CLIENT["bootstrap.servers"]
KAFKA = f'[kafka]\nbootstrap.servers = "{BROKERS}"\n'
# Orders wait for the risk of their user. Fragments of the pages are added to it.
REVIEW = """
[sources.orders]
path = "orders.jsonl"
time = "t"
[sources.risks]
path = "risks.jsonl"
time = "t"
[features.risk]
source = "risks"
key = "user"
values = ["score"]
[triggers.review]
source = "orders"
id = "order"
key = "user"
timeout = "10m"
needs.risk = {}
"""
SLICED = '[sources.risks]\nslice = "region"'
# Payments count those of their card.
SCORE = """
[sources.payments]
time = "at"
[features.card]
source = "payments"
key = "card"
window = "30d"
aggregates.n_1h = "count()"
[triggers.score]
source = "payments"
id = "id"
timeout = "10m"
needs.card = {}
derive.z = "amount / 10"
rules = [{ name = "large", when = "amount > 100", then = "review" }]
otherwise = "allow"
"""
FROM_FILE = '[sources.payments]\npath = "payments.jsonl"'
covered = set()


def sections(page):
    """The blocks under each heading that has any."""
    found, heading = {}, None
    text = (ROOT / "docs" / f"{page}.md").read_text()
    for title, block in re.findall(r"(?ms)^#+ ([^\n]*)$|^ *```\w*\n(.*?)^ *```$", text):
        if title:
            heading = title
        else:
            found.setdefault(heading, []).append(block)
    return found


def runs(page, *headings):
    covered.update((page, heading) for heading in headings)
    shown = [block for heading in headings for block in sections(page).get(heading, [])]
    return pytest.mark.parametrize("shown", [shown], ids=[page])


def at(clock):
    return f"2026-01-01T{clock}Z"


def order(name, clock, **more):
    return {"order": name, "t": at(clock), "user": "ann"} | more


def risk(clock, score, user="ann", **more):
    return {"t": at(clock), "user": user, "score": score} | more


def payment(name, time, amount=30, card="c-1"):
    return {"id": name, "at": time, "card": card, "amount": amount}


def settings(table, prefix=""):
    """The table's values, by their dotted names."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {as_toml(each)}" for name, each in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def shape(text):
    """What is left of a report's lines without their figures, folders and alignment."""
    text = re.sub(r"\d[\d.]*(ms|s)?(\d+ms)?", "N", re.sub(r"/[\w/.-]*/", "", text))
    return [" ".join(line.split()) for line in text.splitlines()]


class Script(Process):
    """A shell with a process group of its own."""

    def __init__(self, folder, name, text, environment):
        self._stdout, self._stderr = folder / f"{name}.stdout", folder / f"{name}.stderr"
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.popen = subprocess.Popen(
                ["bash", "-euo", "pipefail", "-c", text],
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    def signal_all(self, how):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, how)


class Reader:
    """Someone who pastes the pages' blocks into a folder. `own` has their ports, topics and addresses."""

    def __init__(self, gate, programs, stack):
        self.gate, self.folder, self._stack = gate, gate.folder, stack
        self.own = {}
        (programs / "tidegate").symlink_to(BINARY)
        self.environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "no_proxy": "*"}
        self.environment["XDG_STATE_HOME"] = str(programs)

    def adapted(self, block):
        for theirs, ours in self.own.items():
            block = block.replace(theirs, ours)
        return block

    def free_address(self):
        return f"127.0.0.1:{self._stack.enter_context(reserved_port())}"

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def pipeline(self, *fragments):
        merged = {}
        for fragment in fragments:
            merged |= settings(tomllib.loads(self.adapted(fragment)))
        self.write("pipeline.toml", "".join(f"{name} = {as_toml(value)}\n" for name, value in merged.items()))

    def start(self, block, typed=""):
        script = Script(
            self.folder, f"shell-{len(self.gate.processes)}", self.adapted(block), self.environment
        )
        self.gate.processes.append(script)
        self._stack.callback(script.signal_all, signal.SIGKILL)
        with script.popen.stdin as keyboard:
            keyboard.write(typed.encode())
        return script

    def run(self, block, status=0, typed=""):
        return self.start(block, typed).finish(status).stdout.decode()

    def serve(self, block):
        """Starts a block whose last command is a node that listens, and returns once that is ready."""
        address = self.own["127.0.0.1:9464"] = self.own["0.0.0.0:9464"] = self.free_address()
        script = self.start(re.sub(r"(?m)^tidegate run", "exec tidegate run", block))
        script.until(lambda: "listening on" in script.stderr, "its address")
        script.until(lambda: ask(address, "/ready").status == 200, "readiness", pause=0.02)
        return script, address

    def node(self, *flags, **options):
        node = Node(self.gate, "--state", "state", *flags, **options)
        self.own |= dict.fromkeys(("127.0.0.1:9464", "127.0.0.1:8080", "localhost:8080"), node.address)
        return node

    def scenario(self, *parts):
        if not (self.folder / "pipelines").exists():
            for name in ("pipelines", "exports"):
                (self.folder / name).symlink_to(ROOT / "scenarios" / name)
        self.write("day.scenario", "\n".join(parts) + "\n")
        return self.run("tidegate sim day.scenario")

    def topics(self, broker, *names):
        for name in names:
            broker.create(name)
            self.own[f'kafka = "{name}"'] = f'kafka = "{broker.name(name)}"'
        self._stack.callback(broker.delete_topics)

    def job(self, check):
        """The batch job of the pages, which is this command."""
        self.write("job-for-hour-10", f"#!/bin/sh\n{check}\n")
        (self.folder / "job-for-hour-10").chmod(0o755)


@pytest.fixture
def reader(gate, broker, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Reader(gate, tmp_path_factory.mktemp("bin"), stack)


@pytest.fixture
def reviews(reader, gate):
    """The order o-1 can be decided, and o-2 has to wait."""
    reader.pipeline(REVIEW)
    gate.append("risks.jsonl", risk("09:58:00", 7), watermark(at("10:00:06")))
    gate.append("orders.jsonl", order("o-1", "10:00:05"), order("o-2", "10:30:00"))


@pytest.fixture
def catalog(reader):
    require_catalog()
    with Proxy() as proxy:
        reader.own |= {"http://localhost:8181": proxy.url, "http://localhost:8333": S3["endpoint"]}
        reader.environment |= {f"AWS_{name.upper()}": S3[name] for name in S3 if name != "endpoint"}
        reader.environment["AWS_ENDPOINT_URL"] = S3["endpoint"]
        yield proxy


# A pipeline's life


@runs("going-live", "Starting from history")
def test_history_feeds_the_window_and_only_new_records_are_decided(reader, gate, broker, shown):
    (fragment,) = shown
    reader.topics(broker, "payments")
    reader.pipeline(KAFKA, SCORE, fragment, '[sources.payments]\nmax_ahead = "never"')
    overlap = payment("in-both", "2026-12-24T01:00:00Z")
    (gate.folder / "export").mkdir()
    rows = [overlap, payment("old", "2026-12-10T00:00:00Z")]
    pq.write_table(pa.Table.from_pylist(rows), gate.folder / "export/a.parquet")
    broker.send("payments", overlap)
    node = reader.node()
    broker.send("payments", payment("new", "2026-12-25T00:00:00Z"), watermark("2026-12-26T00:00:00Z"))
    assert node.decision("new")["features"]["card"]["values"] == {"n_1h": 3}
    assert gate.decided() == ["new"]


@runs("going-live", "Quiet partitions", "Reproducing the live run")
def test_max_delay_ends_a_quiet_wait_and_the_audit_has_the_live_answers(reader, gate, broker, shown):
    fragment, audit = shown
    reader.topics(broker, "payments")
    reader.pipeline(KAFKA, SCORE, fragment)
    node = reader.node()
    now = datetime.now(UTC)
    broker.send("payments", payment("first", now.isoformat()))
    assert node.decision("first")["features"]["card"]["wait"] == "complete"
    broker.send("payments", payment("tardy", now.isoformat()))
    node.decision("tardy")
    node.until(lambda: gate.records("late"), "the late record")
    node.process.stop()
    reader.run(audit)
    live, again = (
        {each["id"]: each["features"] for each in parse(reader.read(f"{folder}/decisions.jsonl").encode())}
        for folder in ("out", "audit")
    )
    assert live == again
    assert live["first"]["card"]["values"] == {"n_1h": 1}


@runs("going-live", "Changing it")
def test_a_reloaded_rule_decides_a_trigger_that_was_held(reader, gate, shown):
    (reload,) = shown
    reader.pipeline(SCORE, FROM_FILE)
    gate.append("payments.jsonl", payment("held", at("10:00:00")))
    node = reader.node()
    node.holds(1)
    reader.run(f"node={node.process.popen.pid}\n{reload}")
    node.until(lambda: "pipeline.toml is reloaded" in node.process.stderr, "the reload")
    gate.append("payments.jsonl", watermark(at("10:00:01")))
    assert node.decision("held")["verdict"] == "review"


@runs("going-live", "Deciding in a request")
def test_a_request_gets_a_decision_and_leaves_nothing_behind(reader, gate, shown):
    (request,) = shown
    reader.pipeline(SCORE, FROM_FILE, '[sources.payments]\nmax_ahead = "never"')
    gate.append("payments.jsonl", payment("p-1", "2026-12-31T09:00:00Z"))
    reader.node().has_read("payments", 1)
    for _ in range(2):
        reply = json.loads(reader.run(request))
        answer = reply["features"]["card"]
        assert (reply["id"], reply["partition"], reply["position"]) == ("p-9", None, None)
        assert (answer["values"], answer["wait"], reply["degraded"]) == ({"n_1h": 2}, "timeout", True)
    assert "p-9" not in gate.decided()


@runs("going-live", "Erasing a person")
def test_erase_works_on_a_running_node_and_on_a_stopped_one(reader, gate, shown):
    ((running, stopped),) = map(str.splitlines, shown)
    reader.pipeline(SCORE, FROM_FILE)
    cards = [payment(f"p-{card}", at("10:00:00"), card=card) for card in ("4111", "5500")]
    gate.append("payments.jsonl", *cards, watermark(at("10:00:01")))

    def counts(node):
        answers = (node.json(f"/v1/features/card/{each['card']}?at={at('10:00:00')}") for each in cards)
        return [(answer["values"] or {}).get("n_1h", 0) for answer in answers]

    for command in (running, stopped):
        node = reader.node()
        node.until(lambda: len(gate.records()) == 2, "both decisions")
        assert counts(node) == [1, 1]
        if command is stopped:
            node.process.stop()
        reader.run(command)
        if command is stopped:
            node = reader.node()
        assert counts(node) == [0, 1]
        node.process.stop()
        for folder in ("state", "out"):
            shutil.rmtree(gate.folder / folder)


# Operations


@runs("operations", "Deploy", "Diagnose")
def test_a_deployed_node_is_ready_tells_what_it_holds_and_stops_cleanly(reader, reviews, shown):
    deploy, diagnose = shown
    node, address = reader.serve(deploy)
    assert ask(address, "/live").status == 200
    node.until(lambda: "o-2" in reader.run(diagnose), "the held order")
    node.stop()
    assert "o-2" in reader.run("tidegate console --state state -c pending")


@runs("operations", "The state", "Looking at a state")
def test_neither_a_kill_nor_a_restored_backup_repeats_a_decision(reader, gate, reviews, shown):
    run, look = shown
    node = reader.start(f"exec {run}")
    gate.decision("o-1")
    node.until(
        lambda: "o-2" in reader.run("tidegate console --state state -c pending || true"), "a checkpoint"
    )
    assert "risks" in reader.run(look)
    assert node.kill()
    for released, following in (("o-2", "o-3"), ("o-3", "o-4")):
        gate.append("orders.jsonl", order(following, f"1{following[-1]}:30:00"))
        gate.append("risks.jsonl", watermark(at(f"1{following[-1]}:00:00")))
        node = reader.start(f"exec {run}")
        gate.decision(released)
        node.stop()
        shutil.rmtree(gate.folder / "state")
        shutil.copytree(gate.folder / "backup", gate.folder / "state")
    assert gate.decided() == ["o-1", "o-2", "o-3"]


@runs("operations", "Output files")
def test_another_states_output_is_replaced_only_on_request(reader, gate, reviews, shown):
    (overwrite,) = shown
    gate.replay("--state", "state", "--out", "out")
    assert "--overwrite" in reader.start(overwrite.replace(" --overwrite", "")).finish(1).stderr
    reader.run(overwrite)
    assert gate.decided() == ["o-1", "o-2"]


@runs("operations", "Changing the pipeline")
def test_check_previews_a_rebuild_and_a_refusal(reader, gate, reviews, shown):
    (check,) = shown
    gate.replay("--state", "state", "--out", "out")
    reader.pipeline(REVIEW, '[features.risk]\nvalues = ["score", "user"]')
    assert re.search(r"(?i)rebuil.*risk|risk.*rebuil", reader.run(check))
    reader.pipeline(re.sub(r"\.risk\b", ".danger", REVIEW))
    assert "--allow-state-loss" in reader.start(check).finish(0).stderr


@runs("operations", "Backfills")
def test_a_backfill_decides_its_range_with_the_rows_from_before(reader, gate, reviews, shown):
    (backfill,) = shown
    gate.append("orders.jsonl", order("early", "09:59:59"), order("at-the-end", "11:00:00"))
    decisions = parse(reader.run(backfill).encode())
    assert {each["id"]: each["features"]["risk"]["values"]["score"] for each in decisions} == {
        "o-1": 7,
        "o-2": 7,
    }


@runs("operations", "Memory", "What takes it")
def test_a_node_takes_its_memory_limit_and_explain_measures(reader, reviews, shown):
    run, explain = shown
    reader.environment["TIDEGATE_LISTEN"] = "127.0.0.1:0"
    node = reader.start(f"exec {run}")
    address = node.address()
    limit = node.until(
        lambda: re.search(r"(?m)^tidegate_memory_limit_bytes (\S+)", ask(address, "/metrics").text),
        "the limit",
    )
    assert float(limit[1]) == 1e9
    assert re.search(r"feature `risk`.*measured .* of state", reader.run(explain), re.DOTALL)


# Monitoring


@runs("monitoring", "Monitoring", "Routes", "Look-ups", "Metrics", "The console", "Scripts", "A stopped node")
def test_a_listening_node_answers_as_shown(reader, reviews, shown):
    run, ready, look_up, answer, scrape, metric, console, script, stopped = shown
    node, address = reader.serve(run)
    node.until(lambda: metric in ask(address, "/metrics").text, "one held order")
    assert "ready" in reader.run(ready)
    assert json.loads(reader.run(look_up)) == json.loads(answer)
    assert reader.run(scrape) == metric
    assert reader.run(console, typed="why o-2\n").count("o-2 is held") == 2
    assert json.loads(reader.run(script)) == {
        "need": "risk",
        "slice": None,
        "partition": 0,
        "owner": "source",
    }
    node.stop()
    assert "o-2" in reader.run(stopped)


@runs("monitoring", "Who may ask")
def test_one_token_reads_and_the_other_changes(reader, reviews, shown):
    run, use = shown
    _, address = reader.serve(run)
    assert ask(address, "/v1/pending").status == 401
    reader.run(use.replace("--admin-token-file admin-token", "--token-file token"), status=1)
    assert '"total":1' in reader.run(use)
    bearer = {"Authorization": f"Bearer {reader.read('token').strip()}"}
    assert 'tidegate_source_paused{source="risks"} 1' in ask(address, "/metrics", headers=bearer).text


@runs("monitoring", "Setting an alert", "Rehearsing an outage")
def test_the_alert_pages_the_owner_of_a_rehearsed_outage(reader, shown):
    alerts, outage = shown
    reader.pipeline(REVIEW, SLICED, alerts)
    for kind, page in (("", "#ingest"), (" only watermarks", "#risk-job")):
        report = reader.scenario(
            "pipeline pipeline.toml",
            outage.rstrip() + kind,
            f"expect all alerts where slice=eu state=open written<@10m "
            f'have page="{page}" written>=@2m59s written<@3m5s',
            "expect all alerts where slice=asia state=open have written>=@5m",
        )
        assert "time to detect" in report
        assert "time to safe scoring" in report


@runs("monitoring", "On a table")
def test_a_tables_alert_names_the_slice_that_holds_it_back(reader, shown):
    (alert,) = shown
    source = '[sources.orders]\npath = "orders.jsonl"\ntime = "t"\nslice = "region"\nout_of_order = "0s"'
    table = '[finalize.orders]\nland = "orders"\npath = "lake"\npartition = "hourly"'
    reader.pipeline(source, table, alert, '[outputs]\nalerts = "alerts.jsonl"')
    reader.scenario(
        "pipeline pipeline.toml",
        "from 0s to 50m traffic orders 1/m with region=us",
        "from 0s to 10m traffic orders 1/m with region=eu",
        'expect all alerts where state=open have slice=eu owner=source page="#data-platform" written>=@39m',
    )


@runs("monitoring", "Why is this trigger waiting?")
def test_why_explains_a_wait_in_the_words_shown(reader, gate, shown):
    ((prompt, *lines),) = map(str.splitlines, shown)
    alert = '[alerts.risk]\nmax_lag = "1m"\npage = { source = "#ingest" }'
    reader.pipeline(REVIEW, SLICED, alert, '[sources.risks]\npath = "risks-*.jsonl"')
    reader.pipeline(reader.read("pipeline.toml"), '[triggers.review]\ntimeout = "50s"')
    gate.append("risks-0.jsonl", watermark(at("10:00:06")))
    gate.append("risks-1.jsonl", risk("09:59:45", 7, region="eu"), watermark(at("09:59:45")))
    gate.append("orders.jsonl", order("o-2", "10:00:05", region="eu"))
    node = reader.node()
    node.holds(1)
    said = node.text(prompt.removeprefix("tidegate> "))
    assert shape(re.sub(r"is \S+ old", "is 1s old", said)) == shape("\n".join(lines))
    assert "2026-01-01T09:59:45Z, 20s short" in said


# Trying things out


@runs("rehearsing", "Changing a rule safely", "In scripts")
def test_diff_reports_the_stricter_rule(reader, shown):
    compare, report, script = shown
    (reader.folder / "pipeline.toml").unlink()
    subprocess.run([sys.executable, ROOT / "examples/fraud/make_data.py", reader.folder], check=True)
    assert reader.run(compare, status=1) == report
    assert reader.run(script, status=1) == "3\n"


@runs("rehearsing", "In the shadow of another job")
def test_diff_pairs_another_jobs_columns(reader, gate, shown):
    (compare,) = shown
    reader.pipeline(SCORE, FROM_FILE)
    gate.append("payments.jsonl", payment("a", at("10:00:00")), payment("b", at("10:00:01"), 200))
    reader.write("job.csv", "txn,action,cnt_1h,z\na,allow,1,3.0\nb,review,2,20\n")
    reader.run(compare)
    reader.write("job.csv", "txn,action,cnt_1h,z\na,allow,1,3.0\nb,allow,2,20\n")
    assert re.search(r"allow +review +1", reader.run(compare, status=1))


@runs("rehearsing", "Tuning timeouts and delays", "The tables", "The recommendation")
def test_tune_prints_such_tables_and_settings_that_a_pipeline_takes(reader, gate, shown):
    tune, table, recommendation = shown
    recorded = '[sources]\norders.arrival = "seen"\nrisks.arrival = "seen"\nrisks.out_of_order = "0s"'
    reader.pipeline(REVIEW, SLICED, recorded, '[triggers.review]\ntimeout = "1s"')
    for second in range(10, 50):
        late = {"seen": at(f"10:00:{second + 1}.7"), "region": "us"}
        gate.append("risks.jsonl", risk(f"10:00:{second}", second, **late))
        if second < 40:
            time = f"10:00:{second}.8"
            gate.append("orders.jsonl", order(f"o-{second}", time, seen=at(time), region="us"))
    printed = reader.run(tune)
    heading, waits, columns, *_ = shape(table)
    assert {heading, waits, columns} <= set(shape(printed))
    assert re.search(r"1s \(now\) +30 \(100", printed)
    advice = printed[printed.index("\n[") :]
    assert (
        dict(settings(tomllib.loads(recommendation))).keys() <= dict(settings(tomllib.loads(advice))).keys()
    )
    reader.pipeline(reader.read("pipeline.toml"), advice)
    assert [each["degraded"] for each in parse(gate.replay().stdout)] == [False] * 30


@runs("rehearsing", "Scenarios")
def test_the_outage_meets_its_expectations_and_survives_a_search(reader, shown):
    scenario, commands = shown
    (reader.folder / "pipelines").symlink_to(ROOT / "scenarios/pipelines")
    reader.write("outage.scenario", scenario)
    # A thousand seeds of it take minutes.
    assert "2 seeds" in reader.run(commands.replace("--seeds 1000", "--seeds 2"))
    assert "<svg" in reader.read("outage.html")


@runs("rehearsing", "The language", "A cluster")
def test_the_small_scenarios_pass(reader, shown):
    small, cluster = shown
    reader.scenario(small)
    reader.scenario(
        "pipeline pipelines/risk.toml",
        cluster,
        "from 0s to 10s traffic orders 10/s with order=serial(o) user=key(u, 10)",
        "from 0s to 20s heartbeat risks every 250ms",
        "expect count decisions = 100",
        "expect wait max > 1s",
        "expect promise kept",
    )


# A cluster


@pytest.fixture
def example(reader, broker):
    """The pipeline of examples/cluster, on the test's own topics."""
    reader.topics(broker, "payments", "users", "decisions")
    text = reader.adapted((ROOT / "examples/cluster/pipeline.toml").read_text())
    return text.replace("[kafka]\n", f'[kafka]\ngroup.id = "{broker.name("group")}"\n')


def assert_decides(broker):
    broker.send("users", {"user_id": "ann", "ts": at("10:00:00"), "risk": 7}, watermark(at("10:00:09")))
    sale = {"payment_id": "p-1", "ts": at("10:00:05"), "card_id": "c", "amount": 5}
    broker.send("payments", sale | {"buyer_id": "ann", "seller_id": "bob"}, watermark(at("10:00:09")))
    (decision,) = eventually(broker.reader("decisions").records, "a decision")
    assert decision["features"]["buyer"]["values"] == {"risk": 7}


@runs("cluster", "On one machine", "Changing the pipeline")
def test_a_local_cluster_comes_up_takes_a_change_and_goes_down(reader, broker, example, shown):
    launch, apply, refusal = shown
    *up, down = launch.splitlines()
    reader.own["scripts/services"] = str(ROOT / "scripts/services")
    (reader.folder / "examples/cluster").mkdir(parents=True)
    reader.write("examples/cluster/pipeline.toml", example)
    reader.environment["KAFKA_BROKERS"] = BROKERS
    name = broker.name("group")
    try:
        assert "node-3" in reader.run("\n".join(up))
        assert_decides(broker)
        reader.write("pipeline.toml", example.replace('window = "1h"', 'window = "2h"'))
        misfit = reader.start(f"tidegate run pipeline.toml --cluster {name} --state other").finish(2)
        assert refusal.replace("scoring", name) in misfit.stderr
        reader.run(apply)
        again = json.loads(reader.run(apply.splitlines()[0].replace("--dry-run", "--dry-run --json")))
        assert {item["fate"] for item in again["state"]} == {"kept"}
    finally:
        reader.run(down)
    status = reader.start("tidegate cluster status --dir cluster --json")
    status.until(lambda: status.ended, "its end")
    assert not any(node["alive"] for node in json.loads(status.stdout)["nodes"])


@runs("cluster", "On many machines", "Mutual TLS")
def test_two_nodes_link_with_the_certificates_that_the_page_makes(reader, broker, example, shown):
    run, certify = shown
    reader.write("pipeline.toml", example)
    reader.write("token", "a-token-for-this-test\n")
    reader.environment["KAFKA_BROKERS"] = BROKERS
    reader.run(certify)
    reader.own["--cluster scoring"] = f"--cluster {broker.name('scoring')}"
    for machine in ("a", "b"):
        reader.own["node-1.example.com:9465"] = reader.free_address()
        reader.own["--state state"] = f"--state state-{machine}"
        node, address = reader.serve(run)

    def both_work():
        reply = ask(address, "/v1/cluster", headers={"Authorization": "Bearer a-token-for-this-test"})
        nodes = json.loads(reply.text).get("nodes", [])
        return [(each["status"], len(each["tasks"])) for each in nodes] == [("ready", 6)] * 2

    node.until(both_work, "six tasks on each node", pause=0.05)
    assert_decides(broker)


# Final tables


@runs("landing", "Landing a stream")
def test_a_change_stream_lands_before_its_job_starts(reader, broker, catalog, writer, shown):
    pipeline, commands = shown
    table = f"shop.t{uuid.uuid4().hex}"
    reader.topics(broker, "shop.public.orders")
    reader.own |= {"localhost:9092": BROKERS, '"shop.orders"': f'"{table}"'}
    reader.write("pipeline.toml", reader.adapted(pipeline))
    columns = [{"type": "int32", "field": "id"}, {"type": "string", "field": "region"}]
    schema = {"type": "struct", "fields": [{"type": "struct", "field": "after", "fields": columns}]}
    for number, clock in enumerate(("10:10:00", "10:50:00", "11:02:00")):
        source = {"ts_ms": int(datetime.fromisoformat(at(clock)).timestamp() * 1000)}
        change = {"op": "c", "before": None, "after": {"id": number, "region": "eu"}, "source": source}
        broker.send("shop.public.orders", {"schema": schema, "payload": change})
    reader.job("echo the job ran")
    assert reader.run(f"{commands}kill $!; wait $!").endswith("the job ran\n")
    assert sorted((row["id"], row["_op"]) for row in writer.rows(table)) == [(0, "+I"), (1, "+I"), (2, "+I")]


@runs("landing", "tidegate's own output", "Backfills")
def test_a_job_gets_its_whole_hour_and_a_backfill_replaces_it(reader, gate, reviews, shown):
    fragment, commands, listing, backfill = shown
    reader.pipeline(REVIEW, '[sources.orders]\nout_of_order = "0s"', fragment)
    gate.append("orders.jsonl", order("o-3", "11:20:04"))
    gate.append("risks.jsonl", watermark(at("11:30:00")))
    folder, hour_10, marker, hour_11, watermark_file, *_ = (line.split() for line in listing.splitlines())
    reader.job(f"cat {folder[0]}{hour_10[0]}")
    _, *lines = reader.run(f"{commands}kill $!; wait $!").splitlines()
    assert sorted(json.loads(line)["id"] for line in lines) == ["o-1", "o-2"]
    table = gate.folder / folder[0]
    assert all((table / path[0]).exists() for path in (marker, hour_11))
    assert (table / watermark_file[0]).read_text().strip() == watermark_file[-1]
    assert {path.name for path in table.glob("_*")} <= set(re.findall(r"_[A-Z]+", listing))

    reader.write("risks.jsonl", json.dumps(risk("09:58:00", 8)) + "\n")
    reader.run(backfill)
    scores = {
        each["id"]: each["features"]["risk"]["values"]["score"]
        for path in table.glob("*/*/*.jsonl")
        for each in parse(path.read_bytes())
    }
    assert scores == {"o-1": 8, "o-2": 8, "o-3": 7}


@runs("landing", "Only whole partitions get a marker")
def test_an_hour_that_lacks_its_start_is_a_gap(reader, gate, reviews, shown):
    (coverage,) = shown
    reader.pipeline(REVIEW, sections("landing")["tidegate's own output"][0])
    gate.append("orders.jsonl", order("o-3", "11:20:04"))
    gate.replay("--from", at("10:20:00"))
    assert reader.read("warehouse/decisions/_COVERAGE") == coverage
    reader.run(f"tidegate wait warehouse/decisions --until {at('11:00:00')}", status=1)
    reader.run(f"tidegate wait warehouse/decisions --until {at('12:00:00')}")


@runs("landing", "An Iceberg table", "Strategies", "Late data")
def test_another_engines_table_gets_its_watermark_and_its_late_data(reader, catalog, writer, shown):
    pipeline, read, heartbeat, report = shown
    report = json.loads(report)
    table = writer.new_table()
    # The tests' writer has its own name for the column.
    reader.own |= {"shop.orders": table, "created_at": "created"}
    reader.pipeline(pipeline, '[finalize.orders]\nlate = "late.jsonl"\npoll = "50ms"')
    for minute in (20, 25, 22, 31, 40):
        writer.append(table, [at(f"11:{minute}:00")])
    node = reader.start("exec tidegate run pipeline.toml")
    node.until(lambda: watermark_of(table), "a watermark", pause=0.05)

    access = {"s3." + name.replace("_", "-"): value for name, value in S3.items()} | {
        "s3.region": "us-east-1"
    }
    program = f"""
from pyiceberg.catalog import load_catalog
catalog = load_catalog("lake", uri={catalog.url!r}, **{access!r})
print(repr(eval({reader.adapted(read)!r})))
table = catalog.load_table({table!r})
no_rows = table.schema().as_arrow().empty_table()
{heartbeat}"""
    printed = subprocess.check_output(
        [ROOT / "scripts/iceberg-python", "-c", program],
        env=reader.environment | {"AWS_EC2_METADATA_DISABLED": "true"},
        text=True,
        timeout=DEADLINE_SECONDS,
    )
    assert printed == read.partition("# ")[2]
    node.until(lambda: watermark_of(table) == at("11:50:00"), "the heartbeat less the margin", pause=0.05)

    commit = writer.append(table, [report["min_time"], report["max_time"]])
    (late,) = node.until(lambda: parse(reader.read("late.jsonl").encode()), "the report")
    assert late == report | {"commit": str(commit), "watermark": at("11:50:00")}


@runs("landing", "Commit notifications")
def test_five_notifications_make_the_hour_before_them_final(reader, broker, shown):
    notification, fragment = shown
    reader.topics(broker, "orders-commits")
    reader.pipeline(KAFKA, fragment)
    first = json.loads(notification) | {"min_time": at("10:00:00")}
    broker.send("orders-commits", first, *[json.loads(notification)] * 5)
    node = reader.start("exec tidegate run pipeline.toml --checkpoint-every 50ms")
    node.until(lambda: reader.read("warehouse/orders/_WATERMARK") == at("11:08:00") + "\n", "the watermark")
    assert (reader.folder / "warehouse/orders/date=2026-01-01/hour=10/_SUCCESS").exists()


@runs("landing", "When a slice holds a table back")
def test_a_slice_is_retired_and_an_hour_is_forced(reader, gate, shown):
    ((retire, force),) = map(str.splitlines, shown)
    source = '[sources.orders]\npath = "orders.jsonl"\ntime = "t"\nslice = "region"\nout_of_order = "0s"'
    reader.pipeline(source, '[finalize.orders]\nland = "orders"\npath = "lake"\npartition = "hourly"')
    gate.append("orders.jsonl", order("a", "09:10:00", region="EU"), order("b", "10:30:00", region="eu"))
    reader.node("--checkpoint-every", "50ms", out=None).has_read("orders", 2)
    wait = "tidegate wait lake --json --poll 20ms --until "
    reader.run(f"{wait}{at('10:00:00')} --timeout 0s", status=1)
    reader.run(retire)
    assert not json.loads(reader.run(wait + at("10:00:00")))["forced"]
    reader.run(force)
    assert json.loads(reader.run(wait + at("11:00:00")))["forced"]
    assert (gate.folder / "lake/date=2026-01-01/hour=10/_FORCED").exists()


@runs("landing", "OAuth")
def test_the_client_credentials_go_to_the_catalogs_token_endpoint(reader, catalog, writer, shown):
    (pipeline,) = shown
    table = writer.new_table(by_hour=True)
    reader.own |= {"https://polaris.example/api/catalog": catalog.url, "shop.orders": table}
    reader.environment["CATALOG_SECRET"] = "a secret"
    writer.set_property(table, "tidegate.finalization-watermark", at("11:00:00"))
    with TokenEndpoint("a secret", make_token=lambda _: "granted") as endpoint:
        catalog.token = "granted"
        reader.pipeline(pipeline, f'[finalize.orders]\noauth.url = "{endpoint.url}"')
        assert at("11:00:00") in reader.run(f"tidegate wait pipeline.toml --until {at('11:00:00')}")
        assert endpoint.forms[0]["scope"] == "PRINCIPAL_ROLE:ALL"


@runs("landing", "Waiting")
def test_wait_asks_a_folder_a_pipeline_a_catalog_and_a_node(reader, gate, reviews, catalog, writer, shown):
    (commands,) = shown
    table = writer.new_table(by_hour=True)
    writer.set_property(table, "tidegate.finalization-watermark", "2026-01-02T00:00:00Z")
    reader.own["shop.orders"] = table
    reader.pipeline(
        re.sub(r"\.risk\b", ".merchant", REVIEW),
        SLICED,
        sections("landing")["tidegate's own output"][0],
    )
    gate.append("risks.jsonl", risk("11:00:00", 1, region="eu"), watermark(at("11:30:00")))
    gate.append("orders.jsonl", watermark(at("11:20:00")))
    reader.node("--checkpoint-every", "50ms", out=None)
    reader.pipeline('[finalize.orders]\ncatalog = "http://localhost:8181"\ntable = "shop.orders"')
    midnight = "2026-01-02T00:00:00Z"
    assert reader.run(commands).split() == [at("11:20:00"), midnight, midnight, at("11:30:00")]


# Repair


@runs("repair", "Repairing a slice", "The report and its checks")
def test_a_slice_is_compared_swapped_and_rolled_back(reader, gate, shown):
    commands, report = shown
    reader.pipeline(REVIEW, SLICED)
    live = [risk("00:00:01", 99), risk("00:00:01", 99, "bob"), risk("00:00:05", 21, "bob")]
    mended = [risk("00:00:01", 10), risk("00:00:01", 20, "bob"), risk("00:00:03", 30, "cyd")]
    gate.append("risks.jsonl", *(row | {"region": "eu"} for row in live), watermark(at("00:00:10")))
    gate.append("corrected.jsonl", *(row | {"region": "eu"} for row in mended))
    node = reader.node()
    node.has_read("risks", 3)
    variable, *steps = commands.splitlines()
    printed, scores = [], []
    for step in steps:
        printed.append(reader.run(f"{variable}\n{step}"))
        scores.append(node.json(f"/v1/features/risk/eu/ann?at={at('00:00:09')}")["values"]["score"])
    assert scores == [99, 99, 10, 99, 99]
    assert report.replace("/data", str(gate.folder)).removesuffix("    ...\n") in printed[0]
    assert re.search(r'(?s)"score":99.*"score":10', printed[1])


@runs("repair", "Replacing a span")
def test_a_span_becomes_exactly_the_export(reader, gate, shown):
    (commands,) = shown
    source = '[sources.sales]\npath = "sales.jsonl"\ntime = "t"\nslice = "region"'
    feature = '[features.sold]\nsource = "sales"\nkey = "user"\nwindow = "1d"\naggregates.n = "count()"'
    trigger = '[triggers.review]\nsource = "sales"\nid = "order"\nneeds.sold = {}'
    reader.pipeline(source, feature, trigger)
    sales = [order(clock, clock, region="eu") for clock in ("09:30:00", "10:10:00", "10:20:00", "11:00:00")]
    gate.append("sales.jsonl", *sales, watermark(at("11:30:00")))
    gate.append("hour-10.jsonl", sales[1])
    node = reader.node()
    look_up = f"/v1/features/sold/eu/ann?at={at('11:10:00')}&wait=1m"
    assert node.json(look_up)["values"] == {"n": 4}
    variable = sections("repair")["Repairing a slice"][0].splitlines()[0]
    reader.run(f"{variable}\n{commands}")
    assert node.json(look_up)["values"] == {"n": 3}


@runs("repair", "In a scenario")
def test_the_rehearsed_repair_mends_the_score(reader, shown):
    (steps,) = shown
    scores = {"ann": 99, "bob": 99, "cyd": 30}
    reader.scenario(
        "pipeline pipelines/mended-region.toml",
        "from 0s to 20s heartbeat risks every 500ms",
        *(f"at 1s send risks region=eu user={user} score={score}" for user, score in scores.items()),
        steps,
        "at 16s send orders order=after region=eu user=ann",
        "expect decision after has risk.values.score=10",
    )


def test_every_section_that_has_a_block_has_a_test():
    assert {(page, heading) for page in PAGES for heading in sections(page)} == covered
