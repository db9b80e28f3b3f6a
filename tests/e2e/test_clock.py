"""The machine's clock is set back."""

import os
import time

from driver import KEEP, order, preloadable, unless_sanitized


@unless_sanitized("it preloads a library")
def test_max_ahead_goes_by_a_clock_that_does_not_go_back(gate):
    library, sign = preloadable("shift_clock", gate.folder), gate.folder / "clock-is-back"
    env = os.environ | {"LD_PRELOAD": str(library), "CLOCK_IS_BACK": str(sign)}
    gate.configure({"triggers.review.needs.risk.until": "none"})

    def is_decided(name, ahead=0):
        rejected = gate.size("rejects")
        gate.append("orders.jsonl", order(name, int(time.time()) + ahead))
        gate.until(lambda: name in gate.decided() or gate.size("rejects") > rejected, name)
        return name in gate.decided()

    process = gate.start(*KEEP, env=env)
    assert is_decided("before")
    sign.touch()
    assert is_decided("after")
    process.stop()
    process = gate.start(*KEEP, env=env)
    assert is_decided("restarted")
    assert "behind the date that the state has reached" in process.stderr
    assert not is_decided("future", ahead=1800)
