"""The dashboard, in headless Chromium against a live node."""

import time

import pytest
from browser import Browser
from driver import eventually, order, risk, watermark
from listening import AWKWARD, Node


@pytest.fixture
def browser(tmp_path):
    with Browser(tmp_path / "profile") as started:
        yield started


def test_the_page_shows_a_stalled_slice_and_follows_its_recovery(gate, browser):
    now = int(time.time())
    gate.configure(
        {
            "sources.risks.slice": "region",
            "triggers.review.timeout": "500ms",
            "alerts.risk.max_lag": "10m",
            "alerts.risk.page": "<b>ingest</b>",
        }
    )
    fresh, stalled = {"region": "eu"}, {"region": AWKWARD}
    gate.append("risks.jsonl", risk(now, 7) | fresh, risk(now - 82 * 60, 7) | stalled)
    node = Node(gate)
    gate.append("orders.jsonl", *(order(f"o-{n}", now - 5) | (fresh if n else stalled) for n in range(4)))
    node.decision("o-0")

    browser.open(f"http://{node.address}/")
    (alert,) = node.until(lambda: browser.texts("#alerts .alert"), "the alert")
    node.until(
        lambda: browser.evaluate("performance.getEntriesByName(location + 'v1/status').length"), "a poll"
    )
    assert alert.startswith(f"risk / {AWKWARD} · owner: source (<b>ingest</b>)")
    assert browser.texts("#state") == ["ready"]
    assert browser.texts("#figures b")[::2] == ["4", "1 (25%)", "none"]
    assert browser.texts("#slices td:nth-child(2)") == [AWKWARD, "eu"]
    assert browser.texts("#slices td:nth-child(4)")[0] in ("1h22m", "1h23m")
    assert browser.texts("#waits text.limit") == ["timeout 500ms"]
    assert "1 timed out" in browser.texts("#waits h3")[0]
    assert browser.texts("#outcomes .legend span") == ["complete 3", "timeout 1"]
    assert browser.texts("#outcomes rect.timeout")

    assert (browser.evaluate("document.title"), browser.texts("img")) == ("tidegate", [])
    fetched = [event["request"]["url"] for event in browser.reported("Network.requestWillBeSent")]
    assert len(fetched) >= 5
    assert all(url.startswith(f"http://{node.address}/") for url in fetched)
    assert browser.reported("Log.entryAdded") + browser.reported("Runtime.exceptionThrown") == []

    (opened,) = [
        line for line in node.ask("/metrics").text.split("\n") if line.startswith("tidegate_alert_open")
    ]
    assert opened.endswith('owner="source"} 1')
    assert "OPEN for" in node.text("alerts")

    gate.append("risks.jsonl", risk(now, 8) | stalled, watermark(now))
    node.until(lambda: browser.texts("#alerts") == ["None."], "the alert's end")
    assert "tidegate_alert_open{" not in node.ask("/metrics").text
    node.process.stop()
    eventually(lambda: browser.texts("#state") == ["no answer"], "the page to notice that the node has gone")


def test_the_page_takes_the_token_as_a_password_and_cannot_change_anything(gate, browser):
    node = Node(gate, "--token", "sesame", headers={"Authorization": "Bearer sesame"})
    browser.open(f"http://anyone:sesame@{node.address}/")
    node.until(lambda: browser.texts("#state") == ["ready"], "the page")
    assert browser.texts("#sources .badge") == ["none read", "none read"]
    pause = "fetch(location.origin + '/v1/pause', {method: 'POST', headers: {'X-Tidegate-Command': '1'}})"
    assert browser.evaluate(f"{pause}.then(response => response.status)") == 403


def test_a_clusters_nodes_are_listed(gate, browser):
    node = Node(gate)
    browser.open(f"http://{node.address}/")
    node.until(lambda: browser.texts("#state") == ["ready"], "the page")
    assert browser.texts("section:not([hidden]) > #nodes") == []
    nodes = (
        "[{node: 'a:1', reachable: true, tasks: [0, 2], details: {}}, {node: 'b:1', tasks: [], details: {}}]"
    )
    cells = (
        "[...document.querySelectorAll('section:not([hidden]) > #nodes td')].map(cell => cell.textContent)"
    )
    shown = browser.evaluate(f"showNodes({{nodes: {nodes}}}), {cells}")
    assert shown == ["a:1", "up", "0 2", "", "b:1", "unreachable", "", ""]
