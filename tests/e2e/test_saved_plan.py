"""`console --state` answers by the settings of the pipeline that wrote the state."""

import pytest
from driver import order, risk, watermark


@pytest.mark.parametrize(("complete_from", "status"), [(None, "partial"), ("start", "missing")])
def test_a_state_is_read_with_its_pipelines_complete_from(gate, broker, complete_from, status):
    broker.create("risks")
    broker.send("risks", risk(10, 1, "cy"), risk(50, 3, "bob"), watermark(1000))
    broker.delete_before("risks", 1)
    on_topic = {name: value for name, value in broker.settings().items() if "orders" not in name}
    gate.configure(on_topic | {"outputs.decisions.kafka": None, "sources.risks.complete_from": complete_from})
    gate.append("orders.jsonl", order("o-1", 70, "cy"))
    gate.replay("--out", "out", "--state", "state")
    assert gate.records()[0]["features"]["risk"]["status"] == status
    shown = gate.spawn("console", "--state", "state", "-c", "get risk cy").finish().stdout.decode()
    assert status in shown
