"""What a feature holds at a read time, worked out from all of its source's records."""

import re
from collections import defaultdict
from fractions import Fraction

from .spelling import duration, field, key_of, key_text, passes


class Mean(float):
    """An average: the one number that may differ in its last digits."""


def fold(expression, events):
    function, path = re.fullmatch(r"(\w+)\((.*)\)", expression).groups()
    if not path:
        return len(events)
    values = [value for event in events if (value := field(event, path)) is not None]
    if function == "count":
        return len(values)
    if function == "distinct":
        return len(set(map(key_text, values)))
    numbers = [value for value in values if type(value) in (int, float)]
    if function in ("min", "max"):
        return {"min": min, "max": max}[function](numbers, default=None)
    exact = sum(map(Fraction, numbers))
    total = float(exact) if float in map(type, numbers) else int(exact)
    if function == "sum":
        return total
    return Mean(total / len(numbers)) if numbers else None


class Feature:
    def __init__(self, settings, source):
        self.settings = settings
        self.source = source
        self.tumble = duration(settings["tumble"]) if "tumble" in settings else None

    def horizon(self, read_time):
        """The last time that a read takes in. The read is complete once the watermark is past it."""
        return read_time - read_time % self.tumble - 1 if self.tumble else read_time

    def window_start(self, read_time):
        """What `complete_from` is compared with, or None without a window."""
        if self.tumble:
            return self.horizon(read_time) + 1 - self.tumble
        return read_time - duration(self.settings["window"]) if "window" in self.settings else None

    def entity(self, record):
        key = key_of(record.event, self.settings["key"])
        return (record.slice, key) if key and passes(record.event, self.settings) else None

    def complete_view(self, read_time):
        return [record for record in self.source.records if record.visible_from <= self.horizon(read_time)]

    def view_so_far(self, read_time, now):
        records = self.complete_view(read_time) if self.tumble else self.source.records
        return [record for record in records if record.arrival <= now and record.time <= read_time]

    def rows(self, view, read_time):
        """Each entity's rows, for the entities that have any."""
        rows = defaultdict(list)
        for row in self._table(view):
            if self._in_reach(row, read_time) and (entity := self.entity(row)):
                rows[entity].append(row)
        return dict(rows)

    def values(self, rows):
        if "aggregates" in self.settings:
            events = [row.event for row in rows]
            return {name: fold(text, events) for name, text in self.settings["aggregates"].items()}
        event = max(rows, key=lambda row: (self._version(row), self._tie_break(row))).event
        if "values" not in self.settings:
            return event
        return {path: field(event, path) for path in self.settings["values"]}

    def complete_values(self, read_time):
        rows = self.rows(self.complete_view(read_time), read_time)
        return {entity: self.values(its_rows) for entity, its_rows in rows.items()}

    def _in_reach(self, row, read_time):
        if self.tumble:
            return row.time >= self.window_start(read_time)
        if "window" in self.settings and row.time <= self.window_start(read_time):
            return False
        return "ttl" not in self.settings or row.time >= read_time - duration(self.settings["ttl"])

    def _table(self, view):
        if not self.source.changelog:
            return view
        return self._keyed_table(view) if "primary_key" in self.source.settings else self._bag(view)

    def _keyed_table(self, view):
        retracted = {(self._version(each), self._content(each)) for each in view if each.op == "-U"}

        def newness(record):
            version = self._version(record)
            loses = retracted and record.op != "-D" and (version, self._content(record)) in retracted
            return version, not loses, self._tie_break(record)

        versions = defaultdict(list)
        for record in view:
            if record.op != "-U":
                key = key_of(record.event, self.source.settings["primary_key"])
                versions[record.slice, key].append(record)
        newest = (max(candidates, key=newness) for candidates in versions.values())
        return [record for record in newest if record.op != "-D"]

    def _bag(self, view):
        """Each retraction takes out the oldest equal row, whichever of the two came first."""
        rows = [record for record in sorted(view, key=lambda each: each.time) if record.op[0] == "+"]
        contents = [self._content(row) for row in rows]
        for content in (self._content(record) for record in view if record.op[0] == "-"):
            if content in contents:
                del rows[contents.index(content)]
                contents.remove(content)
        return rows

    def _version(self, record):
        revision = self.source.settings.get("revision")
        return record.time, field(record.event, revision) if revision else 0

    def _tie_break(self, record):
        if "revision" in self.source.settings:
            return record.op == "-D", -record.partition, -record.position
        return record.partition, record.position

    def _content(self, record):
        """What two rows must share to be equal."""
        settings = self.source.settings
        aside = (settings["time"], settings.get("op", "op"), settings.get("arrival"))
        return repr(sorted(item for item in record.event.items() if item[0] not in aside))
