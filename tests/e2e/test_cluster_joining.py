"""Who may join a cluster, and how nodes prove who they are."""

import contextlib
import json
import socket
import ssl
import stat

import pytest
from broker import CLIENT, HOST
from certificates import Authority
from confluent_kafka import Consumer, TopicPartition
from driver import DEADLINE_SECONDS
from nodes import PARTITIONS

JOIN = ("--cluster", "any", "--state", "state")


def refusal(process):
    return process.finish(2).stderr


def make_authority(folder, name):
    """Returns the flags of a node that this new authority has signed."""
    Authority(folder, f"{name}-ca").issue(name, hosts=None)
    return "--tls-ca", f"{name}-ca.pem", "--tls-cert", f"{name}.pem", "--tls-key", f"{name}.key"


def test_a_cluster_refuses_files_and_names_each(gate):
    gate.configure({"outputs.late": "late.jsonl"})
    said = refusal(gate.start(*JOIN))
    for reason in ("`orders` reads files", "`risks` reads files", "`late` goes to a file", "standard output"):
        assert reason in said
    assert not (gate.folder / "state").exists()
    launcher_said = refusal(gate.spawn("cluster", "up", "pipeline.toml", "--dir", "up"))
    assert launcher_said == said[said.index("pipeline.toml cannot run") :]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--cluster", "any"), "needs --state"),
        ((*JOIN, "--out", "out"), "only to topics"),
        (("--advertise", f"{HOST}:0"), "requires --cluster"),
        ((*JOIN, "--tasks", "0"), "--tasks"),
        ((*JOIN, "--advertise", "node.invalid:7000", "--bind", f"{HOST}:0"), "need mutual TLS"),
        ((*JOIN, "--tls-cert", "node.pem"), "all of --tls-ca"),
        ((*JOIN, "--tls-ca", "a", "--tls-cert", "b", "--tls-key", "c"), "--tls-ca: cannot use a"),
    ],
)
def test_wrong_flags_are_refused(gate, flags, reason):
    assert reason in refusal(gate.start(*flags))


def test_certificates_that_no_peer_would_accept_are_refused(gate):
    ours, theirs = (make_authority(gate.folder, name) for name in ("ours", "theirs"))
    assert "--tls-key: cannot use theirs.key" in refusal(gate.start(*JOIN, *ours[:4], *theirs[4:]))
    assert "theirs.pem is not valid" in refusal(gate.start(*JOIN, *ours[:2], *theirs[2:]))


def test_a_node_that_does_not_fit_is_refused_with_the_difference(cluster):
    cluster.start("a")
    cluster.await_shares()
    assert "in use by another tidegate process" in cluster.spawn("a").finish(1).stderr
    assert "--tasks: 5 here, 4 in the cluster" in refusal(cluster.spawn("b", "--tasks", "5"))
    cluster.configure({"features.card.window": "6s", "triggers.score.needs.buyer.max_age": "1d"})
    said = refusal(cluster.spawn("b"))
    assert 'features.card.window: "6s" here, "5s" in the cluster' in said
    assert 'triggers.score.needs.buyer.max_age: "1d" here, not set in the cluster' in said
    cluster.configure({"kafka.session.timeout.ms": 1000})
    assert "group.min.session.timeout.ms" in cluster.spawn("b").finish(1).stderr
    cluster.configure()
    assert "cannot start the name of a topic" in refusal(
        cluster.gate.start("--cluster", "a/b", "--state", "b")
    )
    assert [node["tasks"] for node in cluster.status()["nodes"] if node["alive"]] == [[0, 1, 2, 3]]


HASH = {"key": "k:{a}:{b}"}
FEAST = {"format": "feast", "project": "p", "view": "v", "entities.x": "int64", "entities.y": "int64"}


def configure_store(cluster, store, kinds=("x, y",)):
    feature = {"source": "users", "key": ["a", "b"], "values": ["risk"], "where.kind": kinds}
    feature |= {f"store.{name}": value for name, value in ({"redis": f"{HOST}:16379"} | store).items()}
    cluster.configure({f"features.stored.{name}": value for name, value in feature.items()})


@pytest.mark.parametrize(
    ("store", "changes"),
    [
        (HASH, {"key": "k:{b}:{a}", "precision": "1s", "redis": f"redis://{HOST}:16379/3"}),
        (FEAST, {"entities.y": "string"}),
    ],
    ids=["hash", "feast"],
)
def test_nodes_must_agree_on_all_that_says_which_values_are_read(cluster, store, changes):
    configure_store(cluster, store)
    cluster.start("a")
    configure_store(cluster, store | changes, kinds=("x", "y"))
    said = refusal(cluster.spawn("b"))
    assert "features.stored.where.kind: not set here" in said
    if store is FEAST:
        assert 'store.entities: "x{a}:int64;y{b}:string;" here, "x{a}:int64;y{b}:int64;" in' in said
    else:
        assert 'features.stored.store.key: "k:{b}:{a}" here, "k:{a}:{b}" in the cluster' in said
        assert 'store.precision: "1s" here' in said and 'store.database: "3" here, "0" in' in said


def test_the_first_node_to_join_a_cluster_of_wire_format_1_completes_its_definition(cluster):
    configure_store(cluster, HASH)
    cluster.start("a").process.stop()
    del cluster.nodes["a"]
    reader = Consumer(CLIENT | {"group.id": cluster.broker.name("reader")})
    with contextlib.closing(reader):
        reader.assign([TopicPartition(f"{cluster.name}-nodes", 0, 0)])
        definition = json.loads(reader.poll(DEADLINE_SECONDS).value()) | {"wire_format": 1}
    definition.pop("details", None)
    cluster.name = cluster.broker.name("earlier")
    cluster.broker.create("earlier-nodes", config={"cleanup.policy": "compact"})
    cluster.broker.send("earlier-nodes", definition, key="definition/first")

    cluster.start("a")
    configure_store(cluster, {"key": "k:{b}:{a}"})
    assert '"k:{b}:{a}" here, "k:{a}:{b}" in the cluster' in refusal(cluster.spawn("b"))


def test_a_running_node_of_wire_format_1_is_not_joined(cluster):
    """A node of another cluster stands in for it, since that fails the same handshake."""
    cluster.start("a")
    link = cluster.until(lambda: cluster.status()["nodes"], "its status")[0]["link"]
    cluster.name = cluster.broker.name("other")
    cluster.start("b").process.stop()
    announcement = packed("run", "old", 1, link, link, "", 1, 0)
    cluster.broker.send("other-nodes", announcement, key="node/run")
    said = refusal(cluster.spawn("b"))
    assert f"the node old at {link} runs a version with wire format 1" in said and "Stop all nodes" in said


def packed(*values):
    """As msgpack, for short texts and small numbers."""
    return b"".join(bytes([v]) if isinstance(v, int) else b"\xc4%c%b" % (len(v), v.encode()) for v in values)


def test_another_wire_format_is_refused(cluster):
    cluster.broker.create("cluster-nodes", config={"cleanup.policy": "compact"})
    definition = {"id": "f00d", "wire_format": 999, "tasks": 4, "settings": {}}
    cluster.broker.send("cluster-nodes", definition, key="definition/f00d")
    cluster.broker.send("cluster-nodes", b"in a form to come", key="node/1")
    assert "here, 999 in the cluster" in refusal(cluster.spawn("a"))


def test_a_fault_that_would_only_come_again_ends_the_node(cluster):
    cluster.broker.send("users", b"no record")
    said = cluster.spawn("a", "--tasks", "2", "--strict").finish(1).stderr
    assert "error: task " in said and "users[0]:0: rejected" in said


def test_offsets_are_committed_for_lag_tools(cluster):
    cluster.configure({"kafka.group.id": cluster.broker.name("group")})
    cluster.market.promise(1_700_000_000_000)
    cluster.start("a")
    cluster.until(lambda: cluster.broker.committed("users") == [1] * PARTITIONS["users"], "the offsets")


def test_a_nodes_folder_is_private(cluster):
    cluster.start("a")
    cluster.await_shares()
    home = cluster.gate.folder / "a"
    assert [path for path in (home, *home.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def greeting(link, folder, name=None):
    """The first bytes that a node sends through TLS to a client with this certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(folder / "ours-ca.pem")
    if name:
        context.load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
    address = HOST, int(link.rpartition(":")[2])
    try:
        with context.wrap_socket(socket.create_connection(address, DEADLINE_SECONDS)) as connection:
            return connection.recv(1000)
    except (ssl.SSLError, ConnectionError):
        return b""


def test_only_nodes_of_one_authority_link(cluster):
    folder = cluster.gate.folder
    ours, theirs = (make_authority(folder, name) for name in ("ours", "theirs"))
    cluster.market.start()
    for name in "ab":
        cluster.start(name, *ours)
    cluster.await_shares()

    link = cluster.status()["nodes"][0]["link"]
    assert greeting(link, folder, "ours")
    assert not greeting(link, folder)
    assert not greeting(link, folder, "theirs")
    assert "that one uses mutual TLS" in refusal(cluster.spawn("c"))
    assert "does not trust" in refusal(cluster.spawn("c", *theirs))
    # It trusts the cluster, but the cluster does not trust it.
    (folder / "both.pem").write_text(
        (folder / "ours-ca.pem").read_text() + (folder / "theirs-ca.pem").read_text()
    )
    assert "does not trust" in refusal(cluster.spawn("c", "--tls-ca", "both.pem", *theirs[2:]))
    cluster.start("c", "--tls-ca", "both.pem", *ours[2:])
    cluster.await_shares()
    cluster.await_flow()

    # The nodes report their totals from time to time, so the newest may not have counted yet.
    def have_sent():
        return [node["link_bytes"] > 0 for node in cluster.status()["nodes"]] == [True] * 3

    cluster.until(have_sent, "every node to send over its links")
    cluster.verify()


def test_tls_files_are_renewed_under_a_running_node(cluster):
    folder = cluster.gate.folder
    node = cluster.start("a", *make_authority(folder, "ours")).process
    link = cluster.until(lambda: cluster.status()["nodes"], "its status")[0]["link"]
    make_authority(folder, "next")
    (folder / "client.pem").write_bytes((folder / "ours.pem").read_bytes())
    (folder / "client.key").write_bytes((folder / "ours.key").read_bytes())
    certificate = (folder / "next.pem").read_bytes()

    (folder / "ours.pem").unlink()
    assert greeting(link, folder, "client")
    for written in (certificate[:200], certificate):
        (folder / "ours.pem").write_bytes(written)
        assert greeting(link, folder, "client")
    node.until(lambda: "links go on with the TLS files as they were" in node.stderr, "a warning")
    assert "--tls-key: cannot use ours.key" in node.stderr

    for part in (".key", "-ca.pem"):
        (folder / f"ours{part}").write_bytes((folder / f"next{part}").read_bytes())
    node.until(lambda: greeting(link, folder, "next"), "the new certificate")
    assert not greeting(link, folder, "client")
    node.stop()
