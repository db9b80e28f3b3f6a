"""The commands and pipelines in the manual and the README do what those say."""

import json
import re
import shutil
import tomllib

import pytest
from driver import ROOT, order, parse, reserved_port, risk, watermark
from listening import Node
from pages import assert_prints, blocks


@pytest.fixture
def port():
    with reserved_port() as number:
        yield number


def test_the_tutorial_prints_what_it_shows(tmp_path, tmp_path_factory, port, broker):
    script = "".join(blocks("docs/tutorial.md", "sh")).replace(":9464", f":{port}")
    for topic in ("purchases", "decisions"):
        script = script.replace(f"fuel-{topic}", broker.name(topic))
    shown = "".join(blocks("docs/tutorial.md", "text"))
    assert_prints(f"checkout='{ROOT}'\n{script}", shown, tmp_path, tmp_path_factory.mktemp("bin"))


def test_the_concepts_example_prints_what_it_shows(tmp_path, tmp_path_factory):
    script, shown = ("".join(blocks("docs/concepts.md", language)) for language in ("sh", "text"))
    assert_prints(script, shown, tmp_path, tmp_path_factory.mktemp("bin"))


def test_every_pipeline_in_the_manual_is_toml_and_those_that_are_whole_are_valid(gate):
    whole = 0
    for page in (ROOT / "docs").glob("*.md"):
        for block in blocks(page, "toml"):
            tables = tomllib.loads(block)
            sources, features = tables.get("sources", {}), tables.get("features", {})
            readers = [*features.values(), *tables.get("triggers", {}).values()]
            if not readers or any(reader.get("source") not in sources for reader in readers):
                continue
            whole += 1
            brokers = "" if "kafka" in tables else 'kafka.bootstrap.servers = "127.0.0.1:19092"\n'
            if any("kafka" in source for source in sources.values()):
                block = brokers + block
            (gate.folder / "pipeline.toml").write_text(block)
            gate.spawn("check", "pipeline.toml").finish()
    assert whole >= 5


@pytest.mark.parametrize(("language", "whole"), [("toml", "pipeline.toml"), ("text", "README.md")])
def test_the_readme_quotes_the_fraud_example_truly(language, whole):
    lines = {line.split(" #")[0] for line in (ROOT / "examples/fraud" / whole).read_text().splitlines()}
    assert [line for line in blocks("README.md", language)[0].splitlines() if line not in lines] == []


def test_the_readmes_pipeline_gives_the_decision_that_it_shows(gate):
    shown = json.loads(blocks("README.md", "json")[0])
    answer = shown["features"]["merchant"]
    (gate.folder / "pipeline.toml").write_text(blocks("README.md", "toml")[1])
    gate.append("payments.jsonl", *[""] * (shown["position"] - 1), shown["event"])
    merchant = {"merchant_id": shown["event"]["merchant_id"], "event_at": answer["as_of"]}
    gate.append("merchants-0.jsonl", merchant | answer["values"])
    assert parse(gate.replay().stdout) == [shown | {"waited_ms": 0}]


def test_each_command_in_the_readmes_table_works(gate):
    """But for `cluster up`, which needs Kafka: test_cluster_commands.py runs that."""
    table = re.findall(r"^\| `tidegate (.*?)` \|", (ROOT / "README.md").read_text(), re.MULTILINE)
    rows = {row.split()[0]: row for row in table}
    start = 1_767_225_600
    gate.configure(
        {f"sources.{source}.arrival": "t" for source in ("orders", "risks")}
        | {"sources.risks.slice": "region", "finalize.hours.output": "decisions"}
        | {"finalize.hours.partition": "hourly", "finalize.hours.path": "hours"}
    )
    gate.append("risks.jsonl", risk(start, 1) | {"region": "eu"}, watermark(start + 9))
    gate.append("orders.jsonl", order("a", start + 1) | {"region": "eu"})
    (gate.folder / "day.scenario").write_text("pipeline pipeline.toml\nexpect promise kept\n")
    meanings = {
        "TRIGGERS": "orders.jsonl",
        "FEATURES...": "risks.jsonl",
        "PIPELINE": "pipeline.toml",
        "OLD": "pipeline.toml",
        "NEW": "pipeline.toml",
        "SCENARIO...": "day.scenario",
        "SOURCE": "risks",
        "SLICE": "eu",
        "PATH": "hours",
        "TIME": "2026-01-01T01:00:00Z",
        "DIR": "state",
    }

    def spawn(row, *more):
        return gate.spawn(*(meanings.get(word, word) for word in row.split()), *more)

    for name in ("init", "check", "explain", "diff", "sim", "tune", "replay", "wait"):
        spawn(rows.pop(name)).finish()

    node = Node(gate)
    node.has_read("risks", 2)
    meanings["HOST:PORT"] = node.address
    spawn(rows.pop("console"), "-c", "status").finish()
    gate.append("mended.jsonl", risk(start, 2) | {"region": "eu"})
    repair = rows.pop("repair").replace("--connect HOST:PORT", "")
    spawn(repair, "--connect", node.address, "--file", "mended.jsonl").finish()
    meanings["NAME"] = "hours"
    spawn(rows.pop("finalize").replace(r"retire\|force", "force"), "--until", meanings["TIME"]).finish()
    meanings["FIELD=VALUE"] = "user=ann"
    spawn(rows.pop("erase")).finish()
    node.process.stop()

    shutil.rmtree(gate.folder / "hours")
    live = spawn(rows.pop("run"))
    live.until(lambda: any(path.stat().st_size for path in gate.folder.glob("hours/*/*/*.jsonl")), "a line")
    live.stop()
    _, steps, folder = rows.pop("state").split()
    for step in steps.split(r"\|"):
        spawn(f"state {step} {folder}", *(["copy"] if step == "backup" else [])).finish()
    assert list(rows) == ["cluster"]


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
