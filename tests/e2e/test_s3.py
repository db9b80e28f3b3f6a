"""Sources with `s3://` paths, on a real S3 server."""

import gzip
import itertools
import random

import pytest
from bucket import Folder, Gateway
from driver import KEEP, Gate, complete, jsonl, order, outcome, parse, reserved_port, risk
from lake import S3, require_catalog
from tables import Shop, parquet, tally


@pytest.fixture
def s3(tmp_path):
    require_catalog()
    return Folder(tmp_path)


@pytest.fixture
def gateway():
    with Gateway() as made:
        yield made


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    made = Shop(12_000)
    with Gate(tmp_path_factory.mktemp("shop")) as gate:
        made.decisions = made.decisions_from_json(gate)
    return made


WRITERS = {
    "parquet": lambda records: parquet(records, row_group_size=2000, compression="none"),
    "jsonl": lambda records: jsonl(*records),
    "jsonl.gz": lambda records: gzip.compress(jsonl(*records), 0),
}


@pytest.mark.parametrize("extension", WRITERS)
def test_objects_give_the_same_decisions_through_an_outage_and_a_kill(gate, s3, gateway, shop, extension):
    gate.configure(
        shop.SETTINGS
        | {f"sources.{name}.path": f"{s3.url}/{name}.{extension}" for name in ("orders", "risks")}
    )
    orders = WRITERS[extension](shop.orders)
    s3.put(f"orders.{extension}", orders)
    s3.put(f"risks.{extension}", WRITERS[extension](shop.risks))
    turn = itertools.count()

    def refuses(path, headers):
        """One request at the start, and then every one for the middle of the orders."""
        first, last = map(int, headers.get("Range", "bytes=0-0").removeprefix("bytes=").split("-"))
        return next(turn) == 2 or ("/orders." in path and first <= len(orders) * 2 // 3 <= last)

    gateway.refuses, flags = refuses, (*KEEP, "--checkpoint-every", "1ms")
    run = gate.start(*flags, env=s3.env | gateway.env)
    run.until(lambda: "HTTP 503; trying again" in run.stderr, "its warning")
    assert run.kill()
    gate.start(*flags, env=s3.env).finish()
    assert tally(gate.written()) == shop.decisions


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("orders", "ab"),
        ("orders/", "ab"),
        ("orders/*/*", "abc"),
        ("orders/**/*.csv", "c"),
        ("orders/day=1*", "a"),
    ],
)
def test_folders_and_globs_match_as_they_do_on_a_disk(gate, s3, path, found):
    s3.put("orders/day=1%3A0 +&<ž/0.parquet", parquet([order("a", 1)]))
    s3.put("orders/day=2/0.parquet", parquet([order("b", 1)]))
    s3.put("orders/day=2/0.csv", b"id,t,user\nc,1,ann\n")
    for other in ("orders/day=2/_SUCCESS", "orders/_temporary/0.parquet", "orders-old/0.parquet"):
        s3.put(other, b"junk")
    gate.configure({"sources.orders.path": f"{s3.url}/{path}"})
    days = {d["id"]: d["event"]["day"] for d in parse(gate.replay("--strict", env=s3.env).stdout)}
    assert days == {name: "1:0 +&<ž" if name == "a" else 2 for name in found}


def test_a_listing_of_several_pages_is_read_to_its_end(gate, s3):
    for number in range(1001):
        s3.put(f"orders/{number:04}.jsonl", jsonl(order(str(number), 1)) if number % 500 == 0 else b"")
    gate.configure({"sources.orders.path": f"{s3.url}/orders/*"})
    assert sorted(d["partition"] for d in parse(gate.replay(env=s3.env).stdout)) == [0, 500, 1000]


def test_only_the_columns_that_are_needed_are_fetched(gate, s3, gateway):
    rng = random.Random(1)
    data = parquet([risk(number, number) | {"picture": rng.randbytes(2000)} for number in range(2000)])
    s3.put("risks.parquet", data)
    gate.configure({"sources.risks.path": f"{s3.url}/risks.parquet"})
    gate.append("orders.jsonl", order("a", 5000))
    assert outcome(parse(gate.replay(env=s3.env | gateway.env).stdout)[0]) == complete(1999)
    assert gateway.sent_bytes < len(data) / 10


@pytest.mark.parametrize("rolled", [False, True])
def test_a_run_takes_new_objects_after_an_outage_and_across_a_kill(gate, s3, gateway, rolled):
    gate.configure({"sources.risks.path": f"{s3.url}/risks/*", "sources.risks.rolled": rolled or None})
    s3.put("risks/1.jsonl", jsonl(risk(1, 1), risk(10, 2)))
    gate.append("orders.jsonl", order("a", 5), order("b", 15), order("c", 25))
    run = gate.start(*KEEP, env=s3.env | gateway.env)
    assert outcome(gate.decision("a")) == complete(1)

    gateway.refuses = lambda *_: True
    s3.put("risks/2.parquet", parquet([risk(12, 3), risk(20, 4)]))
    gate.until(lambda: "new files wait" in run.stderr, "its warning")
    gateway.refuses = lambda *_: False
    assert outcome(gate.decision("b")) == complete(3)
    assert run.kill()

    s3.put("risks/3.csv", b"t,user,score\n24,ann,5\n30,ann,6\n")
    gate.start(*KEEP, env=s3.env)
    assert outcome(gate.decision("c")) == complete(5)
    assert gate.decided() == ["a", "b", "c"]


def test_a_state_knows_which_objects_were_read(gate, s3):
    gate.configure({"sources.orders.path": f"{s3.url}/*"})
    for name in "ab":
        s3.put(name, jsonl(order(name, 1)))
    gate.replay(*KEEP, env=s3.env)
    s3.delete("a")
    s3.put("c", jsonl(order("c", 1)))
    gate.replay(*KEEP, env=s3.env)
    assert gate.decided() == ["a", "b", "c"]

    s3.put("b", jsonl(order("d", 1)))
    assert "/b was replaced" in gate.replay(*KEEP, status=1, env=s3.env).stderr


def test_an_object_that_is_replaced_while_it_is_read_is_an_error(gate, s3, gateway):
    s3.put("orders.jsonl", jsonl(order("a", 1)))
    gateway.refuses = lambda path, headers: (
        "Range" in headers and s3.put("orders.jsonl", jsonl(order("b", 1)))
    )
    gate.configure({"sources.orders.path": f"{s3.url}/orders.jsonl"})
    assert "replaced while it was read" in gate.replay(status=1, env=s3.env | gateway.env).stderr


def test_settings_come_from_the_shared_files(gate, s3):
    s3.put("orders.jsonl", jsonl(order("a", 1)))
    gate.configure({"sources.orders.path": f"{s3.url}/orders.jsonl"})
    (gate.folder / ".aws").mkdir()
    (gate.folder / ".aws/credentials").write_text(
        "\ufeff[default]\r\naws_access_key_id = nobody\r\naws_secret_access_key = hush-hush\r\n"
        f"# Another\n[ lake ]\nAWS_ACCESS_KEY_ID={S3['access_key_id']}\n"
        f"aws_secret_access_key = {S3['secret_access_key']}\n"
    )
    assert parse(gate.replay(env=s3.bare | {"AWS_PROFILE": "lake"}).stdout)
    refusal = gate.replay(status=1, env=s3.bare).stderr
    assert "HTTP 403" in refusal
    assert "hush-hush" not in refusal
    assert parse(gate.replay(env=s3.env).stdout)
    assert (
        "there is no AWS profile `pond`"
        in gate.replay(status=1, env=s3.bare | {"AWS_PROFILE": "pond"}).stderr
    )

    # Were the file's endpoint missed, the request would end at a proxy on loopback that is not there.
    with reserved_port() as port:
        env = s3.env | {
            "AWS_ENDPOINT_URL": "",
            "AWS_CONFIG_FILE": "config",
            "https_proxy": f"127.0.0.1:{port}",
        }
        for config in (
            f"[default]\ns3 =\n  region = none\nendpoint_url = {S3['endpoint']}\n",
            f"[default]\nservices = own\n[services own]\ns3 =\n  endpoint_url = {S3['endpoint']}\n",
        ):
            (gate.folder / "config").write_text(config)
            assert parse(gate.replay(env=env).stdout)


def test_check_and_init_know_s3(gate, s3):
    s3.put("orders.csv", b"id,at,user\na,2026-01-02,ann\nb,2026-01-03,bob\n")
    s3.put("risks/0.parquet", parquet([risk("2026-01-01", 1), risk("2026-01-01", 2, user="bob")]))
    gate.spawn("init", f"{s3.url}/orders.csv", f"{s3.url}/risks", "-o", "first.toml", env=s3.env).finish()
    decisions = parse(gate.spawn("replay", "first.toml", "--strict", env=s3.env).finish().stdout)
    assert sorted(d["features"]["risks"]["values"]["score"] for d in decisions) == [1, 2]

    def check(path, status=0, **env):
        gate.configure({"sources.risks.path": path})
        return gate.spawn("check", "pipeline.toml", env=s3.env | env).finish(status).stderr

    assert "s3://" not in check(f"{s3.url}/risks")
    assert f"no file matches {s3.url}/*.avro" in check(f"{s3.url}/*.avro")
    assert "NoSuchBucket" in check("s3://tidegate-absent/risks")
    with reserved_port() as port:
        assert "connect" in check(s3.url, AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}", AWS_MAX_ATTEMPTS="1")
    assert "all in S3, or all local" in check([s3.url, "risks.jsonl"], 2)
    assert "plain name of a bucket" in check("s3://*/risks", 2)
