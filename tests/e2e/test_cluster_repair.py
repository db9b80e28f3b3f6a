"""A repair gives a cluster the reports and the answers that it gives a single node."""

import json
import random

from driver import PIPELINE, Gate, eventually, jsonl, watermark
from listening import Node, ask
from nodes import SESSION_MS

USERS = [f"u-{number}" for number in range(12)]


def settings(broker):
    """Accounts move between users, so `funds` has a table stage. Deposits are counted in a window."""
    own = dict.fromkeys(PIPELINE) | {
        "kafka.bootstrap.servers": broker.settings()["kafka.bootstrap.servers"],
        "kafka.session.timeout.ms": SESSION_MS,
        "sources.accounts.changelog": "upsert",
        "sources.accounts.primary_key": "account",
        "features.funds.source": "accounts",
        "features.funds.key": "user",
        "features.funds.aggregates.total": "sum(amount)",
        "features.account.source": "accounts",
        "features.account.key": "account",
        "features.paid.source": "deposits",
        "features.paid.key": "user",
        "features.paid.window": "1d",
        "features.paid.aggregates.total": "sum(amount)",
    }
    for source in ("accounts", "deposits"):
        own |= {f"sources.{source}.{name}": value for name, value in (("time", "t"), ("time_unit", "s"))}
        own[f"sources.{source}.kafka"] = broker.name(source)
    return own


class Twins:
    """A node and a cluster that read the same topics, and are told the same."""

    def __init__(self, cluster, single, changes=None):
        self.cluster, self.broker, self.rng, self.t = cluster, cluster.broker, random.Random(5), 0
        for source in ("accounts", "deposits"):
            self.broker.create(source, 3)
        self.broker.create("funds")
        single.configure(settings(self.broker))
        self.node = Node(single, "--state", "state")
        cluster.gate.configure(
            settings(self.broker)
            | {"outputs.decisions.kafka": self.broker.name("decisions")}
            | (changes or {})
        )
        for name in "abc":
            cluster.start(name)
        cluster.await_shares()

    def addresses(self):
        return self.node.address, self.cluster.nodes["c"].address

    def record(self):
        self.t += 1
        pick = self.rng.randrange
        return {"t": self.t, "account": pick(30), "user": self.rng.choice(USERS), "amount": pick(100)}

    def send(self, source, records):
        for partition in range(3):
            own = [record for record in records if record["account"] % 3 == partition]
            self.broker.send(source, *own, watermark(self.t + 1), partition=partition)
        return records

    def flow(self, source, count):
        return self.send(source, [self.record() for _ in range(count)])

    def totals(self, feature):
        at = f"1970-01-01T00:{self.t // 60:02}:{self.t % 60:02}Z"

        def look_up(address, user):
            def complete():
                answer = json.loads(
                    ask(
                        address,
                        f"/v1/features/{feature}/{user}?at={at}&wait=1s",
                    ).text
                )
                return answer.get("wait") == "complete" and answer["values"]

            return eventually(complete, "a complete answer")["total"]

        single, shared = ({user: look_up(address, user) for user in USERS} for address in self.addresses())
        assert shared == single
        return shared

    def repair(self, step, source, *words, status=0):
        reports = []
        for address in self.addresses():
            command = self.cluster.gate.spawn("repair", step, source, *words, "--json", "--connect", address)
            reports.append(json.loads(command.finish(status).stdout))
            # A task that has started again has counted these at a later time.
            for feature in reports[-1]["features"].values() if step != "start" else ():
                del feature["kept_live"]
        single, shared = (
            {key: r.get(key) for key in ("state", "features", "failed_checks", "keys")} for r in reports
        )
        assert shared == single
        return reports[1]

    def export(self, records):
        (self.cluster.gate.folder / "export.jsonl").write_bytes(jsonl(*records))
        return "--file", "export.jsonl"

    def kill_and_restart(self, name):
        assert self.cluster.nodes.pop(name).process.kill()
        self.cluster.start(name)
        self.cluster.await_shares()


def test_rows_that_move_between_keys_are_swapped_and_rolled_back_through_a_kill(cluster, tmp_path):
    published = {
        "features.funds.publish.kafka": cluster.broker.name("funds"),
        "features.funds.publish.changelog": "retract",
    }
    with Gate(tmp_path / "single") as single:
        twins = Twins(cluster, single, published)
        logged = twins.flow("accounts", 90)
        twins.totals("funds")
        assert twins.repair("start", "accounts", status=1)["state"] == "nothing_newer"

        mended = [one | {"user": twins.rng.choice(USERS)} if one["t"] % 2 else one for one in logged[:70]]
        short = [one for one in mended if one["account"] > 2]
        assert twins.repair("start", "accounts", *twins.export(short), status=1)["state"] == "refused"
        assert "entities" in twins.repair("swap", "accounts", status=1)["failed_checks"][0]
        twins.repair("discard", "accounts")
        assert twins.repair("start", "accounts", *twins.export(mended))["features"]["funds"]["differing"] > 5
        twins.flow("accounts", 10)
        old = twins.totals("funds")
        twins.repair("compare", "accounts", USERS[0])
        twins.kill_and_restart("a")
        assert twins.repair("swap", "accounts")["state"] == "swapped"
        assert twins.totals("funds") != old
        twins.flow("accounts", 10)
        twins.totals("funds")
        assert twins.repair("rollback", "accounts")["state"] == "rolled_back"
        twins.flow("accounts", 5)
        totals = {user: total for user, total in twins.totals("funds").items() if total}

        changes = cluster.broker.reader("funds")

        def folded():
            table = {}
            for change in (record for record in changes.records() if "op" in record):
                if change["op"].startswith("-"):
                    assert table.pop(change["key"]) == change["values"]["total"]
                else:
                    table[change["key"]] = change["values"]["total"]
            return {user: total for user, total in table.items() if total}

        cluster.until(lambda: folded() == totals, "the published changes to add up")


def test_an_export_counts_once_reaches_the_store_and_outlasts_a_rebuild(cluster, tmp_path, redis):
    stored = {
        "features.paid.publish.kafka": cluster.broker.name("funds"),
        "features.paid.publish.store.redis": redis.url,
    }
    with Gate(tmp_path / "single") as single:
        twins = Twins(cluster, single)
        records = [twins.record() for _ in range(60)]
        lost = records[10:30:4]
        twins.send("deposits", [one | {"amount": 0} for one in records if one not in lost])
        twins.totals("paid")
        twins.repair("start", "deposits", *twins.export(records))
        twins.repair("swap", "deposits")
        right = {user: sum(one["amount"] for one in records if one["user"] == user) for user in USERS}
        assert twins.totals("paid") == right
        twins.send("deposits", lost)
        twins.t += 5
        twins.send("deposits", [])
        assert twins.totals("paid") == right

        outputs = {"outputs.decisions.kafka": cluster.broker.name("decisions")}
        cluster.gate.configure(settings(cluster.broker) | outputs | stored)
        address = twins.addresses()[1]
        assert (
            b"rebuilt"
            in cluster.gate.spawn("cluster", "apply", "pipeline.toml", "--connect", address).finish().stdout
        )
        assert twins.totals("paid") == right
        cluster.until(lambda: redis("DBSIZE") == str(len(USERS)), "the store")
        redis("FLUSHALL")
        for step in ("start", "swap"):
            cluster.gate.spawn("repair", step, "deposits", "--connect", address).finish()
        assert redis("DBSIZE") == str(len(USERS))
