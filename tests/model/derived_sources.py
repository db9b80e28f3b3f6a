"""A source that is made `from` a trigger's decisions."""

from dataclasses import replace
from functools import cache
from math import inf


class DerivedSource:
    """It stands in for a `Source`. `decided` has each trigger's record, instant of release and decision."""

    changelog = False

    def __init__(self, name, origin, decided):
        self.name, self.origin = name, origin
        self.root = origin.root
        inherited = ("time", "arrival", "slice", "complete_from", "complete_until")
        self.settings = {name: origin.settings[name] for name in inherited if name in origin.settings}
        self.greatest_time = origin.greatest_time
        self.partitions_of = origin.partitions_of
        self.read_at = {record.place: record.arrival for record, _, _ in decided}
        self.lines = [
            replace(
                record,
                event=record.event | decision.get("derived", {}),
                arrival=released_at,
                op="+I",
                is_doubted=decision["degraded"],
            )
            for record, released_at, decision in decided
        ]
        self.records = [line for line in self.lines if not line.is_resent]
        self.instants = (origin.instants | {record.arrival for record in self.lines}) - {inf}
        self.watermark = cache(self._watermark)

    def held(self, now):
        return [record for record in self.lines if self.read_at[record.place] <= now < record.arrival]

    def _watermark(self, partition, slice_, now):
        held = [
            each.visible_from
            for each in self.held(now)
            if (each.partition, each.slice) == (partition, slice_)
        ]
        return min([self.origin.watermark(partition, slice_, now), *held])

    def is_idle(self, partition, now):
        return self.origin.is_idle(partition, now) and all(
            each.partition != partition for each in self.held(now)
        )
