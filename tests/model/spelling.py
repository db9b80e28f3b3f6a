"""How times, durations, keys and fields are written. Times and durations are integer nanoseconds."""

import json
import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import cache
from math import inf

SECOND = 10**9
UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
UNITS["d"] = 24 * UNITS["h"]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@cache
def duration(text):
    if text == "never":
        return inf
    parts = re.findall(r"([\d.]+)([a-z]+)", text)
    length = int(sum(Fraction(number) * UNITS[unit] for number, unit in parts))
    return -length if text.startswith("-") else length


def read_time(value, unit=None):
    """The time that a JSON value stands for, or None."""
    text = str(value)
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        if unit:
            return int(Fraction(text) * UNITS[unit])
        guesses = (int(Fraction(text) * UNITS[guess]) for guess in ("s", "ms", "us", "ns"))
        return next((time for time in guesses if 10**18 <= time < 2**63), None)
    parts = re.fullmatch(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?)(\.\d+)?(Z|[+-]\d\d:\d\d)?", text)
    if not parts:
        return None
    seconds = (datetime.fromisoformat(parts[1] + (parts[3] or "Z")) - EPOCH) // timedelta(seconds=1)
    return int((seconds + Fraction(parts[2] or 0)) * SECOND)


def time_text(time):
    if time in (None, -inf):
        return None
    seconds, nanoseconds = divmod(time, SECOND)
    decimals = re.sub(r"(000)*$", "", f"{nanoseconds:09}")
    return f"{EPOCH + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}{'.' if decimals else ''}{decimals}Z"


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def key_text(value):
    if value is None or isinstance(value, str):
        return value
    return compact(int(value) if isinstance(value, float) and value.is_integer() else value)


def listed(setting):
    return setting if isinstance(setting, list) else [setting]


def field(event, path):
    for name in path.split("."):
        event = event.get(name) if isinstance(event, dict) else None
    return event


def key_of(event, paths):
    """The fields' texts, or None if one of them is null."""
    texts = tuple(key_text(field(event, path)) for path in listed(paths))
    return None if None in texts else texts


def passes(event, settings):
    """Whether the event satisfies the `where` of a feature or a trigger."""
    return all(
        key_text(field(event, path)) in map(key_text, listed(wanted))
        for path, wanted in settings.get("where", {}).items()
    )
