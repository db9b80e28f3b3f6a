"""What a feature holds at a read time, worked out from all of its source's records."""

import re
from collections import defaultdict
from fractions import Fraction
from functools import cache
from math import inf

from .spelling import duration, field, key_of, key_text, listed, passes, read_time


class Mean(float):
    """An average: the one number that may differ in its last digits."""


def number_of(value):
    """The number that a value is or spells, or None."""
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    return value if type(value) in (int, float) else None


def ranked(value, is_summed):
    """The value's kind, its place among that kind, and what `min` would give; or None if it is of no use."""
    if (number := number_of(value)) is not None:
        return 0, number, number
    if is_summed or not isinstance(value, str):
        return None
    time = read_time(value)
    return (2, value.encode(), value) if time is None else (1, (time, value), value)


def fold(function, values, is_summed):
    """The result, and whether it leaves out a value."""
    if function == "count":
        return len(values), False
    if function == "distinct":
        return len(set(map(key_text, values))), False
    usable = [rank for value in values if (rank := ranked(value, is_summed))]
    usable = [rank for rank in usable if rank[0] == min(kind for kind, _, _ in usable)]
    is_partial = len(usable) < len(values)
    if function in ("min", "max"):
        return {"min": min, "max": max}[function](usable, default=[None])[-1], is_partial
    numbers = [number for _, number, _ in usable]
    exact = sum(map(Fraction, numbers))
    total = float(exact) if float in map(type, numbers) else int(exact)
    if function == "sum":
        return total, is_partial
    return Mean(total / len(numbers)) if numbers else None, is_partial


class Feature:
    def __init__(self, settings, source):
        self.settings = settings
        self.source = source
        self.tumble = duration(settings["tumble"]) if "tumble" in settings else None
        windows = {f"_{text}": duration(text) for text in settings.get("windows", [])}
        self.window = (
            duration(settings["window"]) if "window" in settings else max(windows.values(), default=None)
        )
        self.aggregates, self.lengths = {}, {}
        for name, text in settings.get("aggregates", {}).items():
            for suffix, length in (windows or {"": inf}).items():
                self.aggregates[name + suffix] = re.fullmatch(r"(\w+)\((.*)\)", text).groups()
                self.lengths[name + suffix] = length
        self.summed = {path for function, path in self.aggregates.values() if function in ("sum", "avg")}
        self.entity, self._content = cache(self._entity), cache(self._content_of)
        self._row_key = cache(
            lambda record: (record.slice, key_of(record.event, source.settings["primary_key"]))
        )

    def horizon(self, read_time):
        """The last time that a read takes in. The read is complete once the watermark is past it."""
        return read_time - read_time % self.tumble - 1 if self.tumble else read_time

    def window_start(self, read_time):
        """What `complete_from` is compared with, or None without a window."""
        if self.tumble:
            return self.horizon(read_time) + 1 - self.tumble
        return read_time - self.window if self.window else None

    def _entity(self, record):
        key = key_of(record.event, self.settings["key"])
        return (record.slice, key) if key and passes(record.event, self.settings) else None

    def complete_view(self, read_time, trigger=None):
        return [record for record in self.source.records if self.sees(record, read_time, trigger)]

    def sees(self, record, read_time, trigger=None):
        """`trigger` is given if it is of the feature's own source."""
        if record.visible_from <= self.horizon(read_time):
            return True
        if trigger is None or self.tumble or record.partition != trigger.partition:
            return False
        return record.position <= trigger.position and record.time <= read_time

    def is_flawed(self, record):
        """Whether its row holds something else where a number is needed."""
        paths = {path for function, path in self.aggregates.values() if function not in ("count", "distinct")}
        values = {path: field(record.event, path) for path in paths}
        unusable = any(v is not None and not ranked(v, path in self.summed) for path, v in values.items())
        return unusable and record.op[0] == "+" and self.entity(record) is not None

    def last_change(self, view, entity):
        """Where a key has one row: the time of its newest version, even if that takes the row away."""
        source = self.source.settings
        if set(listed(source.get("primary_key", []))) != set(listed(self.settings["key"])):
            return -inf
        versions = (each for each in view if each.op != "-U")
        own = (each for each in versions if (each.slice, key_of(each.event, self.settings["key"])) == entity)
        return max((each.time for each in own), default=-inf)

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

    def _folds(self, rows, read_time):
        for name, (function, path) in self.aggregates.items():
            within = [row for row in rows if read_time - row.time < self.lengths[name]]
            values = [value for row in within if (value := field(row.event, path) if path else 1) is not None]
            yield name, *fold(function, values, path in self.summed)

    def leaves_out(self, rows, read_time):
        return any(is_partial for _, _, is_partial in self._folds(rows, read_time))

    def newest(self, rows):
        return max(rows, key=lambda row: (self._version(row), self._tie_break(row)))

    def values(self, rows, read_time):
        if self.aggregates:
            return {name: value for name, value, _ in self._folds(rows, read_time)}
        event = self.newest(rows).event
        if "values" not in self.settings:
            return event
        return {path: field(event, path) for path in self.settings["values"]}

    def complete_values(self, read_time):
        """As they are published."""
        rows = self.rows(self.complete_view(read_time), read_time)
        return {
            entity: self.values(its_rows, read_time)
            | ({"$partial": True} if self.leaves_out(its_rows, read_time) else {})
            for entity, its_rows in rows.items()
        }

    def _in_reach(self, row, read_time):
        if self.tumble:
            return row.time >= self.window_start(read_time)
        if self.window and row.time <= self.window_start(read_time):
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

        def is_removed(newest, changes):
            return newest.op == "-D" or any(each.op == "-U" and each.time > newest.time for each in changes)

        rows = defaultdict(list)
        for record in view:
            rows[self._row_key(record)].append(record)
        table = []
        for changes in rows.values():
            newest = max((each for each in changes if each.op != "-U"), key=newness, default=None)
            if newest and not is_removed(newest, changes):
                table.append(newest)
        return table

    def _bag(self, view):
        """Each retraction takes out the equal row that was visible first, even if that came after it."""
        in_order = sorted(view, key=lambda each: (each.visible_from, each.time))
        rows = [record for record in in_order if record.op[0] == "+"]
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

    def _content_of(self, record):
        """What two rows must share to be equal."""
        settings = self.source.settings
        aside = (settings["time"], settings.get("op", "op"), settings.get("arrival"))
        return repr(sorted(item for item in record.event.items() if item[0] not in aside))
