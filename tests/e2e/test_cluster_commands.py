"""`cluster up`, `status` and `down`, and the console across nodes."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from driver import BINARY, eventually, reserved_port
from lake import S3, Proxy, Writer, require_catalog, watermark_of
from nodes import START_MS, counters, get


class Launcher:
    def __init__(self, gate):
        self.gate = gate

    def run(self, *arguments, status=0):
        return self.gate.spawn("cluster", *arguments, "--dir", "local").finish(status)

    def up(self, *flags, status=0):
        return self.run("up", "pipeline.toml", *flags, status=status)

    def nodes(self):
        return json.loads(self.run("status", "--json").stdout)["nodes"]

    def ready_nodes(self):
        """On a busy machine, a node may be too slow for any one survey."""

        def all_ready():
            nodes = self.nodes()
            return all(node["status"] == "ready" for node in nodes) and nodes

        return eventually(all_ready, "every node to answer")


@pytest.fixture
def local(cluster):
    yield Launcher(cluster.gate)
    subprocess.run([BINARY, "cluster", "down", "--dir", "local"], cwd=cluster.gate.folder, check=False)


def test_up_starts_what_is_missing_and_down_stops_only_nodes(cluster, local):
    assert "no cluster in" in local.run("status", status=2).stderr
    cluster.market.start()
    local.up("--nodes", "2", "--tasks", "4", "--cluster", cluster.name, "--checkpoint-every", "250ms")
    first, second = local.ready_nodes()
    assert (first["tasks"], second["tasks"]) == ([0, 1], [2, 3])
    assert all(get(node["address"], "/ready")[0] == 200 and node["lag"] >= 0 for node in (first, second))

    def ready_from_afar():
        said = (
            cluster.gate.spawn("cluster", "status", "--connect", second["address"]).finish().stdout.decode()
        )
        return f"cluster {cluster.name}: ready" in said and said

    assert str(first["pid"]) in eventually(ready_from_afar, "the second node to see both ready")

    os.kill(first["pid"], signal.SIGKILL)
    shutil.rmtree(first["state_dir"])
    eventually(lambda: [node["status"] for node in local.nodes()] == ["dead", "ready"], "it to be seen dead")
    cluster.configure({"features.card.window": "6s"})
    assert "features.card.window" in local.up(status=2).stderr
    cluster.configure()
    local.up("--nodes", "3")
    nodes = local.ready_nodes()
    assert [node["name"] for node in nodes] == [f"node-{n}" for n in (1, 2, 3)]
    assert nodes[1]["pid"] == second["pid"]
    cluster.await_flow()

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        left_behind = cluster.gate.folder / "local/node-4"
        left_behind.mkdir()
        (left_behind / "node.json").write_text(json.dumps({"pid": bystander.pid, "address": ""}))
        assert "stopped 3 nodes" in local.run("down").stderr
        assert bystander.poll() is None
    shutil.rmtree(left_behind)
    assert local.nodes() == []
    local.up()
    assert len(local.nodes()) == 3
    cluster.verify()


def test_up_takes_and_remembers_ports_and_apply_finds_a_node_by_the_folder(cluster, local):
    with (
        reserved_port() as first,
        reserved_port() as second,
        reserved_port() as link,
        reserved_port() as other,
    ):
        assert "one port for each" in local.up("--nodes", "3", "--ports", first, status=2).stderr
        local.up("--ports", f"{first},{second}", "--link-ports", f"{link},{other}", "--tasks", "2")
        cluster.configure({"features.card.window": "4s"})
        assert b"every task runs version" in local.run("apply", "pipeline.toml").stdout
        local.run("down")
        local.up()
        assert [(node["address"], node["link"]) for node in local.ready_nodes()] == [
            (f"127.0.0.1:{first}", f"127.0.0.1:{link}"),
            (f"127.0.0.1:{second}", f"127.0.0.1:{other}"),
        ]


def test_any_node_shows_the_whole_cluster_and_names_one_that_is_silent(cluster):
    cluster.configure({"kafka.session.timeout.ms": 60_000})
    nodes = [cluster.start(name) for name in "ab"]
    cluster.await_shares()
    for number in range(12):
        cluster.broker.send("users", {"user": f"u-{number}", "risk": 100 + number, "t": START_MS})
        payment = {"id": f"p-{number}", "buyer": f"u-{number}", "seller": "s", "card": 1, "t": START_MS + 1}
        cluster.broker.send("payments", payment, partition=number % 4)

    def console(node, command, status=0):
        return cluster.gate.spawn("console", "--connect", node.address, "-c", command).finish(status)

    def held(node):
        found = get(node.address, "/v1/status")[1]
        return sum(trigger["held"] for trigger in found["triggers"]), len(found["nodes"])

    cluster.until(lambda: [held(node) for node in nodes] == [(12, 2)] * 2, "both nodes to see every trigger")
    for node in nodes:
        pending = console(node, "pending").stdout.decode()
        assert all(f"p-{number}" in pending for number in range(12))
        reasons = [" ".join(console(node, f"why p-{number}").stdout.decode().split()) for number in range(4)]
        assert all("held by task" in reason for reason in reasons)
        assert any("on the node a" in reason and "on the node b" in reason for reason in reasons)
    for number in range(12):
        command = f"get user u-{number}"
        cluster.until(
            lambda c=command, n=number: str(100 + n).encode() in console(nodes[0], c).stdout, "a value"
        )

    assert cluster.nodes.pop("b").process.kill()
    found = get(nodes[0].address, "/v1/status")[1]
    assert [node["reachable"] for node in found["nodes"]] == [True, False]
    assert any("tasks 2-3 on the node b" in note for note in found["notes"])


def test_counters_never_fall_and_count_each_record_once(cluster):
    last = {}

    def send(count):
        users = ({"user": f"u-{n}", "risk": n, "t": START_MS} for n in range(count))
        for partition, user in enumerate(users):
            cluster.broker.send("users", user, partition=partition % 3)

    def scrape(node):
        found = counters(node)
        assert {series: value for series, value in found.items() if value < last.get(series, 0)} == {}
        last.update(found)
        return found.get('tidegate_records_total{source="users"}')

    a, b = (cluster.start(name) for name in "ab")
    cluster.await_shares()
    send(30)
    cluster.until(lambda: scrape(a) == 30, "every record to be counted")

    assert cluster.nodes.pop("b").process.kill()
    assert scrape(a) == 30
    send(30)
    cluster.until(lambda: scrape(a) == 60, "the tasks to move")

    assert cluster.nodes.pop("a").process.kill()
    b = cluster.start("b")
    cluster.until(lambda: cluster.status()["nodes"], "it to have joined")
    assert scrape(b) in (None, 60)
    cluster.until(lambda: scrape(b) == 60, "the counters to be back")


def test_one_node_finalizes_a_table_and_another_goes_on_when_it_leaves(cluster):
    require_catalog()
    with Writer() as writer, Proxy() as first, Proxy() as second:
        table = writer.new_table()
        own = {"table": table, "column": "created", "partition": "hourly", "commits": 1, "poll": "50ms"}
        own |= {f"s3.{name}": value for name, value in S3.items()}
        for name, proxy in (("a", first), ("b", second)):
            cluster.configure({f"finalize.orders.{k}": v for k, v in (own | {"catalog": proxy.url}).items()})
            cluster.start(name)
            cluster.await_shares()

        def finalize(time):
            writer.append(table, [time])
            cluster.until(lambda: watermark_of(table) == time, f"the watermark {time}")

        finalize("2026-01-01T10:00:00Z")
        assert first.requests and not second.requests
        cluster.nodes.pop("a").process.stop()
        finalize("2026-01-01T11:00:00Z")
