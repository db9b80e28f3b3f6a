"""Real Redis servers on loopback as providers run them: with TLS, ACL users, Sentinels, or as a cluster."""

import os
import shutil
import subprocess

import pytest
from certificates import Authority
from driver import eventually, reserved_port
from redis_server import Redis

HOST = "127.0.0.1"
PASSWORD = "hunter2"
# What the manual asks for.
RIGHTS = "~risk:* +@read +@write +@scripting"
CLUSTER_RIGHTS = f"{RIGHTS} +cluster|slots +asking"


class Server(Redis):
    """The test uses the plain `port` as the default user. Everyone else uses `public_port`."""

    def __init__(self, hosting, *config, flags=(), hosts=f"IP:{HOST}"):
        self.port = self.public_port = hosting.port()
        self.folder = hosting.folder / f"redis-{self.port}"
        self.folder.mkdir()
        own = [f"bind {HOST}", f"port {self.port}", f"dir {self.folder}", "logfile log"]
        if authority := hosting.authority:
            self.public_port = hosting.port()
            pem, key = authority.issue(f"server-{self.port}", hosts)
            own += [f"tls-port {self.public_port}", f"tls-cert-file {pem}", f"tls-key-file {key}"]
            own += [f"tls-ca-cert-file {authority.pem}", "tls-replication yes", "tls-cluster yes"]
        self.url = f"{hosting.scheme}://{HOST}:{self.public_port}"
        (self.folder / "redis.conf").write_text("\n".join([*own, *config, ""]))
        self.process = subprocess.Popen(["redis-server", self.folder / "redis.conf", *flags])
        hosting.stack.callback(self.kill)
        eventually(lambda: self.process.poll() is not None or self("PING") != "", "Redis")
        assert self.process.poll() is None, f"Redis has ended: see {self.folder}"

    def errors(self, code):
        """How many replies began with this code."""
        return int((self.info(f"errorstat_{code}") or "count=0").removeprefix("count="))


class Hosting:
    """Starts servers. With TLS, all of them demand a client certificate."""

    def __init__(self, folder, stack, tls):
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed")
        self.folder, self.stack = folder, stack
        self.authority = Authority(folder) if tls else None
        self.scheme = "rediss" if tls else "redis"
        self.login = {"user": "gate", "password": PASSWORD}
        if tls:
            self.authority.issue("client")
            self.login |= {"ca": "ca.pem", "client_cert": "client.pem", "client_key": "client.key"}

    def port(self):
        return self.stack.enter_context(reserved_port())

    def dead_url(self):
        return f"{self.scheme}://{HOST}:{self.port()}"

    def server(self, *config, rights=RIGHTS, **options):
        usual = ('save ""', "repl-diskless-sync-delay 0", f"user gate on >{PASSWORD} {rights}")
        return Server(self, *usual, *config, **options)

    def replica(self, master, **options):
        replica = self.server(f"replicaof {HOST} {master.public_port}", **options)
        await_replication(master, replica)
        return replica

    def sentinel(self, master):
        """It starts no failover by itself until `down-after-milliseconds` is lowered."""
        sentinel = Server(
            self,
            f"sentinel monitor risks {HOST} {master.public_port} 1",
            "sentinel down-after-milliseconds risks 600000",
            "sentinel failover-timeout risks 10000",
            f"user watcher on >{PASSWORD}-too +sentinel|get-master-addr-by-name",
            flags=["--sentinel"],
        )
        if master.info("connected_slaves") != "0":
            eventually(lambda: "link-status\nok" in sentinel("SENTINEL", "REPLICAS", "risks"), "its replica")
        return sentinel


def await_replication(master, replica):
    """Returns once the replica has all that the master has now."""
    mark = os.urandom(8).hex()
    master("FUNCTION", "LOAD", f"#!lua name=m{mark}\nredis.register_function('m{mark}', function() end)")
    eventually(lambda: mark in replica("FUNCTION", "LIST"), "the replica")


class RedisCluster:
    """Three masters share the slots. None fails over until `cluster-node-timeout` is lowered."""

    def __init__(self, hosting, rights=CLUSTER_RIGHTS):
        self._hosting, self._rights = hosting, rights
        self.nodes = []
        self.masters = [self._launch() for _ in range(3)]
        for number, master in enumerate(self.masters):
            master("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            master("CLUSTER", "ADDSLOTSRANGE", 16384 * number // 3, 16384 * (number + 1) // 3 - 1)
        self._meet()

    def _launch(self):
        bus = self._hosting.port()
        config = ("cluster-enabled yes", f"cluster-port {bus}", "cluster-require-full-coverage no")
        node = self._hosting.server(*config, "cluster-node-timeout 600000", rights=self._rights)
        node.bus, node.id = bus, node("CLUSTER", "MYID")
        self.nodes.append(node)
        return node

    def _meet(self):
        for number, node in enumerate(self.nodes):
            for other in self.nodes[:number]:
                node("CLUSTER", "MEET", HOST, other.public_port, other.bus)

        def is_ready(node):
            info, known = node("CLUSTER", "INFO"), node("CLUSTER", "NODES")
            is_whole = "cluster_state:ok" in info and "slots_ok:16384" in info
            return is_whole and all(other.id in known for other in self.nodes)

        eventually(lambda: all(map(is_ready, self.nodes)), "the cluster")

    def add_node(self):
        node = self._launch()
        self._meet()
        return node

    def add_replica(self, master):
        replica = self.add_node()
        assert replica("CLUSTER", "REPLICATE", master.id) == "OK"
        await_replication(master, replica)
        known = f"slave {master.id}"
        eventually(lambda: all(known in node("CLUSTER", "NODES") for node in self.nodes), "the news")
        return replica

    def slot(self, key):
        return int(self.nodes[-1]("CLUSTER", "KEYSLOT", key))

    def first_master_of(self, key):
        return next(m for n, m in enumerate(self.masters) if self.slot(key) < 16384 * (n + 1) // 3)

    def __call__(self, *words):
        return self.nodes[-1]("-c", *words)
