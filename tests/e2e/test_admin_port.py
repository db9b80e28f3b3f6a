"""The admin port's TLS and second token, settings from the environment, and the examples of deployment."""

import http.client
import json
import os
import re
import shlex
import ssl
import subprocess

import pytest
import yaml
from certificates import Authority
from driver import BINARY, ROOT, order, reserved_port, risk, watermark
from listening import CHANGE, Node

READER, ADMIN = "token-of-readers", "token-of-admins"
TOKENS = {"TIDEGATE_TOKEN": READER, "TIDEGATE_ADMIN_TOKEN": ADMIN}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def ask_with_tls(address, authority, target, headers=None):
    connection = http.client.HTTPSConnection(address, context=ssl.create_default_context(cafile=authority))
    try:
        connection.request("GET", target, headers=headers or {})
        return connection.getresponse().status
    except ConnectionError:
        return None
    finally:
        connection.close()


def test_the_port_takes_tls(gate):
    authority, stranger = Authority(gate.folder), Authority(gate.folder, "stranger")
    certificate, key = authority.issue("node")
    process = gate.start(
        "--out", "out", "--listen", "127.0.0.1:0", "--listen-cert", certificate, "--listen-key", key
    )
    address = process.until(
        lambda: re.search(r"listening on https://(\S+)\s", process.stderr), "its address"
    )[1]
    process.until(lambda: ask_with_tls(address, authority.pem, "/ready") == 200, "readiness")

    def console(*flags, status):
        return gate.spawn("console", *flags, "-c", "status").finish(status)

    console("--connect", f"https://{address}", "--ca-file", authority.pem, status=0)
    assert (
        "certificate"
        in console("--connect", f"https://{address}", "--ca-file", stranger.pem, status=1).stderr
    )
    console("--connect", address, status=1)
    assert ask_with_tls(address, authority.pem, "/metrics") == 200


def test_a_key_that_is_not_the_certificates_is_refused(gate):
    authority = Authority(gate.folder)
    flags = ("--listen-cert", authority.issue("node")[0], "--listen-key", authority.issue("other")[1])
    assert "--listen-key" in gate.start("--listen", "127.0.0.1:0", *flags).finish(2).stderr


@pytest.mark.parametrize(
    "command",
    [("console", "-c", "pause risks"), ("erase", "user=ann"), ("repair", "status", "risks")],
    ids=lambda command: command[0],
)
def test_changes_need_the_second_token(gate, command):
    node = Node(gate, env=os.environ | TOKENS)

    def run(tokens, status):
        return gate.spawn(*command, "--connect", node.address, env=os.environ | tokens).finish(status)

    assert "admin token" in run({"TIDEGATE_TOKEN": READER}, 1).stderr
    run({"TIDEGATE_TOKEN": READER, "TIDEGATE_ADMIN_TOKEN": "guess"}, 1)
    run(TOKENS, 0)
    run({"TIDEGATE_ADMIN_TOKEN": ADMIN}, 0)


def test_a_node_with_one_token_takes_no_changes_but_decides(gate):
    node = Node(gate, "--token", READER, headers=bearer(READER))
    refusal = node.json("/v1/pause", 403, method="POST", headers=bearer(READER) | CHANGE)
    assert "TIDEGATE_ADMIN_TOKEN" in refusal["error"]
    assert node.decide(order("a", 1))["id"] == "a"
    assert node.ask("/v1/triggers/review", "POST", {}, json.dumps(order("a", 1))).status == 401
    assert node.ask("/live", headers={}).status == 200


def test_no_secret_reaches_a_log_a_metric_the_state_or_explain(gate, redis):
    password = "password-of-redis"
    redis("CONFIG", "SET", "requirepass", password)
    url = f"redis://:${{PASSWORD}}@127.0.0.1:{redis.port}"
    gate.configure({"features.risk.publish.path": "risk.jsonl", "features.risk.publish.store.redis": url})
    environment = os.environ | TOKENS | {"PASSWORD": password}
    gate.append("risks.jsonl", risk(1, 7), watermark(10))
    node = Node(gate, "--state", "state", out=None, headers=bearer(READER), env=environment)
    node.until(lambda: (gate.folder / "risk.jsonl").stat().st_size, "a notification")
    shown = [node.ask(target).text.encode() for target in ("/metrics", "/v1/status", "/v1/actors")]
    node.reload()
    node.process.stop()
    for command in (
        ("explain", "pipeline.toml"),
        ("explain", "pipeline.toml", "--json"),
        ("state", "inspect", "state"),
    ):
        gate.spawn(*command, env=environment).finish()
    shown += [path.read_bytes() for path in gate.folder.rglob("*") if path.is_file()]
    assert not [
        secret for secret in (password, READER, ADMIN) if any(secret.encode() in text for text in shown)
    ]


def test_run_takes_its_flags_from_the_environment_but_none_that_gives_up_data(gate):
    gate.append("orders.jsonl", order("a", 1, user=None))
    (gate.folder / "out").mkdir()
    gate.path("decisions").write_text("kept\n")
    settings = {"PIPELINE": "pipeline.toml", "STATE": "state", "OUT": "out", "OVERWRITE": "1"}
    environment = os.environ | {f"TIDEGATE_{name}": value for name, value in settings.items()}
    gate.spawn("run", env=environment).finish(1)
    gate.spawn("run", "--out", "other", env=environment)
    gate.until(
        lambda: (gate.folder / "other/decisions.jsonl").exists() and (gate.folder / "state").exists(), "both"
    )
    assert gate.written() == b"kept\n"


def test_probes_are_answered_while_every_decision_waits(gate):
    node = Node(gate)
    connections = [http.client.HTTPConnection(node.address) for _ in range(100)]
    for connection in connections:
        connection.request("POST", "/v1/triggers/review?wait=1m", json.dumps(order("a", 100)))
    node.until(lambda: node.ask("/v1/triggers/review?wait=0", "POST", body="{}").status == 429, "no room")
    assert [node.ask(probe).status for probe in ("/live", "/ready")] == [200, 200]
    assert node.ask("/v1/features/risk/a?at=2030-01-01T00:00:00Z&wait=1s").status == 429
    node.process.stop()
    for connection in connections:
        connection.close()


def run_example(cluster, command, environment, probes):
    """Starts a node as an example does, with its paths in the test's folder and its ports on loopback."""
    gate = cluster.gate
    authority = Authority(gate.folder)
    authority.issue("node")
    with reserved_port() as port, reserved_port() as link:

        def local(text):
            text = re.sub(r"/etc/tidegate(-tls)?/|/var/lib/|%S/", "", text).replace("scoring", cluster.name)
            text = re.sub(
                r"^\S+:9465$", f"127.0.0.1:{link}", text.replace("0.0.0.0:9464", f"127.0.0.1:{port}")
            )
            return re.sub(r"%H|\$\(POD\)", "node-0", text)

        variables = {name: local(value) for name, value in environment.items()} | {"TIDEGATE_TASKS": "2"}
        assert command[0] == "tidegate"
        process = gate.spawn(*map(local, command[1:]), env=os.environ | TOKENS | variables)
        process.until(lambda: "listening on" in process.stderr, "its port")
        for probe in probes:
            process.until(lambda p=probe: ask_with_tls(f"127.0.0.1:{port}", authority.pem, p) == 200, probe)
        process.stop()


def test_the_systemd_unit_is_valid_and_starts_a_node(cluster, tmp_path):
    text = (ROOT / "examples/cluster/tidegate.service").read_text()
    unit = tmp_path / "tidegate.service"
    unit.write_text(text.replace("ExecStart=tidegate", f"ExecStart={BINARY}"))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, [line for line in verified.stderr.splitlines() if unit.name in line]) == (
        0,
        [],
    )
    variables = dict(re.findall(r"(?m)^Environment=(\w+)=(\S+)$", text))
    run_example(cluster, shlex.split(re.search(r"(?m)^ExecStart=(.*)", text)[1]), variables, ["/ready"])


def test_the_stateful_set_starts_a_node_that_passes_its_probes(cluster):
    service, stateful_set = yaml.safe_load_all((ROOT / "examples/cluster/statefulset.yaml").read_text())
    pod = stateful_set["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    assert [port["port"] for port in service["spec"]["ports"]] == [
        p["containerPort"] for p in container["ports"]
    ]
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("liveness", "readiness")]
    assert {probe["scheme"] for probe in probes} == {"HTTPS"}
    variables = {entry["name"]: entry["value"] for entry in container["env"] if "value" in entry}
    run_example(cluster, container["command"], variables, [probe["path"] for probe in probes])
