"""The dashboard, in headless Chromium against a live node."""

import json
import re
import time

import pytest
from browser import Browser
from driver import ROOT, eventually, order, risk, watermark
from listening import AWKWARD, Node

SPELLED_OUT = re.sub("[\x00-\x1f\x9b\u202e]", lambda found: f"\\u{ord(found[0]):04x}", AWKWARD)
VIEWS = (
    "",
    "triggers",
    "keys",
    "rejects",
    "rules",
    "alerts",
    "slices",
    "sources",
    "waits",
    "pipeline",
    "cluster",
)
RULES = """
[[triggers.review.rules]]
name = "risky"
when = "$risk.score > 5"
then = "decline"

[[triggers.review.rules]]
name = "trial"
when = "$risk.score > 1"
then = "review"
shadow = true
"""


def configure_with_rules(gate, settings):
    gate.configure(settings)
    with (gate.folder / "pipeline.toml").open("a") as pipeline:
        pipeline.write(RULES)


@pytest.fixture
def browser(tmp_path):
    with Browser(tmp_path / "profile") as started:
        yield started
        assert (
            started.reported("Runtime.exceptionThrown") + started.reported("Runtime.consoleAPICalled") == []
        )


def visit(browser, address, view, selector):
    """The texts of `selector`, once the view has any."""
    browser.open("about:blank")
    browser.open(f"http://{address}/#/{view}")
    return eventually(lambda: browser.texts(selector), f"{selector} in `{view}`")


def await_texts(browser, selector, expected):
    eventually(lambda: browser.texts(selector) == expected, f"{selector} to be {expected}")


def await_refresh(browser):
    polls = "performance.getEntriesByName(location.origin + '/v1/status').length"
    before = browser.evaluate(polls)
    eventually(lambda: browser.evaluate(polls) > before + 1, "a refresh")


def test_the_header_names_a_stalled_slice_and_its_owner_and_follows_its_recovery(gate, browser):
    now = int(time.time())
    gate.configure(
        {"sources.risks.slice": "region", "triggers.review.timeout": "500ms"}
        | {"alerts.lax.feature": "risk", "alerts.lax.max_lag": "5h"}
        | {"alerts.risk.max_lag": "10m", "alerts.risk.page": "<b>ingest</b>"}
    )
    fresh, stalled = {"region": "eu"}, {"region": AWKWARD}
    gate.append("risks.jsonl", risk(now, 7) | fresh, risk(now - 82 * 60, 7) | stalled)
    gate.append("risks.jsonl", risk(now - 90 * 60, 7) | {"region": ""})
    node = Node(gate)
    gate.append("orders.jsonl", *(order(f"o-{n}", now - 5) | (fresh if n else stalled) for n in range(40)))
    node.decision("o-0")
    node.until(lambda: node.json("/v1/alerts")["alerts"], "the alert")

    (concern,) = visit(browser, node.address, "", "#concerns li")
    assert concern.startswith(f"risk / {SPELLED_OUT}: nothing new is arriving")
    assert concern.endswith("Page the owner of risks: <b>ingest</b>.")
    await_texts(browser, "#outcomes .legend span", ["complete 39", "timeout 1"])
    assert browser.texts("#state") == ["1 problem"]
    assert browser.texts("#figures b")[::2] == ["40", "1 (2.5%)", "none"]
    assert "since the start at 20" in browser.texts("#figures h2")[0]
    assert browser.texts("#slices td:nth-child(2)") == [SPELLED_OUT, "eu"]
    assert browser.texts("#slices td:nth-child(4)")[0] in ("1h22m", "1h23m")
    assert browser.texts("#slices td:nth-child(7)") == ["source", ""]
    assert browser.texts("#sources .badge") == ["1 stalled"]
    assert (browser.evaluate("document.title"), browser.texts("img")) == ("1 problem · tidegate", [])
    fetched = [event["request"]["url"] for event in browser.reported("Network.requestWillBeSent")]
    assert len(fetched) >= 5
    assert all(url.startswith(f"http://{node.address}/") for url in fetched)
    assert browser.reported("Log.entryAdded") == []
    assert "OPEN for" in node.text("alerts")
    assert re.search(r"risks/0 +stalled", node.text("watermarks"))

    gate.append("risks.jsonl", risk(now, 8) | stalled, watermark(now))
    await_texts(browser, "#state", ["well"])
    assert visit(browser, node.address, "alerts", "#alerts td")[1].startswith("closed after")
    node.process.stop()
    await_texts(browser, "#state", ["no answer"])
    assert "It last answered at 20" in browser.texts("#concerns")[0]


def test_rejects_and_a_pause_reach_the_header_and_rejects_are_grouped_by_cause(gate, browser):
    gate.append("orders.jsonl", *(order(f"o-{n}", f"day {n}") for n in range(30)), "<b>no JSON</b>")
    node = Node(gate)
    node.until(lambda: node.json("/v1/rejects")["total"] == 31, "the rejects")
    node.console("pause risks")
    assert visit(browser, node.address, "rejects", "main h2") == [
        "orders: no valid time in `t` 30 of the last 31",
        "orders: not a JSON object 1 of the last 31",
    ]
    assert "`time_format`" in browser.texts(".advice")[0]
    assert browser.texts("main code")[3:] == ["<b>no JSON</b>"]
    assert browser.texts("#concerns li") == [
        "risks is paused. Page whoever runs tidegate.",
        "100% of the recent records of orders are rejected. Page the owner of orders.",
    ]
    assert node.text("rejects").startswith(
        "30 of the last 31, from orders: no valid time in `t`\n    Say how"
    )
    assert "no [alerts] table" in visit(browser, node.address, "alerts", "#alerts p")[0]


def test_a_trigger_is_found_with_the_keyboard_and_explained_until_it_is_decided(gate, browser):
    needs = {f"triggers.review.needs.{name}.feature": "risk" for name in ("again", "more")}
    configure_with_rules(gate, needs | {"triggers.review.timeout": "never"})
    gate.append("risks.jsonl", risk(1, 9007199254740993))
    gate.append("orders.jsonl", order("a/b?c#", 10))
    node = Node(gate)
    node.holds(1)
    assert visit(browser, node.address, "triggers", "#pending a") == ["a/b?c#"]
    while browser.evaluate("document.activeElement.name") != "id":
        browser.press("Tab")
    browser.call("Input.insertText", text="a/b?c#")
    await_refresh(browser)
    browser.press("Enter")
    await_texts(browser, ".cause h3", ["risk, again, more: waiting for the watermark"])
    assert browser.evaluate("location.hash") == "#/triggers?id=a%2Fb%3Fc%23"
    assert "the owner of risks" in browser.texts(".cause dd")
    assert browser.texts(".rules td:nth-child(3)") == ["not known"] * 2
    assert node.text("why 'a/b?c#'").count("cause") == 1

    gate.append("risks.jsonl", watermark(11))
    await_texts(browser, ".rules td:nth-child(3)", ["true: decline", "true, as a shadow"])
    assert browser.texts(".rules td:nth-child(4)")[0] == "$risk.score = 9007199254740993"
    assert browser.texts(".answers tr:first-child td")[:4] == [
        "risk",
        '{"score":9007199254740993}',
        "found",
        "complete",
    ]
    assert visit(browser, node.address, "rules", ".rule h3") == [
        "risky decline true for 1 (100%)",
        "trial shadow true for 1 (100%)",
    ]
    hits = "Object.values(Chart.instances).map(chart => Math.max(...chart.data.datasets[0].data) > 0)"
    assert browser.evaluate(hits) == [True, True]
    assert "no trigger with the id `b`" in visit(browser, node.address, "triggers?id=b", ".note")[0]


def test_a_key_is_looked_up_now_and_in_the_past_and_selected_text_stays(gate, browser):
    gate.append("risks.jsonl", risk(10, 1), risk(20, 2), watermark(30))
    node = Node(gate)
    asked = "keys?feature=risk&key=ann"
    assert visit(browser, node.address, asked + "&at=1970-01-01T00:00:15Z", "#value code") == ['{"score":1}']
    assert "is not a time" in visit(browser, node.address, asked + "&at=noon", ".note")[0]
    assert visit(browser, node.address, asked, "#value code") == ['{"score":2}']

    browser.evaluate("getSelection().selectAllChildren(document.querySelector('#value code'))")
    gate.append("risks.jsonl", risk(40, 3))
    await_refresh(browser)
    assert browser.evaluate("getSelection().toString()") == '{"score":2}'
    browser.evaluate("getSelection().removeAllRanges()")
    await_texts(browser, "#value code", ['{"score":3}'])


def test_every_view_fits_a_phone_in_the_dark_and_every_alert_can_be_reached(gate, browser):
    names = [f"production-europe-west-number-{n:04}" for n in range(120)]
    configure_with_rules(
        gate,
        {"sources.risks.slice": "region", "triggers.review.timeout": "50ms"} | {"alerts.risk.max_lag": "1s"},
    )
    gate.append("risks.jsonl", *(risk(1, 7) | {"region": name} for name in names), "x" * 500)
    gate.append("orders.jsonl", order("a", 10) | {"region": "unfed"})
    node = Node(gate)
    node.decision("a")
    node.until(lambda: len(node.json("/v1/alerts")["alerts"]) == len(names), "the alerts")
    browser.open("about:blank")
    browser.call(
        "Emulation.setDeviceMetricsOverride", width=390, height=800, deviceScaleFactor=1, mobile=True
    )
    browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": "dark"}])
    for view in (*VIEWS, "triggers?id=a"):
        visit(browser, node.address, view, "main section")
        assert browser.evaluate("document.documentElement.scrollWidth") == 390, view
    assert browser.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 22, 28)"
    assert (
        visit(browser, node.address, "alerts?page=3", "#alerts td:first-child")[-1] == f"risk / {names[-1]}"
    )
    assert visit(browser, node.address, "slices", "#slices td")[1:7:5] == ["unfed", "triggers, but no feed"]
    assert visit(browser, node.address, "waits", ".legend span") == ["timeout 1", "missing 1"]
    assert visit(browser, node.address, "pipeline", "#graph .name") == ["orders", "risks", "risk", "review"]
    assert len(browser.texts("#graph path")) == 3


def test_the_page_takes_the_token_as_a_password_and_cannot_change_anything(gate, browser):
    node = Node(gate, "--token", "sesame", headers={"Authorization": "Bearer sesame"})
    assert visit(browser, f"anyone:sesame@{node.address}", "", "#sources .badge") == [
        "none read",
        "none read",
    ]
    pause = "fetch(location.origin + '/v1/pause', {method: 'POST', headers: {'X-Tidegate-Command': '1'}})"
    assert browser.evaluate(f"{pause}.then(response => response.status)") == 403


def test_a_proxys_error_page_is_named_as_such(gate, browser):
    visit(browser, Node(gate).address, "", "#figures")
    page = "new Response('<h1>Bad Gateway</h1>', {status: 502, headers: {'Content-Type': 'text/html'}})"
    browser.evaluate(f"fetch = async () => {page}")
    await_texts(browser, "#state", ["no answer"])
    assert "something in front of it answers with status 502" in browser.texts("#concerns")[0]


def test_a_clusters_nodes_tasks_and_rejects_are_shown(cluster, browser):
    for name in "ab":
        cluster.start(name)
    cluster.await_shares()
    for partition in range(4):
        cluster.broker.send("payments", {"id": partition}, partition=partition)
    address = cluster.nodes["a"].address
    assert visit(browser, address, "cluster", "#tasks td:first-child") == ["0", "1", "2", "3"]
    assert browser.texts("#nodes .badge") == ["up", "up"]
    visit(browser, address, "rejects", "main h2")
    await_texts(browser, "main h2", ["payments: no time: `t` is absent or null 4 of the last 4"])
    assert "since the cluster was made" in visit(browser, address, "", "#figures h2")[0]


def test_the_grafana_dashboard_asks_only_for_metrics_and_labels_that_a_node_has(gate):
    configure_with_rules(
        gate,
        {"sources.risks.slice": "region", "triggers.review.timeout": "50ms"} | {"alerts.risk.max_lag": "1s"},
    )
    gate.append("risks.jsonl", risk(1, 7) | {"region": "eu"})
    gate.append("orders.jsonl", order("a", 10) | {"region": "eu"})
    node = Node(gate, "--state", "state", "--checkpoint-every", "50ms")
    node.decision("a")
    node.until(lambda: "tidegate_checkpoint_duration_seconds" in node.metrics(), "a checkpoint")
    node.until(lambda: node.json("/v1/alerts")["alerts"], "the alert")
    labels = {}
    for series in node.metrics():
        labels.setdefault(series.split("{")[0], {"job"}).update(re.findall(r'(\w+)="', series))
    panels = json.loads((ROOT / "examples/monitoring/grafana.json").read_text())["panels"]
    targets = [target for panel in panels for target in panel["targets"]]
    assert len(targets) > 10
    for target in targets:
        known = set().union(*(labels[name] for name in re.findall(r"tidegate_\w+", target["expr"])))
        grouped = re.findall(r"\w+", " ".join(re.findall(r" by \((.*?)\)", target["expr"])))
        assert {*grouped, *re.findall(r"{{(\w+)}}", target["legendFormat"])} <= known, target
