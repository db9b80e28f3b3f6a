"""The corrections of each released answer, found by reading it again after every record."""

from dataclasses import dataclass
from itertools import pairwise

from .compare import difference
from .gate import expire_after, triggers_of
from .logs import read_sources
from .needs import Need


@dataclass
class Story:
    answers: list  # The released one, then each correction's `now`.
    is_certain: bool  # False where the order in which partitions are read at one instant may matter.


def story_of(need, answered_at, wait, released_at, expiry):
    told = [need.answer(answered_at, wait)]
    if need.expired or need.key is None:
        return Story(told, True)
    feature, source = need.feature, need.source
    last = feature.horizon(need.read_time)
    sees_all = wait != "complete" and not feature.tumble

    def is_seen(record):
        is_there = wait == "complete" or record.arrival <= released_at
        return is_there and (sees_all or feature.sees(record, need.read_time, need.own_log))

    def comes_in_time(record):
        by_logs = record.visible_from <= max(need.trigger.time, need.read_time) + expiry
        return by_logs and record.arrival <= released_at + expiry

    def concerns(record):
        return (
            record.slice == need.slice
            if source.changelog
            else feature.entity(record) == (need.slice, need.key)
        )

    records = [record for record in source.records if record.time <= last and concerns(record)]
    view = list(filter(is_seen, records))
    rest = [record for record in records if not is_seen(record)]
    recorded = "arrival" in source.settings
    rest.sort(
        key=lambda each: (each.arrival if recorded else each.visible_from, each.partition, each.position)
    )

    reading = need.answer(answered_at, wait, view)
    if difference(reading, told[-1]) and not need.ignores_rows(wait):
        told.append(reading)
    for record in filter(comes_in_time, rest):
        view.append(record)
        before, reading = reading, need.answer(answered_at, wait, view)
        if difference(reading, before) and difference(reading, told[-1]):
            told.append(reading)

    ties = any(a.arrival == b.arrival and a.partition != b.partition for a, b in pairwise(rest))
    overtaken = sees_all and any(comes_in_time(b) and not comes_in_time(a) for a, b in pairwise(rest))
    return Story(told, not (recorded and (ties or overtaken)))


def stories(pipeline, files):
    """By the trigger's name, partition and position, and the need's name."""
    sources = read_sources(pipeline, files)
    found = {}
    for trigger in triggers_of(pipeline, sources):
        expiry = expire_after(trigger.settings, sources[trigger.settings["source"]])
        for name, (answered_at, answer) in trigger.outcomes.items():
            need = Need(
                trigger.settings["needs"][name], trigger.features[name], trigger.record, trigger.expired
            )
            place = trigger.name, trigger.record.partition, trigger.record.position, name
            found[place] = story_of(need, answered_at, answer["wait"], trigger.released_at, expiry)
    return found
