"""A shop's orders in the PostgreSQL or MariaDB of scripts/services, random writers, and Debezium on them."""

import contextlib
import json
import random
import shutil
import subprocess
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from decimal import Decimal

import psycopg
import pymysql
import pytest
from broker import CLIENT, HOST
from driver import DEADLINE_SECONDS, ROOT

USER, PASSWORD = "tidegate", "tidegate-test"
CONNECT = f"http://{HOST}:18083"
COLUMNS = ("id", "customer", "items", "amount", "placed_at", "note")
# Writers share the ids from 0, so that they contend and reuse keys. Only the snapshot has those below.
IDS = range(-20, 100)
CUSTOMERS = ("ann", "bob", "cy", "Zoë", "李")
WRITERS = 4
BEAT = "UPDATE heartbeat SET beats = beats + 1"


def start(service):
    if not shutil.which("apt-get"):
        pytest.skip("the databases are taken from Debian's packages")
    subprocess.run([ROOT / "scripts/services", "start", service], check=True)


def execute(connection, statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return list(cursor.fetchall()) if cursor.description else None


class Postgres:
    service, port, timestamp = "postgres", 15432, "timestamp(6)"

    def __init__(self, name):
        self.table = "public.orders"
        self.connector = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.dbname": name,
            # The default is a plugin that does not come with PostgreSQL.
            "plugin.name": "pgoutput",
            "slot.name": name,
            "slot.drop.on.stop": True,
            "heartbeat.interval.ms": 200,
            "heartbeat.action.query": BEAT,
        }

    def connect(self, name="postgres"):
        return psycopg.connect(
            host=HOST, port=self.port, user=USER, password=PASSWORD, dbname=name, autocommit=True
        )

    @staticmethod
    def is_conflict(error):
        return isinstance(error, psycopg.errors.UniqueViolation | psycopg.errors.DeadlockDetected)


class MariaDb:
    service, port, timestamp = "mariadb", 13306, "datetime(6)"

    def __init__(self, name):
        self.table = f"{name}.orders"
        self.connector = {
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.include.list": name,
            # The server drops a replica when another comes with its id.
            "database.server.id": 2 + int(name[-7:], 16),
            "schema.history.internal.kafka.bootstrap.servers": CLIENT["bootstrap.servers"],
            "schema.history.internal.kafka.topic": f"{name}-history",
        }

    def connect(self, name=None):
        return pymysql.connect(
            host=HOST, port=self.port, user=USER, password=PASSWORD, database=name, autocommit=True
        )

    @staticmethod
    def is_conflict(error):
        duplicate, deadlock = 1062, 1213
        return isinstance(error, pymysql.MySQLError) and error.args[0] in (duplicate, deadlock)


def random_value(rng, column):
    if rng.random() < 0.15:
        return None
    match column:
        case "customer":
            return rng.choice(CUSTOMERS)
        case "items":
            return rng.randrange(100)
        case "amount":
            # The larger have more digits than a double holds.
            limit = 10 ** rng.choice([1, 5, 20])
            return Decimal(rng.randrange(1 - limit, limit)).scaleb(-2)
        case "placed_at":
            return datetime(1960, 1, 1) + timedelta(microseconds=rng.randrange(3 * 10**15))
        case "note":
            # PostgreSQL keeps the last out of line (TOAST), and does not log it again while it is unchanged.
            return rng.choice(["", "null", 'a "b"\n\\ \t', "größe 🌊", rng.randbytes(2000).hex()])


class Shop:
    """A database that no other test has, with the tables `orders` and `heartbeat`."""

    def __init__(self, kind, stack, seed):
        start(kind.service)
        self.name = f"shop{uuid.uuid4().hex[:12]}"
        self.server = kind(self.name)
        self._stack = stack
        with self.server.connect() as connection:
            execute(connection, f"CREATE DATABASE {self.name}")
        self._connection = self.connect()
        self.execute(
            "CREATE TABLE orders (id integer PRIMARY KEY, customer varchar(20), items integer,"
            f" amount decimal(20, 2), placed_at {kind.timestamp}, note text)"
        )
        self.execute("CREATE TABLE heartbeat (id integer PRIMARY KEY, beats integer)")
        rng = random.Random(seed)
        for key in IDS[::2]:
            self.execute(*self._insert(rng, key))
        self._writers = [(self.connect(), random.Random(f"{seed}-{n}")) for n in range(WRITERS)]
        self._threads = stack.enter_context(ThreadPoolExecutor(WRITERS))

    def connect(self):
        return self._stack.enter_context(contextlib.closing(self.server.connect(self.name)))

    def execute(self, statement, *values):
        return execute(self._connection, statement, *values)

    def beat(self):
        """On a quiet MariaDB, Debezium would run its `heartbeat.action.query` only every 48 s."""
        if "heartbeat.action.query" not in self.server.connector:
            self.execute(BEAT)

    def write(self, transactions):
        """Each writer tries this many, all at once. Some are rolled back, by choice or for a conflict."""
        list(self._threads.map(lambda writer: self._write(*writer, transactions), self._writers))

    def _write(self, connection, rng, transactions):
        for _ in range(transactions):
            statements = [self._statement(rng) for _ in range(rng.randint(1, 4))]
            end = "ROLLBACK" if rng.random() < 0.1 else "COMMIT"
            try:
                for statement in [("BEGIN",), *statements, (end,)]:
                    execute(connection, *statement)
            except Exception as error:
                execute(connection, "ROLLBACK")
                if not self.server.is_conflict(error):
                    raise

    @staticmethod
    def _insert(rng, key):
        values = [random_value(rng, column) for column in COLUMNS[1:]]
        return "INSERT INTO orders VALUES (%s, %s, %s, %s, %s, %s)", key, *values

    def _statement(self, rng):
        key, other, column = rng.randrange(IDS.stop), rng.randrange(IDS.stop), rng.choice(COLUMNS[1:])
        update = f"UPDATE orders SET {column} = %s WHERE id = %s", random_value(rng, column), key
        statements = [
            *[self._insert(rng, key), update] * 2,
            ("UPDATE orders SET items = items + 1 WHERE id BETWEEN %s AND %s", key, key + 3),
            ("DELETE FROM orders WHERE id = %s", key),
            # The manual says that a TOAST value is not carried over to a new key, so this writes it again.
            ("UPDATE orders SET id = %s, note = substr(note, 1) WHERE id = %s", other, key),
        ]
        return rng.choice(statements)


class Connector:
    """Debezium on a shop. As the manual says, it routes the heartbeat table to the orders' topic."""

    def __init__(self, shop, topic, stack, settings):
        start("debezium")
        self._path = f"/connectors/{shop.name}"
        config = {
            "database.hostname": HOST,
            "database.port": shop.server.port,
            "database.user": USER,
            "database.password": PASSWORD,
            "topic.prefix": shop.name,
            "transforms": "route",
            "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
            "transforms.route.regex": rf"{shop.name}\.\w+\.(orders|heartbeat)",
            "transforms.route.replacement": topic,
        }
        config |= shop.server.connector | settings
        self._call("PUT", "/config", {name: str(value) for name, value in config.items()})
        stack.callback(self._call, "DELETE")

    def _call(self, method, path="", body=None):
        data = json.dumps(body).encode() if body else None
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(CONNECT + self._path + path, data, headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=DEADLINE_SECONDS) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            pytest.fail(f"Kafka Connect refused {method} {path}: {error.read().decode()}")

    def assert_has_not_failed(self):
        status = self._call("GET", "/status")
        for part in (status["connector"], *status["tasks"]):
            assert part["state"] != "FAILED", part["trace"]
