"""The platform team's job: Debezium on PostgreSQL, through Kafka, into an Iceberg table's final hours."""

import contextlib
import json
import random
import time
from collections import Counter
from datetime import timedelta

import pytest
from broker import CLIENT
from databases import Connector, Postgres, Shop
from driver import eventually
from lake import PROPERTY, Proxy, Writer, require_catalog, watermark_of
from landed import NO_TRIGGERS, at, in_catalog, moment
from nodes import SESSION_MS, get

REGIONS = ("eu", "us", "asia")


class Platform:
    """A day passes in seconds, since each change carries its time in a column, as an application's would."""

    def __init__(self, gate, broker, stack, nodes):
        require_catalog()
        self.gate, self.broker, self.nodes = gate, broker, nodes
        self.proxy = stack.enter_context(Proxy())
        self.engine = stack.enter_context(Writer())
        self.rng, self.minute, self.running = random.Random(nodes), 0, {}
        self.shop = shop = Shop(Postgres, stack, seed=0)
        shop.execute("DROP TABLE orders")
        shop.execute(
            "CREATE TABLE orders "
            "(id integer PRIMARY KEY, region text, amount decimal(12, 2), changed timestamptz)"
        )
        shop.execute("ALTER TABLE orders REPLICA IDENTITY FULL")
        for key in range(30):
            self.put(key, REGIONS[key % 3])
        broker.create("changes", 3)
        stack.callback(broker.delete_topics)
        stack.callback(gate.__exit__)
        quiet = {"heartbeat.interval.ms": 0, "table.include.list": "public.orders"}
        self.connector = Connector(shop, broker.name("changes"), stack, quiet)
        self.topic = broker.reader("changes", decode=lambda value: value and json.loads(value)["payload"])
        eventually(lambda: len(self.changes()) == 30, "the snapshot")
        # A region has no watermark until it is in every partition, and keys land in any.
        shop.execute("INSERT INTO orders SELECT id, 'web', 1, now() FROM generate_series(600, 660) id")

        self.table, catalog = in_catalog(self.proxy)
        source = {
            "kafka": broker.name("changes"),
            "format": "debezium",
            "primary_key": "id",
            "time": "changed",
        }
        source |= {"slice": "region", "out_of_order": "5m"}
        gate.configure(
            NO_TRIGGERS
            | catalog
            | {f"sources.orders.{name}": value for name, value in source.items()}
            | {"finalize.orders.land": "orders", "finalize.orders.partition": "hourly"}
            | {"finalize.orders.commit_every": "1s", "kafka.bootstrap.servers": CLIENT["bootstrap.servers"]}
            | {
                "kafka.group.id": None if nodes > 1 else broker.name("group"),
                "kafka.session.timeout.ms": SESSION_MS,
            }
        )
        for number in range(nodes):
            self.start(f"n{number}")

    def start(self, name):
        cluster = ("--cluster", self.broker.name("cluster"), "--name", name, "--tasks", 3) * (self.nodes > 1)
        flags = ("--state", name, "--checkpoint-every", "200ms", "--listen", "127.0.0.1:0")
        self.running[name] = self.gate.start(*cluster, *flags)

    def kill(self, number):
        name = f"n{number % self.nodes}"
        assert self.running[name].kill()
        self.start(name)

    def now(self, earlier=0):
        return moment(at(0)) + timedelta(minutes=self.minute - earlier)

    def put(self, key, region, earlier=0):
        self.shop.execute(
            "INSERT INTO orders VALUES (%s, %s, %s, %s)"
            " ON CONFLICT (id) DO UPDATE SET amount = excluded.amount, changed = excluded.changed",
            *(key, region, self.rng.randrange(10_000) / 100, self.now(earlier)),
        )

    def trade(self, minutes, regions=REGIONS):
        for _ in range(minutes // 5):
            self.minute += 5
            for region in regions:
                for key in self.rng.sample(range(REGIONS.index(region), 300, 3), 8):
                    self.put(key, region)
            # A delete is dated by its commit, so the region that has them lives by the real clock.
            key = 500 + self.rng.randrange(10)
            self.shop.execute("DELETE FROM orders WHERE id = %s", key)
            self.shop.execute("UPDATE orders SET id = %s, changed = now() WHERE id = %s", key, key + 1)
            self.shop.execute(
                "INSERT INTO orders VALUES (%s, 'web', 1, now()) ON CONFLICT DO NOTHING", key + 1
            )

    def changes(self):
        self.connector.assert_has_not_failed()
        self.topic.records()
        return {(m.partition(), m.offset()): change for m, change in self.topic.messages if change}

    def until(self, condition, what):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            is_sound = not any(process.ended for process in self.running.values())
            assert is_sound and time.monotonic() < deadline, (what, [p.stderr for p in self.running.values()])
            time.sleep(0.1)
        return value

    def watermark(self):
        with contextlib.suppress(KeyError):
            return watermark_of(self.table)

    def await_hour(self, hour):
        self.until(lambda: (self.watermark() or "") >= at(hour), f"{hour}:00")

    def slowest_slice(self):
        code, status = get(self.running["n0"].address(), "/v1/watermarks")
        return code == 200 and status["finalized"] and status["finalized"][0]["slowest_slice"]


@pytest.mark.parametrize("nodes", [1, 3])
def test_each_change_lands_once_and_no_hour_is_final_without_its_rows(gate, broker, nodes):
    with contextlib.ExitStack() as stack:
        job = Platform(gate, broker, stack, nodes)
        job.trade(90)
        job.await_hour(1)
        job.trade(30)
        job.kill(0)
        job.trade(30)
        job.await_hour(2)

        job.trade(120, regions=("eu", "us"))
        job.until(
            lambda: job.engine.rows(job.table, f"_time == '{job.now().isoformat()}'"), "the other regions"
        )
        assert job.watermark() < at(3)
        job.until(lambda: job.slowest_slice() == "asia", "the stalled region's name")
        job.put(902, "asia", earlier=100)
        job.kill(1)
        job.shop.execute("ALTER TABLE orders ADD note text")
        job.put(900, "eu", earlier=240)
        job.shop.execute("INSERT INTO orders VALUES (901, 'us', 1, %s, 'new')", job.now())
        job.trade(60)
        job.kill(2)
        job.trade(60)
        job.put(999, "eu")
        job.until(
            lambda: any((c["after"] or {}).get("id") == 999 for c in job.changes().values()),
            "the last change",
        )
        changes = job.changes()
        job.await_hour(6)
        job.until(lambda: job.engine.count(job.table) >= len(changes), "every row")
        for process in job.running.values():
            process.stop()

        rows = sorted(job.engine.rows(job.table), key=lambda row: (row["_partition"], row["_position"]))
        ops = {"r": "+I", "c": "+I", "u": "+U", "d": "-D"}
        landed = Counter((row["_partition"], row["_position"], row["_op"]) for row in rows)
        assert landed == Counter((*place, ops[change["op"]]) for place, change in changes.items())
        folded = {row["id"]: row for row in rows}
        assert sorted(
            (key, row["region"], row["amount"], moment(row["changed"]), row["note"])
            for key, row in folded.items()
            if row["_op"] != "-D"
        ) == [(a, b, str(c), d, e) for a, b, c, d, e in job.shop.execute("SELECT * FROM orders ORDER BY id")]

        late, watermark, known = [], at(0), set()
        for snapshot in job.engine.describe(job.table)["snapshots"]:
            for row in job.engine.rows(job.table, snapshot=snapshot["id"]):
                if (place := (row["_partition"], row["_position"])) not in known:
                    known.add(place)
                    late += [row["id"]] * (moment(row["_time"]) < moment(watermark).replace(minute=0))
            watermark = snapshot.get("tidegate.watermark", watermark)
        assert late == [900]
        (reported,) = json.loads(job.engine.properties(job.table)[f"{PROPERTY}.changes"])["changed"]
        assert (reported["from"], reported["cause"]) == (at(0), "late")
