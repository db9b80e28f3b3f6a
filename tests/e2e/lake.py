"""The Iceberg REST catalog of `scripts/services`, a writer for it, and a proxy that spoils requests."""

import hashlib
import json
import os
import socket
import subprocess
import threading
import uuid

import pytest
from driver import ROOT
from loopback_http import LoopbackServer, QuietHandler, send

CATALOG_PORT = 18181
CATALOG = f"http://127.0.0.1:{CATALOG_PORT}"
PREFIX = "lake"
S3 = {"endpoint": "http://127.0.0.1:18333", "access_key_id": "tidegate", "secret_access_key": "tidegate-test"}
PROPERTY = "tidegate.finalization-watermark"
# SeaweedFS compares a table's version and writes it in two steps, so of two commits at once it can accept
# both and keep one. Those that go through a Proxy take turns, which gives the atomic swap of Iceberg's rules.
COMMITTING = threading.Lock()


def require_catalog():
    try:
        socket.create_connection(("127.0.0.1", CATALOG_PORT)).close()
    except OSError:
        pytest.skip("no Iceberg catalog: run `scripts/services start iceberg`")


def forward(method, path, body=None):
    return send(f"127.0.0.1:{CATALOG_PORT}", method, path, {"Content-Type": "application/json"}, body)


def commit(path, body):
    with COMMITTING:
        return forward("POST", path, body)


class Writer:
    """A PyIceberg process. Its methods are the functions of iceberg_writer.py. It has its own Proxy."""

    def __init__(self):
        self._proxy = Proxy()
        settings = {"type": "rest", "uri": self._proxy.url, "prefix": PREFIX, "s3.region": "us-east-1"}
        settings |= {"s3." + name.replace("_", "-"): value for name, value in S3.items()}
        self._process = subprocess.Popen(
            [ROOT / "scripts/iceberg-python", ROOT / "tests/e2e/iceberg_writer.py", json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"AWS_EC2_METADATA_DISABLED": "true"},
        )

    def __enter__(self):
        self._proxy.__enter__()
        return self

    def __exit__(self, *fault):
        self._process.communicate()
        self._proxy.__exit__(*fault)

    def __getattr__(self, command):
        def call(*arguments, **options):
            print(json.dumps([command, arguments, options]), file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline()
            assert answer, f"PyIceberg failed to {command}"
            return json.loads(answer)

        return call

    def new_table(self, **options):
        name = f"shop.t{uuid.uuid4().hex}"
        self.create(name, **options)
        return name


def watermark_of(table):
    namespace, name = table.split(".")
    _, body = forward("GET", f"/v1/{PREFIX}/namespaces/{namespace}/tables/{name}")
    return json.loads(body)["metadata"].get("properties", {}).get(PROPERTY)


class Proxy(LoopbackServer):
    """Stands before the catalog, and gives its prefix in /v1/config as most catalogs do.

    Each of `on_write` answers one POST, and gets a function that forwards it.
    """

    def __init__(self):
        self.on_write = []
        self.on_load = None
        self.token = None
        self.config = {"defaults": {}, "overrides": {"prefix": PREFIX}}
        self.edit = None  # Changes the metadata in the answer to a load.
        self.has_etags = False  # SeaweedFS has none.
        self.unmodified = 0  # How many loads got a 304.
        self.requests = []  # The method, and the watermark of a write.
        proxy = self

        class Handler(QuietHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, answer = proxy._answer(self.command, self.path, self.headers, body)
                etag = f'"{hashlib.sha256(answer).hexdigest()}"'
                if proxy.has_etags and self.headers["If-None-Match"] == etag:
                    proxy.unmodified += 1
                    status, answer = 304, b""
                self.reply(status, answer, [("ETag", etag)] if proxy.has_etags else [])

            do_POST = do_GET

        super().__init__(Handler)
        self.url = self.origin

    def _answer(self, method, path, headers, body):
        if self.token and headers["Authorization"] != f"Bearer {self.token}":
            return 401, json.dumps({"error": {"message": f"bad: {headers['Authorization']}"}}).encode()
        if path.startswith("/v1/config"):
            return 200, json.dumps(self.config).encode()
        if method == "GET":
            self.requests.append(("GET", None))
            return self.on_load() if self.on_load else self._load(path)
        self.requests.append(
            ("POST", json.loads(body).get("updates", [{}])[-1].get("updates", {}).get(PROPERTY))
        )
        act = self.on_write.pop(0) if self.on_write else lambda pass_on: pass_on()
        return act(lambda: commit(path, body))

    def _load(self, path):
        status, answer = forward("GET", path)
        if not self.edit or status != 200:
            return status, answer
        table = json.loads(answer)
        self.edit(table["metadata"])
        return status, json.dumps(table).encode()

    def writes(self):
        return [watermark for method, watermark in self.requests if method == "POST"]

    def rounds(self, process, count=3):
        """Returns once the finalizer has surely looked at all that was committed before this call."""
        goal = self.requests.count(("GET", None)) + count
        process.until(lambda: self.requests.count(("GET", None)) >= goal, "more reads of the table")
