"""The examples in the guides and the reference, taken from the pages, completed, and run."""

import io
import json
import os
import random
import re
import subprocess
import tomllib
from datetime import datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import fastavro
import pyarrow.parquet as pq
import pytest
import tomli_w
from broker import CLIENT
from bucket import Folder
from certificates import Authority
from confluent_kafka.schema_registry import SchemaRegistryClient
from driver import BINARY, DEADLINE_SECONDS, ROOT, outcome, output_of, parse, reserved_port, watermark
from lake import require_catalog
from pages import blocks, paste, quote
from registry import URL, Registry, record
from tables import parquet, put
from test_manual_operations import PAGES as OPERATIONS_PAGES

WHOLE_PAGES_RUN_ELSEWHERE = ("tutorial", "concepts", *OPERATIONS_PAGES)
PAGES = sorted({page.stem for page in ROOT.glob("docs/*.md")} - set(WHOLE_PAGES_RUN_ELSEWHERE))

# A block is known by its page and a phrase that only it has. `quoting` adds those that this file runs.
QUOTED = []
RUN_ELSEWHERE = {
    ("python", "table.to_pandas()"): "test_python.py",
    ("python", 'start="2026-03-01"'): "test_python.py",
    ("python", "replay_batches"): "test_python.py",
    ("python", "training_set"): "test_python.py",
    ("python", "tidegate.check("): "test_python.py",
    ("python", "tidegate.Client("): "test_python.py",
    ("python", "FinalPartitionSensor"): "test_airflow.py",
    ("python", "scripts/wheel"): "test_wheel.py",
    ("install", "cmake --install"): "test_install.py",
    ("install", "gate.push"): "test_install.py",
    ("kafka", "TIDEGATE_RDKAFKA"): "test_manual_builds.py",
    ("architecture", "TIDEGATE_REWRITE"): "test_manual_builds.py",
    ("architecture", "TIDEGATE_FUZZ"): "test_fuzzer.py",
    ("benchmarks", "bench/run"): "test_benchmarks.py",
}

DECIDE_PAYMENTS = 'triggers.score.source = "payments"'
ORDERS = 'sources.orders = { path = "orders.jsonl", time = "ts" }\n'
ON_LOOPBACK = f'kafka.bootstrap.servers = "{CLIENT["bootstrap.servers"]}"\n'
JAVA = ROOT / "tests/e2e/java"


def quoting(page, *phrases):
    """Gives the test these blocks as `shown`."""
    QUOTED.extend((page, phrase) for phrase in phrases)
    return pytest.mark.parametrize("shown", [(page, phrases)], indirect=True, ids=[page])


@pytest.fixture
def shown(request):
    page, phrases = request.param
    return [quote(page, phrase) for phrase in phrases]


def at(second):
    return f"2026-01-01T10:{second // 60:02}:{second % 60:02}Z"


def configure(gate, *parts, broker=None):
    """Writes the parts as one pipeline, the later over the earlier. Topics and ids become the test's own."""

    def merge(into, table):
        for name, value in table.items():
            if isinstance(value, dict):
                merge(into.setdefault(name, {}), value)
            else:
                into[name] = broker.name(value) if broker and name == "kafka" else value

    pipeline = {}
    for part in parts:
        merge(pipeline, tomllib.loads(part))
    if broker:
        pipeline["kafka"] |= {name: {"id": broker.name(name)} for name in ("group", "transactional")}
    (gate.folder / "pipeline.toml").write_text(tomli_w.dumps(pipeline))


def decide(gate, *flags, **options):
    decisions = parse(gate.replay("--strict", *flags, **options).stdout)
    return sorted(decisions, key=lambda decision: (decision["partition"], decision["position"]))


def check(gate, **variables):
    return json.loads(
        gate.spawn("check", "pipeline.toml", "--json", env=os.environ | variables).finish().stdout
    )


def shell(gate, script):
    """Runs it in the gate's folder, which stands in for a checkout with its build."""
    build = gate.folder / "build"
    build.mkdir(exist_ok=True)
    (build / "tidegate").symlink_to(BINARY)
    (gate.folder / "examples").symlink_to(ROOT / "examples")
    path = f"{build}:{os.environ['PATH']}"
    return paste(script, gate.folder, DEADLINE_SECONDS, PATH=path, TIDEGATE=str(BINARY))


def java(folder, program, *arguments):
    return output_of(ROOT / "scripts/flink-java", f"-Djava.io.tmpdir={folder}", program, *arguments)


def table(name, key, **settings):
    """A source NAME.jsonl, and a feature of the same name with its newest rows."""
    source = {"path": f"{name}.jsonl", "time": "ts"}
    return tomli_w.dumps(
        {"sources": {name: source}, "features": {name: {"source": name, "key": key} | settings}}
    )


def ask(gate, need, *queries):
    """The part of a pipeline that looks a feature up for each of these records."""
    gate.append("queries.jsonl", *queries)
    return f"""
        sources.queries = {{ path = "queries.jsonl", time = "ts" }}
        triggers.query = {{ source = "queries", needs.{need} = {{}} }}
    """


def values(decisions, need):
    return [decision["features"][need]["values"] for decision in decisions]


@pytest.mark.parametrize("page", PAGES)
def test_every_block_has_a_test(page):
    known = {quote(*each) for each in (*QUOTED, *RUN_ELSEWHERE) if each[0] == page}
    # The other blocks show data or output.
    present = blocks(f"docs/{page}.md", "(?!text|json|csv)\\w+")
    assert [block for block in present if block not in known] == []
    for (other, phrase), test in RUN_ELSEWHERE.items():
        ways = (f'blocks("docs/{page}.md"', f'quote("{page}", "{phrase}")')
        assert other != page or any(way in (ROOT / "tests/e2e" / test).read_text() for way in ways)


# docs/inputs.md


@quoting("inputs", "logs/*.jsonl")
def test_each_file_of_a_glob_is_a_partition(gate, shown):
    configure(gate, *shown, DECIDE_PAYMENTS)
    (gate.folder / "logs").mkdir()
    for region in ("us", "eu"):
        gate.append(f"logs/{region}.jsonl", {"paid_at": at(0), "region": region})
    assert [(d["partition"], d["event"]["region"]) for d in decide(gate)] == [(0, "eu"), (1, "us")]


@quoting("inputs", "Payments of January", "payments.csv")
def test_a_spreadsheets_export_is_read_as_it_is(gate, shown):
    export, source = shown
    configure(gate, source, DECIDE_PAYMENTS)
    (gate.folder / "payments.csv").write_text(export)
    (event,) = (decision["event"] for decision in decide(gate))
    assert (event["paid_at"], event["Amount"], event.get("Coupon")) == ("2026-01-05 10:00", 1234.5, None)


@quoting("inputs", "time_format")
def test_an_ambiguous_date_is_read_by_its_format_and_zone(gate, shown):
    configure(gate, *shown, DECIDE_PAYMENTS)
    gate.append("payments.jsonl", {"paid_at": "01/02/2026 10:00"})
    assert [decision["time"] for decision in decide(gate)] == ["2026-02-01T09:00:00Z"]


@quoting("inputs", "rolled = true")
def test_rolled_files_are_one_partition(gate, shown):
    configure(gate, *shown, 'triggers.each.source = "risks"')
    (gate.folder / "logs").mkdir()
    for day in ("2026-01-05", "2026-01-06"):
        gate.append(f"logs/risk-{day}.jsonl", {"ts": day})
    assert [decision["id"] for decision in decide(gate)] == ["0:1", "0:2"]


@quoting("inputs", "--state state")
def test_a_second_replay_goes_on_where_the_first_stopped(gate, shown):
    source = 'sources.payments = { path = "payments.jsonl", time = "paid_at" }'
    configure(gate, source, DECIDE_PAYMENTS, 'triggers.score.id = "id"')
    gate.append("payments.jsonl", {"id": "p-1", "paid_at": "2026-01-05T10:00:00Z"})
    shell(gate, *shown)
    assert gate.decided() == ["p-1", "p-2"]


@quoting("inputs", "s3://lake/payments")
def test_a_table_in_s3_is_read_with_its_folders_fields(gate, shown):
    require_catalog()
    s3 = Folder(gate.folder)
    s3.put("payments/date=2026-01-01/part-0.parquet", parquet([{"paid_at": at(0)}]))
    configure(gate, shown[0].replace("s3://lake", s3.url), DECIDE_PAYMENTS)
    assert [d["event"] for d in decide(gate, env=s3.env)] == [{"paid_at": at(0), "date": "2026-01-01"}]


# docs/kafka.md


@quoting("kafka", "[features.seller]", "compression.type", "idle_after", "review-rejects")
def test_a_pipeline_on_topics_writes_its_decisions_and_rejects(gate, broker, shown):
    for topic in ("orders", "sellers", "reviews", "review-rejects"):
        broker.create(topic)
    order = {"buyer_id": "b-1", "seller_id": "s-9"}
    broker.send("orders", order, b"not JSON", timestamp=1_767_261_605_000)
    broker.send("sellers", {"seller_id": "s-9", "changed_at": at(0), "rating": 4}, watermark(at(9)))
    configure(gate, *shown, broker=broker)
    reviews, rejects = broker.reader("reviews"), broker.reader("review-rejects")
    node = gate.start("--state", "state")
    (decision,) = node.until(reviews.records, "the decision")
    assert (decision["time"], reviews.messages[0][0].key()) == (at(5), b"b-1")
    assert values([decision], "seller")[0]["rating"] == 4
    assert [reject["raw"] for reject in node.until(rejects.records, "the reject")] == ["not JSON"]
    assert "transactional-checkpoints" in broker.topics()


@quoting("kafka", "SCRAM-SHA-512")
def test_the_secured_brokers_settings_make_clients(gate, shown):
    with reserved_port() as port:
        secured = re.sub(r"kafka-\d:9093", f"127.0.0.1:{port}", shown[0])
        configure(gate, secured, 'sources.payments.kafka = "payments"', DECIDE_PAYMENTS)
        assert check(gate, KAFKA_PASSWORD="secret")["valid"]


@quoting("kafka", 'kafka = "cards"', "tidegate init")
def test_a_registered_topic_is_read_as_a_table_and_init_writes_its_pipeline(gate, broker, shown):
    source, command = (
        block.replace("localhost:9092", CLIENT["bootstrap.servers"]).replace("http://localhost:8081", URL)
        for block in shown
    )
    registry = Registry()
    key, value = registry.avro(record("Key", card_id="string")), registry.avro(record("Card", limit="long"))
    for topic in ("cards", "payments"):
        broker.create(topic)
    for second, message in ((0, value({"limit": 500})), (10, None)):
        broker.send(
            "cards", message, key=key({"card_id": "c-1"}), timestamp=1_767_261_600_000 + 1000 * second
        )
    payments = [{"card_id": "c-1", "ts": at(second)} for second in (5, 15)]
    broker.send("payments", *payments)
    feature = 'features.card = { source = "cards", key = "card_id", values = ["limit"] }'
    configure(gate, source, feature, ask(gate, "card", *payments), broker=broker)
    assert values(decide(gate), "card") == [{"limit": 500}, None]

    (gate.folder / "pipeline.toml").write_text(
        shell(gate, command.replace("kafka:", f"kafka:{broker.name('')}"))
    )
    statuses = [answer["status"] for decision in decide(gate) for answer in decision["features"].values()]
    assert statuses == ["found", "missing"]


@quoting("kafka", "order.avsc")
def test_bare_avro_is_read_by_its_schemas_file(gate, broker, shown):
    schema, message = record("Order", total="long"), io.BytesIO()
    fastavro.schemaless_writer(message, schema, {"total": 7})
    (gate.folder / "order.avsc").write_text(json.dumps(schema))
    broker.create("orders")
    broker.send("orders", message.getvalue())
    configure(gate, ON_LOOPBACK, *shown, 'triggers.review.source = "orders"', broker=broker)
    assert [decision["event"] for decision in decide(gate)] == [{"total": 7}]


@quoting("kafka", "$kafka_key")
def test_a_feature_is_keyed_by_the_messages_key(gate, broker, shown):
    broker.create("cards")
    broker.send("cards", {"limit": 500, "ts": at(0)}, key="c-1", headers={"origin": "app"})
    rest = 'sources.cards = { kafka = "cards", time = "ts" }\ntriggers.query.needs.card.key = "card"'
    configure(gate, ON_LOOPBACK, *shown, ask(gate, "card", {"card": "c-1", "ts": at(5)}), rest, broker=broker)
    assert values(decide(gate), "card") == [{"limit": 500, "$kafka_headers.origin": "app"}]


# docs/changelogs.md

TOTALS = 'features.totals = { source = "orders", key = "customer", aggregates.cents = "sum(cents)" }'


@quoting("changelogs", '"op":"-D"', 'primary_key = "id"\n\n')
def test_updates_and_deletes_change_the_totals(gate, shown):
    changes, pipeline = shown
    gate.append_bytes("orders.jsonl", changes.encode())
    configure(gate, pipeline, ask(gate, "totals", *({"customer": "c-3", "ts": at(s)} for s in (3, 4))))
    assert values(decide(gate), "totals") == [{"orders": 2, "cents": 1600}, {"orders": 1, "cents": 700}]


@quoting("changelogs", 'revision = "version"')
def test_the_greater_revision_wins(gate, shown):
    order = {"id": 1, "customer": "c-3", "ts": at(0)}
    gate.append("orders.jsonl", order | {"version": 2, "cents": 700}, order | {"version": 1, "cents": 500})
    configure(gate, *shown, TOTALS, ask(gate, "totals", order))
    assert values(decide(gate), "totals") == [{"cents": 700}]


@quoting("changelogs", "source.lsn")
def test_debeziums_changes_make_a_table(gate, shown):
    def change(lsn, table, cents):
        source = {"schema": "public", "table": table, "lsn": lsn, "ts_ms": 1_767_261_600_000}
        return {"op": "u", "after": {"id": 1, "customer": "c-3", "cents": cents}, "source": source}

    gate.append("orders.jsonl", change(2, "orders", 700), change(1, "orders", 500), change(3, "carts", 9))
    configure(gate, *shown, TOTALS, ask(gate, "totals", {"customer": "c-3", "ts": at(0)}))
    assert values(decide(gate), "totals") == [{"cents": 700}]


@quoting("changelogs", "tumble")
def test_a_tumbling_window_gives_the_last_whole_minute(gate, shown):
    gate.append("orders.jsonl", *({"customer": "c-3", "ts": at(second)} for second in (0, 59, 60, 80)))
    configure(gate, ORDERS, *shown, ask(gate, "minute", {"customer": "c-3", "ts": at(90)}))
    assert values(decide(gate), "minute") == [{"orders": 2}]


def three_orders(customer):
    return [{"customer": customer, "cents": 2050, "ts": at(second)} for second in (1, 3, 5)]


@quoting("changelogs", "totals.jsonl", '"key":"c-3"', "tidegate explain pipeline.toml")
def test_a_feature_is_published_and_explained(gate, shown):
    feature, line, explain = shown
    gate.append("orders.jsonl", *three_orders("c-3"))
    configure(gate, ORDERS, feature)
    gate.replay()
    assert parse((gate.folder / "totals.jsonl").read_bytes())[-1] == json.loads(line)
    assert re.search(r"source.*orders.*feature.*totals.*publisher", shell(gate, explain), re.DOTALL)


@quoting("changelogs", "totals.jsonl", 'format = "flat"', '"customer":3')
def test_a_feature_is_published_as_plain_rows(gate, broker, shown):
    feature, publish, line = shown
    gate.append("orders.jsonl", *three_orders(3))
    broker.create("totals")
    configure(gate, ON_LOOPBACK, ORDERS, re.sub(r"publish = .*\n", publish, feature), broker=broker)
    gate.replay("--write-live")
    assert [row for row in broker.reader("totals").all() if "op" in row][-1] == json.loads(line)


@quoting("changelogs", "examples/cdc/generate.py")
def test_the_four_ways_measure_what_the_table_says(gate, shown):
    printed = shell(gate, shown[0].rstrip() + " --json")
    steps = {step["id"]: step for step in json.loads(printed)["steps"]}
    section = (ROOT / "docs/changelogs.md").read_text().partition("| Read as |")[2].partition("\n\n")[0]
    rows = [row.replace(",", "").replace("none", "0").split("|") for row in section.splitlines()[2:]]
    ways = {"upsert": "upserts", "pinned": "pinned_upserts", "retract": "retractions", "debezium": "captured"}
    for (name, source), row in zip(ways.items(), rows, strict=True):
        counts = steps[f"source:{source}"]["rows_in"], steps[f"publisher:{name}"]["records_out"]
        assert (int(row[2]), int(row[6])) == counts
        sizes = [steps.get(f"{kind}:{name}", {}).get("state_bytes", 0) / 1e6 for kind in ("table", "feature")]
        assert [float(row[3]), float(row[4])] == pytest.approx(sizes, rel=0.05)


@quoting("changelogs", "corrections.jsonl", '"need":"risk"')
def test_a_late_record_gives_the_correction(gate, shown):
    outputs, line = shown
    trigger = 'triggers.review = { source = "orders", id = "id", needs.risk = {} }'
    configure(gate, ORDERS, table("risk", "user", values=["score"]), trigger, outputs)
    gate.append("orders.jsonl", *[""] * 6, {"id": "o-7", "user": "ann", "ts": at(5)})
    early, late = ({"user": "ann", "score": score, "ts": at(second)} for second, score in ((1, 10), (3, 15)))
    gate.append("risk.jsonl", early, watermark(at(9)), late)
    gate.replay()
    assert parse((gate.folder / "corrections.jsonl").read_bytes()) == [json.loads(line)]


# docs/stores.md

LISTINGS = 'sources.listings = { path = "listings.jsonl", time = "ts" }'
SELLER = """
    sources.notifications = { path = "notifications.jsonl", time = "time" }
    features.seller = { source = "notifications", key = "seller_id", values = ["risk"] }
"""


def write_in_python(writer, broker, redis):
    # redis-py is not among the tests' packages, so its one call goes through redis-cli.
    client = SimpleNamespace(hset=lambda key, mapping: redis("HSET", key, *sum(mapping.items(), ())))
    producer = SimpleNamespace(produce=lambda topic, key, value: broker.send(topic, value, key=key))
    names = {"seller_id": "s-9", "risk": 0.2, "event_time": at(5)}
    exec(writer, names | {"redis": client, "producer": producer, "json": json})


def write_in_java(writer, broker, redis, folder):
    writer = writer.replace("seller-notifications", broker.name("seller-notifications"))
    program = folder / "Writer.java"
    program.write_text((JAVA / "Writer.java").read_text().replace("// The manual's lines go here.", writer))
    java(folder, program, redis.url, CLIENT["bootstrap.servers"], "s-9", "0.2", at(5))


@quoting("stores", "[sources.notifications]", "redis.hset(", "jedis.hset(")
@pytest.mark.parametrize("language", ["python", "java"])
def test_a_listing_gets_the_value_that_the_writer_notifies(gate, broker, redis, shown, language):
    pipeline, in_python, in_java = shown
    broker.create("seller-notifications")
    gate.append("listings.jsonl", {"seller_id": "s-9", "ts": at(4)})
    pipeline = pipeline.replace("redis://redis:6379", redis.url)
    configure(gate, ON_LOOPBACK, LISTINGS, pipeline, 'triggers.score.timeout = "1m"', broker=broker)
    gate.start()
    if language == "python":
        write_in_python(in_python, broker, redis)
    else:
        write_in_java(in_java, broker, redis, gate.folder)
    assert outcome(gate.decision("0:1"), "seller") == ("found", "ingested", {"risk": 0.2})


@quoting("stores", '"seller_id": "s-9"')
def test_a_replay_takes_the_values_of_a_notification(gate, redis, shown):
    gate.append_bytes("notifications.jsonl", shown[0].encode())
    store = f'features.seller.store.redis = "{redis.url}"'
    configure(gate, SELLER, store, ask(gate, "seller", {"seller_id": "s-9", "ts": at(5)}))
    assert values(decide(gate), "seller") == [{"risk": 0.2}]


@quoting("stores", "race.py")
def test_the_race_has_no_stale_read_behind_the_gate(gate, redis, shown):
    # The test's own Redis takes the place of the shared one.
    race = shown[0].removeprefix("scripts/services start redis && ").rstrip()
    printed = shell(gate, f"{race} --redis {redis.url} --listings 100")
    assert re.search(r"^gate: 0 of [1-9]", printed, re.MULTILINE)


@quoting("stores", "seller_profile")
def test_the_feast_store_is_valid(gate, redis, shown):
    configure(gate, SELLER, shown[0].replace("redis://redis:6379", redis.url))
    assert check(gate)["valid"]


@quoting("stores", "[features.seller.publish]")
def test_a_published_value_is_stored_and_notified(gate, broker, redis, shown):
    broker.create("seller-notifications")
    gate.append("seller.jsonl", {"seller_id": "s-9", "risk": 0.2, "ts": at(5)})
    publish = shown[0].replace("redis://redis:6379", redis.url)
    configure(gate, ON_LOOPBACK, table("seller", "seller_id", values=["risk"]), publish, broker=broker)
    gate.replay("--write-live")
    assert redis("HGET", "seller:s-9", "risk") == "0.2"
    (note,) = (note for note in broker.reader("seller-notifications").all() if "op" in note)
    assert (note["seller_id"], note["time"], note["values"]) == ("s-9", at(5), {"risk": 0.2})


@quoting("stores", "sentinel-1")
def test_the_hosted_store_is_valid(gate, shown):
    Authority(gate.folder, "redis-ca")
    with reserved_port() as port:
        configure(gate, SELLER, re.sub(r"sentinel-\d:26379", f"127.0.0.1:{port}", shown[0]))
        assert check(gate, SENTINEL_PASSWORD="one", REDIS_PASSWORD="two")["valid"]


# docs/deciding.md


@quoting("deciding", "banned_shop")
def test_the_first_true_rule_that_is_no_shadow_gives_the_verdict(gate, shown):
    user = """
        [features.user]
        source = "orders"
        key = "user"
        windows = ["30d"]
        aggregates = { mean = "avg(total)", sd = "stddev(total)" }
    """
    configure(gate, ORDERS, user, table("shop", "shop"), *shown)
    gate.append(
        "shop.jsonl", *({"shop": shop, "banned": shop == "bad", "ts": at(0)} for shop in ("ok", "bad"))
    )
    orders = [("ok", 10), ("ok", 12), ("ok", 900), ("bad", 90_000)]
    for second, (shop, total) in enumerate(orders):
        gate.append("orders.jsonl", {"user": "ann", "shop": shop, "total": total, "ts": at(second)})
    assert [(d["rules"], d["verdict"]) for d in decide(gate)[2:]] == [
        (["unusual"], "allow"),
        (["unusual", "banned_shop"], "decline"),
    ]


@quoting("deciding", "banned_owner")
def test_a_key_comes_from_another_answer(gate, shown):
    configure(gate, ORDERS, table("shop", "shop"), table("owner", "id"), *shown)
    gate.append(
        "shop.jsonl", {"shop": 1, "owner_id": "eve", "ts": at(0)}, {"shop": 2, "owner_id": None, "ts": at(0)}
    )
    gate.append("owner.jsonl", {"id": "eve", "banned": True, "ts": at(0)})
    gate.append("orders.jsonl", {"shop": 1, "ts": at(5)}, {"shop": 2, "ts": at(5)})
    found = [(d["features"]["owner"]["status"], d["verdict"]) for d in decide(gate)]
    assert found == [("found", "decline"), ("missing", None)]


@quoting("deciding", "lines[].product")
def test_each_element_of_a_list_is_looked_up(gate, shown):
    configure(gate, ORDERS, table("product", "id", values=["risk"]), *shown)
    gate.append("product.jsonl", {"id": "a", "risk": 0.2, "ts": at(0)}, {"id": "c", "risk": 0.7, "ts": at(0)})
    gate.append("orders.jsonl", {"lines": [{"product": name} for name in "abc"], "ts": at(5)})
    (decision,) = decide(gate)
    assert outcome(decision, "product") == ("found", "complete", {"risk": [0.2, None, 0.7]})
    assert decision["derived"] == {"riskiest": 0.7}


@quoting("deciding", "event = ")
def test_a_decision_shows_only_the_listed_fields(gate, shown):
    configure(gate, ORDERS, *shown)
    gate.append("orders.jsonl", {"user": "ann", "total": 5, "card": "1234", "ts": at(0)}, {"ts": at(1)})
    assert [d["event"] for d in decide(gate)] == [{"user": "ann", "total": 5}, {"user": None, "total": None}]


@quoting("deciding", 'from = "price"')
def test_a_derived_value_is_added_up(gate, shown):
    payments = 'sources.payments = { path = "payments.jsonl", time = "ts" }'
    configure(gate, payments, table("fx", "currency"), *shown)
    gate.append(
        "fx.jsonl", {"currency": "EUR", "rate": 2, "ts": at(0)}, {"currency": "EUR", "rate": 3, "ts": at(6)}
    )
    gate.append(
        "payments.jsonl", *({"card": "c", "currency": "EUR", "amount": 10, "ts": at(s)} for s in (5, 7))
    )
    assert values(decide(gate), "spend") == [{"usd": 20}, {"usd": 50}]


# docs/python.md


@quoting("python", "decimal(12,2)", "--format parquet")
def test_decisions_become_a_table_of_the_declared_types(gate, shown):
    types, command = shown
    configure(
        gate, 'sources.payments = { path = "payments.jsonl", time = "paid_at" }', types, DECIDE_PAYMENTS
    )
    gate.append("payments.jsonl", {"id": 1, "amount": 12, "paid_at": at(0), "items": [{"sku": 7}]})
    shell(gate, command)
    (row,) = pq.read_table(gate.folder / "training/decisions.parquet").to_pylist()
    assert (row["event__id"], row["event__items"]) == ("1", [{"sku": "7"}])
    assert (repr(row["event__amount"]), row["event__paid_at"]) == (repr(Decimal("12.00")), row["time"])


@quoting("python", "[registry]")
def test_avro_decisions_have_their_schema_registered(gate, broker, shown):
    Registry()
    broker.create("scores")
    gate.append("orders.jsonl", {"total": 7, "ts": at(0)})
    outputs = shown[0].replace("http://localhost:8081", URL)
    configure(gate, ON_LOOPBACK, ORDERS, outputs, 'triggers.review.source = "orders"', broker=broker)
    gate.replay("--write-live")
    schema = SchemaRegistryClient({"url": URL}).get_latest_version(broker.name("scores-value")).schema
    (message,) = broker.kept_values("scores")
    assert (
        fastavro.schemaless_reader(io.BytesIO(message[5:]), json.loads(schema.schema_str))["event__total"]
        == 7
    )


# docs/coming-from.md


@quoting("coming-from", "CREATE TABLE", "big_and_new")
def test_the_pipeline_gives_the_verdicts_that_flink_gives_for_the_sql(gate, broker, shown):
    sql, pipeline = shown
    rng = random.Random(1)
    # Three hours of payments, out of order within their bound. No two are exactly an hour apart, since the
    # page says that the two systems differ there.
    seconds = [21 * step + lag for step in range(500) for lag in (1, 0)]

    def stamp(second):
        return str(datetime(2026, 1, 1) + timedelta(seconds=second))

    for topic in ("payments", "merchants"):
        broker.create(topic)
        options = {
            "topic": broker.name(topic),
            "properties.bootstrap.servers": CLIENT["bootstrap.servers"],
            "properties.group.id": broker.name("flink"),
            "scan.bounded.mode": "latest-offset",
            "value.format": "json",
        } | ({"scan.startup.mode": "earliest-offset"} if topic == "payments" else {"key.format": "raw"})
        sql = sql.replace("...", ", ".join(f"'{name}' = '{value}'" for name, value in options.items()), 1)
    for second in sorted(rng.sample(seconds, 40)):
        merchant = {"merchant": rng.choice("abc"), "tier": rng.choice(["new", "old"]), "ts": stamp(second)}
        broker.send("merchants", merchant, key=merchant["merchant"])
    payments = (
        {"id": str(second), "card": f"c-{rng.randrange(60)}", "merchant": rng.choice("abcd")}
        | {"amount": rng.randrange(1, 300), "ts": stamp(second)}
        for second in seconds
    )
    broker.send("payments", *payments)

    configure(gate, pipeline, broker=broker)
    ours = sorted(f"+I[{each['id']}, {each['verdict']}]" for each in decide(gate))
    assert sorted(java(gate.folder, JAVA / "Query.java", sql).splitlines()) == ours
    assert len(ours) == len(seconds) and 50 < sum("review" in row for row in ours) < 500


@quoting("coming-from", "FeatureView(", "[features.profile]")
def test_the_feature_says_what_feasts_view_says(gate, shown):
    view, pipeline = shown
    script = f"""
from datetime import timedelta
from feast import Entity, FeatureView, Field, FileSource
from feast.types import Float64
{view}
source, (field,) = profile.batch_source, profile.features
print(source.path, source.timestamp_field, seller.join_key, f"{{profile.ttl.days}}d", field.name)
"""
    printed = subprocess.check_output(
        [ROOT / "scripts/feast-python", "-c", script], cwd=gate.folder, text=True
    )
    tables = tomllib.loads(pipeline)
    source, feature = tables["sources"]["sellers"], tables["features"]["profile"]
    assert printed.split() == [
        source["path"],
        source["time"],
        feature["key"],
        feature["ttl"],
        *feature["values"],
    ]

    put(gate.folder / "sellers.parquet", parquet([{"seller_id": 9, "changed_at": at(0), "rating": 4.5}]))
    configure(
        gate, pipeline, ask(gate, "profile", *({"seller_id": 9, "ts": t} for t in (at(5), "2026-02-01")))
    )
    assert values(decide(gate), "profile") == [{"rating": 4.5}, None]


# docs/pipeline.md


@quoting("pipeline", "buyer_day")
def test_the_references_pipeline_has_a_default_and_leaves_out_the_order_itself(gate, shown):
    configure(gate, *shown)
    gate.append("sellers-0.jsonl", {"seller_id": 1, "changed_at": at(0), "rating": 5})
    for number in (1, 2):
        order = {"order_id": number, "seller_id": number, "buyer_id": "b", "price": 10}
        gate.append("orders.jsonl", order | {"placed_at": at(number)})
    decisions = decide(gate)
    assert values(decisions, "seller") == [{"rating": 5}, {"rating": 3}]
    assert values(decisions, "buyer_day") == [{"orders": 0, "total": 0}, {"orders": 1, "total": 10}]


@quoting("pipeline", "ip_prefix")
def test_the_references_expressions_compute_keys_and_filters(gate, shown):
    configure(gate, *shown, ask(gate, "net_day", {"net": "10.1.2.0/24", "ts": at(5)}))
    payment = {"ip": "10.1.2.3", "email": "A@b.c", "country": "DE", "rate": 2, "status": "paid", "ts": at(0)}
    changes = (
        {"amount": 1, "status": "open"},
        {"amount": 5, "ip": "10.1.2.9"},
        {"amount": 1, "country": "LT"},
    )
    gate.append("payments.jsonl", *(payment | change for change in changes))
    assert values(decide(gate), "net_day") == [{"small": 1, "paid": 10}]
