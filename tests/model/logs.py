"""Reads a source's lines, and says where its watermarks stand at any instant of the virtual clock."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from math import inf
from time import time_ns

from .spelling import duration, field, key_of, key_text, listed, passes, read_time


@dataclass(eq=False)
class Line:
    partition: int
    position: int
    raw: str
    event: dict | None
    root: str
    arrival: float = 0
    kind: str = "reject"  # or "record", "watermark" or "dropped"
    time: int | None = None
    slice: str | None = None
    op: str = "+I"
    watermark: float = -inf  # Its partition's, when it was read.
    moves_to: float = -inf
    is_resent: bool = False  # Then it is no row.
    is_doubted: bool = False  # It was made from a degraded decision.

    @property
    def place(self):
        return self.partition, self.position

    @property
    def visible_from(self):
        return max(self.time, self.watermark)


def parse(raw):
    try:
        event = json.loads(raw)
    except ValueError:
        return None
    return event if isinstance(event, dict) else None


def watermark_after(lines, slice_):
    return max((line.moves_to for line in lines if line.slice in (None, slice_)), default=-inf)


class Source:
    """Parses on construction. `read` comes second, since it needs the first arrival of every source."""

    def __init__(self, name, pipeline, files):
        self.name = name
        self.root = name  # The source whose log its records were read from.
        self.settings = pipeline["sources"][name]
        self.triggers = [each for each in pipeline.get("triggers", {}).values() if each["source"] == name]
        self.changelog = self.settings.get("changelog", "append") != "append"
        self.idle_after = duration(self.settings.get("idle_after", "never"))
        self.partitions = [
            [Line(number, at, raw, parse(raw), name) for at, raw in enumerate(files[path], 1) if raw.strip()]
            for number, path in enumerate(listed(self.settings["path"]))
        ]
        self.until = -inf
        if history := self.settings.get("history"):
            self._add_history(files[history["path"]], history["until"])
        self.lines = [line for partition in self.partitions for line in partition]
        self.records = []
        self.start = 0
        self.watermark = cache(self._watermark)

    def _add_history(self, lines, until):
        """It comes before the first partition's records, and no log has anything to add before `until`."""
        self.until = self._time(until)
        for number, partition in enumerate(self.partitions):
            partition.insert(0, Line(number, 0, "", {"$watermark": until}, self.name))
        old = [Line(0, at - len(lines), raw, parse(raw), self.name) for at, raw in enumerate(lines)]
        self.partitions[0][:0] = old

    def first_arrivals(self):
        stated = ([self._stated_arrival(line) for line in partition] for partition in self.partitions)
        known = ([arrival for arrival in arrivals if arrival is not None] for arrivals in stated)
        return [arrivals[0] for arrivals in known if arrivals]

    def read(self, start):
        self.start = start
        for partition in self.partitions:
            arrival, is_dated = start, False
            for index, line in enumerate(partition):
                line.arrival = arrival = max(arrival, self._stated_arrival(line) or start)
                is_dated |= self._stated_arrival(line) is not None
                self._classify(line, known_at=arrival if is_dated else inf)
                if line.kind == "record" and (line.time < self.until) != (line.position < 0):
                    line.kind = "dropped"
                if line.kind == "dropped" or line.position < 0:
                    line.moves_to = -inf
                line.watermark = watermark_after(partition[:index], line.slice)
                if line.kind == "record" and not self.changelog:
                    self._look_for_resend(line, [each for each in partition[:index] if each.kind != "reject"])
        self.records = [line for line in self.lines if line.kind == "record" and not line.is_resent]

    def _look_for_resend(self, line, earlier):
        twins = [each for each in earlier if each.kind == "record" and each.time == line.time]

        def repeats(path, among):
            id_ = key_of(line.event, path)
            return id_ is not None and any(key_of(each.event, path) == id_ for each in among)

        if dedup := self.settings.get("dedup"):
            leading = max((each.moves_to for each in earlier), default=-inf)
            if line.time >= leading - duration(dedup["within"]) and repeats(dedup["id"], twins):
                line.kind, line.moves_to = "dropped", -inf
                return
        line.is_resent = any(
            repeats(trigger["id"], [each for each in twins if is_trigger(each, trigger)])
            for trigger in self.triggers
            if "dedup" in trigger and is_trigger(line, trigger)
        )

    @cached_property
    def greatest_time(self):
        return max((line.time for line in self.lines if line.kind in ("record", "watermark")), default=-inf)

    def partitions_of(self, slice_):
        return self.settings.get("slices", {}).get(slice_, range(len(self.partitions)))

    def _watermark(self, partition, slice_, now):
        return watermark_after((line for line in self.partitions[partition] if line.arrival <= now), slice_)

    def held(self, now):
        """The records that have been read and are no rows yet, which only a derived source has."""
        return []

    def is_idle(self, partition, now):
        arrivals = [line.arrival for line in self.partitions[partition] if line.arrival <= now]
        return now - max(arrivals, default=self.start) >= self.idle_after

    @cached_property
    def instants(self):
        """Every instant at which a line arrives, or a partition could turn idle."""
        arrivals = {self.start} | {line.arrival for line in self.lines}
        return (arrivals | {arrival + self.idle_after for arrival in arrivals}) - {inf}

    def _field(self, line, setting):
        return field(line.event, self.settings[setting]) if setting in self.settings else None

    def _time(self, value):
        return read_time(value, self.settings.get("time_unit"))

    def _stated_arrival(self, line):
        return self._time(self._field(line, "arrival"))

    def _classify(self, line, known_at):
        """Leaves the line a reject, unless it can be used. It moves no watermark beyond `known_at`."""
        if line.event is None:
            return
        if self._field(line, "arrival") is not None and self._stated_arrival(line) is None:
            return
        is_watermark = "$watermark" in line.event
        line.time = self._time(line.event["$watermark"] if is_watermark else self._field(line, "time"))
        clock = line.arrival if "arrival" in self.settings else time_ns()
        if line.time is None or line.time - clock > duration(self.settings.get("max_ahead", "1m")):
            return
        line.slice = key_text(self._field(line, "slice"))
        if line.position > 0 and line.partition not in self.partitions_of(line.slice):
            return
        if is_watermark:
            line.kind, line.moves_to = "watermark", line.time
            return
        if self.changelog:
            line.op = field(line.event, self.settings.get("op", "op")) or "+U"
        if line.op in ("+I", "-U", "+U", "-D") and self._has_its_fields(line):
            line.kind = "record"
            line.moves_to = min(line.time, known_at) - duration(self.settings.get("out_of_order", "never"))

    def _has_its_fields(self, line):
        required = [self.settings.get(setting) for setting in ("slice", "primary_key", "revision")]
        required += [trigger.get("id") for trigger in self.triggers if is_trigger(line, trigger)]
        return all(key_of(line.event, paths) for paths in required if paths)


def is_trigger(line, trigger):
    return line.op in ("+I", "+U") and passes(line.event, trigger)


def read_sources(pipeline, files):
    """Those that have a log of their own."""
    names = [name for name, settings in pipeline["sources"].items() if "from" not in settings]
    sources = {name: Source(name, pipeline, files) for name in names}
    start = min((arrival for source in sources.values() for arrival in source.first_arrivals()), default=0)
    for source in sources.values():
        source.read(start)
    return sources
