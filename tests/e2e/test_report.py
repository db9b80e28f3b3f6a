"""The page that `tidegate sim --report` draws."""

import json
import re
from xml.etree import ElementTree

from driver import ROOT

SLICED = {"sources.risks.slice": "region", "triggers.review.timeout": "3s"}
LEFT, WIDTH = 200, 776


def draw(gate, script, settings=SLICED, status=0):
    units = {"sources.orders.time_unit": None, "sources.risks.time_unit": None}
    gate.configure(settings | units)
    (gate.folder / "day.scenario").write_text("pipeline pipeline.toml\n" + script)
    return report(gate, "day.scenario", status=status)


def report(gate, *scenarios, status=0):
    """The page's body. That it parses as XML shows that nothing broke out of its element."""
    gate.spawn("sim", *scenarios, "--report", "page.html").finish(status)
    page = (gate.folder / "page.html").read_text()
    return ElementTree.fromstring(
        page[page.index("<body>") : page.rindex("</html>")].replace("<br>", "<br/>")
    )


def text(element):
    return " ".join(" ".join(element.itertext()).split())


def chart(body, name):
    return next(svg for svg in body.iter("svg") if svg.get("aria-label").startswith(name))


def styled(element, style):
    return [inner for inner in element.iter() if inner.get("class") == style]


def seconds(x, length):
    return (float(x) - LEFT) / WIDTH * length


def test_a_few_triggers_are_bars_from_arrival_to_release(gate):
    body = draw(
        gate,
        """
at 1s send orders id=a user=ann region=eu
at 3s send risks user=ann region=eu score=1
at 5s send orders id=b user=ann region=eu
at 10s send risks user=ann region=eu score=2
""",
    )
    bars = {
        rect.get("class"): [
            round(seconds(float(rect.get("x")) + end, 10), 1) for end in (0, float(rect.get("width")))
        ]
        for rect in chart(body, "Triggers").iter("rect")
    }
    assert bars == {"complete": [1, 3], "timeout": [5, 8]}
    assert text(styled(body, "legend")[0]) == "1 complete 1 degraded: timed out"
    assert "at most 7s behind" in text(chart(body, "Each watermark"))


def test_one_degraded_trigger_shows_among_many_and_the_page_stays_small(gate):
    body = draw(
        gate,
        """
from 0s to 100s traffic orders 300/s with id=serial(o) user=key(u, 100, 1.1) region=eu
from 0s to 101s heartbeat risks slice eu every 1s lag 0s
at 40s send orders id=rare user=ann region=eu t=@50s
""",
    )
    assert text(styled(body, "legend")[0]) == "30,000 complete 1 degraded: timed out"
    (spot,) = styled(chart(body, "Triggers"), "cells timeout")
    (x,) = re.findall(r"M(\d+)", spot.get("d"))
    assert 39 < seconds(x, 100) < 41
    assert all(float(bar.get("height")) >= 2 for bar in styled(chart(body, "The number"), "timeout"))
    assert "rare" in text(body.find(".//details"))
    assert (gate.folder / "page.html").stat().st_size < 60_000


def test_a_stall_is_shaded_where_it_happened_in_every_chart(gate):
    body = draw(
        gate,
        """
from 0s to 100s heartbeat risks slice eu every 1s lag 0s
from 20s to 70s stall risks slice eu
at 100s send orders id=a region=eu
""",
    )
    for name in ("Faults", "Each watermark", "Triggers"):
        (band,) = styled(chart(body, name), "during")
        start = float(band.get("x"))
        assert [round(seconds(x, 100)) for x in (start, start + float(band.get("width")))] == [20, 70]


def test_a_crash_is_shaded_until_the_start_and_long_names_stay_apart(gate):
    sends = [f"at 100s send orders id=o{n} region=production-europe-west-{n}" for n in (1, 2)]
    body = draw(gate, "\n".join(["at 20s crash", "at 70s start", *sends, ""]))
    (band,) = styled(chart(body, "Faults"), "during")
    assert 48 < float(band.get("width")) / WIDTH * 103 < 52
    assert "20s to 1m10s: crash" in [text(label) for label in chart(body, "Faults").iter("text")]
    assert len({text(name) for name in chart(body, "Triggers").iter("tspan") if "…" in name.text}) == 2


def test_many_slices_share_a_row_but_the_degraded_one_keeps_its_own(gate):
    lines = [f"at 1s send orders id=o{n} user=ann region=r{n}" for n in range(60)]
    lines += [f"at 2s send risks user=ann score=1 region=r{n}" for n in range(60) if n != 57]
    body = draw(gate, "\n".join(lines) + "\n")
    captions = [text(caption) for caption in body.iter("figcaption")]
    assert captions[0].startswith("review / r57 1 in all, 1 degraded")
    assert captions[-1].startswith("52 others 52 in all, 0 degraded")


def test_users_text_stays_text_and_the_page_loads_nothing(gate):
    hostile = json.dumps("<script>'&é")
    body = draw(
        gate,
        f"at 1s send orders id={hostile} user=ann region={hostile}\n"
        f"expect decision {hostile} has degraded=false\n",
        status=1,
    )
    assert "<script>'&é" in text(chart(body, "Triggers"))
    assert "1 of 1 failed" in text(body.find(".//h2"))
    assert "Expectations that failed line 3" in text(body)
    page = (gate.folder / "page.html").read_text()
    assert not re.search(r"<script|<link|<img|src=|url\(|https?:", page)


def test_each_scenario_gets_a_section_even_without_triggers(gate):
    draw(gate, "at 0s send risks user=ann region=eu score=1\n")
    body = report(gate, "day.scenario", ROOT / "scenarios/one-to-one.scenario")
    sections = body.findall("section")
    assert [link.get("href") for link in body.iter("a")] == [f"#{section.get('id')}" for section in sections]
    assert "0 triggers" in text(sections[0])
    assert "6 triggers, 2 degraded" in text(sections[1])
    assert not re.search(r"\bnan\b|\binf\b", (gate.folder / "page.html").read_text())
